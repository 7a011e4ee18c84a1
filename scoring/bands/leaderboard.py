"""The weighted interval score, and the leaderboard that compares agents on it.

WIS is twice the mean quantile loss over a forecast's bounds and its point. For even bands that is
(½·abs(y − point) + Σ (α/2)·interval score) / (K + ½), as in Bracher et al. (2021).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import (
    MICROSECONDS_PER_HOUR,
    Coded,
    Flags,
    Floats,
    Ints,
    Key,
    code_values,
    combine,
    compact,
    one_row_of_each,
    totals,
)
from scoring.arrays.segments import Segments
from scoring.bands.tally.forecasts import Forecasts
from scoring.bands.tally.rivals import Round, answer_rows, compare_rivals, is_crowded, pairwise_sums
from scoring.formulas.proper_scores import pinball, tail_shares
from scoring.pairing.bands import ScoredBands
from scoring.schema.tables import conform

# Matrix products may differ in their last digits from one machine or batch size to the next.
_DECIMALS = 10


@dataclass(frozen=True)
class Losses:
    """Quantile losses: of the bounds per row, and of the point per forecast (NaN without one).

    `bounds` is how many each row has.
    """

    forecast: Coded
    of_bounds: Floats
    bounds: Ints
    of_point: Floats

    def wis(self, rows: Flags | None = None, with_point: bool = True) -> Floats:
        """Each forecast's score on the given rows. NaN if it has none of them."""
        forecast, chosen = (self.forecast, slice(None)) if rows is None else (self.forecast.take(rows), rows)
        loss, bounds = totals(forecast, self.of_bounds[chosen]), totals(forecast, self.bounds[chosen])
        has_point = ~np.isnan(self.of_point) & with_point & (bounds > 0)
        return 2 * (loss + np.where(has_point, self.of_point, 0)) / (bounds + has_point)


def quantile_losses(pairs: ScoredBands, forecast: Coded) -> Losses:
    """The quantile loss of each row's two bounds, and of each `forecast`'s point, which is its median."""
    low, high, point = pairs.low, pairs.high, pairs.point
    if pairs.at_capacity.any():
        # Nothing is known of demand above a cap, so a forecast is not charged for lying above it.
        cap = np.where(pairs.at_capacity, pairs.actual, np.inf)
        low, high, point = (np.minimum(quantile, cap) for quantile in (low, high, point))
    of_bounds = np.empty(pairs.cells.rows)
    for rows, target_pct, below_pct in pairs.levels:
        below, above = tail_shares(target_pct, below_pct)
        # An infinite bound at a quantile of 0 or 1 gives 0 × ∞, and costs nothing.
        of_bounds[rows] = np.fmax(pinball(low[rows], below, pairs.actual[rows]), 0)
        of_bounds[rows] += np.fmax(pinball(high[rows], 1 - above, pairs.actual[rows]), 0)
    has_point = np.isfinite(pairs.point)
    of_point = np.full(len(forecast.values), np.nan)
    if has_point.any():
        error = pairs.actual - point
        np.abs(error, out=error)
        error[~has_point] = 0
        of_point = totals(forecast, error) / totals(forecast, has_point) / 2
    return Losses(forecast, of_bounds, pairs.cells.repeat(2 - pairs.is_upper_bound.view(np.int8)), of_point)


class SkillSums(NamedTuple):
    """What a leaderboard is made from.

    Attributes:
        own: Each agent's `forecasts` and their summed `wis`.
        pairwise: Each agent's summed WIS on the forecasts that it shares with each `rival`.
        answers: In place of that where there are too many pairs. See `scoring.bands.tally.rivals`.
        daily: The rows of the `losses` table.
        tasks: How many `tasks` anyone on a leaderboard forecast, under the name of one agent on it.
    """

    own: pd.DataFrame
    pairwise: pd.DataFrame
    answers: pd.DataFrame
    daily: pd.DataFrame
    tasks: pd.DataFrame


def skill_sums(pairs: ScoredBands, forecasts: Forecasts, boards: Ints | None = None) -> SkillSums:
    """`boards` numbers the leaderboard of each of `pairs.agent.values`, in rising order."""
    losses = quantile_losses(pairs, forecasts.forecast)
    wis = losses.wis()
    agent, task = forecasts.agent_and_task
    agents = Coded(agent, pairs.agent.values)
    own = pd.DataFrame({"agent": agents.values, "forecasts": totals(agents), "wis": totals(agents, wis)})
    each = Segments.of(np.zeros_like(agent) if boards is None else boards[agent])
    # Forecasts are in the order of their agents, so a leaderboard's are a slice of them.
    coded = [(span, compact(Key(task[span], len(forecasts.task.values)))) for span in each.slices()]
    tasks = np.array([len(own_tasks.values) for _, own_tasks in coded], dtype=np.int64)
    weight = series_weights(pairs, forecasts)
    rounds = _rounds(pairs, losses, wis, agent, weight, coded)
    crowded = is_crowded(agent, each)
    return SkillSums(
        own[own["forecasts"] > 0].reset_index(drop=True),
        pairwise_sums(() if crowded else rounds, agents.values),
        answer_rows(rounds if crowded else (), agents.values, pairs.series.values[pairs.series.codes[:1]]),
        _daily_sums(pairs, forecasts, wis, weight),
        pd.DataFrame({"agent": agents.values[agent[each.starts]], "tasks": tasks}),
    )


