"""`bandwatch load`: put files into the source tables."""

from typing import Any

import click

from pipelines.cli.options import config_option, current_settings
from pipelines.cli.reading import read_given_files, reading_options
from pipelines.cli.terminal import progress_bar, say
from pipelines.common.months import last_complete_month


@click.command("load")
@reading_options
@config_option
def command(**options: Any) -> None:
    """Put files into the warehouse's source tables.

    What a file holds is told from its columns. Its rows replace stored rows of the same key, so loading it
    again changes nothing. Either every file is loaded, or none.
    """
    from pipelines.common.database import describe_url
    from pipelines.warehouse.loader import check_loadable, load_frames, months_of
    from pipelines.warehouse.queries import QUERY_SETTINGS, query_file
    from scoring.schema.sources import SOURCES

    settings = current_settings()
    check_loadable(settings.warehouse.url)
    frames = read_given_files(settings.timezone, **options)
    with progress_bar("Loading rows", sum(map(len, frames.values()))) as advance:
        load_frames(settings, frames, advance)
    for name, frame in frames.items():
        click.echo(f"Loaded {len(frame):,} {'row' if len(frame) == 1 else 'rows'} into {name}.")
        if query_file(settings.warehouse, SOURCES[name]):
            say(f"warehouse.{QUERY_SETTINGS[name]} is set: a run sees these rows only through that query.")
    say(f"Warehouse: {describe_url(settings.warehouse.url)}")
    complete = last_complete_month(settings.timezone)
    if months := [month for month in months_of(frames, settings.timezone) if month <= complete]:
        choice = f"--month {months[0]}" if len(months) == 1 else f"--from {months[0]} --to {months[-1]}"
        say(f"Score them with: bandwatch run {choice}")
