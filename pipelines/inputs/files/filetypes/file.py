"""An open file, as the reader of each type is given it, and the search for a header in its first rows."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from gzip import GzipFile
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipelines.common.files import decode_text
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.table import Table, check_bytes
from pipelines.inputs.files.text import TIME_INDEX, is_unnamed, looks_like_times, side_names

Row = Sequence[str]
# Which of a row's names would be read if it were the header. None of them, if it is not one.
ColumnsNeeded = Callable[[Row], set[str]]
# How far down a header is looked for, below titles and export details.
HEADER_ROWS = 100
_MOST_LEVELS = 5


@dataclass(frozen=True)
class File:
    path: Path
    stream: BufferedReader | GzipFile
    max_bytes: int
    options: ReadingOptions
    columns_needed: ColumnsNeeded
    encodings: set[str] = field(default_factory=set)  # of the text so far

    def read_rest(self) -> bytes:
        data = self.stream.read(self.max_bytes + 1)
        check_bytes(f"{self.path}, unpacked,", len(data), self.max_bytes)
        return data

    def as_utf8(self, data: bytes) -> bytes:
        text, encoding = decode_text(data, self.options.encoding)
        self.encodings.add(encoding)
        return text.encode()

    def make_table(self, cells: pa.Table, file_type: str, numbers: Any = None, **details: Any) -> Table:
        """Without their `numbers`, the rows count from 1."""
        file_type = ", ".join([file_type, *sorted(self.encodings - {"utf-8"})])
        numbers = np.arange(1, len(cells) + 1, dtype=np.int32) if numbers is None else np.asarray(numbers)
        return Table(self.path, self.options, cells, file_type, numbers, **details)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values as a column: typed where they agree, and otherwise text."""
    if set(map(type, values)) - {type(None)} in ({str}, {bool}, {int}, {float}, {int, float}):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return pa.array([_as_text(value) for value in values], pa.string())


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value and value.encode(errors="replace").decode()
    text = json.dumps(value)
    # The extra zero keeps a real 1.234 from being read as thousands beside text such as 12,5.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text


def count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_time(cell: str) -> bool:
    return any(map(str.isdigit, cell[:40])) and looks_like_times(pa.array([cell[:40]]))


def _is_header(file: File, names: Row, below: Sequence[Row]) -> bool:
    """Whether the names are those of a known layout. A column of times needs none, and intervals two."""
    first, named = dict(enumerate(next(filter(any, below), ()))), []
    for place, name in enumerate(names):
        cell = first.get(place, "")
        sides = side_names(name, pa.array([cell])) if cell.startswith(("[", "(")) else []
        named += sides or [TIME_INDEX if is_unnamed(name) and _is_time(cell) else name]
    return bool(file.columns_needed(named) or (named != names and file.columns_needed(names)))


def _stacked(rows: Sequence[Row]) -> tuple[list[Row], int]:
    """The ways to read a header of several rows, as pandas writes it, the likeliest first. And its height.

    The first row repeats its names or leaves a corner above the index, unless a last row names the index.
    """
    top, levels, index_names, height = rows[0], [rows[0]], None, 1
    index = [i for i, name in enumerate(top) if not name] or [0]
    for row in rows[1:_MOST_LEVELS] if any(top) else ():
        labels = [cell for i, cell in enumerate(row) if i not in index]
        if any(row) and (len(row) != len(top) or any(map(str.isdigit, "".join(row[i] for i in index)))):
            break
        if any(labels) and (not all(labels) or any(map(_is_time, labels[:4]))):
            break
        height += 1
        if any(labels):
            levels.append(row)
        elif any(row):
            index_names = row
            break
    if len(levels) < 2 or (all(top) and len(set(top)) == len(top) and not index_names):
        return [], 0
    joined = [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
    if index_names:
        return [[a or b for a, b in zip(index_names, way, strict=True)] for way in (joined, top)], height
    # Where every level fills the corner, it holds the levels' own names.
    joined = ["" if i in index and top[i] and levels[1][i] else name for i, name in enumerate(joined)]
    # Above a row that gives every column a name of its own, the others are mere headings.
    own = [name for name, cell in zip(levels[-1], [*rows[height:], ()][0], strict=False) if cell]
    return [levels[-1], joined] if all(own) and len(set(own)) == len(own) else [joined], height


def find_header(file: File, rows: Sequence[Row]) -> tuple[Row, int] | None:
    """The first names of a known layout, and how many of the rows it takes to reach the data."""
    rows = [[cell.strip() for cell in row] for row in rows]
    for start, row in enumerate(rows):
        ways, height = _stacked(rows[start:])
        for names, end in [*((way, start + height) for way in ways), (row, start + 1)]:
            if _is_header(file, names, rows[end:]):
                return names, end
    return None
