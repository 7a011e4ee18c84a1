"""Charts of coverage against the promise: by agent, level, series, lead time, hour and month."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipelines.common.wording import short_month, shorten
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Slice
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
    return worst_levels(
        [agent.worst_level for agent in review.agents if agent.worst_level], review.rules.tolerance_pct
    )


def worst_levels(levels: Sequence[Level], tolerance_pct: float) -> Chart | None:
    """`levels` has each agent's worst, worst first."""
    points = [_Point(one.agent, one, one.status, f", promised {one.target_pct:g}%") for one in levels]
    subject = "each agent's worst level"
    if len(points) > _MOST_AGENTS:
        subject = f"worst level of the worst {_MOST_AGENTS} of {len(points):,} agents"
    return _rows("Promised against achieved", subject, _KEY, points[:_MOST_AGENTS], tolerance_pct)


def promises_by_level(agent: AgentReview, review: MonthReview) -> Chart | None:
    levels = sorted((level for level in agent.levels if level.periods), key=lambda level: level.target_pct)
    points = [_Point(level.band, level, level.status) for level in levels]
    return _rows("Promised against achieved", "by level", _KEY, points, review.rules.tolerance_pct)


def by_series(agent: AgentReview, review: MonthReview) -> Chart | None:
    series = _slices(agent, "series")
    if not agent.worst_level or agent.series_count < 2:
        return None
    subject = agent.worst_level.band
    if agent.series_count > len(series):
        subject += f", worst {len(series)} of {agent.series_count:,}"
    points = _slice_points(series)
    return _rows("Coverage by series", subject, _HOT_KEY, points, review.rules.tolerance_pct)


def by_lead_time(agent: AgentReview, review: MonthReview) -> Chart | None:
    points = _slice_points(_slices(agent, "lead_time"))
    return _sequence("Coverage by lead time", _HOT_KEY, points, agent, review)


def by_hour(agent: AgentReview, review: MonthReview) -> Chart | None:
    """Only for an agent that fails at some hours and not at others."""
    if not any(spot.dimension == "hour" for spot in agent.hot_spots):
        return None
    return _sequence(
        "Coverage by hour of day", _HOT_KEY, _slice_points(_slices(agent, "hour")), agent, review
    )


def by_month(agent: AgentReview, review: MonthReview) -> Chart | None:
    if not agent.worst_level:
        return None
    points = []
    for month in review.months:
        levels = agent.levels_in(month)
        row = next((row for row in levels if row.band == agent.worst_level.band and row.periods), None)
        points.append(_Point(short_month(month), row, row.status if row else None))
    return _sequence("Coverage by month", _KEY, points, agent, review)


def _slices(agent: AgentReview, dimension: str) -> list[Slice]:
    return [row for row in agent.slices if row.dimension == dimension]


def _slice_points(slices: Iterable[Slice]) -> list[_Point]:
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
    title: str, note: str, points: list[_Point], agent: AgentReview, review: MonthReview
) -> Chart | None:
    """Points in their natural order, with coverage running up. A point without a row leaves a gap."""
    rows = [point.row for point in points if point.row]
    if not agent.worst_level or len(rows) < 2:
        return None
    axis = _axis(rows, review.rules.tolerance_pct, _PLOT_HEIGHT, 8)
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
        promise=_promise(agent.worst_level, review.rules.tolerance_pct, axis),
        ticks=axis.labels("%"),
        labels=[(x, point.label) for x, point in zip(across, points, strict=True)][::every],
        bottom=_PLOT_HEIGHT,
    )
    return Chart(title, agent.worst_level.band, note, body, _PLOT_HEIGHT + 24)
