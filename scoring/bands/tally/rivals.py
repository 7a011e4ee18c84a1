"""Compares every pair of agents on the tasks that both answered.

With W the agents' scores by task and A who answered which, W·Aᵀ holds each agent's score summed over the
tasks that it shares with each rival. A batch hands on that product, as `pairwise`. The pairs grow with the
square of the agents, so a crowded batch hands on W and A instead, as `answers`, and their product is taken
at the end, a few agents at a time.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, code_rows
from scoring.arrays.segments import Segments

# On one leaderboard.
_CROWD = 1500
_PAIRS_AT_ONCE = 1_000_000
_SMALL_MATRIX = 2**20
_SUMS = ("shared", "unscaled", "scaled")


class Round(NamedTuple):
    """One leaderboard's forecasts, in the order of their agents, each scored on the same levels.

    Attributes:
        wis: NaN for a forecast that has none of those levels.
        weight: What takes the series' unit out of that.
        is_rival: The forecast has exactly those levels, so the others are compared with it in this round.
    """

    agent: Ints
    task: Coded
    wis: Floats
    weight: Floats
    is_rival: Flags


def is_crowded(agent: Ints, boards: Segments) -> bool:
    """From each forecast's agent, and the forecasts of each leaderboard."""
    return bool((boards.max(agent) - boards.min(agent) >= _CROWD).any())


def pairwise_sums(rounds: Iterable[Round], agents: pd.Index) -> pd.DataFrame:
    """For each `agent` and `rival`: how many tasks they `shared`, and the agent's WIS summed over those."""
    by_first_agent: dict[int, Any] = {}
    for each in rounds:
        first, met = each.agent[0], ~np.isnan(each.wis)
        place, size = each.agent - first, (each.agent[-1] - first + 1, len(each.task.values))
        answered = _matrix(1.0, place[each.is_rival], each.task.codes[each.is_rival], size).T
        cells = place[met], each.task.codes[met]
        sums = by_first_agent.setdefault(first, np.zeros((len(_SUMS), size[0], size[0])))
        scores: list[Any] = [1.0, each.wis[met], (each.wis * each.weight)[met]]
        for total, values in zip(sums, scores, strict=True):
            total += _dense(_matrix(values, *cells, size) @ answered)
    parts: list[Any] = [[np.zeros(0, np.int32)] * 2 + [np.zeros(0)] * len(_SUMS)]
    while by_first_agent:
        first, sums = by_first_agent.popitem()
        places = [(first + place).astype(np.int32) for place in np.nonzero(sums[0])]
        parts.insert(0, places + [total[sums[0] > 0] for total in sums])
        del sums
    own, rival, *values = map(np.concatenate, zip(*parts, strict=True))
    names = {"agent": Coded(own, agents).categorical(), "rival": Coded(rival, agents).categorical()}
    return pd.DataFrame(names | dict(zip(_SUMS, values, strict=True)), copy=False)


def answer_rows(rounds: Iterable[Round], agents: pd.Index, batch: pd.Index) -> pd.DataFrame:
    """A row per forecast and round. `task` is numbered within the `batch`, which one of its series names."""
    parts: list[Any] = [[np.zeros(0, kind) for kind in (int, np.int32, float, float, bool)]]
    tasks = 0
    for each in rounds:
        # A task that nobody answered at exactly these levels adds nothing to any pair.
        is_open = np.bincount(each.task.codes[each.is_rival], minlength=len(each.task.values)) > 0
        kept = is_open[each.task.codes] & ~np.isnan(each.wis)
        task = (tasks + each.task.codes[kept]).astype(np.int32)
        parts.append((each.agent[kept], task, each.wis[kept], each.weight[kept], each.is_rival[kept]))
        tasks += len(each.task.values)
    agent, task, wis, weight, is_rival = map(np.concatenate, zip(*parts, strict=True))
    named = {"agent": Coded(agent, agents), "batch": Coded(np.zeros(len(agent), np.int8), batch)}
    columns = {"task": task, "unscaled": wis, "scaled": wis * weight, "is_rival": is_rival}
    return pd.DataFrame({name: coded.categorical() for name, coded in named.items()} | columns, copy=False)


