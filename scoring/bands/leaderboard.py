"""The weighted interval score, and the leaderboard that compares agents on it.

WIS is twice the mean quantile loss over a forecast's bounds and its point. For even bands that is
(½·abs(y − point) + Σ (α/2)·interval score) / (K + ½), as in Bracher et al. (2021).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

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
    """The quantile loss of each row's two bounds, and of each `forecast`'s point, which is its median."""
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


class SkillSums(NamedTuple):
    """What a leaderboard is made from.

    Attributes:
        own: Each agent's `forecasts` and their summed `wis`.
        pairwise: Each agent's summed WIS on the forecasts that it shares with each `rival`.
        daily: The rows of the `losses` table.
        tasks: How many `tasks` anyone on a leaderboard forecast, under the name of one agent on it.
    """

    own: pd.DataFrame
    pairwise: pd.DataFrame
    daily: pd.DataFrame
    tasks: pd.DataFrame


def skill_sums(pairs: Pairs, forecasts: Forecasts, boards: Ints | None = None) -> SkillSums:
    """`boards` numbers the leaderboard of each of `pairs.agent.values`, in rising order."""
    losses = quantile_losses(pairs, forecasts.forecast)
    wis = losses.wis()
    agent, task = forecasts.agent_and_task
    agents = Coded(agent, pairs.agent.values)
    own = pd.DataFrame({"agent": agents.values, "forecasts": totals(agents), "wis": totals(agents, wis)})
    each = Segments.of(np.zeros_like(agent) if boards is None else boards[agent])
    # Forecasts are in the order of their agents, so a leaderboard's are a slice of them.
    spans = [slice(start, start + length) for start, length in zip(each.starts, each.lengths, strict=True)]
    coded = [(span, compact(Key(task[span], len(forecasts.task.values)))) for span in spans]
    tasks = np.array([len(own_tasks.values) for _, own_tasks in coded], dtype=np.int64)
    return SkillSums(
        own[own["forecasts"] > 0].reset_index(drop=True),
        _pairwise_sums(pairs, forecasts, losses, wis, coded),
        _daily_sums(pairs, forecasts, wis),
        pd.DataFrame({"agent": agents.values[agent[each.starts]], "tasks": tasks}),
    )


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


def _pairwise_sums(
    pairs: Pairs, forecasts: Forecasts, losses: Losses, wis: Floats, boards: list[tuple[slice, Coded]]
) -> pd.DataFrame:
    """Each agent's WIS summed over the tasks that it shares with each rival, on the levels both gave.

    Forecasts of one *shape* have the same levels, and all a point or none. For each shape, every forecast
    is scored on those levels alone. A matrix product with who answered in that shape then gives the sums.
    """
    level = pairs.per_row(pairs.level)
    # A 100% band pays nothing for width, and an infinite one cannot be compared.
    comparable = (level.values[:, 0] < 100)[level.codes] & np.isfinite(losses.of_bounds)
    # Each level gets a random even number, so their sum is a hash of the set, with its last bit free for
    # the point. Two different sets share a sum about once in 2⁴⁰.
    marks = np.random.default_rng(0).integers(1, 2**40, len(level.values)) * 2
    has_point = ~np.isnan(losses.of_point)
    shape = code_values(totals(losses.forecast, marks[level.codes] * comparable) + has_point)
    agent, task = forecasts.agent_and_task
    weight = task_weights(pairs, forecasts.task)[task]
    # A row of sums has a column for each agent of its own leaderboard, counted from the first.
    first = np.zeros(len(pairs.agent.values), dtype=np.int64)
    for span, _ in boards:
        first[agent[span]] = agent[span.start]
    place = agent - first[agent]
    sums = {
        name: np.zeros((len(first), place.max(initial=0) + 1)) for name in ("shared", "unscaled", "scaled")
    }
    for code, example in enumerate(one_row_of_each(shape)):
        shared_wis = wis
        if len(shape.values) > 1 or not comparable.all():
            levels = np.zeros(len(level.values), dtype=bool)
            levels[level.codes[(losses.forecast.codes == example) & comparable]] = True
            shared_wis = losses.wis(levels[level.codes] & comparable, has_point[example])
        parts = {"shared": np.ones(len(wis)), "unscaled": shared_wis, "scaled": shared_wis * weight}
        for span, tasks in boards:
            size = (place[span.stop - 1] + 1, len(tasks.values))
            rivals, met = shape.codes[span] == code, ~np.isnan(shared_wis[span])
            answered = _matrix(np.ones(rivals.sum()), place[span][rivals], tasks.codes[rivals], size).T
            for name, values in parts.items():
                product = _matrix(values[span][met], place[span][met], tasks.codes[met], size) @ answered
                sums[name][agent[span.start] :][: size[0], : size[0]] += _dense(product)
    own, rival = np.nonzero(sums["shared"])
    names = {"agent": own, "rival": first[own] + rival}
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


def leaderboard(
    own: pd.DataFrame,
    pairwise: pd.DataFrame,
    tasks: int | pd.DataFrame,
    baseline: str | None,
    entrants: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Relative skill is the geometric mean of an agent's WIS ratios to all it meets, itself too.

    Args:
        own, pairwise, tasks: As in `SkillSums`. For one leaderboard, `tasks` may be their number.
        baseline: The agent whose skill is 1.
        entrants: With several scopes, the `scope` and `agent` of each name in those. Each scope is ranked.
    """
    if entrants is None:
        entrants = own.assign(scope=0).set_index("agent", drop=False)
    both = pairwise.merge(
        pairwise, left_on=["agent", "rival"], right_on=["rival", "agent"], suffixes=("", "_theirs")
    )
    board = own.set_index("agent")
    scope = entrants["scope"].reindex(board.index)
    by_agent = both["agent"].astype("str")
    board["rivals"] = (
        (both["agent"] != both["rival"]).groupby(by_agent).sum().reindex(board.index, fill_value=0)
    )
    for column, summed in (("relative_skill_unscaled", "unscaled"), ("relative_skill", "scaled")):
        ours, theirs = both[summed], both[f"{summed}_theirs"]
        # A sum of 0 gives no ratio, and must not undo an agent's other comparisons.
        skill = np.exp(np.log((ours / theirs).where((ours > 0) & (theirs > 0))).groupby(by_agent).mean())
        # A flawless agent comes first. One with an infinite band comes last, or it could skip what is hard.
        board[column] = (
            skill.reindex(board.index).mask(board["wis"] == 0, 0).mask(np.isinf(board["wis"]), np.inf)
        )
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
