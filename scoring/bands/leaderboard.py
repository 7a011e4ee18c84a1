"""The weighted interval score, and the leaderboard that compares agents on it.

WIS is twice the mean quantile loss over a forecast's bounds and its point. For even bands that is
(½·abs(y − point) + Σ (α/2)·interval score) / (K + ½), as in Bracher et al. (2021).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import (
    MICROSECONDS_PER_HOUR,
    Coded,
    Flags,
    Floats,
    Ints,
    code_values,
    combine,
    compact,
    one_row_of_each,
    totals,
)
from scoring.bands.forecasts import Forecasts
from scoring.bands.pairing import Pairs
from scoring.formulas.proper_scores import pinball, tail_shares
from scoring.schema.tables import conform

# Matrix products may differ in their last digits from one machine or batch size to the next.
_DECIMALS = 10


@dataclass(frozen=True)
class Losses:
    """Quantile losses: of the bounds per row, and of the point per forecast (NaN without one)."""

    forecast: Coded
    of_bounds: Floats
    bounds: Floats
    of_point: Floats

    def wis(self, rows: Flags | None = None, with_point: bool = True) -> Floats:
        """Each forecast's score on the given rows. NaN if it has none of them."""
        forecast, chosen = (self.forecast, slice(None)) if rows is None else (self.forecast.take(rows), rows)
        loss, bounds = totals(forecast, self.of_bounds[chosen]), totals(forecast, self.bounds[chosen])
        has_point = ~np.isnan(self.of_point) & with_point & (bounds > 0)
        return 2 * (loss + np.where(has_point, self.of_point, 0)) / (bounds + has_point)


def quantile_losses(pairs: Pairs, forecast: Coded) -> Losses:
    cells = pairs.cells
    below, above = tail_shares(pairs.target_pct, pairs.below_pct)
    low, high, point = pairs.low, pairs.high, pairs.point
    if pairs.at_capacity.any():
        # Nothing is known of demand above a cap, so a forecast is not charged for lying above it.
        cap = np.where(pairs.at_capacity, pairs.actual, np.inf)
        low, high, point = (np.minimum(quantile, cap) for quantile in (low, high, point))
    # An infinite bound at a quantile of 0 or 1 gives 0 × ∞, and costs nothing.
    of_bounds = np.fmax(pinball(low, cells.repeat(below), pairs.actual), 0)
    of_bounds += np.fmax(pinball(high, cells.repeat(1 - above), pairs.actual), 0)
    has_point = np.isfinite(pairs.point)
    of_point = np.full(len(forecast.values), np.nan)
    if has_point.any():
        error = np.where(has_point, np.abs(pairs.actual - point), 0)
        of_point = totals(forecast, error) / totals(forecast, has_point) / 2
    return Losses(forecast, of_bounds, cells.repeat(np.where(pairs.is_upper_bound, 1.0, 2.0)), of_point)


def skill_sums(pairs: Pairs, forecasts: Forecasts) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Each agent's forecasts and their summed WIS; its summed WIS against each rival; and that by day."""
    losses = quantile_losses(pairs, forecasts.forecast)
    wis = losses.wis()
    agent = Coded(forecasts.agent_and_task[0], pairs.agent.values)
    own = pd.DataFrame({"agent": agent.values, "forecasts": totals(agent), "wis": totals(agent, wis)})
    own = own[own["forecasts"] > 0].reset_index(drop=True)
    return own, _pairwise_sums(pairs, forecasts, losses, wis), _daily_sums(pairs, forecasts, wis)


