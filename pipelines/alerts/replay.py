"""What the stored months would have sent under today's settings. Reads only, and sends nothing."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from pipelines.alerts.lifecycle import Assessment, Occasion, decide
from pipelines.alerts.routing import recipients, route
from pipelines.common import clock
from pipelines.review.stored import stored_review
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Alert, Delivery
from pipelines.store.store import ResultsStore

_COLUMNS = ["month", "action", "agent", "kind", "severity", "state", "channels", "summary", "key"]


def replay(settings: Settings, store: ResultsStore, months: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each event, as if every month had notified in turn. `month` is the month that sends it."""
    occasion = Occasion(settings.deployment, clock.now(), notifies=True)
    alerts: dict[str, Alert] = {}
    deliveries: list[Delivery] = []
    events = []
    # Earlier months are played too: they decide what a chosen month closes.
    for month in (month for month in store.months() if months is None or month <= max(months)):
        known = list(alerts.values())
        occasion = replace(occasion, recipients=recipients(deliveries, settings.channels))
        changed = decide(Assessment.of(stored_review(store, month, settings, known)), known, occasion)
        owed = route(changed, deliveries, settings.channels)
        alerts |= {alert.key: alert for alert in changed}
        deliveries += owed
        events += [
            vars(alert)
            | {
                "month": month,
                "action": "trigger" if alert.state == "open" else "resolve",
                "channels": ", ".join(each.channel for each in owed if each.key == alert.key) or None,
            }
            for alert in changed
            if (months is None or month in months)
            and not (alert.state == "open" and alert.still_open_because)
        ]
    return pd.DataFrame(events, columns=_COLUMNS)
