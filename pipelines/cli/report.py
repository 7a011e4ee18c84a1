"""`bandwatch report`: a scored month as one HTML file."""

from pathlib import Path

import click

from pipelines.cli.options import config_option, current_monitor
from pipelines.cli.terminal import say
from pipelines.common.files import write_whole
from pipelines.common.months import parse_month


@click.command("report")
@click.option("--month", metavar="YYYY-MM", help="Default: the latest scored month.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@config_option
def command(month: str | None, out: Path) -> None:
    """Write a month's report as one self-contained HTML file."""
    from pipelines.report.stored import latest_month, stored_report

    if month is not None:
        parse_month(month)
    store = current_monitor().store
    month = month or latest_month(store)
    # The charts would be drawn in the wrong zone.
    store.check_timezone()
    write_whole(out, stored_report(store, month).encode())
    say(f"Wrote the report for {month} to {out}.")
