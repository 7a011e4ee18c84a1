"""What a type of file provides, and what its readers share."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.common.errors import UsageError
from pipelines.common.text import decode_text
from pipelines.formats.limits import MAX_FILE_BYTES
from pipelines.formats.options import ReadingOptions
from pipelines.formats.table import Table

# How far down a header is looked for, below titles and export details.
HEADER_SEARCH_ROWS = 100


@dataclass(frozen=True)
class File:
    """A file's bytes, unpacked. `is_header` says whether a row names the columns of a known layout."""

    path: Path
    data: bytes
    options: ReadingOptions
    is_header: Callable[[Sequence[str]], bool]

    def as_utf8(self) -> tuple[bytes, tuple[str, ...]]:
        """The text, and the name of the encoding that it was in unless that is UTF-8."""
        if not (decoded := decode_text(self.data, self.options.encoding)):
            tried = self.options.encoding or "Windows-1252"
            raise UsageError(
                f"{self.path} is not Unicode or {tried} text. Name its encoding with --encoding."
            )
        text, encoding = decoded
        return text.encode(), () if encoding in ("ascii", "utf_8") else (encoding.replace("_", "-"),)


@dataclass(frozen=True)
class FileType:
    """Told by the bytes it `starts` with, else by its suffix."""

    suffixes: tuple[str, ...]
    read: Callable[[File], list[Table]]
    starts: tuple[bytes, ...] = ()
    max_bytes: int = MAX_FILE_BYTES


def filled_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values as a column: typed where they agree, and otherwise text."""
    if set(map(type, values)) - {type(None)} in ({str}, {bool}, {int}, {float}, {int, float}):
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return pa.array([_as_text(value) for value in values], pa.string())


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value and value.encode(errors="replace").decode()
    text = json.dumps(value)
    # The extra zero keeps a real 1.234 from being read as thousands beside text such as 12,5.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
