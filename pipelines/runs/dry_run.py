"""A run that stores and sends nothing: the real stages, on a copy of the results that is thrown away."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pipelines.alerts.monthly import is_sent_by_run
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.store.copying import copy_store
from pipelines.store.keeping import Kept

_COLUMNS = ["channel", "action", "month", "severity", "summary"]


@contextmanager
def scratch_copy(monitor: Monitor) -> Iterator[Monitor]:
    """It has the real channels, so that alerts are routed as they would be. Never ask it to send."""
    with tempfile.TemporaryDirectory(prefix="bandwatch-") as folder:
        scratch = Monitor(monitor.settings.with_stores_in(Path(folder)))
        copy_store(monitor.store, scratch.store)
        yield scratch


def run_without_sending(scratch: Monitor, month: str, notify: bool | None, replace: bool) -> str:
    """Returns what would become of the month."""
    outcome = score_month(scratch, month, notify, replace)
    scratch.tracker.review_scores(month, notify)
    scratch.tracker.review_run(month, None, notify)
    if isinstance(outcome, Kept):
        return outcome.reason
    return f"{month}: would {'store' if outcome.changed else 'keep'} revision {outcome.revision}"


def would_send(scratch: Monitor, months: Sequence[str], notify: bool | None) -> pd.DataFrame:
    """A row for each event that the months' runs would hand to a channel."""
    events = [
        vars(alert) | vars(delivery)
        for channel in scratch.settings.channels
        for delivery, alert in scratch.ledger.unsent(channel.name)
        if delivery.status == "pending"
        and any(is_sent_by_run(scratch.settings, month, notify, delivery, alert) for month in months)
    ]
    return pd.DataFrame(events, columns=_COLUMNS)
