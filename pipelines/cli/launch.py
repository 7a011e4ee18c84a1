"""Runs months for a command, and tells the user and the channels how each ended."""

import gc
import uuid
from collections.abc import Sequence
from datetime import datetime

from pipelines.alerts.failures import note_failed_run
from pipelines.alerts.tracker import notify_as_of
from pipelines.cli.printing.terminal import progress_bar, say
from pipelines.common import clock
from pipelines.common.errors import StoppedError, UsageError
from pipelines.common.months import last_complete_month
from pipelines.runs.failed_runs import alert_on_failure
from pipelines.runs.monitor import Monitor
from pipelines.settings.first_month import note_month
from pipelines.settings.model import Settings


def run_months(
    monitor: Monitor,
    months: Sequence[str],
    notify: bool | None,
    repair: str | None = None,
    replace: bool = False,
    started: datetime | None = None,
) -> None:
    """Run each month in turn. One that cannot be scored stops the rest; trouble with alerts does not.

    `repair` is the reason for a run that nobody asked for. `started` is when the months were chosen.
    """
    started = started or clock.now()
    notifies = {month: notify_as_of(monitor.settings, month, notify, started) for month in months}
    check_runnable(monitor.settings, months)
    failure, run_ids = None, [str(uuid.uuid4()) for _ in months]
    # Whatever ends the loop leaves the last month undone.
    with (
        alert_on_failure(monitor, months[-1], notifies[months[-1]]),
    ):
        from pipelines.cli.dagster_runs import month_runner

        note_month(monitor.settings, months[0])
        with (
            month_runner(monitor, repair, replace) as run,
            progress_bar("Scoring months", len(months)) as advance,
        ):
            for month, run_id in zip(months, run_ids, strict=True):
                ended = run(month, run_id, notifies[month], month != months[-1])
                if ended.revision:
                    say(ended.kept or f"{month}: revision {ended.revision}")
                if isinstance(ended.failure, StoppedError):
                    raise ended.failure
                if ended.failure:
                    failure = ended.failure
                    if month != months[-1]:
                        note_failed_run(monitor.tracker, month, failure, notifies[month])
                    if month == months[-1] or not ended.revision:
                        raise failure
                if month != months[-1]:
                    gc.collect(0)
                advance(1)
    if failure:
        raise failure


def check_runnable(settings: Settings, months: Sequence[str]) -> None:
    last = last_complete_month(settings.timezone)
    if months[-1] > last:
        raise UsageError(
            f"{months[-1]} is not over yet in {settings.timezone}. The last complete month is {last}; "
            "for the month so far, use `bandwatch watch`."
        )
    if settings.start_month and months[0] < settings.start_month:
        raise UsageError(f"{months[0]} is before start_month, {settings.start_month}. Set an earlier one.")
