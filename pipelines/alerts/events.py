"""Builds what is sent: an alert's event, a digest of many, and the test event."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pipelines.alerts.event import Event
from pipelines.common.links import month_page
from pipelines.common.months import last_complete_month
from pipelines.common.wording import one_line
from pipelines.results.alert_records import Action, Alert
from pipelines.settings.model import Settings
from scoring.schema.names import matches

_DIGEST_LINES = 12


def event_for(settings: Settings, alert: Alert, action: Action) -> Event:
    event = Event(action=action, alert=alert, link=month_page(settings.ui_url, alert.month))
    for entry in settings.agents:
        if alert.agent is not None and matches(entry.name, alert.agent):
            return replace(event, owner=entry.owner, runbook=entry.runbook)
    return event


def digest(events: Sequence[Event]) -> Event:
    """One event that stands for many of one action. It names the most urgent."""
    ordered = sorted(events, key=lambda event: event.alert.urgency)
    alerts = [event.alert for event in ordered]
    triggers = events[0].action == "trigger"
    labels = [alert.severity if triggers else alert.state for alert in alerts]
    counts = ", ".join(f"{count:,} {label}" for label, count in Counter(labels).items())
    lines = [f"{label}: {one_line(alert.summary, 160)}" for label, alert in zip(labels, alerts, strict=True)]
    if len(lines) > _DIGEST_LINES:
        lines[_DIGEST_LINES:] = [f"… and {len(lines) - _DIGEST_LINES:,} more: `bandwatch show alerts --all`"]
    summary = f"{len(alerts):,} alerts {'raised' if triggers else 'closed'} ({counts})"
    whole = replace(alerts[0], agent=None, summary=summary, details=lines, closed_because=None)
    return Event(action=events[0].action, alert=whole, link=ordered[0].link)


def trial_events(settings: Settings) -> list[Event]:
    """A marked trigger, and its resolve, so that no incident is left behind."""
    now = datetime.now(UTC)
    alert = Alert(
        key=f"{settings.deployment}/test/{now:%Y%m%dT%H%M%S}",
        month=last_complete_month(settings.timezone),
        kind="test",
        severity="warning",
        state="open",
        summary="TEST from `bandwatch alerts test`: nothing is wrong",
        details=["Alerts reach this channel."],
        raised_at=now,
    )
    over = replace(alert, state="resolved", closed_because="The test is over.")
    return [event_for(settings, alert, "trigger"), event_for(settings, over, "resolve")]
