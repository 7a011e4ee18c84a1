"""Demand against the band: the worst week close up, over a strip with the misses of the whole month."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pipelines.common.months import month_bounds
from pipelines.common.wording import number, short_month, short_name
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.figures.results import Coverage, typed
from scoring.arrays.codes import Floats, Ints
from scoring.bands.tally.errors import band_units
from scoring.schema.columns import AGENT_LEVEL

# Paths are drawn in whole units of a plot this wide, and then stretched.
_PATH_WIDTH = 1500
_PLOT_TOP, _PLOT_BOTTOM = 8, 190
_STRIP_TOP, _STRIP_HEIGHT, _SHORTEST_MISS = 238, 52, 3
_MOST_ROWS_WHOLE, _MOST_ROWS_DOTTED = 62, 40
_WEEK, _GAP_STEPS, _BAR_WIDTH_PCT = 7, 3.5, 1.2
_LARGEST = 1e300


@dataclass(frozen=True)
class Trace:
    """The rows that are kept of one agent's band for a series, and its `row` of `series_figures`."""

    row: Coverage
    seconds: Floats
    low: Floats
    high: Floats
    actual: Floats

    @property
    def outside(self) -> Floats:
        """How far demand was above the band, or below it if negative."""
        return np.fmax(self.actual - self.high, 0) + np.fmin(self.actual - self.low, 0)

    @property
    def has_repeats(self) -> bool:
        """Whether a period has several bands, as when every issue is scored."""
        return not np.diff(self.seconds).all()

    def take(self, rows: Any) -> "Trace":
        return Trace(self.row, self.seconds[rows], self.low[rows], self.high[rows], self.actual[rows])


def first_traces(traces: pd.DataFrame, figures: pd.DataFrame) -> dict[str, Trace]:
    """Each agent's first trace, which is of its worst series. `figures` are their `series_figures`."""
    starts = np.flatnonzero(~traces.duplicated(["agent", "series"]))
    heads = traces[[*AGENT_LEVEL, "series"]].take(starts)
    heads = heads.assign(start=starts, end=np.append(starts, len(traces))[1:]).drop_duplicates("agent")
    columns = [traces["period"].to_numpy("datetime64[s]").astype(float)]
    columns += [traces[name].to_numpy().clip(-_LARGEST, _LARGEST) for name in ("low", "high", "actual")]
    rows = typed(Coverage, heads.merge(figures))
    return {row.agent: Trace(row, *(column[row.start : row.end] for column in columns)) for row in rows}


def demand_against_band(trace: Trace, timezone: str, with_correction: bool = False) -> Chart:
    row, midnights = trace.row, _midnights(trace.row.month, timezone)
    shown = month = Axis(midnights[0], midnights[-1], 0, 100)
    notes, strip = ["Line: demand. Shaded: the band. ●\xa0above it, ○\xa0below it."], None

    def dates(axis: Axis, days: range) -> list[tuple[float, str]]:
        return [(axis.at(midnights[day]), f"{day + 1} {short_month(row.month)}") for day in days]

    days = weeks = dates(month, range(0, 28, _WEEK))
    if len(trace.seconds) > _MOST_ROWS_WHOLE:
        first = _worst_week(trace, midnights)
        shown = Axis(midnights[first], midnights[first + _WEEK], 0, 100)
        days, strip = dates(shown, range(first, first + _WEEK)), _strip(trace, month, shown)
        notes.insert(0, "The worst week, and under it the whole month.")
    notes += ["Each bar is the band of one issue."] * trace.has_repeats
    notes += ["Thinned, keeping the worst misses."] * (row.periods > len(trace.seconds))
    trace = trace.take((trace.seconds >= shown.least) & (trace.seconds < shown.most))
    if corrected := _corrected_bounds(trace) if with_correction and not trace.has_repeats else []:
        notes.append("Dashed: the band with its correction.")
    values = np.concatenate([trace.low, trace.high, trace.actual, *corrected])
    up = Axis.around(float(np.nanmin(values)), float(np.nanmax(values)), _PLOT_BOTTOM, _PLOT_TOP)
    plot = _plot(trace, shown, up, corrected)
    body = draw("demand", **plot, up=up, days=days, weeks=weeks, strip=strip, path_width=_PATH_WIDTH)
    subject = f"{short_name(row.series)}, {row.band}"
    height = (_STRIP_TOP + _STRIP_HEIGHT if strip else _PLOT_BOTTOM) + 24
    left = 10 + 7 * max(4, *(len(text) for _, text in up.labels()))
    return Chart("Demand against the band", subject, " ".join(notes), body, height, left, series=row.series)


@cache
def _midnights(month: str, timezone: str) -> list[float]:
    start, end = month_bounds(month, timezone)
    return [(start + timedelta(days=day)).timestamp() for day in range((end - start).days + 1)]


def _worst_week(trace: Trace, midnights: list[float]) -> int:
    """The first of the seven days with most demand outside the band; failing that, with most rows."""
    rows, outside = (
        np.convolve(np.histogram(trace.seconds, midnights, weights=weights)[0], np.ones(_WEEK), "valid")
        for weights in (None, np.abs(trace.outside))
    )
    return int(np.argmax(outside if outside.any() else rows))


