"""What a month's run means for each alert. docs/alerts.md has these rules as a table."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import get_args

from pipelines.alerts.evidence import MonthEvidence
from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.routing import (
    describe_missing_replacement,
    filter_for_channel,
    is_same_fault,
    narrow_to_team,
    series_of_team,
)
from pipelines.alerts.transitions import UNSENT, Cause, Change, keep_open, supersede
from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, MonthKind


class Notify(Enum):
    """Which findings a run may send."""

    ALL = "every finding, and it may close the alerts of earlier months"
    URGENT = "an open alert that gets worse, and the findings that always notify"
    NONE = "none"


def month_changes(evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """The changes for what the month finds, and then for what it no longer finds."""
    yield from finding_changes(evidence, known, notify)
    found = {finding.subject for finding in evidence.findings}
    for alert in known.alerts:
        if alert.kind in get_args(MonthKind) and alert.subject not in found:
            yield from _not_found(alert, evidence, known, notify)


def run_changes(month: str, failure: Finding | None, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """The changes for a run that failed, or did not. Only its own month shows that a failure is over."""
    if failure:
        yield from finding_changes(MonthEvidence(month, [failure]), known, notify)
        return
    for alert in known.alerts:
        if (alert.kind, alert.month) == ("run_failed", month):
            yield Change(alert, Cause.RUN_SUCCEEDED, f"{month} has run.")


def finding_changes(evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    for finding in evidence.findings:
        yield from _found(finding, evidence, known, notify)


def _found(finding: Finding, evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """Update the month's alert about a finding, or raise one, which replaces the older ones."""
    notifies = notify is Notify.ALL or (notify is Notify.URGENT and finding.subject in evidence.always_notify)
    alert = _current_alert(finding, known) or known.new_alert(finding)
    may_escalate = notifies or (notify is Notify.URGENT and alert.state == "open")
    if alert.state in UNSENT:
        is_news = notifies
    elif is_news := may_escalate and (alert.severity, finding.severity) == ("warning", "critical"):
        # The channels have had the current alert, so a higher severity needs a new key.
        alert = known.new_alert(finding)

    yield Change(
        alert, Cause.FOUND if is_news or notify is Notify.ALL else Cause.FOUND_QUIETLY, finding=finding
    )
    if is_news:
        # A month that failed stays unscored, whatever becomes of later ones.
        replaces_earlier = notifies and finding.kind != "run_failed"
        for older in known.about(finding.subject):
            is_replaced = older.month == finding.month or (replaces_earlier and older.month < finding.month)
            if is_replaced and older.state == "open":
                yield replace(_replace(older, finding, evidence, known), successor=finding)


def _current_alert(finding: Finding, known: KnownAlerts) -> Alert | None:
    """The month's latest alert on the subject, unless the finding is a separate incident."""
    alerts = [alert for alert in known.about(finding.subject) if alert.month == finding.month]
    if not alerts:
        return None
    latest = max(alerts, key=lambda alert: int(alert.key.rpartition("/")[2]))
    can_recur = latest.kind == "run_failed" or latest.is_provisional
    is_over = latest.state == "retracted" or (can_recur and latest.state in ("resolved", "superseded"))
    return None if is_over else latest


def _replace(older: Alert, finding: Finding, evidence: MonthEvidence, known: KnownAlerts) -> Change:
    """Close the older alert, unless that would tell a channel of a recovery that the month does not show."""
    if older.month < finding.month and (why := evidence.why_not_replaced(older)):
        return keep_open(older, evidence.month, why)
    newer = [one for one in evidence.findings if is_same_fault(one, finding)]
    for channel in known.recipients(older):
        if filter_for_channel(channel, newer):
            continue
        # The fault goes on, but a team hears that it is over once its own series are well.
        theirs, is_named = narrow_to_team(channel, older), any(series_of_team(channel, one) for one in newer)
        if (
            not theirs
            or is_named
            or evidence.why_not_replaced(theirs)
            or evidence.why_series_still_fail(theirs)
        ):
            return keep_open(older, evidence.month, describe_missing_replacement(channel))
    return supersede(older, finding)


def _not_found(alert: Alert, evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """Close an alert whose fault the month does not find, if the month shows that it is over."""
    month = evidence.month
    if alert.month == month and alert.state != "retracted":
        closing = Change(alert, Cause.REVERSED, f"{month} was scored again and this no longer holds.")
    elif alert.month < month and alert.state == "open" and notify is Notify.ALL:
        closing = Change(alert, Cause.RECOVERED, f"Recovered in {month}.")
    else:
        return
    why = None if alert.state in UNSENT else _why_not_recovered(alert, evidence, known)
    yield keep_open(alert, month, why) if why else closing


def _why_not_recovered(alert: Alert, evidence: MonthEvidence, known: KnownAlerts) -> str | None:
    """Asks for the alert and for each team's series, since its figures name only the worst series."""
    teams = (narrow_to_team(channel, alert) for channel in known.recipients(alert))
    return next(filter(None, map(evidence.why_not_recovered, [alert, *filter(None, teams)])), None)
