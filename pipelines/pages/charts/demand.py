"""Demand against the band: the worst week close up, over a strip with the misses of the whole month."""

import calendar
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.common.months import month_bounds
from pipelines.common.wording import number, short_name
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, typed
from pipelines.review.month import MonthReview
from scoring.bands.tally.errors import band_units
from scoring.schema.columns import AGENT_LEVEL

Values = NDArray[np.float64]
# Paths are drawn in whole units of a plot this wide, and then stretched.
_PATH_WIDTH = 1500
_PLOT_TOP, _PLOT_BOTTOM = 8, 190
_STRIP_TOP, _STRIP_HEIGHT = 238, 52
_SHORTEST_MISS = 3
_MOST_ROWS_WHOLE = 200
_MOST_ROWS_DOTTED = 40
_WEEK = 7
_DAY_SECONDS = 86400
_GAP_STEPS = 3.5
_BAR_WIDTH_PCT = 1.2
_LARGEST = 1e300


@dataclass(frozen=True)
class _Trace:
    seconds: Values
    low: Values
    high: Values
    actual: Values

    @property
    def outside(self) -> Values:
        """How far demand was above the band, or below it if negative."""
        return np.fmax(self.actual - self.high, 0) + np.fmin(self.actual - self.low, 0)

    @property
    def has_repeats(self) -> bool:
        """Whether a period has several bands, as when every issue is scored."""
        return not np.diff(self.seconds).all()

    def between(self, start: float, end: float) -> "_Trace":
        chosen = (self.seconds >= start) & (self.seconds < end)
        return _Trace(self.seconds[chosen], self.low[chosen], self.high[chosen], self.actual[chosen])


def demand_of_agent(agent: AgentReview, review: MonthReview) -> Chart | None:
    """The chart of its worst series."""
    if (rows := review.traces_of(agent.name)).empty:
        return None
    names = rows["series"].tolist()
    rows = rows[: names.count(names[0])]
    own = review.series_of(agent.name).merge(rows[[*AGENT_LEVEL, "series"]][:1])
    return demand_against_band(rows, review.settings.timezone, own["periods"].sum())


def series_charts(
    agents: Sequence[str], traces: pd.DataFrame, figures: pd.DataFrame, timezone: str
) -> Iterator[tuple[Coverage, Chart]]:
    """For each agent that has a trace of one series: its row of `series_figures`, and the chart."""
    for agent in agents:
        rows = traces[traces["agent"] == agent]
        for row in typed(Coverage, figures.merge(rows[AGENT_LEVEL][:1])):
            yield row, demand_against_band(rows, timezone, row.periods, row)


def demand_against_band(
    rows: pd.DataFrame, timezone: str, periods: int, correction: Coverage | None = None
) -> Chart:
    """`rows` are one trace, of a series that has so many `periods`."""
    [head] = typed(Coverage, rows[:1])
    trace = _Trace(
        rows["period"].to_numpy("datetime64[s]").astype(float),
        *(rows[name].to_numpy().clip(-_LARGEST, _LARGEST) for name in ("low", "high", "actual")),
    )
    start, end = month_bounds(head.month, timezone)
    midnights = np.array([(start + timedelta(days=day)).timestamp() for day in range((end - start).days + 1)])
    whole_month = Axis(midnights[0], midnights[-1], 0, 100)
    month = calendar.month_abbr[start.month]
    weeks = [(whole_month.at(midnights[day]), f"{day + 1} {month}") for day in range(0, 28, _WEEK)]
    shown, days, strip = whole_month, weeks, None
    note = "Line: demand. Shaded: the band. ●\xa0above it, ○\xa0below it."
    if len(trace.seconds) > _MOST_ROWS_WHOLE:
        first = _worst_week(trace, midnights)
        shown = Axis(midnights[first], midnights[first + _WEEK], 0, 100)
        days = [(shown.at(midnights[day]), f"{day + 1} {month}") for day in range(first, first + _WEEK)]
        strip = _strip(trace, whole_month, shown) | {"weeks": weeks}
        note = f"The worst week, and under it the whole month. {note}"
    if trace.has_repeats:
        note += " Each bar is the band of one issue."
    if periods > len(rows):
        note += " Thinned, keeping the worst misses."
    trace = trace.between(shown.least, shown.most)
    if corrected := _corrected_bounds(trace, correction):
        note += " Dashed: the band with its correction."

    plot = _plot(trace, shown, corrected)
    body = draw("demand", **plot, days=days, strip=strip, bottom=_PLOT_BOTTOM, path_width=_PATH_WIDTH)
    return Chart(
        "Demand against the band",
        f"{short_name(head.series)}, {head.band}",
        note,
        body,
        (_STRIP_TOP + _STRIP_HEIGHT if strip else _PLOT_BOTTOM) + 24,
        left=10 + 7 * max(4, *(len(text) for _, text in plot["ticks"])),
        series=head.series,
    )


def _worst_week(trace: _Trace, midnights: Values) -> int:
    """The first of the seven days with most demand outside the band; failing that, with most rows."""
    rows, outside = (
        np.convolve(np.histogram(trace.seconds, midnights, weights=weights)[0], np.ones(_WEEK), "valid")
        for weights in (None, np.abs(trace.outside))
    )
    return int(np.argmax(outside if outside.any() else rows))


