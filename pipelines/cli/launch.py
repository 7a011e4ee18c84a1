"""Runs months for a command, and tells the user and the channels how each ended."""

import uuid
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime

from pipelines.alerts.alerting import notify_as_of
from pipelines.alerts.sending import report_failed_run
from pipelines.cli.printing.terminal import say
from pipelines.common import clock
from pipelines.common.errors import StoppedError
from pipelines.runs.failed_runs import alert_on_failure
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import pulling_ahead
from pipelines.settings.months import note_month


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
    started, last, failure = started or clock.now(), months[-1], None
    notifies = {month: notify_as_of(monitor.settings, month, notify, started) for month in months}
    run_ids = {month: str(uuid.uuid4()) for month in months}
    ahead = pulling_ahead(monitor, months[0], run_ids[months[0]], bool(repair))
    runs_here = monitor.settings.execution.executor == "in_process"
    # Whatever ends the loop leaves the last month undone.
    with alert_on_failure(monitor, last, notifies[last]), ahead if runs_here else nullcontext():
        # Imported here, so that a signal during Dagster's slow start is reported too.
        from pipelines.cli.dagster_runs import month_runner

        note_month(monitor.settings, months[0])
        with month_runner(monitor, repair, replace) as run:
            for month in months:
                outcome, error = run(month, run_ids[month], notifies[month], month != last)
                if outcome:
                    say(outcome)
                if error:
                    if month == last or isinstance(error, StoppedError):
                        raise error
                    report_failed_run(monitor.alerting, month, error, notifies[month])
                    if not outcome:
                        raise error
                    failure = error
    if failure:
        raise failure
