"""Builds what is sent: an alert's event, a digest of many, and the test event."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pipelines.alerts.channels.base import Event
from pipelines.alerts.routing import as_seen_by
from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.finding import MOST_DETAILS
from pipelines.common.links import ALERTS_PATH, alert_links, live_link
from pipelines.common.months import last_complete_month
from pipelines.common.wording import one_line
from pipelines.settings.alerts import ChannelSettings, agent_settings
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Action

_DIGEST_LINES = 12


def event_for(
    settings: Settings, alert: Alert, action: Action, channel: ChannelSettings | None = None
) -> Event:
    """With a `channel`, as that one is shown it."""
    alert = as_seen_by(channel, alert) if channel else alert
    alert = replace(alert, details=alert.details[:MOST_DETAILS])
    link, ui_link = alert_links(settings, alert, channel.labels if channel else None)
    agent = agent_settings(settings.agents, alert.agent)
    owner, runbook = alert.owner or agent.owner, alert.runbook or agent.runbook
    return Event(action=action, alert=alert, link=link, ui_link=ui_link, owner=owner, runbook=runbook)


def digest(settings: Settings, events: Sequence[Event]) -> Event:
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
    ui_link = ordered[0].ui_link
    link = live_link(settings, ALERTS_PATH) or ui_link
    return Event(action=events[0].action, alert=whole, link=link, ui_link=ui_link)


def trial_events(settings: Settings) -> list[Event]:
    """A marked trigger, and its resolve, so that no incident is left behind."""
    now = clock.now()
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
