"""Demand against the band, with every miss among the rows marked."""

import calendar
from datetime import UTC, timedelta

import numpy as np
from numpy.typing import NDArray

from pipelines.months import month_bounds
from pipelines.report.drawing import Axis, Chart, draw
from pipelines.report.formatting import shorten
from pipelines.report.view import Agent
from scoring.levels import level_name

Values = NDArray[np.float64]
_PLOT_HEIGHT = 200
# Paths are drawn in whole units of a plot this wide, and then stretched.
_PATH_WIDTH = 2000
_LARGEST = 1e300
_GAP_STEPS = 3.5


def demand_against_band(agent: Agent, timezone: str) -> Chart | None:
    trace = agent.trace
    if trace is None:
        return None
    start, end = month_bounds(agent.month, timezone)
    seconds = trace["period"].to_numpy("datetime64[s]").astype(float)
    length = (end.astimezone(UTC) - start.astimezone(UTC)).total_seconds()
    across = (seconds - start.timestamp()) / length
    low, high, actual = (trace[name].to_numpy(float).clip(-_LARGEST, _LARGEST) for name in _VALUES)
    drawn = np.concatenate([low, high, actual])
    axis = Axis.covering(float(np.nanmin(drawn)), float(np.nanmax(drawn)), _PLOT_HEIGHT, 8)
    # An open side of the band runs to the edge of the plot.
    floor = np.nan_to_num(axis.scale(low), nan=axis.start)
    ceiling = np.nan_to_num(axis.scale(high), nan=axis.end)
    demand = axis.scale(actual)

    def dots(chosen: NDArray[np.bool_]) -> list[list[float]]:
        return np.column_stack([100 * across[chosen], demand[chosen]]).round(1).tolist()  # type: ignore[no-any-return]

    runs = _runs(seconds)
    days = [start + timedelta(days=day) for day in range(0, 28, 7)]
    labels = axis.labels()
    body = draw(
        "demand",
        band="".join(_outline(across[run], floor[run], ceiling[run]) for run in runs),
        line="".join(_path(across[run], demand[run]) for run in runs),
        above=dots(actual > high),
        below=dots(actual < low),
        inside=dots(~(actual > high) & ~(actual < low)) if len(actual) < 40 else [],
        ticks=labels,
        days=[
            (
                round(100 * (day.timestamp() - start.timestamp()) / length, 1),
                f"{day.day} {calendar.month_abbr[day.month]}",
            )
            for day in days
        ],
        bottom=_PLOT_HEIGHT,
        path_width=_PATH_WIDTH,
    )
    series, target_pct, below_pct = (trace[name].iat[0] for name in ("series", "target_pct", "below_pct"))
    return Chart(
        "Demand against the band",
        f"{shorten(series, 60)}, {level_name(target_pct, below_pct)} band",
        "Line: demand. Shaded: the band. ● above it, ○ below it. A long month is thinned, "
        "keeping the worst misses, so it shows a larger share of misses than there was.",
        body,
        _PLOT_HEIGHT + 24,
        left=10 + 7 * max(4, *(len(text) for _, text in labels)),
    )


_VALUES = ("low", "high", "actual")


def _runs(seconds: Values) -> list[NDArray[np.intp]]:
    """The rows, split where data is missing, so that no line is drawn through a gap."""
    steps = np.diff(seconds)
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    return np.split(np.arange(len(seconds)), np.flatnonzero(steps > max(_GAP_STEPS * usual, 86400)) + 1)


def _path(across: Values, down: Values) -> str:
    coordinates = np.column_stack([across * _PATH_WIDTH, down]).round().astype(int).ravel()
    return "M" + " ".join(map(str, coordinates.tolist()))


def _outline(across: Values, floor: Values, ceiling: Values) -> str:
    if across[0] == across[-1]:
        # A lone period would have no area.
        across = across[0] + np.array([-0.006, 0.006])
        floor, ceiling = np.full(2, floor.max()), np.full(2, ceiling.min())
    return _path(np.concatenate([across, across[::-1]]), np.concatenate([ceiling, floor[::-1]])) + "Z"
