"""The FILE… argument and the options of the commands that read users' files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.options import combine

if TYPE_CHECKING:
    import pandas as pd

reading_options = combine(
    click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)),
    click.option("--agent", metavar="NAME", help="The agent, for files that name none."),
)


def read_given_files(timezone: str, **options: Any) -> "dict[str, pd.DataFrame]":
    """Read the files as `reading_options` describe them. The frames are keyed by source name."""
    from pipelines.formats.options import ReadingOptions
    from pipelines.formats.reader import read_files

    return read_files(options.pop("files"), ReadingOptions(timezone, **options))
