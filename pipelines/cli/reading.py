"""The FILE… argument and the options of the commands that read users' files."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click import option

from pipelines.cli.options import choice, combine
from pipelines.cli.printing.terminal import progress_bar, say
from pipelines.common.errors import UsageError
from pipelines.inputs.files.opening import files_at, is_data_file
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.reader import Reader
from pipelines.inputs.files.times import read_issue_time
from scoring.schema.tables import Tables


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


def _pairs(_: click.Context, given: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    for text in texts:
        if "=" not in text or text.lstrip().startswith("="):
            raise click.BadParameter(f"write {text!r} as {given.metavar}.")
    return tuple(tuple(map(_tidy, text.split("=", 1))) for text in texts)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{name!r} is not an encoding, such as cp1251 or shift_jis.") from None
    return name


_PAIRS: dict[str, Any] = {"multiple": True, "callback": _pairs}
_HOW_TO_READ = combine(
    option("--agent", metavar="NAME", type=_name, help="The agent, for files that name none."),
    option("--series", metavar="NAME", type=_name, help="The series, for files that name none."),
    option("--target-pct", metavar="PCT", type=_target_pct, help="Promised coverage, for files without it."),
    option(
        "--below-pct",
        metavar="PCT",
        type=_below_pct,
        help="Share promised below the band. 0: an upper bound.",
    ),
    option(
        "--issued-at",
        metavar="TIME",
        help="The issue time, for files without it. Earlier periods are history.",
    ),
    choice("--horizon-unit", "hours days weeks months", "What `horizon` counts, in files without a period."),
    option(
        "--map", "maps", metavar="NAME=COLUMN", help="Which column holds what: low=P10. Repeatable.", **_PAIRS
    ),
    option("--where", metavar="COLUMN=VALUE", help="Only these rows. Repeatable.", **_PAIRS),
    option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out. Repeatable."),
    option("--sheet", metavar="NAME", help="Only this sheet of a workbook."),
    option("--encoding", metavar="NAME", type=_encoding, help="For text that is not Unicode."),
    choice("--decimal", "point comma", "The decimal mark: settles 1,234."),
    choice("--date-order", "day-first month-first", "Settles 03/04/2026."),
    choice("--repeated-hour", "earlier later in-order", "Settles the hour that repeats as clocks go back."),
)
_FILES: dict[str, Any] = {"nargs": -1, "type": click.Path(path_type=Path)}
reading_options = combine(click.argument("files", metavar="FILE...", required=True, **_FILES), _HOW_TO_READ)
optional_reading_options = combine(click.argument("files", metavar="[FILE...]", **_FILES), _HOW_TO_READ)


def check_not_an_input(flag: str, out: Path, given: Sequence[Path]) -> None:
    """Refuse an output that would replace an input, or be read as one with its folder the next time."""
    target = out.resolve()
    for path in given:
        inputs = [file for file in files_at(path) if file == path or is_data_file(Path(file.name))]
        if out.exists() and any(file.exists() and out.samefile(file) for file in inputs):
            raise UsageError(f"{flag} {out} would overwrite a file that is being read. Name another.")
        if path.resolve() in target.parents and is_data_file(target.relative_to(path.resolve())):
            raise UsageError(
                f"{flag} {out} is in the folder {path}, so its rows would replace the originals whenever "
                "that folder is read. Write it elsewhere."
            )


def read_given_files(timezone: str, files: Sequence[Path], issued_at: str | None, **options: Any) -> Tables:
    """Read the files as `reading_options` describe them. The frames are keyed by source name."""
    found = [(file, given) for given in files for file in files_at(given)]
    reading = ReadingOptions(timezone, **options)
    if issued_at is not None:
        reading = replace(reading, issued_at=read_issue_time(issued_at, reading))
    reader = Reader(reading)
    with progress_bar("Reading files", len(found)) as advance:
        for file, given in found:
            reader.add(file, folder=None if file == given else given)
            advance(1)
        frames = reader.finish()
    say(*reader.summarise())
    return frames
