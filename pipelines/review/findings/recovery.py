"""Whether a month shows that what an alert is about is now fine. Not finding a fault is no such evidence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

from pipelines.common.alert import Alert
from pipelines.common.finding import scope_of
from pipelines.common.wording import share, short_name, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import RETIRED_SHARE, paired_periods
from pipelines.review.figures.results import Coverage, Level, Result
from pipelines.review.figures.status import Status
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
_THIN = ("few_bands", "few_demand")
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
    """What closes an alert. Each function yields, as clauses, what keeps the month from doing so.

    Attributes:
        against_recovery: Asked of a month that does not find the fault.
        against_replacing: Asked of one that finds it too. The newer alert will close on its own evidence,
            so it must stand for all of the older one.
    """

    against_recovery: Reasons
    against_replacing: Reasons


@dataclass
class _Fault:
    """One of an alert's `figures`, and how its agent stands now: as a whole, and `there` in their scope."""

    review: MonthReview
    alert: Alert
    figures: dict[str, Any]
    agent: AgentReview
    there: AgentReview

    @cached_property
    def result(self) -> Result | None:
        """This month's result for the promise that was broken."""
        return next((one for one in self.there.current if one.promise == self.figures["forecast"]), None)

    @cached_property
    def series(self) -> list[str]:
        """Those that failed then. Release 1.0.0 noted only the worst."""
        return self.figures.get("series") or list(filter(None, [self.figures.get("worst_series")]))

    @property
    def tolerance_pct(self) -> float:
        return self.review.rules.of(self.agent.name).tolerance_pct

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
        for check, figures in product(checks, alert.figures):
            agent, scope = review.agent(alert.agent_of(figures)), scope_of(figures)
            there = next((one for one in agent.scopes if one.scope == scope), None)
            fault = _Fault(
                review, alert, figures, agent, there or AgentReview(agent.name, review.month, scope)
            )
            whose = f" ({short_name(agent.name)})" * ("agent" in figures)
            if agent.name != alone:
                yield from (why + in_scope(scope) + whose for why in check(fault))

    return reasons


def _not_judged(fault: _Fault) -> Iterator[str]:
    """The month's verdict does not speak for what failed."""
    result, figures, rows = fault.result, fault.figures, fault.agent.rows
    if not result or result.status is Status.INSUFFICIENT_DATA:
        yield f"it has no verdict on its {figures['forecast']}{' level' * ('target_pct' in figures)}"
    elif isinstance(result, Level):
        yield from _series_not_judged(fault, result)
        yield from covers_anything(result, figures)
        then, now = figures.get("scored_share"), fault.there.scored_share(result)
        due = round(result.periods / (min(now / then, 1) if then and now else rows.scored / rows.due))
        if due > result.periods and result.status is not Status.OVERCONFIDENT:
            at_worst = verdicts(due, result.covered, result.target_pct, fault.tolerance_pct)
            if at_worst == "overconfident":
                unscored = share(due - result.periods, due)
                yield f"{unscored} of its periods were not scored, enough to hide the misses"
    elif fault.agent.lost_too_many:
        yield "too many of its rows could not be scored"


def _series_not_judged(fault: _Fault, level: Level) -> Iterator[str]:
    failed, gaps = fault.series, {gap.series: gap for gap in fault.agent.gaps}
    scored = {one.slice for one in fault.there.series_at(level) if one.periods}
    blind = [name for name in failed if name not in scored or name in gaps]
    # Where many failed, the worst is one among them, and may be retired like any other.
    hides_the_worst = blind and blind[0] == failed[0] and len(failed) < MOST_SERIES
    if hides_the_worst or len(blind) > RETIRED_SHARE * len(failed):
        why = f" ({gaps[blind[0]].what.lower()})" if blind[0] in gaps else ""
        yield f"{short_names(blind)} failed then, and could not be judged now{why}"
    still_open = (
        figures for alert in fault.review.alerts if alert.state == "open" for figures in alert.figures
    )
    if any(figures.get("gap") == "frozen" for figures in still_open):
        yield from _still_frozen(fault.review, failed)


def _still_frozen(review: MonthReview, series: list[str]) -> Iterator[str]:
    if flat := [name for name in series if name in review.flat_series]:
        yield f"demand for {short_names(flat)} still stands at one value"


def covers_anything(level: Level, figures: dict[str, Any]) -> Iterator[str]:
    """Bands whose hits say nothing. `figures` are those of the level when it failed."""
    if level.width_score is None:
        yield f"its {level.band} has infinite bounds, which cover anything"
    elif level.zero_width_periods == level.periods:
        yield f"its {level.band} has no width and never misses, as if copied from the actuals"
    elif level.width_score > _USELESS_WIDTH * (figures.get("interval_score") or float("inf")):
        yield f"its {level.band} is so wide that it covers anything"


