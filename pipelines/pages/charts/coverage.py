"""Charts of coverage against the promise: by agent, level, series, lead time, hour and month."""

from collections.abc import Sequence
from typing import NamedTuple

from pipelines.common.wording import short_month, shorten
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level
from pipelines.review.figures.status import Status
from pipelines.review.month import MonthReview

_ROW_HEIGHT = 38
_PLOT_HEIGHT = 130
_LINE_WIDTH = 46
_MOST_AGENTS = 12
_KEY = "Mark: covered, with its likely range. Line and shade: promise and tolerance."
_HOT_KEY = "▼ is a hot spot: too far under the promise to be chance."


class _Point(NamedTuple):
    label: str
    row: Coverage | None
    status: Status | None
    aside: str = ""

    @property
    def style(self) -> str:
        return self.status.style if self.status else "plain"


def promises_by_agent(review: MonthReview) -> Chart | None:
    levels = [agent.worst_level for agent in review.agents if agent.worst_level]
    return worst_levels(levels, review.rules.tolerance_pct)


def worst_levels(levels: Sequence[Level], tolerance_pct: float) -> Chart | None:
    """`levels` has each agent's worst, worst first."""
    points = [_Point(one.agent, one, one.status, f", promised {one.target_pct:g}%") for one in levels]
    subject = "each agent's worst level"
    if len(points) > _MOST_AGENTS:
        subject = f"worst level of the worst {_MOST_AGENTS} of {len(points):,} agents"
    return _rows("Promised against achieved", subject, _KEY, points[:_MOST_AGENTS], tolerance_pct)


def agent_charts(agent: AgentReview, review: MonthReview) -> list[Chart | None]:
    """By level; then its worst level by series, month, lead time and, if it fails at only some, hour."""
    if not (worst := agent.worst_level):
        return []
    tolerance_pct = review.rules.tolerance_pct
    levels = sorted((level for level in agent.levels if level.periods), key=lambda level: level.target_pct)
    by_level = [_Point(level.band, level, level.status) for level in levels]
    series = _slice_points(agent, "series") if agent.series_count > 1 else []
    of_all = f", worst {len(series)} of {agent.series_count:,}" if agent.series_count > len(series) else ""
    has_hot_hours = any(spot.dimension == "hour" for spot in agent.hot_spots)
    hours = _slice_points(agent, "hour") if has_hot_hours else []
    months = [_month_point(agent, month, worst) for month in review.months]
    return [
        _rows("Promised against achieved", "by level", _KEY, by_level, tolerance_pct),
        _rows("Coverage by series", worst.band + of_all, _HOT_KEY, series, tolerance_pct),
        _sequence("Coverage by month", worst, _KEY, months, tolerance_pct),
        _sequence("Coverage by lead time", worst, _HOT_KEY, _slice_points(agent, "lead_time"), tolerance_pct),
        _sequence("Coverage by hour of day", worst, _HOT_KEY, hours, tolerance_pct),
    ]


def _month_point(agent: AgentReview, month: str, level: Level) -> _Point:
    for row in agent.results.get(month, ()):
        if isinstance(row, Level) and row.promise == level.promise and row.periods:
            return _Point(short_month(month), row, row.status)
    return _Point(short_month(month), None, None)


def _slice_points(agent: AgentReview, dimension: str) -> list[_Point]:
    slices = (row for row in agent.slices if row.dimension == dimension)
    return [_Point(row.slice, row, Status.OVERCONFIDENT if row.hot_spot else None) for row in slices]


def _extent(row: Coverage) -> tuple[float, float, float]:
    """The lower bound, the coverage and the upper bound, in percent."""
    achieved = 100 * row.covered / row.periods
    if row.coverage_lower is None or row.coverage_upper is None:
        return achieved, achieved, achieved
    return 100 * row.coverage_lower, achieved, 100 * row.coverage_upper


def _axis(rows: Sequence[Coverage], tolerance_pct: float, start: float, end: float) -> Axis:
    least = min(min(_extent(row)[0], row.target_pct - tolerance_pct - 2) for row in rows)
    return Axis(max(5 * (least // 5), 0), 100, start, end)


def _promise(row: Coverage, tolerance_pct: float, axis: Axis) -> list[float]:
    return [axis.at(row.target_pct + offset) for offset in (-tolerance_pct, 0, tolerance_pct)]


def _rows(title: str, subject: str, note: str, points: list[_Point], tolerance_pct: float) -> Chart | None:
    """A labelled line for each point, with coverage running across."""
    rows = [point.row for point in points if point.row]
    if not rows:
        return None
    axis = _axis(rows, tolerance_pct, 0, 100)
    lines = [
        (
            index * _ROW_HEIGHT,
            shorten(point.label, _LINE_WIDTH - len(point.aside) - len("100%")),
            f"{row.coverage_pct}%{point.aside}",
            point.style,
            _promise(row, tolerance_pct, axis),
            [axis.at(value) for value in _extent(row)],
        )
        for index, (point, row) in enumerate(zip(points, rows, strict=True))
    ]
    bottom = len(lines) * _ROW_HEIGHT
    body = draw("rows", lines=lines, ticks=axis.labels("%"), bottom=bottom)
    return Chart(title, subject, note, body, bottom + 20, left=14, right=16)


def _sequence(
    title: str, level: Level, note: str, points: list[_Point], tolerance_pct: float
) -> Chart | None:
    """Points in their natural order, with coverage running up. A point without a row leaves a gap."""
    rows = [point.row for point in points if point.row]
    if len(rows) < 2:
        return None
    axis = _axis(rows, tolerance_pct, _PLOT_HEIGHT, 8)
    across = [round(100 * (index + 0.5) / len(points), 1) for index in range(len(points))]
    marks = [
        (x, point.style, *(axis.at(value) for value in _extent(point.row)))
        for x, point in zip(across, points, strict=True)
        if point.row
    ]
    letters = sum(len(point.label) + 1 for point in points)
    every = 1 + letters // 50
    body = draw(
        "sequence",
        marks=marks,
        promise=_promise(level, tolerance_pct, axis),
        ticks=axis.labels("%"),
        labels=[(x, point.label) for x, point in zip(across, points, strict=True)][::every],
        bottom=_PLOT_HEIGHT,
    )
    return Chart(title, level.band, note, body, _PLOT_HEIGHT + 24)
