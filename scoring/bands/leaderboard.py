"""The `leaderboard` table: each agent's skill against the rivals that it meets.

`scoring.bands.tally.rivals` explains the matrices W and A.
"""

from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, code_rows
from scoring.arrays.matrices import build_matrix, to_dense
from scoring.bands.tally.forecasts import group_forecasts
from scoring.bands.tally.rivals import PAIR_SUMS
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
    """Rank each scope. Relative skill is the geometric mean of an agent's WIS ratios to all it meets.

    An agent meets itself too.

    Args:
        agents: The `name` and `scope` of each agent in the sums.
        own, pairwise, questions, answers: As in `SkillSums`.
        baseline: The name of the agent whose skill is 1.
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
    board["rank"] = ranked.groupby(scope).rank(method="min")
    is_baseline = agents["name"].reindex(board.index) == baseline
    for column in skills:
        unit = board[column].where(is_baseline).groupby(scope).transform("max") if baseline else 1
        board[column] = (board[column] / unit).round(_DECIMALS)
    asked = questions["questions"].groupby(questions["agent"].map(scope)).sum()
    board["completeness_pct"] = 100 * board["forecasts"] / scope.map(asked)
    return board.reset_index().sort_values(["rank", "agent"])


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
    place = scope.groupby(scope).cumcount().to_numpy()
    own, rival = (scope.index.get_indexer(pairwise[name]) for name in ("agent", "rival"))
    pairs_of = _rows_by_scope(scope, own)
    answering = own[:0] if answers is None else scope.index.get_indexer(answers["agent"])
    answers_of = _rows_by_scope(scope, answering)
    for name, members in scope.groupby(scope).indices.items():
        rows, size = pairs_of.get(name, own[:0]), len(members)
        cells = place[own[rows]], place[rival[rows]]
        added = [build_matrix(pairwise[each].to_numpy()[rows], *cells, (size, size)) for each in PAIR_SUMS]
        scores, answered = [np.zeros((size, 0))] * len(PAIR_SUMS), np.zeros((size, 0))
        if answers is not None and name in answers_of:
            rows = answers_of[name]
            scores, answered = _factors(answers.take(rows), place[answering[rows]], size)
        found[:, members] = _mean_ratios(added, scores, answered)
    return pd.DataFrame(found.T, scope.index, ["rivals", *PAIR_SUMS[1:]])


def _rows_by_scope(scope: pd.Series, agent: Ints) -> dict[Any, Ints]:
    scopes = pd.Series(scope.to_numpy()[agent])
    return scopes.groupby(scopes).indices if len(agent) else {}


def _factors(answers: pd.DataFrame, agent: Ints, agents: int) -> tuple[list[Any], Any]:
    """W for each of the sums, and A."""
    question, is_rival = code_rows(answers, ["batch", "question"]), answers["is_rival"].to_numpy()
    size = (agents, len(question.values))
    values = [1.0, answers["unscaled"].to_numpy(), answers["scaled"].to_numpy()]
    scores = [build_matrix(each, agent, question.codes, size) for each in values]
    return scores, build_matrix(1.0, agent[is_rival], question.codes[is_rival], size)


def _mean_ratios(added: list[Any], scores: list[Any], answered: Any) -> Floats:
    """For one leaderboard, whose sums are `added` + `scores` · `answered`ᵀ."""
    size = answered.shape[0]
    step = max(_PAIRS_AT_ONCE // size, 1)
    counts, logs = np.zeros((2, len(PAIR_SUMS), size))
    alike = _alike(answered)
    for start in range(0, size, step):
        # A rival's ratio to an agent is one over the agent's to it, so each pair is worked out once.
        some, rivals, later = slice(start, start + step), slice(start, None), slice(start + step, None)
        our_questions, rows = _distinct(answered, alike, some)
        their_questions, columns = _distinct(answered, alike, rivals)
        for kind, (of_pairs, of_questions) in enumerate(zip(added, scores, strict=True)):
            ours = to_dense(of_questions[some] @ their_questions.T).take(columns, axis=1)
            ours = theirs = _plus(ours, of_pairs[some, rivals])
            if kind:
                theirs = _plus(
                    to_dense(our_questions @ of_questions[rivals].T)[rows], of_pairs[rivals, some].T
                )
            else:
                # Nobody is their own rival.
                np.fill_diagonal(ours, 0)
            # A sum of 0 gives no ratio, and must not undo an agent's other comparisons.
            usable = (ours > 0) & (theirs > 0)
            counts[kind, some] += usable.sum(axis=1)
            counts[kind, later] += usable[:, step:].sum(axis=0)
            if kind:
                ratios = np.log(np.divide(ours, theirs, out=np.ones_like(ours), where=usable))
                logs[kind, some] += ratios.sum(axis=1)
                logs[kind, later] -= ratios[:, step:].sum(axis=0)
    return np.vstack([counts[0], np.exp(logs[1:] / counts[1:])])


def _plus(sums: Floats, of_pairs: Any) -> Floats:
    """Where every batch was crowded, there is nothing to add, and no need to make it dense."""
    return sums + to_dense(of_pairs) if of_pairs.sum() else sums


def _alike(answered: Any) -> Ints:
    """A number for each agent, shared only with agents that answered the same questions, as most do."""
    if not isinstance(answered, np.ndarray):
        return np.arange(answered.shape[0])
    return pd.factorize(np.array([row.tobytes() for row in np.packbits(answered > 0, axis=1)], object))[0]


def _distinct(answered: Any, alike: Ints, agents: slice) -> tuple[Any, Ints]:
    """Some agents' rows of A without repeats, and which of them is each agent's."""
    _, examples, places = np.unique(alike[agents], return_index=True, return_inverse=True)
    return answered[agents.start + examples], places
