"""Charts of coverage against the promise: by agent, lead time, hour, month and stated probability."""

from collections.abc import Sequence
from typing import NamedTuple

from pipelines.common.wording import count, short_month, shorten_apart
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Status
from pipelines.review.month import MonthReview
from pipelines.review.text.sentences import in_scope
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope

_ROW_HEIGHT, _PLOT_HEIGHT, _LABEL_WIDTH = 38, 130, 25
_MOST_AGENTS = 12
_KEY = "Mark: covered, with its likely range. Line and shade: promise and tolerance."
_HOT_KEY = "▼ is a hot spot: too far under the promise to be chance."
_DOTS_HEIGHT = 220
_LEAST_RADIUS, _MOST_RADIUS = 2.5, 9
_NOTE = (
    "Across: the probability it gave. Up: how often those events happened. "
    "Honest probabilities lie on the diagonal; a larger dot holds more events."
)


class _Mark(NamedTuple):
    """In percent: the coverage between its bounds, and the promise between the ends of its tolerance."""

    row: Coverage
    style: str
    covered: list[float]
    promised: list[float]


def promises_by_agent(review: MonthReview) -> Chart | None:
    """Each agent is marked with its status, at the level and in the scope that earned it."""
    points = [
        (agent.name + in_scope(Scope(there.scope.lead)) * (there is not agent), level, agent.status)
        for agent in review.agents
        for there in agent.failing_scopes[:1] or [agent]
        if (level := there.worst_level)
    ]
    return _by_agent(points, review.rules)


def worst_levels(levels: Sequence[Level], rules: Rules) -> Chart | None:
    """`levels` has each agent's worst, worst first."""
    return _by_agent([(one.agent, one, one.status) for one in levels], rules)


def agent_charts(agent: AgentReview, review: MonthReview) -> list[Chart | None]:
    """Its worst level by month, lead time and, if it fails at only some, hour."""
    if not (worst := agent.worst_level):
        return []
    by_month = {
        month: _mark(row, row.status, review.rules)
        for month, rows in agent.results.items()
        for row in rows
        if isinstance(row, Level) and row.promise == worst.promise and row.periods
    }
    months = [(short_month(month), by_month.get(month)) for month in review.months]
    charts = [_sequence("month", worst, _KEY, months)]
    for dimension, what in {"lead_time": "lead time", "hour": "hour of day"}.items():
        if dimension != "hour" or any(spot.dimension == "hour" for spot in agent.hot_spots):
            rows = agent.slices_by(dimension)
            marks = [_mark(row, Status.OVERCONFIDENT if row.hot_spot else None, review.rules) for row in rows]
            charts.append(_sequence(what, worst, _HOT_KEY, [(one.row.slice, one) for one in marks]))
    return charts


def _mark(row: Coverage, status: Status | None, rules: Rules) -> _Mark:
    achieved, tolerance_pct = row.covered / row.periods, rules.of(row.agent).tolerance_pct
    covered = [achieved if one is None else one for one in (row.coverage_lower, achieved, row.coverage_upper)]
    promised = [row.target_pct + offset for offset in (-tolerance_pct, 0, tolerance_pct)]
    return _Mark(row, status.style if status else "plain", [100 * share for share in covered], promised)


def _axis(marks: Sequence[_Mark], start: float, end: float) -> Axis:
    least = min(min(mark.covered[0], mark.promised[0] - 2) for mark in marks)
    return Axis(max(5 * (least // 5), 0), 100, start, end)


def _by_agent(points: Sequence[tuple[str, Level, Status]], rules: Rules) -> Chart | None:
    """A labelled line for each of the first points, with coverage running across."""
    if not (marks := [_mark(level, status, rules) for _, level, status in points[:_MOST_AGENTS]]):
        return None
    subject = "each agent's worst level"
    if len(points) > _MOST_AGENTS:
        subject = f"worst level of the worst {_MOST_AGENTS} of {len(points):,} agents"
    labels = shorten_apart([label for label, *_ in points[:_MOST_AGENTS]], _LABEL_WIDTH)
    lines = list(zip(labels, marks, strict=True))
    body = draw("rows", lines=lines, across=_axis(marks, 0, 100), step=_ROW_HEIGHT)
    return Chart("Promised against achieved", subject, _KEY, body, len(marks) * _ROW_HEIGHT + 20, 14, 16)


def _sequence(what: str, level: Level, note: str, points: Sequence[tuple[str, _Mark | None]]) -> Chart | None:
    """Labelled points in their natural order, with coverage running up. One without a mark leaves a gap."""
    if len(marks := [mark for _, mark in points if mark]) < 2:
        return None
    up, across = _axis(marks, _PLOT_HEIGHT, 8), Axis(-0.5, len(points) - 0.5, 0, 100)
    every = 1 + sum(len(label) + 1 for label, _ in points) // 50
    body = draw("sequence", points=points, promised=marks[0].promised, up=up, across=across, every=every)
    return Chart(f"Coverage by {what}", level.band, note, body, _PLOT_HEIGHT + 24)


def reliability_diagram(agent: AgentReview) -> Chart | None:
    if not ((result := agent.probabilities) and (tenths := agent.rows_in("reliability"))):
        return None
    across, up = Axis(0, 100, 0, 100), Axis(0, 100, _DOTS_HEIGHT, 10)
    fullest = max(one.events for one in tenths)
    dots = [(one, max(_LEAST_RADIUS, _MOST_RADIUS * (one.events / fullest) ** 0.5)) for one in tenths]
    body = draw("reliability", across=across, up=up, dots=dots, style=result.status.style)
    return Chart("Reliability diagram", count(result.events, "event"), _NOTE, body, _DOTS_HEIGHT + 24, 44, 16)