def _daily_sums(pairs: ScoredBands, forecasts: Forecasts, wis: Floats, weight: Floats) -> pd.DataFrame:
    """The rows of the `losses` table."""
    agent, task = forecasts.agent_and_task
    answers = Coded(task, forecasts.task.values)
    scaled = np.where(np.isfinite(wis), wis * weight, 0)
    days = code_values(pairs.period.values // (24 * MICROSECONDS_PER_HOUR))
    of_task = days.codes[pairs.period.codes[forecasts.row_of_task]]
    step = compact(combine(Coded(agent, pairs.agent.values), Coded(of_task[task], days.values)))
    agents, day = np.divmod(step.values, max(len(days.values), 1))
    sums = {"wis": wis, "scaled": scaled, "field": (totals(answers, scaled) / totals(answers))[task]}
    return pd.DataFrame(
        {"agent": pairs.agent.values[agents], "day": days.values[day], "forecasts": totals(step)}
        | {name: totals(step, values) for name, values in sums.items()}
    )


def _rounds(
    pairs: ScoredBands,
    losses: Losses,
    wis: Floats,
    agent: Ints,
    weight: Floats,
    boards: list[tuple[slice, Coded]],
) -> Iterator[Round]:
    """Agents are compared on the levels that both gave, so there is a round for each leaderboard and shape.

    Forecasts of one *shape* have the same levels, and all a point or none.
    """
    # A 100% band pays nothing for width, and an infinite one cannot be compared.
    comparable = pairs.cells.repeat(pairs.target_pct < 100) & np.isfinite(losses.of_bounds)
    # Each level gets a random even number, so their sum is a hash of the set, with its last bit free for
    # the point. Two different sets share a sum about once in 2⁴⁰.
    marks = np.random.default_rng(0).integers(1, 2**40, len(pairs.level.values)) * 2.0
    has_point = ~np.isnan(losses.of_point)
    shape = code_values(
        totals(losses.forecast, pairs.cells.repeat(marks[pairs.level.codes]) * comparable) + has_point
    )
    for code, example in enumerate(one_row_of_each(shape)):
        shared_wis = wis
        if len(shape.values) > 1 or not comparable.all():
            given = pairs.level.codes[pairs.cells.max((losses.forecast.codes == example) & comparable)]
            rows = pairs.cells.repeat(np.isin(pairs.level.codes, given)) & comparable
            shared_wis = losses.wis(rows, has_point[example])
        for span, tasks in boards:
            yield Round(agent[span], tasks, shared_wis[span], weight[span], shape.codes[span] == code)


def series_weights(pairs: ScoredBands, forecasts: Forecasts) -> Floats:
    """For each forecast, one over its series' mean absolute demand, so that units do not matter, or 0."""
    series = Coded(pairs.demand["series"].to_numpy(), pairs.series.values)
    size = totals(series, pairs.demand["actual"].abs().to_numpy()) / totals(series)
    cell = np.searchsorted(pairs.cells.starts, forecasts.row_of_task, side="right") - 1
    return np.where(size > 0, 1 / size, 0)[pairs.series.codes[cell]][forecasts.agent_and_task[1]]


def leaderboard(
    own: pd.DataFrame,
    pairwise: pd.DataFrame,
    tasks: int | pd.DataFrame,
    baseline: str | None,
    entrants: pd.DataFrame | None = None,
    answers: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Relative skill is the geometric mean of an agent's WIS ratios to all it meets, itself too.

    Args:
        own, pairwise, tasks, answers: As in `SkillSums`. For one leaderboard, `tasks` may be a number.
        baseline: The agent whose skill is 1.
        entrants: With several scopes, the `scope` and `agent` of each name in those. Each scope is ranked.
    """
    if entrants is None:
        entrants = own.assign(scope=0).set_index("agent", drop=False)
    board = own.set_index("agent")
    scope = entrants["scope"].reindex(board.index)
    compared = compare_rivals(scope, pairwise, answers)
    board["rivals"] = compared["rivals"].astype(int)
    for column, summed in (("relative_skill_unscaled", "unscaled"), ("relative_skill", "scaled")):
        # A flawless agent comes first. One with an infinite band comes last, or it could skip what is hard.
        board[column] = compared[summed].mask(board["wis"] == 0, 0).mask(np.isinf(board["wis"]), np.inf)
    ranked = board["relative_skill"].round(_DECIMALS).where(board["rivals"] > 0)
    board["rank"] = ranked.groupby(scope).rank(method="min")
    is_baseline = entrants["agent"].reindex(board.index) == baseline
    for column in ("relative_skill_unscaled", "relative_skill"):
        unit = board[column].where(is_baseline).groupby(scope).transform("max") if baseline else 1
        board[column] = (board[column] / unit).round(_DECIMALS)
    if isinstance(tasks, pd.DataFrame):
        tasks = scope.map(tasks["tasks"].groupby(tasks["agent"].map(scope)).sum())
    board["completeness_pct"] = 100 * board["forecasts"] / tasks
    return conform("leaderboard", board.reset_index().sort_values(["rank", "agent"]))
