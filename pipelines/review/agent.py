"""One agent's month, and how it stands."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipelines.review.figures.gaps import Gap
from pipelines.review.figures.results import Level, Probabilities, Result, Row, Slice
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.status import VERDICTS, Status
from pipelines.review.judgement import Judgement
from scoring.schema.scope import MAIN, Scope


@dataclass
class AgentReview:
    """One agent's month in one scope.

    Attributes:
        judgement: As it was stored when the month was published.
        results: By month, its scorecards and its probabilities, worst first.
        other_scopes: Its month in the other scopes that are in trouble or have an alert. Main scope only.
        stopped: What it no longer gives, `bands` or `probabilities`, with the last month in which it did.
        lost_too_many: So many of its rows could not be scored that the verdict does not speak for the month.
        unscored_leads: Each of the `leads` at which it has no band to score, with why. Main scope only.
        still_open: Why each of its earlier alerts stays open, as a sentence.
        is_still_missed: Its `agent_stopped` alert is among those.
        hot_spots: The worst few.
        slices: Those of the `worst_level`; of its series, the worst few.
        series: Every series at every level, most excess misses first. Only in trouble or with an alert.
        trace: Its rows of `traces`, as an array per column, and the name of their `series`.
        checksum: Of all its bands.
    """

    name: str
    month: str
    scope: Scope = MAIN
    judgement: Judgement = field(default_factory=Judgement)
    results: dict[str, list[Result]] = field(default_factory=dict)
    other_scopes: list["AgentReview"] = field(default_factory=list)
    stopped: dict[str, str] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    rows: Rows = field(default_factory=Rows)
    lost_too_many: bool = False
    unscored_leads: dict[str, str] = field(default_factory=dict)
    still_open: list[str] = field(default_factory=list)
    is_still_missed: bool = False
    metrics: list[Row] = field(default_factory=list)
    reliability: list[Row] = field(default_factory=list)
    leaderboard: list[Row] = field(default_factory=list)
    hot_spots: list[Slice] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    series: list[Slice] = field(default_factory=list)
    trace: dict[str, Any] = field(default_factory=dict)
    hot_spot_count: int = 0
    series_count: int = 0
    checksum: int | None = None

    @property
    def current(self) -> list[Result]:
        return self.results.get(self.month, [])

    @cached_property
    def levels(self) -> list[Level]:
        return [result for result in self.current if isinstance(result, Level)]

    @cached_property
    def probabilities(self) -> Probabilities | None:
        return next((result for result in self.current if isinstance(result, Probabilities)), None)

    @cached_property
    def failed(self) -> list[Result]:
        """The promises that it broke in this scope, worst first."""
        return [result for result in self.current if result.status is Status.OVERCONFIDENT]

    @property
    def scopes(self) -> list["AgentReview"]:
        return [self, *self.other_scopes]

    @cached_property
    def failing_scopes(self) -> list["AgentReview"]:
        """Where it broke a promise: the surest first, and the whole before its groups."""
        failing = [one for one in self.other_scopes if one.judgement.counts_as_broken]
        return sorted(
            [self, *failing] if self.failed else failing,
            key=lambda one: (
                one.judgement.severity != "critical",
                bool(one.scope.group),
                one.failed[0].badness,
            ),
        )

    @property
    def failing_series(self) -> list[tuple["AgentReview", Slice]]:
        """The series that clearly fail, each with the scope in which it does."""
        return [(one, series) for one in self.scopes for series in one.series if series.clear_failure]

    @cached_property
    def worst_level(self) -> Level | None:
        """The level that the charts follow: the worst with anything scored, or else that of a hot spot."""
        scored = [level for level in self.levels if level.periods]
        if self.hot_spots and scored[0].status is not Status.OVERCONFIDENT:
            scored = [level for level in scored if level.level == self.hot_spots[0].level]
        return scored[0] if scored else None

    @cached_property
    def worst_series(self) -> Slice | None:
        """The scorecard's, where a promise was broken. Otherwise the worst of the hot spots."""
        if self.worst_level and self.worst_level.status is Status.OVERCONFIDENT:
            found = [one for one in self.slices if one.slice == self.worst_level.worst_series]
        else:
            found = [spot for spot in self.hot_spots if spot.worse]
        return next((one for one in found if one.dimension == "series"), None)

    def series_at(self, level: Level) -> list[Slice]:
        return [one for one in self.series if one.level == level.level]

    def scored_share(self, level: Level) -> float | None:
        """The level's scored bands as a share of the periods that its series have."""
        due = sum(one.due_periods or 0 for one in self.series_at(level))
        return round(level.periods / due, 4) if due else None

    @property
    def typical_lead_hours(self) -> list[float]:
        return [one.typical_lead_hours for one in self.levels if one.typical_lead_hours is not None]

    @property
    def lost_leads(self) -> list[str]:
        """The leads at which it has stopped, while it goes on at the shortest."""
        return [one.scope.lead for one in self.other_scopes if one.scope.lead and one.judgement.is_lost_lead]

    @property
    def has_stopped(self) -> bool:
        """Altogether, on many of its series, or at a lead time; in this month or an earlier one."""
        stops = (self.stopped, self.lost_leads, self.is_still_missed)
        return any(stops) or any(gap.is_stop for gap in self.gaps)

    @property
    def status(self) -> Status:
        """As it was judged, unless it is missed or an earlier alert stays open: those end by hand too."""
        statuses = [VERDICTS[self.judgement.status]]
        if self.stopped or self.is_still_missed:
            statuses.append(Status.STOPPED)
        if self.still_open:
            statuses.append(Status.LOOK)
        return min(statuses)
