"""One agent's month, and how it stands."""

from dataclasses import dataclass, field
from functools import cached_property

from pipelines.review.quality import Rows
from pipelines.review.results import Level, Metric, Probabilities, Rank, ReliabilityBin, Result, Slice, Trace
from pipelines.review.status import Status

# Short months and four-week months stay above this.
_NOTABLE_DROP = 0.7


@dataclass
class AgentReview:
    """One agent's month in one scope.

    Attributes:
        results: By month, its scorecards and its probabilities, worst first.
        stopped: What it no longer gives, `bands` or `probabilities`, with the last month in which it did.
        lost_too_many: So many of its rows could not be scored that the verdict does not speak for the month.
        still_open: Why each of its earlier alerts stays open, as a sentence.
        hot_spots: The worst few.
        slices: Those of the `focus` level; of its series, the worst few.
    """

    name: str
    month: str
    results: dict[str, list[Result]] = field(default_factory=dict)
    stopped: dict[str, str] = field(default_factory=dict)
    rows: Rows = field(default_factory=Rows)
    lost_too_many: bool = False
    still_open: list[str] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    reliability: list[ReliabilityBin] = field(default_factory=list)
    leaderboard: list[Rank] = field(default_factory=list)
    hot_spots: list[Slice] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    trace: Trace = field(default_factory=dict)
    hot_spot_count: int = 0
    series_count: int = 0

    @property
    def current(self) -> list[Result]:
        return self.results.get(self.month, [])

    def levels_in(self, month: str) -> list[Level]:
        return [result for result in self.results.get(month, ()) if isinstance(result, Level)]

    @cached_property
    def levels(self) -> list[Level]:
        return self.levels_in(self.month)

    @cached_property
    def probabilities(self) -> Probabilities | None:
        return next((result for result in self.current if isinstance(result, Probabilities)), None)

    @cached_property
    def failed(self) -> list[Result]:
        """The promises that it broke, worst first."""
        return [result for result in self.current if result.status is Status.OVERCONFIDENT]

    @cached_property
    def focus(self) -> Level | None:
        """The level that the charts follow: the worst with anything scored, or else that of a hot spot."""
        scored = [level for level in self.levels if level.periods]
        if self.hot_spots and scored[0].status is not Status.OVERCONFIDENT:
            scored = [level for level in scored if level.level == self.hot_spots[0].level]
        return scored[0] if scored else None

    @cached_property
    def worst_series(self) -> Slice | None:
        """The scorecard's, where a promise was broken. Otherwise the worst of the hot spots."""
        if self.focus and self.focus.status is Status.OVERCONFIDENT:
            found = [one for one in self.slices if one.slice == self.focus.worst_series]
        else:
            found = [spot for spot in self.hot_spots if spot.worse]
        return next((one for one in found if one.dimension == "series"), None)

    @property
    def shrunk_to_pct(self) -> float | None:
        """Its scored bands as a share of the month before's, if so few that it may have stopped midway."""
        previous = max((month for month in self.results if month < self.month), default="")
        now, before = (sum(one.periods for one in self.levels_in(month)) for month in (self.month, previous))
        return 100 * now / before if 0 < now < _NOTABLE_DROP * before else None

    @property
    def status(self) -> Status:
        statuses = [result.status for result in self.current]
        if self.stopped or not statuses:
            statuses.append(Status.STOPPED)
        doubts = (self.hot_spots, self.lost_too_many, self.still_open, self.shrunk_to_pct)
        if any(doubts) or any(level.findings for level in self.levels):
            statuses.append(Status.LOOK)
        return min(statuses, key=lambda status: status.order)
