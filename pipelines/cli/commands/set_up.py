"""`init`, `load` and `doctor`: write the settings, fill the source tables, and check both."""

import os
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

import click

from pipelines.cli import options
from pipelines.cli.printing.months import say_notes
from pipelines.cli.printing.terminal import line_width, progress_bar, say
from pipelines.cli.reading import read_given_files, reading_options
from pipelines.common.database import describe_url
from pipelines.common.errors import BandwatchError
from pipelines.common.files import write_whole
from pipelines.common.months import last_complete_month, month_bounds, parse_month
from pipelines.common.wording import count, month_arguments, printable
from pipelines.inputs.warehouse.loader import LOADABLE, check_loadable, load_frames, months_of
from pipelines.inputs.warehouse.queries import PAIRS, QUERY_SETTINGS, query_file
from pipelines.runs.doctor import check_set_up
from pipelines.settings.file import CONFIG_VARIABLE, FILE_NAME, find_settings_file
from pipelines.settings.model import Settings
from scoring.api import score_months
from scoring.schema.sources import TooManyError
from scoring.schema.tables import Tables

# `load` scores a trial month in memory. For more forecasts in a month there is `doctor`.
_MOST_ROWS_TRIED = 300_000
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_INDENT = 9


@click.command()
def init() -> None:
    """Write a commented bandwatch.toml that lists every setting."""
    path = options.config_path() or Path(os.environ.get(CONFIG_VARIABLE) or FILE_NAME)
    if path.exists():
        raise BandwatchError(f"{path} exists already. Move it away, or name another file with --config.")
    write_whole(path, Path(__file__).with_name("settings_template.toml").read_bytes())
    say(f"Wrote {path}. Edit it, then check it with `bandwatch doctor`.")


@click.command()
@reading_options
def load(**reading: Any) -> None:
    """Put files into the warehouse's source tables.

    What a file holds is told from its columns. Its rows replace stored rows of the same key, so loading it
    again changes nothing. Either every file is loaded, or none.
    """
    settings = options.current_settings()
    check_loadable(settings.warehouse.url)
    frames = read_given_files(settings.timezone, labels=settings.labels_in_use, **reading)
    with progress_bar("Loading rows", sum(map(len, frames.values()))) as advance:
        load_frames(settings, frames, advance)
    for name, frame in frames.items():
        click.echo(f"Loaded {count(len(frame), 'row')} into {name}.")
        if query_file(settings.warehouse, LOADABLE[name]):
            say(f"warehouse.{QUERY_SETTINGS[name]} is set: a run sees these rows only through that query.")
    say(f"Warehouse: {describe_url(settings.warehouse.url)}")
    loaded = months_of(frames, settings.timezone)
    if over := [month for month in loaded if month <= last_complete_month(settings.timezone)]:
        _say_what_will_not_pair(frames, over[-1], settings, is_over=True)
        say(f"Score them with: bandwatch run {month_arguments(over)}")
    elif loaded:
        _say_what_will_not_pair(frames, loaded[0], settings, is_over=False)


def _say_what_will_not_pair(frames: Tables, month: str, settings: Settings, is_over: bool) -> None:
    """Score one month of the files by themselves, for the notes that `score` and `doctor` would give."""
    start, end = month_bounds(month, settings.timezone)
    within = {name: f["period"].between(start, end, "left") for name, f in frames.items() if "agent" in f}
    if sum(rows.sum() for rows in within.values()) > _MOST_ROWS_TRIED:
        say("Check that these forecasts meet their actuals with: bandwatch doctor")
        return
    forecasts = {name: frames[name][rows] for name, rows in within.items()}
    try:
        rows = score_months(frames | forecasts, settings.timezone, settings.scoring.without_scopes())["rows"]
    except TooManyError as error:
        say(f"Warning: {error}")
        return
    # Actuals that are not in these files may be in the warehouse, or still to come.
    whole = [source.name for source, truth in PAIRS if is_over and truth.name in frames]
    say_notes(rows[rows["source"].isin(whole) | (rows["reason"] != "no_actual")], name_the_month=True)


@click.command()
@click.option("--month", metavar="YYYY-MM", help="The month to read. Default: the last complete one.")
def doctor(month: str | None) -> None:
    """Check the settings, both databases and a month of data.

    Reads the month as a run would and says each agent's rhythm and rules, how many forecasts find an actual,
    and why when few do. Writes and sends nothing. Exits with 1 if it finds a problem.
    """
    settings, found = options.current_settings(), Counter[str]()
    month = parse_month(month) if month else last_complete_month(settings.timezone)
    for check in check_set_up(settings, find_settings_file(options.config_path()), month):
        parts = printable(f"{check.subject}: {check.detail}", keep="\n").split("\n")
        lines = [line for part in parts for line in textwrap.wrap(part, max(line_width() - _INDENT, 1))]
        label = click.style(check.status.ljust(_INDENT), fg=_COLOURS[check.status])
        click.echo(label + ("\n" + " " * _INDENT).join(lines))
        found[check.status] += 1
    counts = " and ".join(count(found[status], status) for status in ("problem", "warning") if found[status])
    if found["problem"]:
        raise BandwatchError(f"Found {counts}.")
    click.echo(f"Found {counts}." if counts else "No problems found.")
