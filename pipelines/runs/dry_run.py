"""A run that stores and sends nothing: the real stages, on a copy of the results that is thrown away."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pipelines.alerts.sending import is_sent_by_run
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month
from pipelines.store.keeping import Kept
from pipelines.store.migrations import copy_store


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
