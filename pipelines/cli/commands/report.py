"""`bandwatch report`: a scored month, or a range of them, as one HTML file."""

from pathlib import Path

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.cli.view import View
from pipelines.common.files import write_whole


@click.command("report")
@options.months
@options.out("The HTML file to write.")
@options.scope
@options.config
def command(months: list[str] | None, out: Path, lead: str | None, by: str | None) -> None:
    """Write a month's report as one self-contained HTML file.

    By default it is the latest scored month. --from and --to pool a range of months.
    """
    from pipelines.cli.printing.stored import stored_scopes
    from pipelines.store.reviews import latest_month

    site = options.current_monitor().site()
    months = months or [latest_month(site.store)]
    # The charts would be drawn in the wrong zone.
    site.store.check_timezone()
    scopes = stored_scopes(site.store, months, View(lead=lead, by=by))
    first, last, is_range = months[0], months[-1], click.get_current_context().params["first"]
    if is_range:
        page = site.range_report(first, last, scopes)
    else:
        page = site.report(*(site.review(first, scope) for scope in scopes))
    write_whole(out, page.encode())
    say(f"Wrote the report for {f'{first} to {last}' if is_range else first} to {out}.")
