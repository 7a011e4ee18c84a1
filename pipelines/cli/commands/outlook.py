"""`bandwatch outlook`: how much to hold for the next weeks."""

from datetime import date, datetime
from typing import Any

import click
import pandas as pd

from pipelines.cli import options
from pipelines.cli.printing.formats import print_table
from pipelines.cli.printing.terminal import say
from pipelines.cli.reading import optional_reading_options, read_given_files, refuse_file_options
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.wording import count, short_names
from pipelines.runs.monitor import Monitor
from pipelines.runs.outlook import horizon_of, warehouse_outlook, work_out
from pipelines.settings.model import Settings
from scoring.api import monthly_rows
from scoring.outlook.days import summarise_days
from scoring.schema.sources import BANDS, DEMAND

_SHOWN = "series agent recommended needed published_top windows exceeded limit breach_pct breach_date to_add"


@click.command()
@options.day("--as-of", "Use only what was known as this day ended. Default: yesterday, or where files end.")
@options.setting("outlook", "--horizon", "How far ahead, such as 28d or 6w.", metavar="DURATION")
@options.setting("outlook", "--risk", "The chance of running short, in percent.", "risk_pct", type=float)
@options.output_format
@options.timezone
@options.pairing
@optional_reading_options
def outlook(as_of: datetime | None, output_format: str, **reading: Any) -> None:
    """Say how much of each series to hold, going by the files or else the warehouse. Nothing is stored.

    Demand passes `needed` within the horizon with the chance that --risk gives. It did so in `exceeded`
    of the past `windows`. With a limit, `breach_pct` is the chance of passing that.
    """
    settings, day = options.current_settings(), as_of.date() if as_of else None
    if day and not date(1902, 1, 1) <= day <= clock.today(settings.timezone):
        raise UsageError(f"Cannot look ahead from {day}: give a day from 1902 up to today.")
    if reading["files"]:
        rows = _outlook_of_files(settings, day, reading)
    else:
        refuse_file_options(reading)
        rows = warehouse_outlook(Monitor(settings), day)
    if rows.empty:
        raise BandwatchError("There are no bands to look ahead with. Check --as-of, and what was read.")
    shown = [name for name in _SHOWN.split() if rows[name].notna().any() or name == "needed"]
    print_table(rows, output_format, shown, spare=["published_top", "breach_date"])
    first = rows.iloc[0]
    say(f"For the {count(first.horizon_days, 'day')} after {first.as_of}, at a risk of {first.risk_pct:g}%.")
    for note, some in rows.groupby("note"):
        agents = f" by {short_names(some['agent'].dropna())}" if some["agent"].notna().any() else ""
        say(f"{short_names(some['series'])}{agents}: {note}")


def _outlook_of_files(settings: Settings, as_of: date | None, reading: dict[str, Any]) -> pd.DataFrame:
    zone, rules = settings.timezone, settings.scoring
    frames = read_given_files(zone, **reading)
    if not all(len(frames.get(source.name, ())) for source in (BANDS, DEMAND)):
        raise UsageError("The outlook needs both bands and past demand. Name the files of each.")
    if not as_of:
        demand, bands = frames[DEMAND.name].dropna(subset="actual"), frames[BANDS.name]
        newest = [times.max() for times in (demand["period"], bands["issued_at"].dropna()) if len(times)]
        as_of = min(max(newest).tz_convert(zone).date(), clock.today(zone)) if newest else None
    horizon = horizon_of(settings, as_of)
    months = (
        summarise_days(rows[BANDS.name], rows[DEMAND.name], horizon, zone, rules)
        for month, rows in monthly_rows(frames, zone, rules)
        if month in horizon.months
    )
    return work_out(settings, months, horizon)["outlook"]