def _corrected_bounds(trace: _Trace, correction: Coverage | None) -> list[Values]:
    """The bounds that the correction moves, where it moves them to."""
    if not correction or trace.has_repeats:
        return []
    unit, zero_width = band_units(np.nan_to_num(trace.low, nan=-np.inf), trace.high)
    unit = np.where(zero_width == correction.zero_width, unit, 0)
    shifts = [(trace.high, correction.high_shift), (trace.low, correction.low_shift)]
    least = 0 if correction.never_negative else -_LARGEST
    moved = [(bound + shift * unit).clip(least, _LARGEST) for bound, shift in shifts if shift]
    return [bound for bound in moved if np.isfinite(bound).all()]


def _plot(trace: _Trace, time: Axis, corrected: list[Values]) -> dict[str, Any]:
    values = np.concatenate([trace.low, trace.high, trace.actual, *corrected])
    axis = Axis.around(float(np.nanmin(values)), float(np.nanmax(values)), _PLOT_BOTTOM, _PLOT_TOP)
    across, demand, outside = time.scale(trace.seconds), axis.scale(trace.actual), trace.outside
    # An open side of the band runs to the edge of the plot.
    floor = np.nan_to_num(axis.scale(trace.low), nan=axis.start)
    ceiling = np.nan_to_num(axis.scale(trace.high), nan=axis.end)
    runs = _runs(trace.seconds)
    if trace.has_repeats:
        across, width = _side_by_side(across)
        band = "".join(map(partial(_bar, width=0.8 * width), across, floor, ceiling))
    else:
        band = "".join(_outline(across[run], floor[run], ceiling[run]) for run in runs)
    dots = np.column_stack([across, demand]).round(1)
    return {
        "band": band,
        "line": "".join(_path(across[run], demand[run]) for run in runs),
        "corrected": "".join(_path(across[run], axis.scale(each[run])) for each in corrected for run in runs),
        "above": dots[outside > 0].tolist(),
        "below": dots[outside < 0].tolist(),
        "inside": dots[outside == 0].tolist() if len(dots) <= _MOST_ROWS_DOTTED else [],
        "ticks": axis.labels(),
    }


def _strip(trace: _Trace, month: Axis, week: Axis) -> dict[str, Any]:
    """A bar for each miss, up or down by its distance from the band. The smallest still shows."""
    outside = trace.outside
    most_above, most_below = float(max(outside.max(), 0)), float(max(-outside.min(), 0))
    span = (most_above + most_below) or 1
    room = _STRIP_HEIGHT - 2 * _SHORTEST_MISS
    baseline = round(_SHORTEST_MISS + room * most_above / span) if outside.any() else _STRIP_HEIGHT // 2
    across = _path_units(month.scale(trace.seconds))
    lengths = (-np.sign(outside) * np.fmax(np.abs(outside) / span * room, _SHORTEST_MISS)).round().astype(int)

    def bars(chosen: NDArray[np.bool_]) -> str:
        pairs = zip(across[chosen].tolist(), lengths[chosen].tolist(), strict=True)
        return "".join(f"M{x} {baseline}v{length}" for x, length in pairs)

    extremes = ((most_above, "above"), (most_below, "below"))
    reach = ", ".join(f"{number(distance)} {side}" for distance, side in extremes if distance)
    return {
        "above": bars(outside > 0),
        "below": bars(outside < 0),
        "caption": f"The month's misses: up to {reach}" if reach else "No miss in this series",
        "week": (month.at(week.least), round(month.at(week.most) - month.at(week.least), 1)),
        "top": _STRIP_TOP,
        "height": _STRIP_HEIGHT,
        "baseline": _STRIP_TOP + baseline,
    }


def _runs(seconds: Values) -> list[NDArray[np.intp]]:
    """The rows, split where data is missing, so that no line is drawn through a gap."""
    steps = np.diff(seconds)
    usual = np.median(steps[steps > 0]) if steps.any() else _DAY_SECONDS
    return np.split(np.arange(len(seconds)), np.flatnonzero(steps > _GAP_STEPS * usual) + 1)


def _path_units(across: Values) -> NDArray[np.int64]:
    return (across * _PATH_WIDTH / 100).round().astype(np.int64)


def _path(across: Values, down: Values) -> str:
    coordinates = np.column_stack([_path_units(across), down.round().astype(np.int64)])
    return "M" + " ".join(map(str, coordinates.ravel().tolist()))


def _outline(across: Values, floor: Values, ceiling: Values) -> str:
    if len(across) == 1:
        return _bar(across[0], floor[0], ceiling[0], _BAR_WIDTH_PCT)
    return _path(np.concatenate([across, across[::-1]]), np.concatenate([ceiling, floor[::-1]])) + "Z"


def _bar(across: float, floor: float, ceiling: float, width: float) -> str:
    left, span = (across - width / 2) * _PATH_WIDTH / 100, width * _PATH_WIDTH / 100
    return f"M{left:.0f} {ceiling:.0f}h{span:.1f}V{floor:.0f}h-{span:.1f}z"


def _side_by_side(across: Values) -> tuple[Values, float]:
    """Positions that set the rows of one period next to each other, and the room each then has."""
    periods, first, period, counts = np.unique(across, True, True, True)
    room = min(_BAR_WIDTH_PCT, np.diff(periods, append=100).min() / (counts.max() + 1))
    return across + (np.arange(len(across)) - first[period] + 0.5) * room, float(room)