def _corrected_bounds(trace: Trace) -> list[Floats]:
    """The bounds that the correction moves, where it moves them to."""
    unit, zero_width = band_units(np.nan_to_num(trace.low, nan=-np.inf), trace.high)
    unit = np.where(zero_width == trace.row.zero_width, unit, 0)
    shifts = [(trace.high, trace.row.high_shift), (trace.low, trace.row.low_shift)]
    least = 0 if trace.row.never_negative else -_LARGEST
    moved = [(bound + shift * unit).clip(least, _LARGEST) for bound, shift in shifts if shift]
    return [bound for bound in moved if np.isfinite(bound).all()]


def _plot(trace: Trace, time: Axis, up: Axis, corrected: list[Floats]) -> dict[str, Any]:
    across, demand, outside = time.scale(trace.seconds), up.scale(trace.actual), trace.outside
    # An open side of the band runs to the edge of the plot.
    floor = np.where(np.isnan(trace.low), up.start, up.scale(trace.low))
    ceiling = np.where(np.isnan(trace.high), up.end, up.scale(trace.high))
    # No line is drawn through a gap in the data.
    steps = np.diff(trace.seconds)
    gaps = np.flatnonzero(steps > _GAP_STEPS * np.median(steps[steps > 0])) if steps.any() else steps[:0]
    runs = np.split(np.arange(len(across)), gaps.astype(int) + 1)
    if trace.has_repeats:
        across, width = _side_by_side(across)
        band = [_bar(*corners, 0.8 * width) for corners in zip(across, floor, ceiling, strict=True)]
    else:
        band = [_outline(across[run], floor[run], ceiling[run]) for run in runs]
    dots = np.column_stack([across, demand]).round(1)
    kinds = {"inside": outside == 0} if len(dots) <= _MOST_ROWS_DOTTED else {}
    kinds |= {"below": outside < 0, "above": outside > 0}
    return {
        "band": "".join(band),
        "line": "".join(_path(across[run], demand[run]) for run in runs),
        "corrected": "".join(_path(across[run], up.scale(each[run])) for each in corrected for run in runs),
        "dots": {style: dots[chosen].tolist() for style, chosen in kinds.items()},
    }


def _strip(trace: Trace, month: Axis, week: Axis) -> dict[str, Any]:
    """A bar for each miss, up or down by its distance from the band. The smallest still shows."""
    outside = trace.outside
    most_above, most_below = float(max(outside.max(), 0)), float(max(-outside.min(), 0))
    span = (most_above + most_below) or 1
    room = _STRIP_HEIGHT - 2 * _SHORTEST_MISS
    baseline = round(_SHORTEST_MISS + room * most_above / span) if outside.any() else _STRIP_HEIGHT // 2
    lengths = (-np.sign(outside) * np.fmax(np.abs(outside) / span * room, _SHORTEST_MISS)).round().astype(int)
    bars = np.column_stack([_path_units(month.scale(trace.seconds)), lengths])
    extremes = ((most_above, "above"), (most_below, "below"))
    reach = ", ".join(f"{number(distance)} {side}" for distance, side in extremes if distance)
    return {
        "above": "".join(f"M{x} {baseline}v{length}" for x, length in bars[outside > 0].tolist()),
        "below": "".join(f"M{x} {baseline}v{length}" for x, length in bars[outside < 0].tolist()),
        "caption": f"The month's misses: up to {reach}" if reach else "No miss in this series",
        "week": (month.at(week.least), round(month.at(week.most) - month.at(week.least), 1)),
        "top": _STRIP_TOP,
        "height": _STRIP_HEIGHT,
        "baseline": _STRIP_TOP + baseline,
    }


def _path_units(across: Floats) -> Ints:
    return (across * _PATH_WIDTH / 100).round().astype(np.int64)


def _path(across: Floats, down: Floats) -> str:
    coordinates = np.column_stack([_path_units(across), down.round().astype(np.int64)])
    return "M" + " ".join(map(str, coordinates.ravel().tolist()))


def _outline(across: Floats, floor: Floats, ceiling: Floats) -> str:
    if len(across) == 1:
        return _bar(across[0], floor[0], ceiling[0], _BAR_WIDTH_PCT)
    return _path(np.concatenate([across, across[::-1]]), np.concatenate([ceiling, floor[::-1]])) + "Z"


def _bar(across: float, floor: float, ceiling: float, width: float) -> str:
    left, span = (across - width / 2) * _PATH_WIDTH / 100, width * _PATH_WIDTH / 100
    return f"M{left:.0f} {ceiling:.0f}h{span:.1f}V{floor:.0f}h-{span:.1f}z"


def _side_by_side(across: Floats) -> tuple[Floats, float]:
    """Positions that set the rows of one period next to each other, and the room each then has."""
    periods, first, period, counts = np.unique(across, True, True, True)
    room = min(_BAR_WIDTH_PCT, np.diff(periods, append=100).min() / (counts.max() + 1))
    return across + (np.arange(len(across)) - first[period] + 0.5) * room, float(room)
