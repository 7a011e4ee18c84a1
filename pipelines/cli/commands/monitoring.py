"""`run`, `watch` and `catch-up`: the commands that score the warehouse, store the results and alert."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any

import click
from click import option
from filelock import FileLock, Timeout

from pipelines.alerts.sending import send_pending, unrouted_warning
from pipelines.cli import launch, options
from pipelines.cli.commands.alerts import report_outcomes
from pipelines.cli.printing import stored
from pipelines.cli.printing.months import View, say_explanations
from pipelines.cli.printing.tables import print_table
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError, StoppedError, UsageError
from pipelines.common.months import last_complete_month
from pipelines.review.findings.capacity import outlook_headline
from pipelines.review.text.explanations import explain
from pipelines.runs import watch as watching
from pipelines.runs.dry_run import run_without_sending, scratch_copy, would_send
from pipelines.runs.failed_runs import load_settings_or_alert, report_killed_runs
from pipelines.runs.monitor import Monitor
from pipelines.runs.outlook import is_outlook_due, refresh_or_alert
from pipelines.runs.repair import check_from_cron
from pipelines.settings.model import Settings
from pipelines.settings.months import settled_months
from pipelines.settings.patterns import describe_unmatched_patterns
from pipelines.store.keeping import options_refusal
from pipelines.store.revisions import same_rules


@click.command()
@options.months
@option("--notify/--no-notify", default=None, help="Send the alerts of every month that is run, or of none.")
@option("--dry-run", is_flag=True, help="Print what would be stored and sent, and do neither.")
@option("--replace", is_flag=True, help="Publish though rows are gone, or the stored month's options differ.")
@options.scoring
@click.pass_obj
def run(now: datetime, months: list[str] | None, notify: bool | None, dry_run: bool, replace: bool) -> None:
    """Score a month from the warehouse, store it and raise its alerts.

    The default is the last complete month, and only its alerts are sent. The run is recorded in the Dagster
    UI. A stored month is kept as it is if rows that it scored are gone. To try out other scoring options,
    add --dry-run.
    """
    if not dry_run:
        in_file = load_settings_or_alert(options.config_path(), months[-1] if months else None, notify)
    settings = options.current_settings()
    monitor, last = Monitor(settings), last_complete_month(settings.timezone, now)
    months = months or [last]
    if months[-1] > last:
        raise UsageError(
            f"{months[-1]} is not over yet in {settings.timezone}. The last complete month is {last}; "
            "for the month so far, use `bandwatch watch`."
        )
    if settings.start_month and months[0] < settings.start_month:
        raise UsageError(f"{months[0]} is before start_month, {settings.start_month}. Set an earlier one.")
    if dry_run:
        _dry_run(monitor, months, notify, replace)
        return
    if settings.scoring != in_file.scoring and not replace:
        for month in months:
            if (stored := monitor.store.rules([month])) and not same_rules(stored[month], settings.scoring):
                raise UsageError(options_refusal(month))
    with _saying_reads(monitor, months):
        launch.run_months(monitor, months, notify, replace=replace, started=now)
    with monitor.store.database.one_connection():
        _print_run(monitor, months, "Alerts: {}. `bandwatch show alerts` has their deliveries.")


def _dry_run(monitor: Monitor, months: list[str], notify: bool | None, replace: bool) -> None:
    with scratch_copy(monitor) as scratch:
        for month in months:
            say(run_without_sending(scratch, month, notify, replace))
        _print_run(scratch, months, "Alerts would be: {}.")
        events = would_send(scratch, months, notify)
    click.echo("\nWould send:" if len(events) else "\nWould send nothing.")
    print_table(events, "table")
    say("This was a dry run: nothing was stored or sent.")


def _print_run(monitor: Monitor, months: list[str], about_alerts: str) -> None:
    stored.print_stored(monitor, months, View())
    say_explanations([one for one in monitor.review(months[-1]).troubled if not one.stopped], explain)
    say(*describe_unmatched_patterns(monitor.settings, partial(monitor.store.read, months=months)))
    alerts = monitor.ledger.alerts(months).groupby(["state", "kind"]).size()
    if counts := [f"{count} {kind} ({state})" for (state, kind), count in alerts.items()]:
        say(about_alerts.format(", ".join(counts)))
    if unrouted := unrouted_warning(monitor.alerting, months):
        say(f"Warning: {unrouted}")


@click.command()
@options.day("--as-of", "The last day to look at. Default: the last that has settled.")
@options.scope
@options.output_format
def watch(as_of: datetime | None, **shown: Any) -> None:
    """Look at the month so far, bring the outlook up to date, and send their warnings.

    The result is provisional. No scorecard, trend or revision is written. A look at an earlier day sends
    nothing.
    """
    monitor, view = Monitor(options.current_settings()), View(**shown)
    stored.check_watched_scope(monitor.settings.scoring, view)
    if as_of and as_of.date() < watching.last_settled_day(monitor):
        stored.print_watch([watching.watch(monitor, as_of.date())], view)
        return
    try:
        review = watching.watch(monitor, as_of.date()) if as_of else watching.watch_or_alert(monitor)
        stored.print_watch([review], view)
        if as_of and as_of.date() > review.as_of:
            say(f"The actuals after {review.as_of} may still be arriving: see settle under [watch].")
        say(outlook_headline(refresh_or_alert(monitor)))
    finally:
        outcomes = send_pending(monitor.alerting)
    report_outcomes(outcomes, say)


@click.command("catch-up")
@click.pass_obj
def catch_up(now: datetime) -> None:
    """Do once all that the daemon does: run due or changed months and the watch, and send pending alerts.

    It is meant for cron, and is safe to repeat and to overlap. A part that fails does not stop the others,
    and the exit status is then 1. A bad verdict is no failure. A month is checked once per `recheck_every`.
    """
    settings = load_settings_or_alert(options.config_path())
    monitor = Monitor(settings)
    months = settled_months(settings, now, settings.schedule.look_back_months or 1)
    errors: list[str] = []
    with _collect_error(errors):
        report_killed_runs(monitor)
    with _saying_reads(monitor), catch_up_lock(settings) as is_ours:
        if is_ours:
            for month in months:
                with _collect_error(errors):
                    _run_if_due(monitor, month, month == months[-1], now)
            if settings.watch.enabled:
                with _collect_error(errors):
                    _watch_if_due(monitor)
        else:
            say("Another catch-up is under way, so this one only sends what is pending.")
    with _collect_error(errors):
        report_outcomes(send_pending(monitor.alerting))
    if errors:
        raise BandwatchError("\n".join(dict.fromkeys(errors)))


def _run_if_due(monitor: Monitor, month: str, is_newest: bool, started: datetime) -> None:
    found = check_from_cron(monitor, month, is_newest)
    if found.has_failed:
        raise BandwatchError(found.reason)
    if found.outcome == "run":
        say(f"Running {month}: {found.reason}.")
        launch.run_months(monitor, [month], None, repair=found.reason, started=started)
    else:
        say(found.reason)
    if unrouted := unrouted_warning(monitor.alerting, [month]):
        say(f"Warning: {unrouted}")


def _watch_if_due(monitor: Monitor) -> None:
    if review := watching.watch_if_due(monitor):
        stored.say_watch_summary(review)
    else:
        say(f"The watch looked less than {monitor.settings.schedule.recheck_every} ago.")
    if is_outlook_due(monitor):
        say(outlook_headline(refresh_or_alert(monitor)))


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
def catch_up_lock(settings: Settings) -> Iterator[bool]:
    """Yield False if another catch-up on this machine holds the lock. Two at once would only waste work."""
    with ExitStack() as held:
        is_ours = True
        try:
            held.enter_context(FileLock(settings.state_folder / "catch-up.lock", blocking=False))
        except OSError as error:
            # A folder that cannot be written is for the run to report.
            is_ours = not isinstance(error, Timeout)
        yield is_ours


@contextmanager
def _saying_reads(monitor: Monitor, months: list[str] | None = None) -> Iterator[None]:
    """The counts come from the store, since other processes may read. An outage is for the work to tell."""
    before = None
    with suppress(BandwatchError):
        before = sum(monitor.store.total_reads(months).values(), Counter[str]())
    yield
    if before is not None:
        with suppress(BandwatchError):
            added = sum(monitor.store.total_reads(months).values(), Counter[str]()) - before
            say(f"Queries made: {added['queries']:,}. Rows pulled: {added['rows']:,}.")