def compare_rivals(scope: pd.Series, pairwise: pd.DataFrame, answers: pd.DataFrame | None) -> pd.DataFrame:
    """Each agent's number of `rivals`, and the geometric mean of its `unscaled` and `scaled` ratios to them.

    Args:
        scope: By agent, the leaderboard that it is on.
        pairwise: Any number of batches' `pairwise_sums`, added up.
        answers: The other batches' `answer_rows`.
    """
    found = np.zeros((len(_SUMS), len(scope)))
    place = scope.groupby(scope).cumcount().to_numpy()
    own, rival = (_numbers(scope.index, pairwise[name]) for name in ("agent", "rival"))
    pairs_of = _rows_by_scope(scope, own)
    answering = own[:0] if answers is None else _numbers(scope.index, answers["agent"])
    answers_of = _rows_by_scope(scope, answering)
    for name, members in scope.groupby(scope).indices.items():
        rows, size = pairs_of.get(name, own[:0]), len(members)
        cells = place[own[rows]], place[rival[rows]]
        added = [_matrix(pairwise[each].to_numpy()[rows], *cells, (size, size)) for each in _SUMS]
        scores, answered = [np.zeros((size, 0))] * len(_SUMS), np.zeros((size, 0))
        if answers is not None and name in answers_of:
            rows = answers_of[name]
            scores, answered = _factors(answers.take(rows), place[answering[rows]], size)
        found[:, members] = _mean_ratios(added, scores, answered)
    return pd.DataFrame(found.T, scope.index, ["rivals", *_SUMS[1:]])


def _numbers(agents: pd.Index, names: pd.Series) -> Ints:
    coded = pd.Categorical(names)
    return agents.get_indexer(coded.categories)[coded.codes]


def _rows_by_scope(scope: pd.Series, agent: Ints) -> dict[Any, Ints]:
    scopes = pd.Series(scope.to_numpy()[agent])
    return scopes.groupby(scopes).indices if len(agent) else {}


def _factors(answers: pd.DataFrame, agent: Ints, agents: int) -> tuple[list[Any], Any]:
    """W for each of the sums, and A."""
    task, is_rival = code_rows(answers, ["batch", "task"]), answers["is_rival"].to_numpy()
    size = (agents, len(task.values))
    values = [1.0, answers["unscaled"].to_numpy(), answers["scaled"].to_numpy()]
    scores = [_matrix(each, agent, task.codes, size) for each in values]
    return scores, _matrix(1.0, agent[is_rival], task.codes[is_rival], size)


def _mean_ratios(added: list[Any], scores: list[Any], answered: Any) -> Floats:
    """For one leaderboard, whose sums are `added` + `scores` · `answered`ᵀ."""
    size = answered.shape[0]
    step = max(_PAIRS_AT_ONCE // size, 1)
    counts, logs = np.zeros((2, len(_SUMS), size))
    alike = _alike(answered)
    for start in range(0, size, step):
        # A rival's ratio to an agent is one over the agent's to it, so each pair is worked out once.
        some, rivals, later = slice(start, start + step), slice(start, None), slice(start + step, None)
        our_tasks, rows = _distinct(answered, alike, some)
        their_tasks, columns = _distinct(answered, alike, rivals)
        for kind, (of_pairs, of_tasks) in enumerate(zip(added, scores, strict=True)):
            ours = _dense(of_tasks[some] @ their_tasks.T).take(columns, axis=1)
            ours = theirs = _plus(ours, of_pairs[some, rivals])
            if kind:
                theirs = _plus(_dense(our_tasks @ of_tasks[rivals].T)[rows], of_pairs[rivals, some].T)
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
    return sums + _dense(of_pairs) if of_pairs.sum() else sums


def _alike(answered: Any) -> Ints:
    """A number for each agent, shared only with agents that answered the same tasks, as most do."""
    if not isinstance(answered, np.ndarray):
        return np.arange(answered.shape[0])
    return pd.factorize(np.array([row.tobytes() for row in np.packbits(answered > 0, axis=1)], object))[0]


def _distinct(answered: Any, alike: Ints, agents: slice) -> tuple[Any, Ints]:
    """Some agents' rows of A without repeats, and which of them is each agent's."""
    _, examples, places = np.unique(alike[agents], return_index=True, return_inverse=True)
    return answered[agents.start + examples], places


def _matrix(values: Floats | float, rows: Ints, columns: Ints, size: tuple[int, int]) -> Any:
    """Dense, unless it is large and mostly empty."""
    if size[0] * size[1] > 8 * len(rows) + _SMALL_MATRIX:
        from scipy import sparse

        return sparse.csr_array((np.broadcast_to(values, len(rows)), (rows, columns)), shape=size)
    matrix = np.zeros(size)
    matrix[rows, columns] = values
    return matrix


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
