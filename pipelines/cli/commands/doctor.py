"""`bandwatch doctor`: check the set-up, without writing or sending anything."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from pipelines.cli.options import config_option, config_path, current_settings
from pipelines.cli.printing.terminal import print_wrapped
from pipelines.common.errors import BandwatchError
from pipelines.common.months import last_complete_month, month_bounds, parse_month

if TYPE_CHECKING:
    from pipelines.runs.doctor import Check
    from pipelines.settings.model import Settings

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command("doctor")
@click.option("--month", metavar="YYYY-MM", help="The month to read. Default: the last complete one.")
@config_option
def command(month: str | None) -> None:
    """Check the settings, both databases and a month of data.

    Reads the month as a run would and says how many forecasts find an actual, and why when few do. Writes
    and sends nothing. Exits with 1 if it finds a problem.
    """
    settings = current_settings()
    problems = 0
    for check in _checks(settings, parse_month(month) if month else last_complete_month(settings.timezone)):
        print_wrapped(check.status, f"{check.subject}: {check.detail}", _COLOURS[check.status])
        problems += check.status == "problem"
    if problems:
        raise BandwatchError(f"Found {problems} {'problem' if problems == 1 else 'problems'}.")
    click.echo("No problems found.")


def _checks(settings: "Settings", month: str) -> "Iterator[Check]":
    from pipelines.runs.doctor import Check, check_warehouse
    from pipelines.runs.monitor import Monitor
    from pipelines.settings.file import find_settings_file
    from pipelines.store.unfilled import unfilled_note

    yield Check(
        "ok", "settings", str(find_settings_file(config_path()) or "no file; defaults and environment")
    )
    start, end = (edge.isoformat(" ", "minutes") for edge in month_bounds(month, settings.timezone))
    yield Check("ok", "time zone", f"{settings.timezone}, so {month} runs from {start} to {end}.")
    if settings.start_month and month < settings.start_month:
        yield Check("warning", "month", f"{month} is before start_month. Lower that setting to run it.")
    yield from check_warehouse(settings, month)
    try:
        store = Monitor(settings).store
        yield Check("ok", "results", store.describe())
        if note := unfilled_note(store, [month], with_history=True):
            yield Check("warning", "results", note)
    except BandwatchError as error:
        yield Check("problem", "results", str(error))
    if settings.watch.enabled:
        yield Check("ok", "watch", f"The month so far is read each day at {settings.watch.hour:02d}:00.")
    else:
        detail = "The daily watch is off, so a broken forecast is told only when its month is scored."
        yield Check("ok", "watch", f"{detail} Set enabled = true under [watch] to hear of it in days.")
    if settings.channels:
        names = ", ".join(f"{channel.name} ({channel.kind})" for channel in settings.channels)
        yield Check("ok", "channels", f"{names}. Nothing was sent.")
    else:
        detail = "No channel is configured, so alerts reach nobody. Add [[channels]] to the settings."
        yield Check("warning", "channels", detail)
