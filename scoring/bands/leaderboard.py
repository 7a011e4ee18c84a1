"""The `leaderboard` table: each agent's skill against the rivals that it meets.

`scoring.bands.tally.skill` explains the sums, and the matrices W and A.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, extremes, first_connected, group_totals
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.tally.forecasts import group_forecasts
from scoring.bands.tally.skill import (
    NO_ANSWERS,
    PAIR_SUMS,
    build_matrix,
    score_matrices,
    skill_sums,
    to_dense,
)
from scoring.pairing.bands import ScoredBands
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

# Matrix products may differ in their last digits from one machine or batch size to the next.
_DECIMALS = 10
_PAIRS_AT_ONCE = 1_000_000


def leaderboard_table(
    agents: Any, own: Any, pairwise: Any, questions: Any, baseline: str | None, answers: Columns = NO_ANSWERS
) -> Columns:
    """Rank each peer group: the agents of a scope that meet, or meet the same third.

    Relative skill is the geometric mean of an agent's WIS ratios to all it meets, itself included.

    Args:
        agents: The `name` and `scope` of each row of `own`, by scope.
        own: Each `agent`'s number of `forecasts`, and their summed `wis`.
        baseline: The name of the agent whose skill is 1, in its own peer group.
    """
    board, place = Columns.of(own).assign(**Columns.of(agents)), pd.Index(own["agent"]).get_indexer
    pairs, asked = (
        Columns.of(rows).assign(agent=place(rows["agent"]), rival=place(rows["rival"]))
        for rows in (pairwise, questions)
    )
    answers, compared = answers.assign(agent=place(answers["agent"])), np.zeros((len(PAIR_SUMS), board.size))
    for members in Segments.of(board["scope"]).slices():
        compared[:, members] = _mean_ratios(pairs, answers, members.start, members.stop)
    # A flawless agent comes first. One with an infinite band comes last, or it could skip what is hard.
    rivals, skills = compared[0], np.where(np.isin(board["wis"], [0, np.inf]), board["wis"], compared[1:])
    peers = Coded(first_connected(board.size, asked["agent"], asked["rival"]), board["agent"])
    ranked = pd.Series(np.where(rivals > 0, skills[1].round(_DECIMALS), np.nan))
    is_baseline, scope = board["name"] == baseline, board.group("scope")
    is_elsewhere = (group_totals(scope, is_baseline) > 0) & (group_totals(peers, is_baseline) == 0)
    for column, skill in zip(("relative_skill_unscaled", "relative_skill"), skills, strict=True):
        unit = extremes(np.fmax, peers.take(is_baseline), skill[is_baseline])[peers.codes] if baseline else 1
        board[column] = (skill / np.where(is_elsewhere, 1, unit)).round(_DECIMALS)
    board["rivals"], board["rank"] = rivals, ranked.groupby(peers.codes).rank(method="min").to_numpy()
    board["peer_group"] = _name_peer_groups(peers.codes, scope.codes, rivals > 0, asked)
    answerable = np.bincount(asked["agent"], np.nan_to_num(asked["questions"]), board.size)
    board["completeness_pct"] = 100 * board["forecasts"] / answerable
    return board.sort_by("peer_group", "rank", "agent")


def rank_bands(bands: ScoredBands, rules: Rules) -> pd.DataFrame:
    """One leaderboard, of some scored bands."""
    names = bands.agent.values.to_numpy(object)
    sums = skill_sums(bands, group_forecasts(bands, rules), np.zeros(len(names), int))
    own, pairwise, questions = own_scores(sums["losses"]), sums["pairwise"], sums["questions"]
    agents = Columns(name=names[own["agent"]]).assign(scope=0)
    board = leaderboard_table(agents, own, pairwise, questions, rules.baseline, sums["answers"])
    return conform("leaderboard", board.assign(agent=board["name"]))


def own_scores(losses: Columns) -> Columns:
    return Columns.of(losses, ["agent", "forecasts", "wis"]).sum_by("agent")


def _name_peer_groups(peers: Ints, scope: Ints, is_ranked: Flags, questions: Columns) -> Any:
    """What each agent's peers forecast. Groups that differ only in their series are numbered."""
    quantities, known = defaultdict(set), questions.take(pd.notna(questions["quantity"]))
    for group, quantity in zip(peers[known["agent"]], known["quantity"], strict=True):
        quantities[group].add(quantity)
    names = np.array([" and ".join(sorted(quantities[group])) or "others" for group in peers], object)
    ranked = Columns(scope=scope, name=names, peers=peers).take(is_ranked)
    group = ranked.group("scope", "name", "peers")
    alike = Segments.of(ranked.group("scope", "name").codes[group.values])
    numbers = (1 + alike.positions()) * alike.repeat(alike.lengths > 1)
    names[is_ranked] += np.array([f" ({each})" if each else "" for each in numbers], object)[group.codes]
    distinct = Columns(scope=scope, name=names).distinct("scope", "name")
    return np.where(np.bincount(distinct["scope"])[scope] > 1, names, np.nan)


def _mean_ratios(pairs: Columns, answers: Columns, first: int, stop: int) -> Floats:
    """For one leaderboard's agents, a row of their number of rivals, and one of mean ratios for each sum.

    A pair's sums are those in `pairs`, plus W·Aᵀ of the `answers`.
    """
    pairs = pairs.take((first <= pairs["agent"]) & (pairs["agent"] < stop))
    answers = answers.take((first <= answers["agent"]) & (answers["agent"] < stop))
    size, places = stop - first, (pairs["agent"] - first, pairs["rival"] - first)
    scores, answered = score_matrices(answers, answers["agent"] - first, size)
    # Most agents answer the same questions, and the product is needed for only one of those.
    alike = np.arange(size)
    if isinstance(answered, np.ndarray):
        alike = np.unique_inverse([np.packbits(row > 0).tobytes() for row in answered]).inverse_indices

    def sums(matrix: Any, added: Any, agents: slice, rivals: slice) -> Floats:
        _, examples, columns = np.unique(alike[rivals], return_index=True, return_inverse=True)
        product = to_dense(matrix[agents] @ answered[rivals.start + examples].T).take(columns, axis=1)
        return product + to_dense(added[agents, rivals]) if pairs.size else product

    step, (counts, logs) = max(_PAIRS_AT_ONCE // size, 1), np.zeros((2, len(PAIR_SUMS), size))
    for row, name in enumerate(PAIR_SUMS):
        added = build_matrix(pairs[name], *places, (size, size))
        for start in range(0, size, step):
            # A rival's ratio to an agent is one over the agent's to it, so each pair is worked out once.
            some, rivals, later = slice(start, start + step), slice(start, None), slice(start + step, None)
            ours = sums(scores[row], added, some, rivals)
            # A sum of 0 gives no ratio, and must not undo an agent's other comparisons.
            usable = ours > 0
            if name == "shared":
                np.fill_diagonal(usable, False)  # Nobody is their own rival.
            else:
                theirs = sums(scores[row], added, rivals, some).T
                usable &= theirs > 0
                ratios = np.log(np.divide(ours, theirs, out=np.ones_like(ours), where=usable))
                logs[row, some] += ratios.sum(axis=1)
                logs[row, later] -= ratios[:, step:].sum(axis=0)
            counts[row, some] += usable.sum(axis=1)
            counts[row, later] += usable[:, step:].sum(axis=0)
    return np.vstack([counts[0], np.exp(logs[1:] / counts[1:])])
