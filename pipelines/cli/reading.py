"""The FILE… argument and the options of the commands that read users' files."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipelines.cli.options import Command, combine
from pipelines.cli.printing.terminal import progress_bar, say
from pipelines.common.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd


def _tidy(text: str) -> str:
    """Spelled as the same name in a file would be read."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("the name is empty.")
    return _tidy(text)


def _target_pct(text: str) -> float:
    if not 1 < (value := float(text.removesuffix("%"))) <= 100:
        raise ValueError(f"{text!r} is not a percentage over 1 and up to 100. For 90%, write 90.")
    return value


def _below_pct(text: str) -> float:
    if not 0 <= (value := float(text.removesuffix("%"))) < 100:
        raise ValueError(f"{text!r} is not a percentage from 0 to under 100.")
    return value


def _pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    for text in texts:
        if "=" not in text or text.lstrip().startswith("="):
            raise click.BadParameter(f"write {text!r} as {option.metavar}.")
    return tuple(tuple(map(_tidy, text.split("=", 1))) for text in texts)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{name!r} is not an encoding, such as cp1251 or shift_jis.") from None
    return name


_HOW_TO_READ = combine(
    click.option("--agent", metavar="NAME", type=_name, help="The agent, for files that name none."),
    click.option("--series", metavar="NAME", type=_name, help="The series, for files that name none."),
    click.option(
        "--target-pct", metavar="PERCENT", type=_target_pct, help="Promised coverage, for files without it."
    ),
    click.option(
        "--below-pct",
        metavar="PERCENT",
        type=_below_pct,
        help="Share promised below the band, if it is not central. 0: an upper bound.",
    ),
    click.option(
        "--issued-at",
        metavar="TIME",
        help="When the forecasts were made, for files without it. Earlier periods are history.",
    ),
    click.option(
        "--horizon-unit",
        type=click.Choice(["hours", "days", "weeks", "months"]),
        help="What `horizon` counts, for files that have it in place of a period.",
    ),
    click.option(
        "--map",
        "maps",
        metavar="NAME=COLUMN",
        multiple=True,
        callback=_pairs,
        help='Which column holds what, such as low="Day-ahead P10". Repeatable.',
    ),
    click.option(
        "--where", metavar="COLUMN=VALUE", multiple=True, callback=_pairs, help="Only these rows. Repeatable."
    ),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out. Repeatable."),
    click.option("--sheet", metavar="NAME", help="Only this sheet of a workbook."),
    click.option("--encoding", metavar="NAME", type=_encoding, help="For text that is not Unicode."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark: settles 1,234."),
    click.option("--date-order", type=click.Choice(["day-first", "month-first"]), help="Settles 03/04/2026."),
    click.option(
        "--repeated-hour",
        type=click.Choice(["earlier", "later", "in-order"]),
        help="Settles a local time that occurs twice as the clocks go back.",
    ),
)
_PATH = click.Path(path_type=Path)
reading_options = combine(
    click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH), _HOW_TO_READ
)


def optional_reading_options(*also_for_the_warehouse: str) -> Callable[[Command], Command]:
    """For a command that reads the warehouse without files. The other options must not pass for filters."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def checked(**given: Any) -> None:
            for option in [] if given["files"] else _HOW_TO_READ(click.Command(None)).params:
                if given[str(option.name)] not in (None, ()) and option.name not in also_for_the_warehouse:
                    raise UsageError(f"{option.opts[0]} says how to read a file, and no file is named.")
            command(**given)

        return click.argument("files", metavar="[FILE...]", nargs=-1, type=_PATH)(_HOW_TO_READ(checked))

    return decorate


def check_not_an_input(option: str, out: Path, given: Sequence[Path]) -> None:
    """Refuse an output that would replace an input, or be read as one with its folder the next time."""
    from pipelines.inputs.files.opening import files_at, is_data_file

    for path in given:
        inputs = [file for file in files_at(path) if file == path or is_data_file(Path(file.name))]
        if out.exists() and any(file.exists() and out.samefile(file) for file in inputs):
            raise UsageError(f"{option} {out} would overwrite a file that is being read. Name another.")
        if path.resolve() in out.resolve().parents and is_data_file(
            out.resolve().relative_to(path.resolve())
        ):
            raise UsageError(
                f"{option} {out} is in the folder {path}, so its rows would replace the originals whenever "
                "that folder is read. Write it elsewhere."
            )


def read_given_files(timezone: str, **options: Any) -> "dict[str, pd.DataFrame]":
    """Read the files as `reading_options` describe them. The frames are keyed by source name."""
    from pipelines.inputs.files.cells.times import read_issue_time
    from pipelines.inputs.files.opening import files_at
    from pipelines.inputs.files.options import ReadingOptions
    from pipelines.inputs.files.reader import Reader

    files = [(file, given) for given in options.pop("files") for file in files_at(given)]
    issued_at = options.pop("issued_at")
    reading = ReadingOptions(timezone, **options)
    reader = Reader(
        reading if issued_at is None else replace(reading, issued_at=read_issue_time(issued_at, reading))
    )
    with progress_bar("Reading files", len(files)) as advance:
        for file, given in files:
            reader.add(file, folder=None if file == given else given)
            advance(1)
        frames = reader.finish()
    for line in reader.summary.lines():
        say(line)
    return frames
