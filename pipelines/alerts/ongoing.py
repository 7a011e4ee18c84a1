"""How a finding stands to the open alerts about its fault: what it carries on, and whether it is news."""

from dataclasses import replace
from typing import Any

from pipelines.alerts.evidence import MonthEvidence
from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.routing import filter_for_channel, narrow_to_team, series_of_team
from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, scope_of

# An agent's `overconfident` alert tells what these would, for the series that it names.
_MILDER = ("hot_spot", "broken_within_tolerance")


def is_more_severe(one: Finding, other: Finding) -> bool:
    return (one.severity, other.severity) == ("critical", "warning")


def brings_news(alert: Alert, finding: Finding, evidence: MonthEvidence, known: KnownAlerts) -> bool:
    """It is clearly worse, or concerns a channel that the alert cannot reach or is over for."""
    going_on = replace(alert, series=finding.series)
    is_unreachable = any(
        channel in known.released(alert) or not filter_for_channel(channel, [going_on])
        for channel in known.channels
        if filter_for_channel(channel, [finding])
    )
    is_later = alert.month < finding.month
    return is_more_severe(finding, alert) or (
        is_later and (is_unreachable or evidence.has_grown(alert, finding))
    )


def carry_forward(
    alerts: list[Alert], finding: Finding, evidence: MonthEvidence, known: KnownAlerts
) -> tuple[Finding, str | None, tuple[str, ...]]:
    """Add to a finding whatever failed before and is not shown to be well, so that it must recover too.

    Returns that, the first reason for it, and the channels of the teams whose own series are well again.
    """
    unproven: list[tuple[Alert, str]] = []
    releases = []
    for alert in alerts:
        for figures in alert.figures:
            part = replace(alert, month=figures.get("month", alert.month), figures=[figures])
            if part.month < finding.month and (why := evidence.why_not_replaced(part)):
                unproven.append((part, why))
        for channel in known.recipients(alert):
            if series_of_team(channel, finding) or not (theirs := narrow_to_team(channel, alert)):
                continue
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


def find_milder_alerts(finding: Finding, evidence: MonthEvidence, known: KnownAlerts) -> list[Alert]:
    """The agent's open alerts that an `overconfident` finding stands for."""
    if finding.subject != ("overconfident", finding.agent, None):
        return []
    milder = [one for kind in _MILDER for one in known.of_kind(kind, finding.agent) if one.state == "open"]
    return [one for one in milder if one.month <= finding.month and not evidence.why_not_replaced(one)]


def is_told_already(finding: Finding, evidence: MonthEvidence, known: KnownAlerts) -> bool:
    """A milder finding is no news while it keeps an alert open that has its series and its channels."""
    return finding.kind in _MILDER and any(
        alert.state == "open"
        and {note["name"] for note in finding.series} <= {note["name"] for note in alert.series}
        and all(
            one in known.recipients(alert) for one in known.channels if filter_for_channel(one, [finding])
        )
        and evidence.why_not_recovered(alert)
        for alert in known.about(("overconfident", finding.agent, None))
    )
