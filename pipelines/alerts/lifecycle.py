"""How a month's findings change the alerts. Pure: docs/alerts.md has these rules as a table."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from pipelines.alerts.routing import own_part, own_series, taken_by
from pipelines.common.finding import Finding, Subject
from pipelines.review.findings import KINDS, findings
from pipelines.review.month import MonthReview
from pipelines.review.recovery import series_still_short
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Alert, State

_UNSENT = ("recorded", "muted")


@dataclass(frozen=True)
class Assessment:
    """What one look at a month showed.

    Attributes:
        kinds: The kinds that were looked for. Alerts of other kinds are left alone.
        against_recovery: Why the month does not show that an alert's fault is over, or None if it does.
        against_replacing: Why the month's own finding does not stand for all of an alert, or None.
        series_still_short: Which of an alert's series covers too little in the month, or None.
        always_notify: The findings that are sent even if the month does not notify.
    """

    month: str
    findings: Sequence[Finding] = ()
    kinds: Collection[str] = ()
    against_recovery: Callable[[Alert], str | None] = lambda alert: None
    against_replacing: Callable[[Alert], str | None] = lambda alert: None
    series_still_short: Callable[[Alert], str | None] = lambda alert: None
    always_notify: Collection[Subject] = ()

    @classmethod
    def of(cls, review: MonthReview) -> "Assessment":
        found = findings(review)
        return cls(
            review.month,
            found,
            KINDS,
            lambda alert: next(KINDS[alert.kind].closed_by.against_recovery(review, alert), None),
            lambda alert: next(KINDS[alert.kind].closed_by.against_replacing(review, alert), None),
            lambda alert: next(series_still_short(review, alert), None),
            {one.subject for one in found if KINDS[one.kind].notifies_in_any_month(review, one)},
        )


@dataclass(frozen=True)
class Occasion:
    """The circumstances of a review.

    Attributes:
        key_prefix: The deployment's name, and whatever else sets this ledger's keys apart.
        notifies: The month may open alerts, and close those of earlier months.
        may_escalate: Even if not, an open alert that gets worse may be sent again, and `always_notify` holds.
        recipients: By key, the channels that have each alert.
    """

    key_prefix: str
    now: datetime
    notifies: bool
    may_escalate: bool = True
    muted: Collection[str] = ()
    recipients: Mapping[str, Sequence[ChannelSettings]] = field(default_factory=dict)


def alert_key(prefix: str, finding: Finding, number: int) -> str:
    """Readable, short whatever the agent is called, and the same each time it is worked out."""
    parts = [prefix, finding.kind, finding.month]
    for name in (finding.agent, finding.part):
        if name is not None:
            slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[: 60 if name is finding.agent else 30]
            digest = hashlib.sha256(name.encode()).hexdigest()[:12]
            parts.append(slug if slug == name else f"{slug}~{digest}")
    return "/".join([*parts, str(number)])


def close(alert: Alert, state: State, because: str, now: datetime) -> Alert:
    return replace(alert, state=state, closed_at=now, closed_because=because)


def decide(seen: Assessment, alerts: Sequence[Alert], occasion: Occasion) -> list[Alert]:
    """The alerts that are new or changed. `alerts` has all of the month's, and every open one."""
    by_subject: dict[Subject, list[Alert]] = defaultdict(list)
    for alert in alerts:
        by_subject[alert.subject].append(alert)
    changes: list[Alert] = []
    for finding in seen.findings:
        changes += _found(finding, by_subject.pop(finding.subject, []), seen, occasion)
    for alert in (alert for group in by_subject.values() for alert in group if alert.kind in seen.kinds):
        changes += _not_found(alert, seen, occasion)
    unchanged = {alert.key: alert for alert in alerts}
    return [alert for alert in changes if alert != unchanged.get(alert.key)]


def _found(finding: Finding, history: list[Alert], seen: Assessment, occasion: Occasion) -> Iterator[Alert]:
    if occasion.may_escalate and finding.subject in seen.always_notify:
        occasion = replace(occasion, notifies=True)
    this_month = [alert for alert in history if alert.month == finding.month]
    current = max(this_month, key=lambda alert: int(alert.key.rpartition("/")[2]), default=None)
    new_key = alert_key(occasion.key_prefix, finding, len(this_month) + 1)
    notified: State = "muted" if finding.agent in occasion.muted else "open"

    if current and current.state in _UNSENT:
        key, state = current.key, notified if occasion.notifies else current.state
    elif not current or _is_over(current):
        key, state = new_key, notified if occasion.notifies else "recorded"
    elif _escalates(current, finding, occasion):
        key, state = new_key, notified
    else:
        if current.state == "open":
            yield reworded(current, finding)
        return

    kept = current if current and (current.key, current.state) == (key, state) else None
    yield Alert(**vars(finding), key=key, state=state, raised_at=kept.raised_at if kept else occasion.now)
    if state == "open":
        yield from _replaced_by(finding, history, seen, occasion)


