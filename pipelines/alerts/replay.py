"""What the stored months would have sent under today's settings. Reads only, and sends nothing."""

from collections.abc import Sequence

import pandas as pd

from pipelines.alerts.month_rules import MonthEvidence, Notify, month_changes
from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.settings.model import Settings
from pipelines.store.reviews import stored_review
from pipelines.store.store import ResultsStore

_COLUMNS = ["month", "action", "agent", "kind", "severity", "state", "channels", "summary", "key"]


def replay(settings: Settings, store: ResultsStore, months: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each event, as if every month had notified in turn. `month` is the month that sends it."""
    known = KnownAlerts(settings.deployment, settings.channels)
    events = []
    # Earlier months are played too: they decide what a chosen month closes.
    for month in (month for month in store.months() if months is None or month <= max(months)):
        evidence = MonthEvidence.of(stored_review(store, month, settings, known.alerts, judge_again=True))
        before, was_open = set(known.deliveries), {one.key for one in known.alerts if one.state == "open"}
        changes = run_stages(month_changes(evidence, known, Notify.ALL), known)
        owed = [delivery for delivery in known.deliveries if delivery not in before]
        for change in changes if months is None or month in months else ():
            own = [delivery for delivery in owed if delivery.key == change.alert.key]
            goes_on = change.action == "trigger" and change.alert.key in was_open
            actions = dict.fromkeys([*(one.action for one in own), None if goes_on else change.action])
            for action in filter(None, actions):
                channels = ", ".join(one.channel for one in own if one.action == action) or None
                events.append(vars(change.alert) | {"month": month, "action": action, "channels": channels})
    return pd.DataFrame(events, columns=_COLUMNS)
