"""`bandwatch run`: score months from the warehouse."""

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from pipelines.cli.options import (
    chosen_months,
    config_option,
    config_path,
    current_monitor,
    month_options,
    scoring_options,
)
from pipelines.cli.terminal import say
from pipelines.common.months import last_complete_month
from pipelines.common.wording import listed

if TYPE_CHECKING:
    from pipelines.monitor import Monitor
    from scoring.schema.rules import Rules


@click.command("run")
@month_options
@click.option(
    "--notify/--no-notify",
    default=None,
    help="Send alerts for every month run, or for none. Default: for the last complete month only.",
)
@click.option("--dry-run", is_flag=True, help="Print what would be stored and sent, and do neither.")
@scoring_options
@config_option
def command(
    month: str | None, first: str | None, last: str | None, notify: bool | None, dry_run: bool
) -> None:
    """Score a month from the warehouse, store it and raise its alerts.

    The default is the last complete month. The run is recorded in the Dagster UI. To try out other scoring
    options, add --dry-run.
    """
    if not dry_run:
        # Nearly all that a month makes is in use until it ends, and `run_months` collects the garbage then.
        gc.set_threshold(2_000_000)
    from pipelines.cli.launch import check_runnable, run_months
    from pipelines.upkeep.guard import settings_or_tell

    asked = chosen_months(month, first, last)
    configured = None if dry_run else settings_or_tell(config_path(), asked[-1] if asked else None, notify)
    monitor = current_monitor()
    months = asked or [last_complete_month(monitor.settings.timezone)]
    check_runnable(monitor.settings, months)
    if configured:
        _warn_of_a_what_if(configured.scoring, monitor.settings.scoring, months)
        run_months(monitor, months, notify)
        with monitor.store.database.one_connection():
            _print_results(monitor, months, "Alerts: {}. `bandwatch show alerts` has their deliveries.")
    else:
        _dry_run(monitor, months, notify)


def _warn_of_a_what_if(configured: "Rules", given: "Rules", months: Sequence[str]) -> None:
    if changed := [name for name, value in given if value != getattr(configured, name)]:
        when = months[0] if len(months) == 1 else f"{months[0]} to {months[-1]}"
        say(
            f"Warning: this run has another {listed(changed)} than the settings. It will replace the "
            f"production results of {when}, and alerts will follow. To only look, stop it and add --dry-run."
        )


def _dry_run(monitor: "Monitor", months: Sequence[str], notify: bool | None) -> None:
    from pipelines.cli.output import print_table
    from pipelines.upkeep.dry_run import raise_without_sending, scratch_copy, would_send

    with scratch_copy(monitor) as scratch:
        for month in months:
            revision, changed = scratch.score_and_publish(month)
            raise_without_sending(scratch, month, notify)
            say(f"{month}: would {'store' if changed else 'keep'} revision {revision}")
        _print_results(scratch, months, "Alerts would be: {}.")
        events = would_send(scratch, months, notify)
    click.echo("\nWould send:" if len(events) else "\nWould send nothing.")
    print_table(events, "table")
    say("This was a dry run: nothing was stored or sent.")


def _print_results(monitor: "Monitor", months: Sequence[str], about_alerts: str) -> None:
    from pipelines.alerts.monthly import untaken_warning
    from pipelines.cli.gaps import say_what_the_store_lacks
    from pipelines.cli.views import print_month_results
    from pipelines.results.unfilled import left_out_notes

    tables = {
        name: monitor.store.read(name, months)
        for name in ("scorecards", "probabilities", "rows", "scoped_scorecards", "longer_leads")
    }
    print_month_results(months, tables, "table")
    say_what_the_store_lacks(monitor, months)
    for note in left_out_notes(monitor.store, months):
        say(note)
    alerts = monitor.ledger.alerts(months).groupby(["state", "kind"]).size()
    if len(alerts):
        say(
            about_alerts.format(
                ", ".join(f"{count} {kind} ({state})" for (state, kind), count in alerts.items())
            )
        )
    if untaken := untaken_warning(monitor.tracker, months):
        say(f"Warning: {untaken}")