def _escalates(current: Alert, finding: Finding, occasion: Occasion) -> bool:
    """The channels have had the current alert, so only a higher severity is news."""
    may_send = occasion.notifies or (current.state == "open" and occasion.may_escalate)
    return may_send and (current.severity, finding.severity) == ("warning", "critical")


def _replaced_by(
    finding: Finding, history: list[Alert], seen: Assessment, occasion: Occasion
) -> Iterator[Alert]:
    because = f"Replaced by the {finding.severity} alert for {finding.month}."
    for older in (alert for alert in history if alert.state == "open"):
        # A month that failed stays unscored, whatever becomes of later ones.
        follows = older.month < finding.month and occasion.notifies and finding.kind != "run_failed"
        if not follows and older.month != finding.month:
            continue
        if why := (follows and seen.against_replacing(older)) or _left_out(older, finding, seen, occasion):
            yield held(older, seen.month, why)
        else:
            yield close(older, "superseded", because, occasion.now)


def _left_out(older: Alert, finding: Finding, seen: Assessment, occasion: Occasion) -> str | None:
    """Why closing `older` would tell a channel of a recovery that the month does not show, or None."""
    newer = [one for one in seen.findings if is_same_fault(one, finding)]
    for channel in occasion.recipients.get(older.key, ()):
        if taken_by(channel, newer):
            continue
        # The fault goes on, but a team hears that it is over once its own series are well.
        theirs, is_named = own_part(channel, older), any(own_series(channel, one) for one in newer)
        if not theirs or is_named or seen.against_replacing(theirs) or seen.series_still_short(theirs):
            return not_sent_to(channel)
    return None


def _against_recovery(alert: Alert, seen: Assessment, occasion: Occasion) -> str | None:
    """An alert's figures name only its worst series, which may include none of a team's."""
    teams = (own_part(channel, alert) for channel in occasion.recipients.get(alert.key, ()))
    return next(filter(None, map(seen.against_recovery, [alert, *filter(None, teams)])), None)


def is_same_fault(one: Finding, other: Finding) -> bool:
    """An agent's finding and its groups' parts tell one fault to different channels."""
    is_shared = one.part == other.part or any(
        whole.part is None and part.is_group_part for whole, part in [(one, other), (other, one)]
    )
    return is_shared and (one.kind, one.agent, one.month) == (other.kind, other.agent, other.month)


def not_sent_to(channel: ChannelSettings) -> str:
    return f"the channel {channel.name} is not sent the alert that would replace it"


def reworded(alert: Alert, finding: Finding) -> Alert:
    """It keeps the severity, lead, labels and owner that it was sent with: some channels know it by those."""
    milder = (alert.severity, finding.severity) == ("critical", "warning")
    details = finding.details + (["It was critical when it was sent."] if milder else [])
    return replace(
        alert,
        summary=finding.summary,
        details=details,
        figures=finding.figures,
        series=finding.series,
        checksum=finding.checksum,
        still_open_because=None,
    )


def _is_over(alert: Alert) -> bool:
    """Whether the same finding again would be a separate incident."""
    passing = alert.kind == "run_failed" or alert.is_provisional
    return alert.state == "retracted" or (passing and alert.state != "open")


def _not_found(alert: Alert, seen: Assessment, occasion: Occasion) -> Iterator[Alert]:
    if alert.kind == "run_failed":
        # Only its own month shows that a failure is over: a later one leaves this one unscored.
        if alert.month == seen.month and not alert.closed_at:
            yield close(alert, "resolved", f"{seen.month} has run.", occasion.now)
    elif alert.month == seen.month and alert.state != "retracted":
        if alert.state in _UNSENT or not (why := _against_recovery(alert, seen, occasion)):
            because = f"{seen.month} was scored again and this no longer holds."
            yield close(alert, "retracted", because, occasion.now)
        elif alert.state == "open":
            yield held(alert, seen.month, why)
    elif alert.month < seen.month and alert.state == "open" and occasion.notifies:
        why = _against_recovery(alert, seen, occasion)
        yield (
            held(alert, seen.month, why)
            if why
            else close(alert, "resolved", f"Recovered in {seen.month}.", occasion.now)
        )


def held(alert: Alert, month: str, why: str) -> Alert:
    return replace(alert, still_open_because=f"Still open after {month}: {why}.")
