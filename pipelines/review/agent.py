"""One agent's month, and how it stands."""

from collections.abc import Iterable
from functools import cached_property

from pipelines.review.figures.month import MonthFigures
from pipelines.review.figures.results import VERDICTS, Coverage, Judgement, Level, Probabilities, Status
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.tables import grouped
from scoring.bands.severity import EXPLAINED_SHARE
from scoring.bands.stakes import TOO_MANY_MISSES
from scoring.schema.columns import LEVEL
from scoring.schema.scope import Scope


class AgentReview:
    """One agent's month in one scope. One that the month does not know has no results.

    Attributes:
        results: By month, its scorecards and its probabilities, worst first.
        failed: The promises that it broke in this scope, worst first.
        other_scopes: Its month in the other scopes that are in trouble or have an alert. Main scope only.
        stopped: What it no longer gives, `bands` or `probabilities`, with the last month in which it did.
        lost_leads: Those at which it has stopped, while it goes on at the shortest.
        unscored_leads: Each of the `leads` at which it has no band to score, with why. Main scope only.
        still_open: By month, why an earlier alert of its own stays open.
        is_still_missed: Its `agent_stopped` alert is among those.
    """

    def __init__(self, figures: MonthFigures, name: str, scope: Scope) -> None:
        self.figures, self.name, self.scope, self.month = figures, name, scope, figures.month
        self.judgement = figures.judged.get((scope, name), Judgement())
        results = sorted(figures.results.get((scope, name), []), key=lambda one: (one.month, one.badness))
        self.results = dict(grouped(results, lambda one: one.month))
        self.current = self.results.get(self.month, [])
        self.levels = [one for one in self.current if isinstance(one, Level)]
        leads = (level.typical_lead_hours for level in self.levels)
        self.typical_lead_hours = [hours for hours in leads if hours is not None]
        self.probabilities = next((one for one in self.current if isinstance(one, Probabilities)), None)
        self.failed = [one for one in self.current if one.is_broken]
        others = figures.other_scopes[name] if scope == figures.scope else []
        self.other_scopes = [AgentReview(figures, name, other) for other, _ in others]
        self.every_level = [level for one in self.scopes for level in one.levels]
        lasts = {"bands": self.judgement.last_bands, "probabilities": self.judgement.last_probabilities}
        self.stopped = {kind: last for kind, last in lasts.items() if last}
        self.lost_leads = [str(one.scope.lead) for one in self.other_scopes if one.judgement.is_lost_lead]
        self.gaps, self.rows = figures.gaps_of[name], Rows(figures.counts_of[name])
        self.unscored_leads: dict[str, str] = {}
        self.still_open: dict[str, str] = {}
        self.is_still_missed = False

    @property
    def status(self) -> Status:
        """As it was judged, unless it is missed or an earlier alert stays open: those end by hand too."""
        status = VERDICTS[self.judgement.status]
        if self.stopped or self.is_still_missed:
            return min(status, Status.STOPPED)
        return min(status, Status.LOOK) if self.still_open else status

    @property
    def has_stopped(self) -> bool:
        """Altogether, on many of its series, or at a lead time; in this month or an earlier one."""
        return any([self.stopped, self.lost_leads, self.is_still_missed, *(gap.is_stop for gap in self.gaps)])

    @property
    def scopes(self) -> list["AgentReview"]:
        return [self, *self.other_scopes]

    def at(self, scope: Scope) -> "AgentReview":
        there = next((one for one in self.scopes if one.scope == scope), None)
        return there or AgentReview(self.figures, self.name, scope)

    # Cached, the list would hold the agent itself, and keep the whole review from being freed.
    @property
    def failing_scopes(self) -> list["AgentReview"]:
        """Where it broke a promise: the surest first, and the whole before its groups."""

        def order(one: AgentReview) -> tuple[object, ...]:
            is_warning = one.judgement.severity != "critical"
            is_shift = all(result.shift_severity for result in one.failed)
            return is_warning, is_shift, bool(one.scope.group), one.failed[0].badness

        failing = [one for one in self.other_scopes if one.judgement.counts_as_broken]
        return sorted([self, *failing] if self.failed else failing, key=order)

    @cached_property
    def worst_level(self) -> Level | None:
        """The level that the charts follow: the worst with anything scored, or else that of a hot spot."""
        scored = [level for level in self.levels if level.periods]
        if len(scored) > 1 and not scored[0].is_broken and self.hot_spots:
            scored = [level for level in scored if level.level == self.hot_spots[0].level]
        return scored[0] if scored else None

    @property
    def hot_spots(self) -> list[Coverage]:
        """Worst first. Each says whether it is `worse` and `local`: see `scoring.bands.hot_spots`."""
        return self.figures.hot_spots(self.scope, self.name)

    def rows_in(self, table: str) -> list[Coverage]:
        return self.figures.lookup_in(table, scope=self.scope)(self.scope, self.name)

    def slices_by(self, dimension: str) -> list[Coverage]:
        """Those of the `worst_level` that have anything scored."""
        find = self.figures.lookup_in("slices", *LEVEL, "dimension", scope=self.scope)
        rows = find(*self.worst_level.level_key, dimension) if self.worst_level else []
        return [one for one in rows if one.periods]

    def series_in(self, scope: Scope) -> list[Coverage]:
        """Those of every level, the worst first. Only where it is in trouble or has an alert."""
        key = scope, self.name
        return self.figures.ranked_series(*key) if key in self.figures.troubled else []

    @property
    def failing_series(self) -> list[Coverage]:
        return [one for there in self.scopes for one in self.series_in(there.scope) if one.clear_failure]

    @property
    def named_series(self) -> set[str]:
        """Those that a sentence about it may name."""
        slices = [*self.hot_spots, *(one for there in self.scopes for one in self.series_in(there.scope))]
        return {one.slice for one in slices if one.dimension == "series"} | {gap.series for gap in self.gaps}

    def series_at(self, level: Level) -> list[Coverage]:
        return [one for one in self.series_in(level.scope) if one.level == level.level]

    def at_fault(self, level: Level) -> list[Coverage]:
        """The level's series that are to blame, the one with the most at stake first."""
        if level.is_only_too_low:
            low = [one for one in self.series_at(level) if one.is_often_above]
            return sorted(low, key=lambda one: (not one.hot_spot, -one.shortfall_sum))
        return at_fault(self.series_at(level))

    def local_failures(self, level: Level) -> list[Coverage]:
        """The series that stand out, if they are no more than half and the others together do well enough."""
        hot = [one for one in self.series_at(level) if one.hot_spot]
        rest = [one for one in self.series_at(level) if not one.hot_spot]
        most = TOO_MANY_MISSES * sum(one.periods for one in rest)
        is_off = 100 * sum(one.periods - one.covered for one in rest) > most * (100 - level.target_pct)
        is_low = 100 * sum(one.under_provisioned for one in rest) > most * level.above_pct
        return [] if is_off or (is_low and level.top_exceeded) or len(hot) > len(rest) else hot

    def off_throughout(self, finding: str) -> list[Level]:
        """The levels, at any lead, that have the finding, unless a few clearly failing series explain it."""
        levels = [level for level in self.every_level if not level.group and level.has(finding)]
        return [level for level in levels if not any(one.clear_failure for one in self.local_failures(level))]

    def explaining_shifts(self, level: Level) -> list[Coverage]:
        """The month's shifts in demand, if they are all that is wrong with the level and worth telling."""
        if not (shifts := [row for row in self.figures.shifts.get(level.level_key, []) if row.is_sound]):
            return []
        if level.is_broken:
            is_notable = level.is_clear or any(row.is_large for row in shifts)
            return shifts if level.shift_severity and is_notable else []
        hot = {one.slice: one.excess_misses for one in self.series_at(level) if one.clear_failure}
        if level.is_only_too_low and not hot:
            shifts = [row for row in shifts if row.is_above]
            excess = level.under_provisioned - level.periods * level.above_pct / 100
        else:
            shifts, excess = [row for row in shifts if row.series in hot], sum(hot.values())
        return shifts if sum(row.periods - row.covered for row in shifts) >= EXPLAINED_SHARE * excess else []

    def scored_share(self, level: Level) -> float | None:
        """The level's scored bands as a share of the periods that its series have."""
        due = sum(self.figures.due_periods.get((self.name, one.slice), 0) for one in self.series_at(level))
        return round(level.periods / due, 4) if due else None


def at_fault(series: Iterable[Coverage]) -> list[Coverage]:
    """Those that stand out, or where the fault is spread thin, all that fall short."""
    short = [one for one in series if one.excess_misses > 0]
    return [one for one in short if one.hot_spot or one.clearly_short] or short
