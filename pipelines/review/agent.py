"""One agent's month, and how it stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pipelines.review.figures.gaps import Gap
from pipelines.review.figures.misses import Misses
from pipelines.review.figures.results import Coverage, Level, Probabilities, Result, Row, Slice
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.status import VERDICTS, Status
from pipelines.review.judgement import Judgement
from scoring.bands.severity import EXPLAINED_SHARE
from scoring.schema.scope import MAIN, Scope

# Series that fall short, each with the scope in which it does.
Failing = Sequence[tuple["AgentReview", Slice]]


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
        still_open: By month, why an earlier alert of its own stays open.
        is_still_missed: Its `agent_stopped` alert is among those.
        hot_spots: The worst few.
        slices: Those of the `worst_level`, other than its series.
        series: Every series at every level, the worst first. Only in trouble or with an alert.
        checksum: Of all its bands.
        tried_changes: The advice worked out so far, by level and series.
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
    still_open: dict[str, str] = field(default_factory=dict)
    is_still_missed: bool = False
    metrics: list[Row] = field(default_factory=list)
    reliability: list[Row] = field(default_factory=list)
    hot_spots: list[Slice] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    series: list[Slice] = field(default_factory=list)
    shifts: list[Coverage] = field(default_factory=list)
    hot_spot_count: int = 0
    series_count: int = 0
    checksum: int | None = None
    tried_changes: dict[tuple[object, ...], str] = field(default_factory=dict, compare=False)
    misses: Misses = field(init=False, repr=False)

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

    # Cached, the list would hold the agent itself, and keep the whole review from being freed.
    @property
    def failing_scopes(self) -> list["AgentReview"]:
        """Where it broke a promise: the surest first, and the whole before its groups."""
        failing = [one for one in self.other_scopes if one.judgement.counts_as_broken]
        return sorted(
            [self, *failing] if self.failed else failing,
            key=lambda one: (
                one.judgement.severity != "critical",
                all(getattr(result, "shift_severity", None) for result in one.failed),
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

    def off_throughout(self, finding: str) -> list[tuple["AgentReview", Level]]:
        """The levels, at any lead, that have the finding, unless a few clearly failing series explain it."""
        return [
            (one, level)
            for one in self.scopes
            for level in one.levels
            if not one.scope.group and level.has(finding)
            if not any(series.clear_failure for series in one.local_failures(level))
        ]

    def at_fault(self, level: Level) -> list[Slice]:
        """The level's series that are to blame, the one with the most at stake first."""
        if level.is_only_too_low:
            low = [one for one in self.series_at(level) if one.is_often_above]
            return sorted(low, key=lambda one: (not one.hot_spot, -one.shortfall_sum))
        return at_fault(self.series_at(level))

    def local_failures(self, level: Level) -> list[Slice]:
        """The series that stand out, if they are no more than half and the others together do well enough."""
        series = self.series_at(level)
        hot, rest = ([one for one in series if one.hot_spot == is_hot] for is_hot in (True, False))
        sums = {
            name: sum(getattr(one, name) for one in rest)
            for name in ("periods", "covered", "under_provisioned")
        }
        others = Coverage(target_pct=level.target_pct, below_pct=level.below_pct, **sums)
        is_off = others.is_often_missed or (level.top_exceeded and others.is_often_above)
        return [] if is_off or len(hot) > len(rest) else hot

    def explaining_shifts(self, level: Level) -> list[Coverage]:
        """The month's shifts in demand, if they are all that is wrong with the level and worth telling."""
        if not (shifts := [row for row in self.shifts if row.level == level.level and row.is_sound]):
            return []
        if level.status is Status.OVERCONFIDENT:
            is_notable = level.is_clear or any(row.is_large for row in shifts)
            return shifts if level.shift_severity and is_notable else []
        hot = [one for one in self.series_at(level) if one.clear_failure]
        at_fault, excess = {one.slice for one in hot}, sum(one.excess_misses for one in hot)
        if level.is_only_too_low and not hot:
            shifts = [row for row in shifts if row.is_above]
            excess = level.under_provisioned - level.periods * level.above_pct / 100
        else:
            shifts = [row for row in shifts if row.series in at_fault]
        return shifts if sum(row.periods - row.covered for row in shifts) >= EXPLAINED_SHARE * excess else []

    def series_at(self, level: Level) -> list[Slice]:
        return [one for one in self.series if one.level == level.level]

    def scored_share(self, level: Level) -> float | None:
        """The level's scored bands as a share of the periods that its series have."""
        due = sum(one.due_periods or 0 for one in self.series_at(level))
        return round(level.periods / due, 4) if due else None

    @property
    def named_series(self) -> set[str]:
        """Those that a sentence about it may name."""
        slices = (one for there in self.scopes for one in (*there.series, *there.hot_spots))
        return {one.slice for one in slices if one.dimension == "series"} | {gap.series for gap in self.gaps}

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


def at_fault(series: Iterable[Slice]) -> list[Slice]:
    """Those that stand out, or where the fault is spread thin, all that fall short."""
    short = [one for one in series if one.excess_misses > 0]
    return [one for one in short if one.hot_spot or one.clearly_short] or short
