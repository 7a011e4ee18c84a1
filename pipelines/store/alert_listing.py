"""Alerts, with their deliveries and their history, in words."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.store.alert_records import Delivery, Mute, find_mute
from scoring.schema.columns import TEXT, TIME

_COLUMNS = {
    **dict.fromkeys(
        ["month", "agent", "kind", "severity", "state", "summary", "details", "delivery", "key"], TEXT
    ),
    "raised_at": TIME,
    "closed_at": TIME,
    **dict.fromkeys(["closed_because", "part", "lead", "group", "owner", "first_month", "history"], TEXT),
}


def list_alerts(
    alerts: Sequence[Alert], deliveries: Sequence[Delivery], mutes: Sequence[Mute]
) -> pd.DataFrame:
    by_key = defaultdict(list)
    for delivery in deliveries:
        by_key[delivery.key].append(delivery)
    rows = []
    for alert in sorted(alerts, key=lambda alert: (alert.month, alert.closed_at is not None, alert.urgency)):
        details = [*alert.details, None if alert.closed_at else alert.still_open_because]
        history = tell_history(alert, by_key[alert.key])
        in_words = {
            "details": " ".join(filter(None, details)),
            "delivery": describe_delivery(alert, by_key[alert.key], mutes),
            "history": "\n".join(f"{at:%Y-%m-%d %H:%M} UTC {what}" for at, what in history),
        }
        rows.append(vars(alert) | in_words)
    frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return frame.assign(**{name: frame[name].dt.floor("s") for name in ("raised_at", "closed_at")})


def tell_history(alert: Alert, deliveries: Sequence[Delivery]) -> list[tuple[datetime, str]]:
    """What has happened to an alert and when, in UTC and oldest first. `deliveries` are its own."""
    steps, before = [], None
    for step in alert.history:
        state, why = step["state"], step["why"]
        word = "Updated" if state == before else "Raised" if state == "open" else state.capitalize()
        steps.append((datetime.fromisoformat(step["at"]), why if why.startswith(word) else f"{word}: {why}"))
        before = state
    for each in deliveries:
        what = "Sent" if each.action == "trigger" else "Its resolve was sent"
        steps += [(each.sent_at, f"{what} to {each.channel}.")] if each.sent_at else []
    return sorted(((at.astimezone(UTC), what) for at, what in steps), key=lambda step: step[0])


def describe_delivery(alert: Alert, deliveries: Sequence[Delivery], mutes: Sequence[Mute]) -> str:
    """Such as `chat: sent, resolve sent; pager: pending (HTTP 503)`, or why nothing was sent."""
    by_channel = defaultdict(list)
    for each in sorted(deliveries, key=lambda each: (each.channel, each.action != "trigger")):
        action = "" if each.action == "trigger" else "resolve "
        by_channel[each.channel].append(action + each.status + (f" ({each.error})" if each.error else ""))
    if by_channel:
        return "; ".join(f"{channel}: {', '.join(steps)}" for channel, steps in by_channel.items())
    if alert.state == "muted" and (mute := find_mute(mutes, alert)):
        return f"not sent: muted until {mute.until} ({mute.reason})"
    reasons = {"open": ": no channel takes it", "recorded": ": the run did not notify", "muted": ": muted"}
    return "not sent" + reasons.get(alert.state, "")
