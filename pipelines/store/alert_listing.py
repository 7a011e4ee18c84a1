"""Alerts and their deliveries as a table for people."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.store.alert_records import Delivery, Mute
from scoring.schema.columns import TEXT, TIME

_COLUMNS = {
    **dict.fromkeys(
        ["month", "agent", "kind", "severity", "state", "summary", "details", "delivery", "key"], TEXT
    ),
    "raised_at": TIME,
    "closed_at": TIME,
    **dict.fromkeys(["closed_because", "part", "lead", "group", "owner"], TEXT),
}


def list_alerts(
    alerts: Sequence[Alert], deliveries: Sequence[Delivery], mutes: Sequence[Mute]
) -> pd.DataFrame:
    by_key = defaultdict(list)
    for delivery in deliveries:
        by_key[delivery.key].append(delivery)
    mute_of = {mute.agent: mute for mute in mutes}
    rows = []
    for alert in sorted(alerts, key=lambda alert: (alert.month, alert.closed_at is not None, alert.urgency)):
        details = [*alert.details, None if alert.closed_at else alert.still_open_because]
        sent = _delivery(by_key[alert.key]) or _why_unsent(alert, mute_of.get(alert.agent or ""))
        rows.append(vars(alert) | {"details": " ".join(filter(None, details)), "delivery": sent})
    frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return frame.assign(**{name: frame[name].dt.floor("s") for name in ("raised_at", "closed_at")})


def _delivery(deliveries: list[Delivery]) -> str:
    """Such as `chat: sent, resolve sent; pager: pending (HTTP 503)`."""
    by_channel = defaultdict(list)
    for each in sorted(deliveries, key=lambda each: (each.channel, each.action != "trigger")):
        action = "" if each.action == "trigger" else "resolve "
        by_channel[each.channel].append(action + each.status + (f" ({each.error})" if each.error else ""))
    return "; ".join(f"{channel}: {', '.join(steps)}" for channel, steps in by_channel.items())


def _why_unsent(alert: Alert, mute: Mute | None) -> str:
    if alert.state == "muted" and mute:
        return f"not sent: muted until {mute.until} ({mute.reason})"
    reasons = {"open": ": no channel takes it", "recorded": ": the run did not notify", "muted": ": muted"}
    return "not sent" + reasons.get(alert.state, "")
