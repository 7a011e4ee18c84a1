"""`bandwatch catch-up`: all that the daemon does, once."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import click

from pipelines.cli.commands.watch import watch_or_tell
from pipelines.cli.options import config_option, config_path
from pipelines.cli.printing.terminal import say
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, StoppedError, UncheckedError

if TYPE_CHECKING:
    from pipelines.runs.monitor import Monitor


@click.command("catch-up", short_help="Do once all that the daemon does, for cron.")
@config_option
def command() -> None:
    """Do once all that the daemon does: run due or changed months and the watch, and send pending alerts.

    It is meant for cron, and is safe to repeat and to overlap. A part that fails does not stop the others,
    and the exit status is then 1. A bad verdict is no failure.
    """
    from pipelines.runs.failed_runs import load_settings_or_alert
    from pipelines.runs.monitor import Monitor

    problems = []
    for chore in _chores(Monitor(load_settings_or_alert(config_path()))):
        try:
            chore()
        except StoppedError:
            raise
        except BandwatchError as error:
            problems.append(str(error))
        except Exception as error:
            problems.append(f"A part of catch-up failed unexpectedly, with {error!r}.")
    if problems:
        raise BandwatchError("\n".join(dict.fromkeys(problems)))


def _chores(monitor: "Monitor") -> Iterator[Callable[[], None]]:
    from pipelines.runs.failed_runs import catch_up_lock, report_killed_runs
    from pipelines.runs.repair import months_to_keep_up

    yield partial(report_killed_runs, monitor)
    with catch_up_lock(monitor.settings) as is_ours:
        if is_ours:
            started = clock.now()
            yield from (partial(_repair, monitor, month, started) for month in months_to_keep_up(monitor))
            if monitor.settings.watch.enabled:
                yield lambda: say(watch_or_tell(monitor).headline)
        else:
            say("Another catch-up is under way, so this one only sends what is pending.")
    yield partial(_send_pending, monitor)


def _repair(monitor: "Monitor", month: str, started: datetime) -> None:
    from pipelines.alerts.failures import note_failed_check, note_good_check
    from pipelines.alerts.monthly import untaken_warning
    from pipelines.cli.launch import run_months
    from pipelines.runs.repair import diagnose_unscheduled

    try:
        found = diagnose_unscheduled(monitor, month)
        if found.outcome == "unchecked":
            raise UncheckedError(found.reason)
    except BandwatchError as error:
        note_failed_check(monitor.tracker, month, error)
        raise
    if found.outcome == "run":
        say(f"Running {month}: {found.reason}.")
        run_months(monitor, [month], None, repair=found.reason, started=started)
    else:
        say(found.reason)
        note_good_check(monitor.tracker, month)
    if untaken := untaken_warning(monitor.tracker, [month]):
        say(f"Warning: {untaken}")


def _send_pending(monitor: "Monitor") -> None:
    from pipelines.alerts.backlog import send_backlog
    from pipelines.cli.commands.alerts import report_outcomes

    report_outcomes(send_backlog(monitor.tracker))
