"""`bandwatch load`: put files into the source tables."""

from typing import TYPE_CHECKING, Any

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import progress_bar, say
from pipelines.cli.reading import read_given_files, reading_options
from pipelines.common.months import last_complete_month, month_bounds
from pipelines.common.wording import count, month_arguments

if TYPE_CHECKING:
    import pandas as pd

    from pipelines.settings.model import Settings

# The trial is held in memory. For more forecasts in a month there is `doctor`.
_MOST_ROWS_TRIED = 300_000


@click.command("load")
@reading_options
@options.config
def command(**reading: Any) -> None:
    """Put files into the warehouse's source tables.

    What a file holds is told from its columns. Its rows replace stored rows of the same key, so loading it
    again changes nothing. Either every file is loaded, or none.
    """
    from pipelines.common.database import describe_url
    from pipelines.inputs.warehouse.loader import LOADABLE, check_loadable, load_frames, months_of
    from pipelines.inputs.warehouse.queries import QUERY_SETTINGS, query_file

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
    complete = last_complete_month(settings.timezone)
    loaded = months_of(frames, settings.timezone)
    months = [month for month in loaded if month <= complete]
    if loaded:
        _say_what_will_not_pair(frames, months[-1] if months else loaded[0], bool(months), settings)
    if months:
        say(f"Score them with: bandwatch run {month_arguments(months)}")


def _say_what_will_not_pair(
    frames: "dict[str, pd.DataFrame]", month: str, is_over: bool, settings: "Settings"
) -> None:
    """Score one month of the files by themselves, for the notes that `score` and `doctor` would give."""
    from pipelines.cli.printing.caveats import say_notes
    from pipelines.inputs.warehouse.queries import PAIRS
    from scoring.api import score_months
    from scoring.schema.limits import TooManyError

    start, end = month_bounds(month, settings.timezone)
    within = {name: f["period"].between(start, end, "left") for name, f in frames.items() if "agent" in f}
    if sum(rows.sum() for rows in within.values()) > _MOST_ROWS_TRIED:
        say("Check that these forecasts meet their actuals with: bandwatch doctor")
        return
    forecasts = {name: frames[name][rows] for name, rows in within.items()}
    rules = settings.scoring.without_scopes()
    try:
        rows = score_months(frames | forecasts, settings.timezone, rules)["rows"]
    except TooManyError as error:
        say(f"Warning: {error}")
        return
    # Actuals that are not in these files may be in the warehouse, or still to come.
    whole = [source.name for source, truth in PAIRS if is_over and truth.name in frames]
    say_notes(rows[rows["source"].isin(whole) | (rows["reason"] != "no_actual")])
