"""`bandwatch report`: a scored month, or a range of them, as one HTML file."""

from pathlib import Path

import click

from pipelines.cli.options import chosen_months, config_option, current_monitor, month_options, scope_options
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import View
from pipelines.common.files import write_whole


@click.command("report")
@month_options
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@scope_options
@config_option
def command(
    month: str | None, first: str | None, last: str | None, out: Path, lead: str | None, by: str | None
) -> None:
    """Write a month's report as one self-contained HTML file.

    By default it is the latest scored month. --from and --to pool a range of months.
    """
    from pipelines.cli.printing.stored import stored_scopes
    from pipelines.store.reviews import latest_month

    months = chosen_months(month, first, last)
    site = current_monitor().site()
    months = months or [latest_month(site.store)]
    # The charts would be drawn in the wrong zone.
    site.store.check_timezone()
    scopes = stored_scopes(site.store, months, View(lead=lead, by=by))
    if first and last:
        page = site.range_report(first, last, scopes)
    else:
        page = site.report(*(site.review(months[0], scope) for scope in scopes))
    write_whole(out, page.encode())
    say(f"Wrote the report for {f'{first} to {last}' if first else months[0]} to {out}.")
