"""Compares every pair of agents on the questions that both answered.

With W the agents' scores by question and A who answered which, W·Aᵀ holds each agent's score summed over the
questions that it shares with each rival. A batch hands on that product, as `pairwise`. The pairs grow with
the square of the agents, so a crowded batch hands on W and A instead, as `answers`, and their product is
taken at the end, a few agents at a time.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints
from scoring.arrays.matrices import build_matrix, to_dense
from scoring.arrays.segments import Segments

# On one leaderboard.
_CROWD = 1500
PAIR_SUMS = ("shared", "unscaled", "scaled")


class Round(NamedTuple):
    """One leaderboard's forecasts, in the order of their agents, each scored on the same levels.

    Attributes:
        wis: NaN for a forecast that has none of those levels.
        weight: What takes the series' unit out of that.
        is_rival: The forecast has exactly those levels, so the others are compared with it in this round.
    """

    agent: Ints
    question: Coded
    wis: Floats
    weight: Floats
    is_rival: Flags


def is_crowded(agent: Ints, boards: Segments) -> bool:
    """From each forecast's agent, and the forecasts of each leaderboard."""
    return bool((boards.max(agent) - boards.min(agent) >= _CROWD).any())


def pairwise_sums(rounds: Iterable[Round]) -> pd.DataFrame:
    """For each `agent` and `rival`: how many questions they `shared`, and the agent's summed WIS on them."""
    by_first_agent: dict[int, Any] = {}
    for each in rounds:
        first, met = each.agent[0], ~np.isnan(each.wis)
        place, size = each.agent - first, (each.agent[-1] - first + 1, len(each.question.values))
        answered = build_matrix(1.0, place[each.is_rival], each.question.codes[each.is_rival], size).T
        filled = place[met], each.question.codes[met]
        sums = by_first_agent.setdefault(first, np.zeros((len(PAIR_SUMS), size[0], size[0])))
        scores: list[Any] = [1.0, each.wis[met], (each.wis * each.weight)[met]]
        for total, values in zip(sums, scores, strict=True):
            total += to_dense(build_matrix(values, *filled, size) @ answered)
    parts: list[Any] = [[np.zeros(0, np.int32)] * 2 + [np.zeros(0)] * len(PAIR_SUMS)]
    for first, sums in by_first_agent.items():
        places = [(first + place).astype(np.int32) for place in np.nonzero(sums[0])]
        parts.append(places + [total[sums[0] > 0] for total in sums])
    columns = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame(dict(zip(("agent", "rival", *PAIR_SUMS), columns, strict=True)), copy=False)


def answer_rows(rounds: Iterable[Round], batch: pd.Index) -> pd.DataFrame:
    """A row per forecast and round. `question` is numbered within the `batch`, named by one series."""
    parts: list[Any] = [[np.zeros(0, kind) for kind in (int, np.int32, float, float, bool)]]
    questions = 0
    for each in rounds:
        # A question that nobody answered at exactly these levels adds nothing to any pair.
        is_open = np.bincount(each.question.codes[each.is_rival], minlength=len(each.question.values)) > 0
        kept = is_open[each.question.codes] & ~np.isnan(each.wis)
        question = (questions + each.question.codes[kept]).astype(np.int32)
        parts.append((each.agent[kept], question, each.wis[kept], each.weight[kept], each.is_rival[kept]))
        questions += len(each.question.values)
    agent, question, wis, weight, is_rival = map(np.concatenate, zip(*parts, strict=True))
    keys = {"agent": agent, "batch": Coded(np.zeros(len(agent), np.int8), batch).categorical()}
    columns = {"question": question, "unscaled": wis, "scaled": wis * weight, "is_rival": is_rival}
    return pd.DataFrame(keys | columns, copy=False).astype({"agent": np.int32})
