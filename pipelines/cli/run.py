"""`bandwatch run`: score months from the warehouse."""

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


@click.command("run")
@month_options
@click.option(
    "--notify/--no-notify",
    default=None,
    help="Send alerts for every month run, or for none. Default: for the last complete month only.",
)
@scoring_options
@config_option
def command(month: str | None, first: str | None, last: str | None, notify: bool | None) -> None:
    """Score a month from the warehouse, store it and raise its alerts.

    The default is the last complete month. The run is recorded in the Dagster UI.
    """
    from pipelines.upkeep.guard import settings_or_tell

    months = chosen_months(month, first, last)
    settings_or_tell(config_path(), months[-1] if months else None, notify)
    monitor = current_monitor()
    months = months or [last_complete_month(monitor.settings.timezone)]

    from pipelines.alerts.monthly import untaken_warning
    from pipelines.cli.launch import run_months
    from pipelines.cli.views import print_month_results

    run_months(monitor, months, notify)
    tables = {name: monitor.store.read(name, months) for name in ("scorecards", "probabilities", "rows")}
    print_month_results(months, tables, "table")
    alerts = monitor.ledger.alerts(months).groupby(["state", "kind"]).size()
    if len(alerts):
        counts = ", ".join(f"{count} {kind} ({state})" for (state, kind), count in alerts.items())
        say(f"Alerts: {counts}. `bandwatch show alerts` has their deliveries.")
    if untaken := untaken_warning(monitor.tracker, months):
        say(f"Warning: {untaken}")
