"""`bandwatch report`: a scored month as one HTML file."""

from pathlib import Path

import click

from pipelines.cli.options import config_option, current_monitor
from pipelines.cli.scopes import scope_options, stored_scopes
from pipelines.cli.terminal import say
from pipelines.common.files import write_whole
from pipelines.common.months import parse_month


@click.command("report")
@click.option("--month", metavar="YYYY-MM", help="Default: the latest scored month.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@scope_options
@config_option
def command(month: str | None, out: Path, lead: str | None, by: str | None) -> None:
    """Write a month's report as one self-contained HTML file."""
    from pipelines.review.stored import latest_month

    if month is not None:
        parse_month(month)
    monitor = current_monitor()
    month = month or latest_month(monitor.store)
    # The charts would be drawn in the wrong zone.
    monitor.store.check_timezone()
    scopes = stored_scopes(monitor.store, [month], lead, by)
    write_whole(out, monitor.site().report(month, scopes).encode())
    say(f"Wrote the report for {month} to {out}.")
