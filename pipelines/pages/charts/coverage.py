"""Charts of coverage against the promise: by agent, lead time, hour and month."""

from collections.abc import Sequence
from typing import NamedTuple

from pipelines.common.wording import short_month, shorten_apart
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level
from pipelines.review.figures.status import Status
from pipelines.review.month import MonthReview
from pipelines.review.text.sentences import in_scope
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope

_ROW_HEIGHT = 38
_PLOT_HEIGHT = 130
_LABEL_WIDTH = 25
_MOST_AGENTS = 12
_KEY = "Mark: covered, with its likely range. Line and shade: promise and tolerance."
_HOT_KEY = "▼ is a hot spot: too far under the promise to be chance."


class _Point(NamedTuple):
    label: str
    row: Coverage | None
    status: Status | None

    @property
    def style(self) -> str:
        return self.status.style if self.status else "plain"


def promises_by_agent(review: MonthReview) -> Chart | None:
    """Each agent is marked with its status, at the level and in the scope that earned it."""
    points = [
        _Point(agent.name + in_scope(Scope(there.scope.lead)) * (there is not agent), level, agent.status)
        for agent in review.agents
        for there in agent.failing_scopes[:1] or [agent]
        if (level := there.worst_level)
    ]
    return _by_agent(points, review.rules)


def worst_levels(levels: Sequence[Level], rules: Rules) -> Chart | None:
    """`levels` has each agent's worst, worst first."""
    return _by_agent([_Point(one.agent, one, one.status) for one in levels], rules)


def _by_agent(points: list[_Point], rules: Rules) -> Chart | None:
    subject = "each agent's worst level"
    if len(points) > _MOST_AGENTS:
        subject = f"worst level of the worst {_MOST_AGENTS} of {len(points):,} agents"
    return _rows("Promised against achieved", subject, _KEY, points[:_MOST_AGENTS], rules)


def agent_charts(agent: AgentReview, review: MonthReview) -> list[Chart | None]:
    """Its worst level by month, lead time and, if it fails at only some, hour."""
    if not (worst := agent.worst_level):
        return []
    has_hot_hours = any(spot.dimension == "hour" for spot in agent.hot_spots)
    hours = _slice_points(agent, "hour") if has_hot_hours else []
    months = [_month_point(agent, month, worst) for month in review.months]
    return [
        _sequence("Coverage by month", worst, _KEY, months, review.rules),
        _sequence("Coverage by lead time", worst, _HOT_KEY, _slice_points(agent, "lead_time"), review.rules),
        _sequence("Coverage by hour of day", worst, _HOT_KEY, hours, review.rules),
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


def _axis(rows: Sequence[Coverage], rules: Rules, start: float, end: float) -> Axis:
    least = min(min(_extent(row)[0], row.target_pct - rules.of(row.agent).tolerance_pct - 2) for row in rows)
    return Axis(max(5 * (least // 5), 0), 100, start, end)


def _promise(row: Coverage, rules: Rules, axis: Axis) -> list[float]:
    tolerance_pct = rules.of(row.agent).tolerance_pct
    return [axis.at(row.target_pct + offset) for offset in (-tolerance_pct, 0, tolerance_pct)]


def _rows(title: str, subject: str, note: str, points: list[_Point], rules: Rules) -> Chart | None:
    """A labelled line for each point, with coverage running across."""
    rows = [point.row for point in points if point.row]
    if not rows:
        return None
    axis = _axis(rows, rules, 0, 100)
    labels = shorten_apart([point.label for point in points], _LABEL_WIDTH)
    lines = [
        (
            index * _ROW_HEIGHT,
            label,
            f"covered {row.coverage_pct}%, promised {row.target_pct:g}%",
            point.style,
            _promise(row, rules, axis),
            [axis.at(value) for value in _extent(row)],
        )
        for index, (point, label, row) in enumerate(zip(points, labels, rows, strict=True))
    ]
    bottom = len(lines) * _ROW_HEIGHT
    body = draw("rows", lines=lines, ticks=axis.labels("%"), bottom=bottom)
    return Chart(title, subject, note, body, bottom + 20, left=14, right=16)


def _sequence(title: str, level: Level, note: str, points: list[_Point], rules: Rules) -> Chart | None:
    """Points in their natural order, with coverage running up. A point without a row leaves a gap."""
    rows = [point.row for point in points if point.row]
    if len(rows) < 2:
        return None
    axis = _axis(rows, rules, _PLOT_HEIGHT, 8)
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
        promise=_promise(level, rules, axis),
        ticks=axis.labels("%"),
        labels=[(x, point.label) for x, point in zip(across, points, strict=True)][::every],
        bottom=_PLOT_HEIGHT,
    )
    return Chart(title, level.band, note, body, _PLOT_HEIGHT + 24)
