"""`bandwatch doctor`: check the set-up, without writing or sending anything."""

from collections import Counter

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import print_wrapped
from pipelines.common.errors import BandwatchError
from pipelines.common.months import last_complete_month, parse_month
from pipelines.common.wording import count

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command("doctor")
@click.option("--month", metavar="YYYY-MM", help="The month to read. Default: the last complete one.")
@options.config
def command(month: str | None) -> None:
    """Check the settings, both databases and a month of data.

    Reads the month as a run would and says each agent's rhythm and rules, how many forecasts find an actual,
    and why when few do. Writes and sends nothing. Exits with 1 if it finds a problem.
    """
    from pipelines.runs.doctor import check_set_up
    from pipelines.settings.file import find_settings_file

    settings, found = options.current_settings(), Counter[str]()
    month = parse_month(month) if month else last_complete_month(settings.timezone)
    for check in check_set_up(settings, find_settings_file(options.config_path()), month):
        print_wrapped(check.status, f"{check.subject}: {check.detail}", _COLOURS[check.status])
        found[check.status] += 1
    counts = " and ".join(count(found[status], status) for status in ("problem", "warning") if found[status])
    if found["problem"]:
        raise BandwatchError(f"Found {counts}.")
    click.echo(f"Found {counts}." if counts else "No problems found.")
