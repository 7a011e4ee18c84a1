"""Whether a month shows that what an alert is about is now fine. Not finding a fault is no such evidence."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pipelines.common.alert import Alert
from pipelines.common.finding import scope_of
from pipelines.common.wording import share, short_name, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import RETIRED_SHARE, paired_periods
from pipelines.review.figures.results import Coverage, Level
from pipelines.review.figures.status import Status
from pipelines.review.month import MonthReview
from pipelines.review.text.sentences import in_scope
from scoring.formulas.verdict import verdicts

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


def _promise_not_kept(review: MonthReview, alert: Alert) -> Iterator[str]:
    yield from _promise_not_judged(review, alert)
    for _, there, figures in _what_failed(review, alert):
        yield from (why + in_scope(there.scope) for why in _still_failing(there, figures))


def _promise_not_judged(review: MonthReview, alert: Alert) -> Iterator[str]:
    if not review.rows.read:
        yield f"{review.month} has no forecasts"
    for agent, there, figures in _what_failed(review, alert):
        yield from (why + in_scope(there.scope) for why in _about_a_promise(review, agent, there, figures))


def against_ending_a_warning(review: MonthReview, alert: Alert) -> Iterator[str]:
    """A break of some days seldom makes a month's verdict bad, so the coverage itself must be back."""
    yield from _promise_not_kept(review, alert)
    yield from series_still_short(review, alert)
    for there, level, _ in _levels_that_failed(review, alert):
        if _covers_too_little(review, level, level):
            yield f"its {level.band} covered only {level.coverage_pct}%{in_scope(there.scope)}"


def series_still_short(review: MonthReview, alert: Alert) -> Iterator[str]:
    """A finding may name only the series that stand out, so one that it leaves out can still be failing."""
    for there, level, figures in _levels_that_failed(review, alert):
        for one in there.series_at(level):
            if one.slice in _series_then(figures) and _covers_too_little(review, one, level):
                yield f"{short_name(one.slice)} covered only {one.coverage_pct}%{in_scope(there.scope)}"


def _levels_that_failed(
    review: MonthReview, alert: Alert
) -> Iterator[tuple[AgentReview, Level, dict[str, Any]]]:
    for _, there, figures in _what_failed(review, alert):
        yield from ((there, one, figures) for one in there.levels if one.promise == figures["forecast"])


def _covers_too_little(review: MonthReview, result: Coverage, level: Level) -> bool:
    return 100 * result.covered < (level.target_pct - review.rules.tolerance_pct) * result.periods


def _rows_not_back(review: MonthReview, alert: Alert, found_again: bool = False) -> Iterator[str]:
    """With `found_again`, what this month's own finding tells is no reason."""
    if not review.rows.read:
        if not found_again:
            yield f"{review.month} has no forecasts"
        return
    for agent, there, figures in _what_failed(review, alert):
        if alert.month == review.month:
            # The alert itself advises covering a known outage with an exclusion.
            figures = figures | {"series": review.not_excluded(figures.get("series", [])), "periods": 0}
        for why in _about_a_gap(review, agent, there, figures, found_again):
            yield why + in_scope(there.scope)


# For alerts whose figures are `result_figures`, and `gap_figures`.
PROMISE_KEPT = Evidence(_promise_not_kept, _promise_not_judged)
ROWS_BACK = Evidence(_rows_not_back, partial(_rows_not_back, found_again=True))


def _what_failed(
    review: MonthReview, alert: Alert
) -> Iterator[tuple[AgentReview, AgentReview, dict[str, Any]]]:
    """For each of the alert's figures: its agent now, that agent in the figures' scope, and the figures."""
    agent = review.agent(alert.agent)
    if alert.agent and alert.month == review.month and not agent.current:
        # The month was scored again without this agent, which may have been loaded by mistake.
        return
    for figures in alert.figures:
        scope = scope_of(figures)
        there = next((one for one in agent.scopes if one.scope == scope), None)
        yield agent, there or AgentReview(agent.name, review.month, scope), figures


