"""What the daily watch means for its alerts. A fault has one alert, whatever months it spans."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from pipelines.alerts.month_rules import MonthEvidence
from pipelines.alerts.stages import KnownAlerts
from pipelines.alerts.transitions import Cause, Change, keep_open, supersede
from pipelines.common.alert import Alert, Finding, State, scope_of
from pipelines.common.months import add_months, month_bounds
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.month_so_far import is_new_break
from scoring.schema.scope import MAIN

# Says whether an alert that the watch no longer finds is "resolved" or "retracted", and why, if it can tell.
Ending = Callable[[Alert], tuple[State, str] | None]
# A break that goes on for this long after the watch's last look shows in the month's figures.
_TIME_TO_SHOW = timedelta(days=7)


def watch_changes(findings: Sequence[Finding], ending: Ending, known: KnownAlerts) -> Iterator[Change]:
    """The changes for what the watch finds, and then for what it no longer finds."""
    for finding in findings:
        alerts = [alert for alert in known.about(finding.subject) if alert.is_provisional]
        active = (one for one in alerts if not (one.closed_at or _began_later(one, finding)))
        current = next((one for one in active if not _began_later(finding, one)), None)
        if monthly := _find_monthly_alert(finding, known):
            if current:
                yield replace(supersede(current, monthly), finding=finding)
        elif current or not any(_was_dismissed(finding, alert) for alert in alerts):
            yield Change(current or known.new_alert(finding), Cause.FOUND, finding=finding)
    found = {finding.subject: finding for finding in findings}
    for alert in (alert for alert in known.alerts if alert.is_provisional and not alert.closed_at):
        is_gone = alert.subject not in found or _began_later(alert, found[alert.subject])
        if is_gone and (end := ending(alert)):
            state, reason = end
            yield Change(alert, Cause.RECOVERED if state == "resolved" else Cause.DISPROVED, reason)


def early_warning_changes(evidence: MonthEvidence, known: KnownAlerts) -> Iterator[Change]:
    """Close the early warnings that a scored month's verdicts take the place of."""
    month = evidence.month
    seen_before = (month_bounds(month, "UTC")[1].date() - _TIME_TO_SHOW).isoformat()
    for alert in (alert for alert in known.alerts if alert.kind == "early_warning" and not alert.closed_at):
        if monthly := _find_monthly_alert(alert, known):
            yield supersede(alert, monthly)
        elif alert.agent in evidence.judged_agents and alert.figures[0]["as_of"] < seen_before:
            # The watch has not seen as far as the verdict, and may never run again.
            if why := evidence.why_warning_stands(alert):
                yield keep_open(alert, month, why)
            else:
                yield Change(alert, Cause.REPLACED, f"{month} has been scored, and the promise was kept.")


def _began_later(one: Finding, other: Finding) -> bool:
    """Whether an early warning is about a newer break than another. Each break has its own alert."""
    return one.kind == "early_warning" and is_new_break(one.figures[0]["since"], other.figures[0]["since"])


def _was_dismissed(finding: Finding, alert: Alert) -> bool:
    """Whether it was resolved by hand while this same break went on. A failed run is news each time."""
    if finding.kind == "run_failed" or not alert.resolved_by_hand:
        return False
    return bool(min(each["since"] for each in finding.figures)[:10] <= alert.figures[0]["as_of"])


def _find_monthly_alert(finding: Finding, known: KnownAlerts) -> Alert | None:
    """A scored month's alert about the same fault, if people have it or have dealt with it."""
    kind = "overconfident" if finding.kind == "early_warning" else finding.kind
    for alert in known.about((kind, finding.agent, finding.part)):
        is_told = not alert.is_provisional and (alert.state == "open" or alert.resolved_by_hand)
        if is_told and all(_is_about_same_break(alert, figures) for figures in finding.figures):
            return alert
    return None


def _is_about_same_break(alert: Alert, figures: dict[str, Any]) -> bool:
    had_begun = figures["since"][:10] <= f"{add_months(alert.month, 1)}-01"
    if alert.kind != "overconfident":
        return had_begun
    failed = {scope_of(each) for each in alert.figures if "target_pct" in each}
    scope, worst, named = scope_of(figures), set(figures.get("series", [])[:1]), alert.series_names
    is_named = bool(worst & named) or (bool(scope.group) and scope in failed)
    has_failed = bool(failed & {MAIN, scope})
    if had_begun:
        return is_named or has_failed
    # An alert with too many series to name them all stands for every one, unless it names groups.
    is_all_over = has_failed and (len(named) >= MOST_SERIES or not worst) and not scope.group
    # A weak verdict is often chance, so a break that began after it is another fault.
    return (is_named or is_all_over) and (alert.state, alert.severity) == ("open", "critical")
