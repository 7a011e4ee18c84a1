"""One agent's month, and how it stands."""

from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from pipelines.review.status import Status
from scoring.schema.tables import FAULTS, SEVERITY_BY_EVIDENCE

Row = SimpleNamespace
_NOTABLE_LOSS = 0.2
# Short months and four-week months stay above this.
_NOTABLE_DROP = 0.7


@dataclass
class Agent:
    """One agent's month. Rows have their table's columns, with None for a missing value.

    `results` holds, by month, its scorecards and its row of `probabilities`, worst first. Each of those
    also has `kind`, `status` and `trend` (its row of `trends`, or None); a scorecard has its level in
    words as `promise` and `band`. `hot_spots` and the series in `slices` are only the worst few.
    """

    name: str
    month: str
    results: dict[str, list[Row]] = field(default_factory=dict)
    previous_month: str | None = None
    rows: list[Row] = field(default_factory=list)
    metrics: list[Row] = field(default_factory=list)
    reliability: list[Row] = field(default_factory=list)
    leaderboard: list[Row] = field(default_factory=list)
    hot_spots: list[Row] = field(default_factory=list)
    slices: list[Row] = field(default_factory=list)
    trace: dict[str, Any] = field(default_factory=dict)
    hot_spot_count: int = 0
    series_count: int = 0

    @property
    def current(self) -> list[Row]:
        return self.results.get(self.month, [])

    @property
    def previous(self) -> list[Row]:
        return self.results.get(self.previous_month or "", [])

    @cached_property
    def levels(self) -> list[Row]:
        return [row for row in self.current if row.kind == "bands"]

    @cached_property
    def probabilities(self) -> Row | None:
        return next((row for row in self.current if row.kind == "probabilities"), None)

    @cached_property
    def focus(self) -> Row | None:
        """The level that the charts follow: the worst with anything scored, or else that of a hot spot."""
        scored = [level for level in self.levels if level.periods]
        if self.hot_spots and scored[0].status is not Status.OVERCONFIDENT:
            spot = self.hot_spots[0]
            scored = [
                one for one in scored if (one.target_pct, one.below_pct) == (spot.target_pct, spot.below_pct)
            ]
        return scored[0] if scored else None

    @cached_property
    def stopped(self) -> list[str]:
        """What it gave in the month before and not in this one: `bands`, `probabilities`, or both."""
        return sorted({row.kind for row in self.previous} - {row.kind for row in self.current})

    @property
    def rows_read(self) -> int:
        return sum(row.count for row in self.rows)

    @property
    def lost_count(self) -> int:
        return sum(row.count for row in self.rows if row.reason in FAULTS)

    @property
    def lost_rows(self) -> list[Row]:
        """The rows that could not be scored, if they are too many for the verdict to speak for the month."""
        lost = [row for row in self.rows if row.reason in FAULTS]
        scored = sum(row.count for row in self.rows if row.reason == "scored")
        notable = self.lost_count > _NOTABLE_LOSS * (self.lost_count + scored)
        return sorted(lost, key=lambda row: -row.count) if notable else []

    @property
    def shrunk_to_pct(self) -> float | None:
        """Its scored bands as a share of the month before's, if so few that it may have stopped midway."""
        now, before = (
            sum(row.periods for row in rows if row.kind == "bands") for rows in (self.current, self.previous)
        )
        return 100 * now / before if 0 < now < _NOTABLE_DROP * before else None

    @cached_property
    def status(self) -> Status:
        statuses = [row.status for row in self.current]
        if self.stopped or not statuses:
            statuses.append(Status.STOPPED)
        if self.hot_spots or self.lost_rows or self.shrunk_to_pct or any(row.findings for row in self.levels):
            statuses.append(Status.LOOK)
        return min(statuses, key=lambda status: status.order)


def severity(result: Row) -> str | None:
    """`critical` or `warning` for an overconfident result."""
    if result.status is not Status.OVERCONFIDENT:
        return None
    if result.trend and result.trend.severity:
        return str(result.trend.severity)
    return SEVERITY_BY_EVIDENCE[result.evidence]


def badness(result: Row) -> tuple[int, bool, float]:
    """Sorts scorecards and rows of `probabilities`, worst first."""
    if result.kind == "probabilities":
        gap = -(result.ece or 0)
    else:
        gap = result.covered / result.periods - result.target_pct / 100 if result.periods else 0
        gap = -gap if result.status is Status.UNDERCONFIDENT else gap
    status = result.status
    if result.kind == "bands" and result.findings and status.order > Status.LOOK.order:
        status = Status.LOOK
    return status.order, severity(result) != "critical", gap
