"""What a month's run means for each alert. docs/reference/alerts.md has these rules as a table."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from pipelines.alerts.routing import narrow_to_team, series_of_team
from pipelines.alerts.stages import KnownAlerts
from pipelines.alerts.transitions import UNSENT, Cause, Change, keep_open, supersede
from pipelines.common.alert import Alert, Finding, Subject, scope_of
from pipelines.review.findings import KINDS, findings
from pipelines.review.findings.recovery import against_ending_a_warning, series_still_short
from pipelines.review.month import MonthReview

# An agent's `overconfident` alert tells what these would, for the series that it names.
_MILDER = ("hot_spot", "broken_within_tolerance")


class Notify(Enum):
    """Which findings a run may send."""

    ALL = "every finding, and it may close the alerts of earlier months"
    URGENT = "an open alert that gets worse, and the findings that always notify"
    NONE = "none"


@dataclass(frozen=True)
class MonthEvidence:
    """What a month shows. That it does not find a fault is no proof that the fault is over.

    Each `why_…` gives a reason to keep an alert open, as a clause, or None.
    """

    month: str
    findings: Sequence[Finding] = ()
    # The findings that are sent even from a backfill, and the agents that have a verdict on their bands.
    always_notify: Collection[Subject] = ()
    judged_agents: Collection[str | None] = ()
    why_not_recovered: Callable[[Alert], str | None] = lambda alert: None
    why_not_replaced: Callable[[Alert], str | None] = lambda alert: None
    why_warning_stands: Callable[[Alert], str | None] = lambda alert: None
    why_series_still_fail: Callable[[Alert], str | None] = lambda alert: None

    @classmethod
    def of(cls, review: MonthReview) -> "MonthEvidence":
        found = findings(review)
        return cls(
            review.month,
            found,
            {one.subject for one in found if KINDS[one.kind].notifies_in_any_month(review, one)},
            {agent.name for agent in review.agents if agent.worst_level},
            lambda alert: next(KINDS[alert.kind].closed_by.against_recovery(review, alert), None),
            lambda alert: next(KINDS[alert.kind].closed_by.against_replacing(review, alert), None),
            lambda alert: next(against_ending_a_warning(review, alert), None),
            lambda alert: next(series_still_short(review, alert), None),
        )


def month_changes(evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """The changes for what the month finds, and then for what it shows to be over."""
    yield from finding_changes(evidence.findings, evidence, known, notify)
    month, found = evidence.month, {finding.subject for finding in evidence.findings}
    for alert in (one for one in known.alerts if one.kind in KINDS and one.subject not in found):
        may_close = alert.month == month or (alert.month < month and notify is Notify.ALL)
        if alert.first_month == alert.month == month and alert.state != "retracted":
            closing = Change(alert, Cause.DISPROVED, f"{month} was scored again and this no longer holds.")
        elif alert.state == "open" and may_close:
            closing = Change(alert, Cause.RECOVERED, f"Recovered in {month}.")
        else:
            continue
        why = None if alert.state in UNSENT else _why_not_recovered(alert, evidence, known)
        yield keep_open(alert, month, why) if why else closing


def failed_run_changes(month: str, found: Finding | None, known: KnownAlerts, notify: Notify) -> list[Change]:
    """The changes for a run that failed, or did not. Only its own month shows that a failure is over."""
    if found:
        return finding_changes([found], MonthEvidence(month), known, notify)
    failed = (alert for alert in known.of_kind("run_failed", None) if alert.month == month)
    return [Change(alert, Cause.RUN_SUCCEEDED, f"{month} has run.") for alert in failed]


def finding_changes(
    findings: Iterable[Finding], evidence: MonthEvidence, known: KnownAlerts, notify: Notify
) -> list[Change]:
    return [change for finding in findings for change in _found(finding, evidence, known, notify)]


def _found(finding: Finding, evidence: MonthEvidence, known: KnownAlerts, notify: Notify) -> Iterator[Change]:
    """Continue the alert that people have about a fault. Only news gets a new one: a key is sent once."""
    month, alerts = finding.month, known.about(finding.subject)
    if any(alert.first_month <= month < alert.month for alert in alerts):
        return  # A later month has carried it on.
    notifies = notify is Notify.ALL or (notify is Notify.URGENT and finding.subject in evidence.always_notify)
    # A failed run, or an early warning whose mute has ended, says nothing of an earlier month's.
    continues_earlier = notifies and not known.mute_of(finding) and finding.kind in KINDS
    alerts = [one for one in alerts if one.month == month or (one.month < month and continues_earlier)]
    still_open = [one for one in alerts if one.state == "open"]
    own = [one for one in alerts if one.month == month][-1:]
    unsent = [one for one in own if one.state in UNSENT]
    finding, why, releases = _carry_forward(still_open, finding, evidence, known)

    if still_open:
        told = still_open[-1:]
        is_news = notify is not Notify.NONE and _brings_news(told[0], finding, known)
    else:
        # An alert of this month that has closed still stands for it, unless the finding is more severe.
        told = [one for one in own if not (unsent or _may_recur(one))]
        is_news = notifies and all(_is_more_severe(finding, alert) for alert in told)
        if is_news and _is_told_by_agents_alert(finding, evidence, known):
            return
    alert = next(iter(unsent if is_news else told + unsent), None) or known.new_alert(finding)
    cause = Cause.FOUND if is_news or notify is Notify.ALL else Cause.FOUND_QUIETLY
    yield Change(alert, cause, why, finding, releases=releases)

    replaced = still_open + unsent if is_news or notifies else []
    replaced += _find_milder_alerts(finding, evidence, known) if is_news else []
    for old in (old for old in replaced if old.key != alert.key):
        # A pager that is not sent a new warning must still hear that what it had is over.
        has_eased = is_news and old.month < month and _is_more_severe(old, finding)
        if has_eased and not _why_not_recovered(old, evidence, known):
            yield Change(old, Cause.RECOVERED, f"Recovered in {month}.")
        else:
            yield replace(supersede(old, replace(alert, month=month)), releases=releases)


def _may_recur(closed: Alert) -> bool:
    """Whether the same finding in the same month is a separate incident."""
    return closed.state == "retracted" or closed.kind == "run_failed" or closed.is_provisional


def _is_more_severe(one: Finding, other: Finding) -> bool:
    return (one.severity, other.severity) == ("critical", "warning")


def _why_not_recovered(alert: Alert, evidence: MonthEvidence, known: KnownAlerts) -> str | None:
    """Asks for the alert and for each team's series, since its figures name only the worst series."""
    teams = (narrow_to_team(channel, alert) for channel in known.recipients(alert))
    return next(filter(None, map(evidence.why_not_recovered, [alert, *filter(None, teams)])), None)


