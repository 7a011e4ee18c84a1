"""Whether a month shows that what an alert is about is now fine. Not finding a fault is no such evidence."""

from collections.abc import Iterator
from typing import Any

from pipelines.common.finding import scope_of
from pipelines.common.wording import listed, share, short_name
from pipelines.results.alert_records import Alert
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview
from pipelines.review.results import Level
from pipelines.review.sentences import in_scope
from pipelines.review.status import Status
from scoring.formulas.verdict import verdicts

# Of the series that failed, this share may have been retired since. The worst may not.
_RETIRED_SHARE = 0.2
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


def why_still_open(review: MonthReview, alert: Alert, found_again: bool = False) -> str | None:
    """What keeps the month from being evidence about the alert, as a clause. None if nothing does.

    With `found_again`, a promise that is still broken is no reason: the new finding says so.
    """
    if found_again and alert.kind in ("data_quality", "agent_stopped"):
        return None
    if not review.rows.read:
        return f"{review.month} has no forecasts"
    if alert.kind == "data_quality":
        return next(_about_the_data(review, alert), None)
    agent = review.everyone.get(alert.agent or "") or AgentReview(alert.agent or "", review.month)
    if alert.month == review.month and not agent.current:
        # The month was scored again without this agent, which may have been loaded by mistake.
        return None
    check = _about_a_stop if alert.kind == "agent_stopped" else _about_a_promise
    for figures in alert.figures:
        there = next((one for one in agent.scopes if one.scope == scope_of(figures)), None)
        there = there or AgentReview(agent.name, review.month)
        why = next(check(review, agent, there, figures), None)
        if why := why or (None if found_again else next(_still_failing(there, figures), None)):
            return why + in_scope(scope_of(figures))
    return None


def _about_the_data(review: MonthReview, alert: Alert) -> Iterator[str]:
    """A gap that lasts becomes the series' usual state, and is no longer found."""
    for figures in alert.figures:
        if gone := [name for name in figures.get("series", ()) if name not in review.measured_series]:
            yield f"{_names(gone)} had no bands or no demand"
        if figures.get("gap") == "frozen" and (flat := set(figures["series"]) & review.flat_series):
            yield f"demand for {_names(sorted(flat))} still stands at one value"


def _about_a_stop(
    review: MonthReview, agent: AgentReview, there: AgentReview, figures: dict[str, Any]
) -> Iterator[str]:
    given = {result.kind for result in there.current if there is agent or there.focus}
    if figures["forecast"] not in given:
        yield f"it gave no {figures['forecast']}"
    if gone := set(figures.get("series", ())) - {one.slice for one in agent.series}:
        yield f"nothing was scored for {_names(sorted(gone))}"


def _about_a_promise(
    review: MonthReview, agent: AgentReview, there: AgentReview, figures: dict[str, Any]
) -> Iterator[str]:
    result = next((one for one in there.current if one.promise == figures["forecast"]), None)
    if not result or result.status is Status.INSUFFICIENT_DATA:
        yield f"it has no verdict on its {figures['forecast']}{' level' * ('target_pct' in figures)}"
    elif isinstance(result, Level):
        yield from _about_its_series(review, agent, there, result, figures)
        if result.width_score is None:
            yield f"its {result.band} has infinite bounds, which cover anything"
        elif result.width_score > _USELESS_WIDTH * (figures.get("interval_score") or float("inf")):
            yield f"its {result.band} is so wide that it covers anything"
        then, now = figures.get("scored_share"), there.scored_share(result)
        scored = min(now / then, 1) if then and now else agent.rows.scored / agent.rows.due
        due = round(result.periods / scored)
        if (
            due > result.periods
            and result.status is not Status.OVERCONFIDENT
            and _falls_short(review, due, result.covered, result)
        ):
            part = share(due - result.periods, due)
            yield f"{part} of its periods were not scored, enough to hide the misses"
    elif agent.lost_too_many:
        yield "too many of its rows could not be scored"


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
    if blind and (blind[0] == failed[0] or len(blind) > _RETIRED_SHARE * len(failed)):
        gap = gaps.get(blind[0])
        yield f"{_names(blind)} failed then, and could not be judged now" + (
            f" ({gap.what.lower()})" if gap else ""
        )
    if frozen_before and (flat := [name for name in failed if name in review.flat_series]):
        yield f"demand for {_names(flat)} still stands at one value"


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
            yield f"{_names(still)} failed again"


def _series_then(figures: dict[str, Any]) -> list[str]:
    # Release 1.0.0 noted only the worst.
    return figures.get("series") or list(filter(None, [figures.get("worst_series")]))


def _falls_short(review: MonthReview, periods: int, covered: int, level: Level) -> bool:
    return bool(verdicts(periods, covered, level.target_pct, review.rules.tolerance_pct) == "overconfident")


def _names(series: list[str]) -> str:
    return listed([*map(short_name, series)])
