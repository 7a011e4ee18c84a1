"""What a month's run means for each alert. docs/reference/alerts.md has these rules as a table."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import get_args

from pipelines.alerts.evidence import MonthEvidence
from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.ongoing import (
    brings_news,
    carry_forward,
    find_milder_alerts,
    is_more_severe,
    is_told_already,
)
from pipelines.alerts.routing import narrow_to_team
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


def failed_run_changes(
    month: str, failure: Finding | None, known: KnownAlerts, notify: Notify
) -> Iterator[Change]:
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
    """Continue the open alert about a fault. Only news gets a new one, since channels know a key once."""
    month, alerts = finding.month, sorted(known.about(finding.subject), key=_creation_order)
    if any(alert.first_month <= month < alert.month for alert in alerts):
        return
    notifies = notify is Notify.ALL or (notify is Notify.URGENT and finding.subject in evidence.always_notify)
    # A month that failed stays unscored, whatever becomes of later ones.
    since = "" if notifies and not known.is_muted(finding) and finding.kind != "run_failed" else month
    still_open = [alert for alert in alerts if alert.state == "open" and since <= alert.month <= month]
    own = next((alert for alert in reversed(alerts) if alert.month == month), None)
    unsent = [own] if own and own.state in UNSENT else []
    finding, why, releases = carry_forward(still_open, finding, evidence, known)
    current = None if unsent or not own or _may_recur(own) else own
    if still_open:
        current = still_open[-1]
        is_news = notify is not Notify.NONE and brings_news(current, finding, evidence, known)
    else:
        is_news = notifies and (not current or is_more_severe(finding, current))
        if is_news and is_told_already(finding, evidence, known):
            return
    alert = current if current and not is_news else unsent[0] if unsent else known.new_alert(finding)
    cause = Cause.FOUND if is_news or notify is Notify.ALL else Cause.FOUND_QUIETLY
    yield Change(alert, cause, why, finding, releases=releases)
    if is_news or notifies:
        older = [*still_open, *unsent, *(find_milder_alerts(finding, evidence, known) if is_news else [])]
        for one in (one for one in older if one.key != alert.key):
            # A pager that is not sent a new warning must still hear that what it had is over.
            has_eased = is_news and one.month < month and is_more_severe(one, finding)
            if has_eased and not _why_not_recovered(one, evidence, known):
                yield Change(one, Cause.RECOVERED, f"Recovered in {month}.")
            else:
                yield replace(supersede(one, replace(alert, month=month)), releases=releases)


def _creation_order(alert: Alert) -> tuple[str, int]:
    return alert.first_month, int(alert.key.rpartition("/")[2])


def _may_recur(closed: Alert) -> bool:
    """Whether the same finding in the same month is a separate incident."""
    return closed.state == "retracted" or closed.kind == "run_failed" or closed.is_provisional


def _not_found(alert: Alert, evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """Close an alert whose fault the month does not find, if the month shows that it is over."""
    month = evidence.month
    if alert.first_month == alert.month == month and alert.state != "retracted":
        closing = Change(alert, Cause.DISPROVED, f"{month} was scored again and this no longer holds.")
    elif alert.state == "open" and (alert.month == month or (alert.month < month and notify is Notify.ALL)):
        closing = Change(alert, Cause.RECOVERED, f"Recovered in {month}.")
    else:
        return
    why = None if alert.state in UNSENT else _why_not_recovered(alert, evidence, known)
    yield keep_open(alert, month, why) if why else closing


def _why_not_recovered(alert: Alert, evidence: MonthEvidence, known: KnownAlerts) -> str | None:
    """Asks for the alert and for each team's series, since its figures name only the worst series."""
    teams = (narrow_to_team(channel, alert) for channel in known.recipients(alert))
    return next(filter(None, map(evidence.why_not_recovered, [alert, *filter(None, teams)])), None)
