"""How the daily watch changes the alerts: one alert for each episode, whatever months it spans. Pure."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from pipelines.alerts.lifecycle import Occasion, alert_key, close, held, is_same_fault, not_sent_to, reworded
from pipelines.common.finding import Finding, Subject, scope_of
from pipelines.common.months import add_months, month_bounds
from pipelines.review.findings.so_far import Ending
from pipelines.review.month import MonthReview
from pipelines.review.recovery import against_ending_a_warning
from pipelines.store.alert_records import Alert, State
from scoring.schema.scope import MAIN

# A break that goes on for this long after the watch's last look shows in the month's figures.
_TIME_TO_SHOW = timedelta(days=7)


def decide_daily(
    findings: Sequence[Finding],
    ending: Callable[[Alert], Ending | None],
    alerts: Sequence[Alert],
    occasion: Occasion,
) -> list[Alert]:
    """The watch's alerts that are new, still found or over. `alerts` has every open one, and recent ones."""
    by_subject: dict[Subject, list[Alert]] = defaultdict(list)
    for alert in alerts:
        by_subject[alert.subject].append(alert)
    changes: list[Alert] = []
    for finding in findings:
        changes += _found(finding, by_subject.pop(finding.subject, []), alerts, occasion)
    for alert in (alert for group in by_subject.values() for alert in group if _is_live(alert)):
        if end := ending(alert):
            changes.append(
                close(alert, end[0] if alert.state == "open" else "retracted", end[1], occasion.now)
            )
    return changes


def give_way(review: MonthReview, alerts: Sequence[Alert], occasion: Occasion) -> Iterator[Alert]:
    """Close the early warnings that a month's verdicts take the place of."""
    seen_before = (month_bounds(review.month, "UTC")[1].date() - _TIME_TO_SHOW).isoformat()
    judged = {agent.name for agent in review.agents if agent.focus}
    for alert in alerts:
        if alert.kind != "early_warning" or not _is_live(alert):
            continue
        if monthly := _told_by_the_month(alert, alerts):
            yield _replaced(alert, monthly, alerts, occasion)
        elif alert.agent in judged and alert.figures[0]["as_of"] < seen_before:
            # The watch has not seen as far as the verdict, and may never run again.
            if why := next(against_ending_a_warning(review, alert), None):
                yield held(alert, review.month, why)
            else:
                because = f"{review.month} has been scored, and the promise was kept."
                yield close(alert, "superseded", because, occasion.now)


def _is_live(alert: Alert) -> bool:
    return alert.is_provisional and not alert.closed_at


def _found(
    finding: Finding, history: list[Alert], alerts: Sequence[Alert], occasion: Occasion
) -> Iterator[Alert]:
    live = next(filter(_is_live, history), None)
    state: State = "muted" if finding.agent in occasion.muted else "open"
    if monthly := _told_by_the_month(finding, alerts):
        if live:
            yield _replaced(reworded(live, finding), monthly, alerts, occasion)
    elif live and live.state == "muted" and state == "open":
        yield replace(reworded(live, finding), state=state, raised_at=occasion.now)
    elif live:
        yield reworded(live, finding)
    elif not any(_was_dismissed(finding, alert) for alert in history):
        number = sum(alert.month == finding.month for alert in history) + 1
        key = alert_key(occasion.key_prefix, finding, number)
        yield Alert(**vars(finding), key=key, state=state, raised_at=occasion.now)


def _was_dismissed(finding: Finding, alert: Alert) -> bool:
    """Someone resolved it by hand, during this same episode. A failure is news each time."""
    if finding.kind == "run_failed" or not (alert.is_provisional and alert.resolved_by_hand):
        return False
    return bool(min(each["since"] for each in finding.figures)[:10] <= alert.figures[0]["as_of"])


def _told_by_the_month(finding: Finding, alerts: Sequence[Alert]) -> Alert | None:
    """The month's own alert about the same fault, if people have it or have dealt with it."""
    kind = "overconfident" if finding.kind == "early_warning" else finding.kind
    for alert in alerts:
        is_told = not alert.is_provisional and (alert.state == "open" or alert.resolved_by_hand)
        if is_told and (alert.kind, alert.agent) == (kind, finding.agent) and kind != "run_failed":
            is_for_the_same_readers = alert.part == finding.part
            if is_for_the_same_readers and all(_covers(alert, each) for each in finding.figures):
                return alert
    return None


def _covers(alert: Alert, figures: dict[str, Any]) -> bool:
    had_begun = figures["since"][:10] <= f"{add_months(alert.month, 1)}-01"
    if alert.kind != "overconfident":
        return had_begun
    failed = {scope_of(each) for each in alert.figures if "target_pct" in each}
    is_there = bool(failed & {MAIN, scope_of(figures)})
    # A weak verdict is often chance, so a break that began after it is another fault.
    return is_there and (had_begun or (alert.state, alert.severity) == ("open", "critical"))


def _replaced(alert: Alert, monthly: Alert, alerts: Sequence[Alert], occasion: Occasion) -> Alert:
    """Close it if each of its channels has the month's alert. Otherwise the watch keeps following it."""
    newer = [one for one in alerts if is_same_fault(one, monthly) and not one.is_provisional]
    newer = [one for one in newer if one.state == "open" or one.resolved_by_hand]
    for channel in occasion.recipients.get(alert.key, ()):
        if not any(channel in occasion.recipients.get(one.key, ()) for one in newer):
            return held(alert, monthly.month, not_sent_to(channel))
    because = f"Replaced by the {monthly.severity} alert for {monthly.month}."
    return close(alert, "superseded", because, occasion.now)
