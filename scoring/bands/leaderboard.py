"""The `leaderboard` table: each agent's skill against the rivals that it meets.

`scoring.bands.tally.rivals` explains the matrices W and A.
"""

from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, code_rows, first_connected
from scoring.arrays.matrices import build_matrix, to_dense
from scoring.bands.tally.forecasts import group_forecasts
from scoring.bands.tally.rivals import PAIR_SUMS, answer_rows
from scoring.bands.tally.skill import skill_sums
from scoring.pairing.scored import ScoredBands
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

# Matrix products may differ in their last digits from one machine or batch size to the next.
_DECIMALS = 10
_PAIRS_AT_ONCE = 1_000_000


def leaderboard_table(
    agents: pd.DataFrame,
    own: pd.DataFrame,
    pairwise: pd.DataFrame,
    questions: pd.DataFrame,
    baseline: str | None,
    answers: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Rank each peer group: the agents of a scope that meet, or meet the same third.

    Relative skill is the geometric mean of an agent's WIS ratios to all it meets, itself included.

    Args:
        agents: The `name` and `scope` of each agent in the sums.
        own, pairwise, questions, answers: As in `SkillSums`.
        baseline: The name of the agent whose skill is 1, in its own peer group.
    """
    board = own.set_index("agent")
    scope = agents["scope"].reindex(board.index)
    compared = _compare_rivals(scope, pairwise, answers)
    board["rivals"] = compared["rivals"].astype(int)
    skills = {"relative_skill_unscaled": "unscaled", "relative_skill": "scaled"}
    for column, summed in skills.items():
        # A flawless agent comes first. One with an infinite band comes last, or it could skip what is hard.
        board[column] = compared[summed].mask(board["wis"] == 0, 0).mask(np.isinf(board["wis"]), np.inf)
    ranked = board["relative_skill"].round(_DECIMALS).where(board["rivals"] > 0)
    edges = (board.index.get_indexer(questions[name]) for name in ("agent", "rival"))
    peers = pd.Series(first_connected(len(board), *edges), board.index)
    board["rank"] = ranked.groupby(peers).rank(method="min")
    board["peer_group"] = _name_peer_groups(peers, scope, board["rivals"] > 0, questions)
    is_baseline = agents["name"].reindex(board.index) == baseline
    for column in skills:
        unit = board[column].where(is_baseline).groupby(peers).transform("max") if baseline else 1
        is_elsewhere = is_baseline.groupby(scope).transform("any") & ~is_baseline.groupby(peers).transform(
            "any"
        )
        board[column] = (board[column] / np.where(is_elsewhere, 1, unit)).round(_DECIMALS)
    board["completeness_pct"] = 100 * board["forecasts"] / questions.groupby("agent")["questions"].sum()
    return board.reset_index().sort_values(["peer_group", "rank", "agent"])


def _name_peer_groups(
    peers: pd.Series, scope: pd.Series, is_ranked: pd.Series, questions: pd.DataFrame
) -> pd.Series:
    """What each agent's peers forecast. Groups that differ only in their series are numbered."""
    quantities = questions.assign(peers=questions["agent"].map(peers))[["peers", "quantity"]].dropna()
    named = (
        quantities.drop_duplicates().sort_values("quantity").groupby("peers")["quantity"].agg(" and ".join)
    )
    name = peers.map(named).astype("str").fillna("others")
    alike = peers.where(is_ranked).groupby([scope, name])
    number = " (" + alike.rank(method="dense").astype("Int64").astype("str") + ")"
    name += number.where(alike.transform("nunique") > 1).fillna("")
    return name.where(name.groupby(scope).transform("nunique") > 1)


def rank_bands(bands: ScoredBands, rules: Rules) -> pd.DataFrame:
    """One leaderboard, of some scored bands."""
    sums, names = skill_sums(bands, group_forecasts(bands, rules)), bands.agent.values
    agents = pd.DataFrame({"name": names, "scope": 0})
    board = leaderboard_table(agents, sums.own, sums.pairwise, sums.questions, rules.baseline, sums.answers)
    return conform("leaderboard", board.assign(agent=names[board["agent"]]))


def _compare_rivals(scope: pd.Series, pairwise: pd.DataFrame, answers: pd.DataFrame | None) -> pd.DataFrame:
    """Each agent's number of `rivals`, and the geometric mean of its `unscaled` and `scaled` ratios to them.

    Args:
        scope: By agent, the leaderboard that it is on.
        pairwise: Any number of batches' `pairwise_sums`, added up.
        answers: The other batches' `answer_rows`.
    """
    found = np.zeros((len(PAIR_SUMS), len(scope)))
    answers = answer_rows((), pd.Index([])) if answers is None else answers
    pairs_of, answers_of = (rows.groupby(rows["agent"].map(scope)).indices for rows in (pairwise, answers))
    for name, members in scope.groupby(scope).indices.items():
        pairs, answered = pairwise.take(pairs_of.get(name, [])), answers.take(answers_of.get(name, []))
        found[:, members] = _mean_ratios(_PairSums(pairs, answered, scope.index[members]))
    return pd.DataFrame(found.T, scope.index, ["rivals", *PAIR_SUMS[1:]])


class _PairSums:
    """One leaderboard's sums for each pair of agents: those in `pairwise`, plus W·Aᵀ from `answers`."""

    def __init__(self, pairwise: pd.DataFrame, answers: pd.DataFrame, agents: pd.Index) -> None:
        self.size = len(agents)
        pairs = agents.get_indexer(pairwise["agent"]), agents.get_indexer(pairwise["rival"])
        self._added = {
            name: build_matrix(pairwise[name].to_numpy(), *pairs, (self.size, self.size))
            for name in PAIR_SUMS
        }
        agent, question = agents.get_indexer(answers["agent"]), code_rows(answers, ["batch", "question"])
        shape, is_rival = (self.size, len(question.values)), answers["is_rival"].to_numpy()
        self._scores = {
            name: build_matrix(np.asarray(answers.get(name, 1.0)), agent, question.codes, shape)
            for name in PAIR_SUMS
        }
        self._answered = build_matrix(1.0, agent[is_rival], question.codes[is_rival], shape)
        # Most agents answer the same questions, and the product is needed for only one of those.
        self._alike = np.arange(self.size)
        if isinstance(self._answered, np.ndarray):
            self._alike = pd.factorize(pd.Index([np.packbits(row > 0).tobytes() for row in self._answered]))[
                0
            ]

    def ours(self, name: str, agents: slice, rivals: slice) -> Floats:
        """One of the `PAIR_SUMS`, with a row for each of the agents and a column for each rival."""
        product, places = self._multiply(name, agents, rivals)
        return _plus(product.take(places, axis=1), self._added[name][agents, rivals])

    def theirs(self, name: str, agents: slice, rivals: slice) -> Floats:
        """The rivals' sums against the agents, in the same shape."""
        product, places = self._multiply(name, rivals, agents)
        return _plus(product.T.take(places, axis=0), self._added[name][rivals, agents].T)

    def _multiply(self, name: str, agents: slice, rivals: slice) -> tuple[Floats, Ints]:
        """W·Aᵀ with one column for all the rivals that are alike, and which column is each rival's."""
        _, examples, places = np.unique(self._alike[rivals], return_index=True, return_inverse=True)
        return to_dense(self._scores[name][agents] @ self._answered[rivals.start + examples].T), places


def _plus(sums: Floats, added: Any) -> Floats:
    """Where every batch was crowded, there is nothing to add, and no need to make it dense."""
    return sums + to_dense(added) if added.sum() else sums


def _mean_ratios(sums: _PairSums) -> Floats:
    """A row of each agent's number of rivals, and one of its mean ratios for each of the other sums."""
    step = max(_PAIRS_AT_ONCE // sums.size, 1)
    counts, logs = np.zeros((2, len(PAIR_SUMS), sums.size))
    for start in range(0, sums.size, step):
        # A rival's ratio to an agent is one over the agent's to it, so each pair is worked out once.
        some, rivals, later = slice(start, start + step), slice(start, None), slice(start + step, None)
        for row, name in enumerate(PAIR_SUMS):
            ours = sums.ours(name, some, rivals)
            # A sum of 0 gives no ratio, and must not undo an agent's other comparisons.
            usable = ours > 0
            if name == "shared":
                np.fill_diagonal(usable, False)  # Nobody is their own rival.
            else:
                theirs = sums.theirs(name, some, rivals)
                usable &= theirs > 0
                ratios = np.log(np.divide(ours, theirs, out=np.ones_like(ours), where=usable))
                logs[row, some] += ratios.sum(axis=1)
                logs[row, later] -= ratios[:, step:].sum(axis=0)
            counts[row, some] += usable.sum(axis=1)
            counts[row, later] += usable[:, step:].sum(axis=0)
    return np.vstack([counts[0], np.exp(logs[1:] / counts[1:])])