def _brings_news(alert: Alert, finding: Finding, known: KnownAlerts) -> bool:
    """It is clearly worse, or concerns a channel that the alert cannot reach or is over for."""
    reached = known.takers(replace(alert, series=finding.series)) - known.released(alert)
    is_later, is_unreached = alert.month < finding.month, bool(known.takers(finding) - reached)
    has_spread = is_later and (is_unreached or KINDS[alert.kind].has_grown(alert, finding))
    return has_spread or _is_more_severe(finding, alert)


def _carry_forward(
    alerts: list[Alert], finding: Finding, evidence: MonthEvidence, known: KnownAlerts
) -> tuple[Finding, str | None, tuple[str, ...]]:
    """Add to a finding whatever failed before and is not shown to be well, so that it must recover too.

    Returns that, the first reason for it, and the channels of the teams whose own series are well again.
    """
    unproven, releases = [], []
    for alert in alerts:
        for figures in alert.figures:
            part = replace(alert, month=figures.get("month", alert.month), figures=[figures])
            if part.month < finding.month and (why := evidence.why_not_replaced(part)):
                unproven.append((part, why))
        for channel in known.recipients(alert):
            if not series_of_team(channel, finding) and (theirs := narrow_to_team(channel, alert)):
                theirs = replace(theirs, series=series_of_team(channel, alert))
                if why := evidence.why_not_replaced(theirs) or evidence.why_series_still_fail(theirs):
                    unproven.append((theirs, why))
                else:
                    releases.append(channel.name)
    kept: dict[object, dict[str, Any]] = {}
    notes = {note["name"]: note for note in finding.series}
    for part, _ in unproven:
        for each in part.figures:
            place = (scope_of(each), each.get("forecast"), each.get("agent"), *each.get("series", ()))
            kept.setdefault(place, {"month": part.month} | each | {"provisional": False})
        named = {name for each in part.figures for name in each.get("series", ())}
        notes |= {note["name"]: note for note in part.series if note["name"] in named - notes.keys()}
    finding = replace(finding, figures=[*finding.figures, *kept.values()], series=list(notes.values()))
    return finding, f"Not yet shown to be over: {unproven[0][1]}." if unproven else None, tuple(releases)


def _find_milder_alerts(finding: Finding, evidence: MonthEvidence, known: KnownAlerts) -> list[Alert]:
    """The agent's open alerts that an `overconfident` finding stands for."""
    kinds = _MILDER if finding.subject == ("overconfident", finding.agent, None) else ()
    milder = [one for kind in kinds for one in known.of_kind(kind, finding.agent) if one.state == "open"]
    return [one for one in milder if one.month <= finding.month and not evidence.why_not_replaced(one)]


def _is_told_by_agents_alert(finding: Finding, evidence: MonthEvidence, known: KnownAlerts) -> bool:
    """A milder finding is no news while it keeps an alert open that has its series and its channels."""
    return finding.kind in _MILDER and any(
        alert.state == "open"
        and {note["name"] for note in finding.series} <= {note["name"] for note in alert.series}
        and known.takers(finding) <= {channel.name for channel in known.recipients(alert)}
        and evidence.why_not_recovered(alert)
        for alert in known.about(("overconfident", finding.agent, None))
    )
