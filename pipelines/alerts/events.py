"""Builds what is sent: an alert's event, a digest of many, and the test event."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

from pipelines.alerts.channels.base import Event
from pipelines.alerts.routing import as_seen_by
from pipelines.common import clock
from pipelines.common.alert import MOST_DETAILS, Alert
from pipelines.common.links import ALERTS_PATH, alert_links, live_link
from pipelines.common.months import last_complete_month
from pipelines.common.wording import count, one_line
from pipelines.settings.alerts import ChannelSettings, agent_settings
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Action

_MOST_LISTED = 12
_OVER_HERE = "It is over for this channel: its series are well again, or it has a newer alert about them."


def event_for(settings: Settings, alert: Alert, action: Action, to: ChannelSettings | None = None) -> Event:
    """The event, as the channel `to` which it goes is shown it."""
    alert = as_seen_by(to, alert) if to else alert
    alert = replace(alert, details=alert.details[:MOST_DETAILS])
    if (action, alert.state) == ("resolve", "open"):
        alert = replace(alert, state="resolved", closed_because=_OVER_HERE)
    link, ui_link = alert_links(settings, alert, to.labels if to else None)
    agent = agent_settings(settings.agents, alert.agent)
    owner, runbook = alert.owner or agent.owner, alert.runbook or agent.runbook
    return Event(action=action, alert=alert, link=link, ui_link=ui_link, owner=owner, runbook=runbook)


def digest(settings: Settings, events: Sequence[Event], going_on: Sequence[Event] = ()) -> Event:
    """One message, worst first: what is new and what to do, what goes on, and what is over."""
    if len(events) == 1 and not going_on:
        return events[0]
    new, over = ([event for event in events if event.action == action] for action in ("trigger", "resolve"))
    first = min(new or over, key=lambda event: event.alert.urgency)
    noun = "critical alert" if first.alert.severity == "critical" else "warning"
    sections = {"New": new, "Goes on": going_on, "Over": over}
    counts = [count(len(new), f"new {noun}"), f"{len(going_on):,} going on", f"{len(over):,} over"]
    summary = ", ".join(compress(counts, sections.values())) if new else f"{len(over):,} alerts are over"
    lines = [line for title, some in sections.items() if some for line in _list_section(title, some)]
    whole = replace(first.alert, agent=None, summary=summary, details=lines[1:], closed_because=None)
    link = live_link(settings, ALERTS_PATH) or first.ui_link
    runbook = first.runbook if len(new) == 1 else None
    return Event(action=first.action, alert=whole, link=link, ui_link=first.ui_link, runbook=runbook)


def _list_section(title: str, events: Sequence[Event]) -> Iterator[str]:
    """A digest's lines, with an empty one before each paragraph. Alerts with the same advice share it."""
    by_advice = defaultdict(list)
    for event in sorted(events, key=lambda event: event.alert.urgency)[:_MOST_LISTED]:
        alert, since = event.alert, f"{event.alert.severity} since {event.alert.first_month}"
        notes = {"New": [event.owner], "Goes on": [since, event.owner], "Over": [alert.closed_because]}[title]
        aside = "; ".join(filter(None, notes)).removesuffix(".")
        line = f"• {one_line(alert.summary, 200)}" + (f" ({one_line(aside, 200)})" if aside else "")
        by_advice[alert.details[0] if title == "New" else None].append(line)
    for number, (advice, lines) in enumerate(by_advice.items()):
        yield from ["", *[f"{title}:"] * (number == 0), *lines, *([f"→ {advice}"] if advice else [])]
    if len(events) > _MOST_LISTED:
        yield f"… and {len(events) - _MOST_LISTED:,} more: `bandwatch show alerts --all`"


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
