"""`bandwatch catch-up`: all that the daemon does, once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, StoppedError

if TYPE_CHECKING:
    from pipelines.runs.monitor import Monitor
    from pipelines.settings.model import Settings


@click.command("catch-up", short_help="Do once all that the daemon does, for cron.")
@options.config
def command() -> None:
    """Do once all that the daemon does: run due or changed months and the watch, and send pending alerts.

    It is meant for cron, and is safe to repeat and to overlap. A part that fails does not stop the others,
    and the exit status is then 1. A bad verdict is no failure. A month is checked once per `recheck_every`.
    """
    from pipelines.alerts.sending import send_pending
    from pipelines.cli.commands.alerts import report_outcomes
    from pipelines.cli.printing.month_so_far import say_watch_summary
    from pipelines.cli.printing.reads import saying_reads
    from pipelines.review.findings.capacity import outlook_headline
    from pipelines.runs.failed_runs import load_settings_or_alert, report_killed_runs
    from pipelines.runs.monitor import Monitor
    from pipelines.runs.outlook import is_outlook_due, refresh_or_alert
    from pipelines.runs.watch import watch_if_due
    from pipelines.settings.settling import settled_months

    settings, started = load_settings_or_alert(options.config_path()), clock.now()
    monitor = Monitor(settings)
    months = settled_months(settings, started, max(1, settings.schedule.look_back_months))
    errors: list[str] = []
    with _collect_error(errors):
        report_killed_runs(monitor)
    with saying_reads(monitor.store), catch_up_lock(settings) as is_ours:
        if is_ours:
            for month in months:
                with _collect_error(errors):
                    _run_if_needed(monitor, month, month == months[-1], started)
            if settings.watch.enabled:
                with _collect_error(errors):
                    if review := watch_if_due(monitor):
                        say_watch_summary(review)
                    else:
                        say(f"The watch looked less than {settings.schedule.recheck_every} ago.")
                    if is_outlook_due(monitor):
                        say(outlook_headline(refresh_or_alert(monitor)))
        else:
            say("Another catch-up is under way, so this one only sends what is pending.")
    with _collect_error(errors):
        report_outcomes(send_pending(monitor.alerting))
    if errors:
        raise BandwatchError("\n".join(dict.fromkeys(errors)))


def _run_if_needed(monitor: "Monitor", month: str, is_newest: bool, started: datetime) -> None:
    from pipelines.alerts.sending import unrouted_warning
    from pipelines.cli.launch import run_months
    from pipelines.runs.repair import check_from_cron

    found = check_from_cron(monitor, month, is_newest)
    if found.has_failed:
        raise BandwatchError(found.reason)
    if found.outcome == "run":
        say(f"Running {month}: {found.reason}.")
        run_months(monitor, [month], None, repair=found.reason, started=started)
    else:
        say(found.reason)
    if unrouted := unrouted_warning(monitor.alerting, [month]):
        say(f"Warning: {unrouted}")


@contextmanager
def _collect_error(errors: list[str]) -> Iterator[None]:
    """Let the other parts go on after this one fails. Only a signal stops them all."""
    try:
        yield
    except StoppedError:
        raise
    except BandwatchError as error:
        errors.append(str(error))
    except Exception as error:
        errors.append(f"A part of catch-up failed unexpectedly, with {error!r}.")


@contextmanager
def catch_up_lock(settings: "Settings") -> Iterator[bool]:
    """Yield False if another catch-up on this machine holds the lock. Two at once would only waste work."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        is_ours = True
        try:
            held.enter_context(FileLock(settings.state_folder / "catch-up.lock", blocking=False))
        except OSError as error:
            # A folder that cannot be written is for the run to report.
            is_ours = not isinstance(error, Timeout)
        yield is_ours
