"""`bandwatch run`: score months from the warehouse."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import View
from pipelines.common import clock
from pipelines.common.errors import UsageError
from pipelines.common.months import last_complete_month

if TYPE_CHECKING:
    from pipelines.runs.monitor import Monitor
    from pipelines.settings.model import Settings


@click.command("run")
@options.months
@click.option(
    "--notify/--no-notify",
    default=None,
    help="Send alerts for every month run, or for none. Default: for the last complete month only.",
)
@click.option("--dry-run", is_flag=True, help="Print what would be stored and sent, and do neither.")
@click.option(
    "--replace", is_flag=True, help="Publish though rows are gone, or options differ from the stored month's."
)
@options.scoring
@options.config
def command(months: list[str] | None, notify: bool | None, dry_run: bool, replace: bool) -> None:
    """Score a month from the warehouse, store it and raise its alerts.

    The default is the last complete month. The run is recorded in the Dagster UI. A stored month is kept as
    it is if rows that it scored are gone. To try out other scoring options, add --dry-run.
    """
    started = clock.now()
    from pipelines.cli.launch import run_months
    from pipelines.cli.printing.reads import saying_reads
    from pipelines.runs.failed_runs import load_settings_or_alert

    of_the_file = None
    if not dry_run:
        of_the_file = load_settings_or_alert(
            options.config_path(), months[-1] if months else None, notify
        ).scoring
    monitor = options.current_monitor()
    months = months or [last_complete_month(monitor.settings.timezone, started)]
    _check_runnable(monitor.settings, months)
    if dry_run:
        _dry_run(monitor, months, notify, replace)
        return
    if monitor.settings.scoring != of_the_file and not replace:
        _refuse_other_options(monitor, months)
    with saying_reads(monitor.store, months):
        run_months(monitor, months, notify, replace=replace, started=started)
    with monitor.store.database.one_connection():
        _print_results(monitor, months, "Alerts: {}. `bandwatch show alerts` has their deliveries.")


def _check_runnable(settings: "Settings", months: Sequence[str]) -> None:
    last = last_complete_month(settings.timezone)
    if months[-1] > last:
        raise UsageError(
            f"{months[-1]} is not over yet in {settings.timezone}. The last complete month is {last}; "
            "for the month so far, use `bandwatch watch`."
        )
    if settings.start_month and months[0] < settings.start_month:
        raise UsageError(f"{months[0]} is before start_month, {settings.start_month}. Set an earlier one.")


def _refuse_other_options(monitor: "Monitor", months: Sequence[str]) -> None:
    from pipelines.store.keeping import options_refusal
    from pipelines.store.revisions import same_rules

    for month in months:
        if (stored := monitor.store.current(month)) and not same_rules(stored[1], monitor.settings.scoring):
            raise UsageError(options_refusal(month))


def _dry_run(monitor: "Monitor", months: Sequence[str], notify: bool | None, replace: bool) -> None:
    from pipelines.cli.printing.formats import print_table
    from pipelines.runs.dry_run import run_without_sending, scratch_copy, would_send

    with scratch_copy(monitor) as scratch:
        for month in months:
            say(run_without_sending(scratch, month, notify, replace))
        _print_results(scratch, months, "Alerts would be: {}.")
        events = would_send(scratch, months, notify)
    click.echo("\nWould send:" if len(events) else "\nWould send nothing.")
    print_table(events, "table")
    say("This was a dry run: nothing was stored or sent.")


def _print_results(monitor: "Monitor", months: Sequence[str], about_alerts: str) -> None:
    from pipelines.alerts.sending import unrouted_warning
    from pipelines.cli.printing.caveats import say_explanations
    from pipelines.cli.printing.stored import print_stored
    from pipelines.review.text.explanations import explain
    from pipelines.settings.patterns import describe_unmatched_patterns

    print_stored(monitor, months, View())
    say_explanations([one for one in monitor.review(months[-1]).troubled if not one.stopped], explain)
    for sentence in describe_unmatched_patterns(monitor.settings, partial(monitor.store.read, months=months)):
        say(sentence)
    alerts = monitor.ledger.alerts(months).groupby(["state", "kind"]).size()
    if counts := [f"{count} {kind} ({state})" for (state, kind), count in alerts.items()]:
        say(about_alerts.format(", ".join(counts)))
    if unrouted := unrouted_warning(monitor.alerting, months):
        say(f"Warning: {unrouted}")
