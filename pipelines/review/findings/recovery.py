"""Whether a month shows that what an alert is about is now fine. Not finding a fault is no such evidence."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from pipelines.common.alert import Alert, scope_of
from pipelines.common.months import month_bounds
from pipelines.common.wording import share, short_name, short_names
from pipelines.review.figures.gaps import RETIRED_SHARE, paired_periods
from pipelines.review.figures.results import Coverage, Level
from pipelines.review.month import MonthReview
from pipelines.review.text.sentences import in_scope
from scoring.formulas.verdict import verdicts
from scoring.schema.names import matches

# An alert's figures name this many series, and its recovery is judged by those.
MOST_SERIES = 10
# A feed that had under half its rows is back with this many times as many.
_BACK = 1.5
# Bands this many times as wide as the old ones' whole score cover anything.
_USELESS_WIDTH = 20
# With these findings, a verdict is no evidence that the promise is kept.
_DOUBTFUL = {
    "broken_within_tolerance": "still misses clearly more often than promised",
    "ties": "holds only through bands without width",
    "capped": "may hold only because demand was capped",
    "ceiling": "may hold only because demand sits at a ceiling",
    "period_length": "was scored against actuals of another period length",
}

Reasons = Callable[[MonthReview, Alert], Iterator[str]]


class Evidence(NamedTuple):
    """What closes an alert. Each function yields, as clauses, what keeps the month from doing so."""

    # Asked of a month that does not find the fault.
    against_recovery: Reasons
    # Asked of one that finds it too. The newer alert closes on its own evidence, so it must stand for all.
    against_replacing: Reasons


class _Fault:
    """One of an alert's `figures`, and how its agent stands now: as a whole, and `there` in their scope."""

    def __init__(self, review: MonthReview, alert: Alert, figures: dict[str, Any]) -> None:
        self.review, self.alert, self.figures = review, alert, figures
        self.agent = review.agent(alert.agent_of(figures))
        self.there = self.agent.at(scope_of(figures))
        self.tolerance_pct = review.rules.of(self.agent.name).tolerance_pct
        # This month's result for the promise that was broken.
        self.result = next((one for one in self.there.current if one.promise == figures["forecast"]), None)
        self.level = self.result if isinstance(self.result, Level) else None
        # The series that failed then, and their rows now. Release 1.0.0 noted only the worst.
        self.names: list[str] = figures.get("series") or list(filter(None, [figures.get("worst_series")]))
        series = self.agent.series_at(self.level) if self.level else []
        self.series = [one for one in series if one.slice in self.names]

    def covers_too_little(self, row: Coverage) -> bool:
        return 100 * row.covered < (row.target_pct - self.tolerance_pct) * row.periods


def left_behind(review: MonthReview, alert: Alert) -> str | None:
    """The one agent of a stopped feed that is still silent when the others are back. That stop is its own."""
    names = {figures["agent"] for figures in alert.figures if "agent" in figures}
    silent = [name for name in names if review.agent(name).stopped]
    return silent[0] if len(silent) == 1 and alert.first_month < review.month else None


def _reasons(*checks: Callable[[_Fault], Iterator[str]], needs_rows: bool = True) -> Reasons:
    """Put each check in turn to each of an alert's figures."""

    def reasons(review: MonthReview, alert: Alert) -> Iterator[str]:
        if needs_rows and not review.rows.read:
            yield f"{review.month} has no forecasts"
        if alert.agent and alert.first_month == review.month and not review.agent(alert.agent).current:
            # The month was scored again without this agent, which may have been loaded by mistake.
            return
        alone = left_behind(review, alert)
        for check, fault in product(checks, [_Fault(review, alert, figures) for figures in alert.figures]):
            whose = f" ({short_name(fault.agent.name)})" if "agent" in fault.figures else ""
            if fault.agent.name != alone:
                yield from (why + in_scope(fault.there.scope) + whose for why in check(fault))

    return reasons


def _not_judged(fault: _Fault) -> Iterator[str]:
    """The month's verdict does not speak for what failed."""
    level, figures, rows = fault.level, fault.figures, fault.agent.rows
    if not fault.result or fault.result.verdict == "insufficient_data":
        yield f"it has no verdict on its {figures['forecast']}{' level' * ('target_pct' in figures)}"
    elif level:
        yield from _series_not_judged(fault)
        yield from covers_anything(level, figures)
        then, now = figures.get("scored_share"), fault.agent.scored_share(level)
        due = round(level.periods / (min(now / then, 1) if then and now else rows.scored / rows.due))
        at_worst = verdicts(due, level.covered, level.target_pct, fault.tolerance_pct)
        if due > level.periods and not level.is_broken and at_worst == "overconfident":
            unscored = share(due - level.periods, due)
            yield f"{unscored} of its periods were not scored, enough to hide the misses"
    elif fault.agent.judgement.lost_too_many:
        yield "too many of its rows could not be scored"


def _series_not_judged(fault: _Fault) -> Iterator[str]:
    failed, gaps = fault.names, {gap.series: gap for gap in fault.agent.gaps}
    scored = {one.slice for one in fault.series if one.periods}
    blind = [name for name in failed if name not in scored or name in gaps]
    # Where many failed, the worst is one among them, and may be retired like any other.
    hides_the_worst = blind and blind[0] == failed[0] and len(failed) < MOST_SERIES
    if hides_the_worst or len(blind) > RETIRED_SHARE * len(failed):
        why = f" ({gaps[blind[0]].what.lower()})" if blind[0] in gaps else ""
        yield f"{short_names(blind)} failed then, and could not be judged now{why}"
    still_open = (each for alert in fault.review.alerts if alert.state == "open" for each in alert.figures)
    if any(figures.get("gap") == "frozen" for figures in still_open):
        yield from _still_frozen(fault.review, failed)