def _about_a_gap(
    review: MonthReview, agent: AgentReview, there: AgentReview, figures: dict[str, Any], found_again: bool
) -> Iterator[str]:
    """A gap that lasts becomes the series' usual state, and is no longer found. `agent` may be nameless."""
    if found_again and (agent.stopped or there.scope.lead in agent.lost_leads):
        return
    given = {result.kind for result in there.current if there is agent or there.worst_level}
    if agent.name and figures["forecast"] not in given:
        yield f"it gave no {figures['forecast']}"
    faults = [gap for gap in agent.gaps if gap.is_stop] if agent.name else review.data_gaps
    then = sorted(set(figures.get("series", ())) - {gap.series for gap in faults if found_again})
    presence = review.presence[review.presence["series"].isin(then)]
    presence = presence[presence["agent"] == agent.name] if agent.name else presence
    periods = paired_periods(presence).groupby(presence["series"]).max()
    gone = [name for name in then if not periods.get(name)]
    if len(gone) > RETIRED_SHARE * len(then):
        yield f"{short_names(gone)} had no bands or no demand"
    is_whole = then == figures.get("series")
    if figures.get("gap") in _THIN and is_whole and periods.sum() < _BACK * figures.get("periods", 0):
        yield f"{short_names(then)} had hardly more rows than then"
    if figures.get("gap") == "frozen" and (flat := [name for name in then if name in review.flat_series]):
        yield f"demand for {short_names(flat)} still stands at one value"


def _about_a_promise(
    review: MonthReview, agent: AgentReview, there: AgentReview, figures: dict[str, Any]
) -> Iterator[str]:
    result = next((one for one in there.current if one.promise == figures["forecast"]), None)
    if not result or result.status is Status.INSUFFICIENT_DATA:
        yield f"it has no verdict on its {figures['forecast']}{' level' * ('target_pct' in figures)}"
    elif isinstance(result, Level):
        yield from _about_its_series(review, agent, there, result, figures)
        yield from covers_anything(result, figures)
        then, now = figures.get("scored_share"), there.scored_share(result)
        scored = min(now / then, 1) if then and now else agent.rows.scored / agent.rows.due
        due = round(result.periods / scored)
        if (
            due > result.periods
            and result.status is not Status.OVERCONFIDENT
            and _falls_short(review, due, result.covered, result)
        ):
            unscored = share(due - result.periods, due)
            yield f"{unscored} of its periods were not scored, enough to hide the misses"
    elif agent.lost_too_many:
        yield "too many of its rows could not be scored"


def covers_anything(level: Level, figures: dict[str, Any]) -> Iterator[str]:
    """Bands whose hits say nothing. `figures` are those of the level when it failed."""
    if level.width_score is None:
        yield f"its {level.band} has infinite bounds, which cover anything"
    elif level.zero_width_periods == level.periods:
        yield f"its {level.band} has no width and never misses, as if copied from the actuals"
    elif level.width_score > _USELESS_WIDTH * (figures.get("interval_score") or float("inf")):
        yield f"its {level.band} is so wide that it covers anything"


def _about_its_series(
    review: MonthReview, agent: AgentReview, there: AgentReview, level: Level, figures: dict[str, Any]
) -> Iterator[str]:
    failed = _series_then(figures)
    now = {one.slice: one for one in there.series_at(level) if one.periods}
    gaps = {gap.series: gap for gap in agent.gaps}
    frozen_before = any(
        f.get("gap") == "frozen" for a in review.alerts if a.state == "open" for f in a.figures
    )
    blind = [name for name in failed if name not in now or name in gaps]
    # Where many failed, the worst is one among them, and may be retired like any other.
    hides_the_worst = blind and blind[0] == failed[0] and len(failed) < MOST_SERIES
    if hides_the_worst or len(blind) > RETIRED_SHARE * len(failed):
        gap = gaps.get(blind[0])
        yield f"{short_names(blind)} failed then, and could not be judged now" + (
            f" ({gap.what.lower()})" if gap else ""
        )
    if frozen_before and (flat := [name for name in failed if name in review.flat_series]):
        yield f"demand for {short_names(flat)} still stands at one value"


def _still_failing(there: AgentReview, figures: dict[str, Any]) -> Iterator[str]:
    """Signs of the same fault, which may be too slight for a finding of the same kind."""
    for level in there.levels:
        if level.promise != figures["forecast"]:
            continue
        if level.status is Status.OVERCONFIDENT:
            yield f"its {level.band} covered only {level.coverage_pct}%"
        yield from (f"its {level.band} {why}" for finding, why in _DOUBTFUL.items() if level.has(finding))
        hot = {one.slice for one in there.series_at(level) if one.clear_failure}
        if still := [name for name in _series_then(figures) if name in hot]:
            yield f"{short_names(still)} failed again"


def _series_then(figures: dict[str, Any]) -> list[str]:
    # Release 1.0.0 noted only the worst.
    return figures.get("series") or list(filter(None, [figures.get("worst_series")]))


def _falls_short(review: MonthReview, periods: int, covered: int, level: Level) -> bool:
    return bool(verdicts(periods, covered, level.target_pct, review.rules.tolerance_pct) == "overconfident")