def _daily_sums(pairs: Pairs, forecasts: Forecasts, wis: Floats) -> pd.DataFrame:
    """The rows of the `losses` table."""
    agent, task = forecasts.agent_and_task
    answers = Coded(task, forecasts.task.values)
    scaled = np.where(np.isfinite(wis), wis * task_weights(pairs, forecasts.task)[task], 0)
    days = code_values(pairs.period.values // (24 * MICROSECONDS_PER_HOUR))
    of_task = days.codes[pairs.period.codes[one_row_of_each(forecasts.task)]]
    step = compact(combine(Coded(agent, pairs.agent.values), Coded(of_task[task], days.values)))
    agents, day = np.divmod(step.values, max(len(days.values), 1))
    sums = {"wis": wis, "scaled": scaled, "field": (totals(answers, scaled) / totals(answers))[task]}
    return pd.DataFrame(
        {"agent": pairs.agent.values[agents], "day": days.values[day], "forecasts": totals(step)}
        | {name: totals(step, values) for name, values in sums.items()}
    )


def _pairwise_sums(pairs: Pairs, forecasts: Forecasts, losses: Losses, wis: Floats) -> pd.DataFrame:
    """Forecasts of one *shape* have the same levels, and all a point or none. Each shape is met in turn."""
    level = pairs.per_row(pairs.level)
    # A 100% band pays nothing for width, and an infinite one cannot be compared.
    comparable = (level.values[:, 0] < 100)[level.codes] & np.isfinite(losses.of_bounds)
    marks = np.random.default_rng(0).integers(1, 2**40, len(level.values)) * 2
    has_point = ~np.isnan(losses.of_point)
    shape = code_values(totals(losses.forecast, marks[level.codes] * comparable) + has_point)
    agent, task = forecasts.agent_and_task
    weight = task_weights(pairs, forecasts.task)[task]
    size = (len(pairs.agent.values), len(forecasts.task.values))
    sums = {name: np.zeros((size[0], size[0])) for name in ("shared", "unscaled", "scaled")}
    for code, example in enumerate(one_row_of_each(shape)):
        rivals = np.flatnonzero(shape.codes == code)
        shared_wis = wis
        if len(shape.values) > 1 or not comparable.all():
            levels = np.zeros(len(level.values), dtype=bool)
            levels[level.codes[(losses.forecast.codes == example) & comparable]] = True
            shared_wis = losses.wis(levels[level.codes] & comparable, has_point[example])
        met = np.flatnonzero(~np.isnan(shared_wis))
        answered = _matrix(np.ones(len(rivals)), agent[rivals], task[rivals], size).T
        parts = {
            "shared": np.ones(len(met)),
            "unscaled": shared_wis[met],
            "scaled": (shared_wis * weight)[met],
        }
        for name, values in parts.items():
            sums[name] += _dense(_matrix(values, agent[met], task[met], size) @ answered)
    own, rival = np.nonzero(sums["shared"])
    names = {"agent": own, "rival": rival}
    return pd.DataFrame(
        {name: Coded(codes, pairs.agent.values).categorical() for name, codes in names.items()}
        | {name: matrix[own, rival] for name, matrix in sums.items()}
    )


def task_weights(pairs: Pairs, task: Coded) -> Floats:
    """One over the series' mean absolute demand, so that its unit does not matter. 0 if that is 0."""
    series = Coded(pairs.demand["series"].to_numpy(), pairs.series.values)
    size = totals(series, pairs.demand["actual"].abs().to_numpy()) / totals(series)
    weights = np.zeros(len(task.values))
    weights[task.codes] = pairs.cells.repeat(np.where(size > 0, 1 / size, 0)[pairs.series.codes])
    return weights


def _matrix(values: Floats, rows: Ints, columns: Ints, size: tuple[int, int]) -> Any:
    """Dense, unless few agents answer each task."""
    if size[0] * size[1] > 8 * len(values) + 2**20:
        from scipy import sparse

        return sparse.csr_array((values, (rows, columns)), shape=size)
    matrix = np.zeros(size)
    matrix[rows, columns] = values
    return matrix


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def leaderboard(own: pd.DataFrame, pairwise: pd.DataFrame, tasks: int, baseline: str | None) -> pd.DataFrame:
    """Relative skill is the geometric mean of an agent's WIS ratios to all it meets, itself too."""
    both = pairwise.merge(
        pairwise, left_on=["agent", "rival"], right_on=["rival", "agent"], suffixes=("", "_theirs")
    )
    board = own.set_index("agent")
    by_agent = both["agent"].astype("str")
    board["rivals"] = (
        (both["agent"] != both["rival"]).groupby(by_agent).sum().reindex(board.index, fill_value=0)
    )
    for column, sums in (("relative_skill_unscaled", "unscaled"), ("relative_skill", "scaled")):
        ours, theirs = both[sums], both[f"{sums}_theirs"]
        # A sum of 0 gives no ratio, and must not undo an agent's other comparisons.
        skill = np.exp(np.log((ours / theirs).where((ours > 0) & (theirs > 0))).groupby(by_agent).mean())
        # A flawless agent comes first. One with an infinite band comes last, or it could skip what is hard.
        board[column] = (
            skill.reindex(board.index).mask(board["wis"] == 0, 0).mask(np.isinf(board["wis"]), np.inf)
        )
    board["rank"] = board["relative_skill"].round(_DECIMALS).where(board["rivals"] > 0).rank(method="min")
    for column in ("relative_skill_unscaled", "relative_skill"):
        board[column] = (board[column] / (board[column].get(baseline, np.nan) if baseline else 1)).round(
            _DECIMALS
        )
    board["completeness_pct"] = 100 * board["forecasts"] / max(tasks, 1)
    return conform("leaderboard", board.reset_index().sort_values(["rank", "agent"]))