def _still_frozen(review: MonthReview, series: list[str]) -> Iterator[str]:
    feeds = review.figures.presence.query("series in @series and demand_changes == 1 and demand_periods > 1")
    if flat := list(feeds["series"]):
        yield f"demand for {short_names(flat)} still stands at one value"


def covers_anything(level: Coverage, figures: dict[str, Any]) -> Iterator[str]:
    """Bands whose hits say nothing. `figures` are those of the level when it failed."""
    if level.width_score is None:
        yield f"its {level.band} has infinite bounds, which cover anything"
    elif level.zero_width_periods == level.periods:
        yield f"its {level.band} has no width and never misses, as if copied from the actuals"
    elif level.width_score > _USELESS_WIDTH * (figures.get("interval_score") or float("inf")):
        yield f"its {level.band} is so wide that it covers anything"


def _still_failing(fault: _Fault) -> Iterator[str]:
    """Signs of the same fault, which may be too slight for a finding of the same kind."""
    if level := fault.level:
        if level.is_broken:
            yield f"its {level.band} covered only {level.coverage_pct}%"
        yield from (f"its {level.band} {why}" for finding, why in _DOUBTFUL.items() if level.has(finding))
    if still := [one.slice for one in fault.series if one.clear_failure]:
        yield f"{short_names(still)} failed again"


def _top_still_passed(fault: _Fault) -> Iterator[str]:
    if (level := fault.level) and level.is_often_above:
        passed = share(level.under_provisioned, level.periods)
        yield f"demand still passed the top of its {level.band} in {passed} of periods"


def _series_short(fault: _Fault) -> Iterator[str]:
    """A finding may name only the series that stand out, so one that it leaves out can still be failing."""
    for one in filter(fault.covers_too_little, fault.series):
        yield f"{short_name(one.slice)} covered only {one.coverage_pct}%"


def _level_short(fault: _Fault) -> Iterator[str]:
    """A break of some days seldom makes a month's verdict bad, so the coverage itself must be back."""
    if (level := fault.level) and fault.covers_too_little(level):
        yield f"its {level.band} covered only {level.coverage_pct}%"


def _rows_not_back(fault: _Fault, found_again: bool = False) -> Iterator[str]:
    """A gap that lasts becomes the series' usual state, and is no longer found.

    With `found_again`, what this month's own finding tells is no reason. The agent may be nameless.
    """
    review, agent, there, figures = fault.review, fault.agent, fault.there, fault.figures
    if not review.rows.read or (found_again and (agent.stopped or there.scope.lead in agent.lost_leads)):
        return
    given = {result.kind for result in there.current if there is agent or there.worst_level}
    if agent.name and figures["forecast"] not in given:
        yield f"it gave no {figures['forecast']}"
    faults = [gap for gap in agent.gaps if gap.is_stop] if agent.name else review.data_gaps
    then = sorted(set(fault.names) - {gap.series for gap in faults if found_again})
    if fault.alert.month == review.month:
        # The alert itself advises covering a known outage with an exclusion.
        month = month_bounds(review.month, review.settings.timezone)
        here = [one.series for one in review.rules.exclusions if one.overlaps(*month)]
        then = [name for name in then if not any(matches(pattern, name) for pattern in here)]
    presence = review.figures.presence[review.figures.presence["series"].isin(then)]
    presence = presence[presence["agent"] == agent.name] if agent.name else presence
    periods = paired_periods(presence).groupby(presence["series"]).max()
    # Bands that are all empty or broken are there, and yet not back.
    unscored = {gap.series for gap in agent.gaps if gap.kind == "unscored"}
    gone = [name for name in then if not periods.get(name) or name in unscored]
    if len(gone) > RETIRED_SHARE * len(then):
        yield f"{short_names(gone)} had no bands or no demand"
    was_thin = figures.get("gap") in ("few_bands", "few_demand") and fault.alert.month != review.month
    if was_thin and then == fault.names and periods.sum() < _BACK * figures.get("periods", 0):
        yield f"{short_names(then)} had hardly more rows than then"
    if figures.get("gap") == "frozen":
        yield from _still_frozen(review, then)


def _still_shifted(fault: _Fault) -> Iterator[str]:
    """A shift that lasts leaves no days to show that the agents are sound, and is no longer found."""
    of_agents = (fault.review.agent(name).series_in(fault.review.scope) for name in fault.figures["agents"])
    missed = ({one.slice for one in series if 2 * one.covered < one.periods} for series in of_agents)
    if all(series.intersection(fault.names) for series in missed):
        yield f"every agent still misses {short_names(fault.names)}"


PROMISE_KEPT = Evidence(_reasons(_not_judged, _still_failing), _reasons(_not_judged))
TOP_HOLDS = Evidence(_reasons(_not_judged, _top_still_passed), _reasons(_not_judged))
_rows_not_told = _reasons(partial(_rows_not_back, found_again=True), needs_rows=False)
ROWS_BACK = Evidence(_reasons(_rows_not_back), _rows_not_told)
SHIFT_OVER = Evidence(_reasons(_rows_not_back, _still_shifted), _rows_not_told)
against_ending_a_warning = _reasons(_not_judged, _still_failing, _series_short, _level_short)
series_still_short = _reasons(_series_short, needs_rows=False)