def _still_failing(fault: _Fault) -> Iterator[str]:
    """Signs of the same fault, which may be too slight for a finding of the same kind."""
    if not isinstance(level := fault.result, Level):
        return
    if level.status is Status.OVERCONFIDENT:
        yield f"its {level.band} covered only {level.coverage_pct}%"
    yield from (f"its {level.band} {why}" for finding, why in _DOUBTFUL.items() if level.has(finding))
    hot = {one.slice for one in fault.there.series_at(level) if one.clear_failure}
    if still := [name for name in fault.series if name in hot]:
        yield f"{short_names(still)} failed again"


def _top_still_passed(fault: _Fault) -> Iterator[str]:
    if isinstance(level := fault.result, Level) and level.is_often_above:
        passed = share(level.under_provisioned, level.periods)
        yield f"demand still passed the top of its {level.band} in {passed} of periods"


def _series_short(fault: _Fault) -> Iterator[str]:
    """A finding may name only the series that stand out, so one that it leaves out can still be failing."""
    for one in fault.there.series_at(fault.result) if isinstance(fault.result, Level) else ():
        if one.slice in fault.series and fault.covers_too_little(one):
            yield f"{short_name(one.slice)} covered only {one.coverage_pct}%"


def _level_short(fault: _Fault) -> Iterator[str]:
    """A break of some days seldom makes a month's verdict bad, so the coverage itself must be back."""
    if isinstance(level := fault.result, Level) and fault.covers_too_little(level):
        yield f"its {level.band} covered only {level.coverage_pct}%"


def _rows_not_back(fault: _Fault, found_again: bool = False) -> Iterator[str]:
    """A gap that lasts becomes the series' usual state, and is no longer found.

    With `found_again`, what this month's own finding tells is no reason. The agent may be nameless.
    """
    review, agent, there, figures = fault.review, fault.agent, fault.there, fault.figures
    if not review.rows.read or (found_again and (agent.stopped or there.scope.lead in agent.lost_leads)):
        return
    if fault.alert.month == review.month:
        # The alert itself advises covering a known outage with an exclusion.
        figures = figures | {"series": _not_excluded(review, figures.get("series", [])), "periods": 0}
    given = {result.kind for result in there.current if there is agent or there.worst_level}
    if agent.name and figures["forecast"] not in given:
        yield f"it gave no {figures['forecast']}"
    faults = [gap for gap in agent.gaps if gap.is_stop] if agent.name else review.data_gaps
    then = sorted(set(figures.get("series", ())) - {gap.series for gap in faults if found_again})
    presence = review.presence[review.presence["series"].isin(then)]
    presence = presence[presence["agent"] == agent.name] if agent.name else presence
    periods = paired_periods(presence).groupby(presence["series"]).max()
    # Bands that are all empty or broken are there, and yet not back.
    unscored = {gap.series for gap in agent.gaps if gap.kind == "unscored"}
    gone = [name for name in then if not periods.get(name) or name in unscored]
    if len(gone) > RETIRED_SHARE * len(then):
        yield f"{short_names(gone)} had no bands or no demand"
    is_whole = then == figures.get("series")
    if figures.get("gap") in _THIN and is_whole and periods.sum() < _BACK * figures.get("periods", 0):
        yield f"{short_names(then)} had hardly more rows than then"
    if figures.get("gap") == "frozen":
        yield from _still_frozen(review, then)


def _still_shifted(fault: _Fault) -> Iterator[str]:
    """A shift that lasts leaves no days to show that the agents are sound, and is no longer found."""
    missed = [
        any(
            one.slice in fault.series and 2 * one.covered < one.periods
            for one in fault.review.agent(name).series
        )
        for name in fault.figures["agents"]
    ]
    if all(missed):
        yield f"every agent still misses {short_names(fault.series)}"


def _not_excluded(review: MonthReview, series: list[str]) -> list[str]:
    """Those that no exclusion touches in the month."""
    here = [
        one for one in review.rules.exclusions if f"{one.start:%Y-%m}" <= review.month <= f"{one.end:%Y-%m}"
    ]
    return [name for name in series if not any(matches(one.series, name) for one in here)]


PROMISE_KEPT = Evidence(_reasons(_not_judged, _still_failing), _reasons(_not_judged))
TOP_HOLDS = Evidence(_reasons(_not_judged, _top_still_passed), _reasons(_not_judged))
ROWS_BACK = Evidence(
    _reasons(_rows_not_back), _reasons(partial(_rows_not_back, found_again=True), needs_rows=False)
)
SHIFT_OVER = Evidence(_reasons(_rows_not_back, _still_shifted), ROWS_BACK.against_replacing)
against_ending_a_warning = _reasons(_not_judged, _still_failing, _series_short, _level_short)
series_still_short = _reasons(_series_short, needs_rows=False)
