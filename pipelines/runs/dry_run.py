"""Trials that store and send nothing: a run on a copy of the results, and a replay of past alerts."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pipelines.alerts.month_rules import MonthEvidence, Notify, month_changes
from pipelines.alerts.sending import is_sent_by_run
from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month
from pipelines.store.keeping import Kept
from pipelines.store.migrations import copy_store
from pipelines.store.reviews import stored_review


@contextmanager
def scratch_copy(monitor: Monitor) -> Iterator[Monitor]:
    """Yield a monitor on a copy of the results. It has the real channels, so never ask it to send."""
    with tempfile.TemporaryDirectory(prefix="bandwatch-") as folder:
        scratch = Monitor(monitor.settings.with_stores_in(Path(folder)))
        monitor.store.check_timezone()
        copy_store(monitor.store.database, scratch.store.database)
        yield scratch


def run_without_sending(scratch: Monitor, month: str, notify: bool | None, replace: bool) -> str:
    """Run the month on a scratch copy, and say what would become of it."""
    outcome = run_month(scratch, month, notify, replace, send=False)
    if isinstance(outcome, Kept):
        return outcome.reason
    return f"{month}: would {'store' if outcome.changed else 'keep'} revision {outcome.revision}"


def would_send(scratch: Monitor, months: Sequence[str], notify: bool | None) -> pd.DataFrame:
    """Return a row for each event that the months' runs would hand to a channel."""
    events = [
        vars(alert) | vars(delivery)
        for channel in scratch.settings.channels
        for delivery, alert in scratch.ledger.unsent(channel.name)
        if delivery.status == "pending"
        and any(is_sent_by_run(scratch.settings, month, notify, delivery, alert) for month in months)
    ]
    return pd.DataFrame(events, columns=["channel", "action", "month", "severity", "summary"])


def replay(monitor: Monitor, months: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each event that the months would send under today's settings, if each notified in turn."""
    settings, store = monitor.settings, monitor.store
    known, events = KnownAlerts(settings.deployment, settings.channels), []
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
    columns = ["month", "action", "agent", "kind", "severity", "state", "channels", "summary", "key"]
    return pd.DataFrame(events, columns=columns)
