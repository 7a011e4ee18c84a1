"""A file's cells under its header, before they mean anything, and where each row stands in the file."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError
from pipelines.common.wording import listed, short_name
from pipelines.inputs.files.limits import MAX_CELL_BYTES, MAX_FILE_BYTES, check_bytes

Mask = NDArray[np.bool_]
# What an unnamed column is called if it holds times.
TIME_INDEX = "time index"
# What stands in a workbook's cell whose formula was never calculated.
UNCALCULATED = "(a formula without a result)"


class NoDataError(BandwatchError):
    """The file holds no forecasts or actuals. Such a file in a folder is passed over."""


@lru_cache(maxsize=65536)
def name_key(name: str) -> str:
    """A column's name without letter case, spaces, hyphens and underscores, unless they part two numbers."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\ufeff\u200b-]", "", re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", plain))


def quoted(texts: Iterable[str], most: int = 12) -> str:
    """Some of the user's names or values, for a message."""
    return listed([f"'{short_name(text)}'" for text in texts], most)


def no_such_column(option: str, name: str, columns: Sequence[str]) -> str:
    nearest = get_close_matches(name, columns, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The columns are {quoted(columns)}."
    return f"{option}: there is no column {name!r}. {hint}"


def is_unnamed(name: str) -> bool:
    """Whether a name is blank, or what this module, pandas or R puts in place of a blank."""
    return bool(re.fullmatch(r"|[Uu]nnamed:? \d+|__index_level_\d+__|\.\.\.\d+|X|index", name.strip()))


def _plain_name(name: str, position: int) -> str:
    """Every column has a name, and the levels of pandas' `('web', 0.9, 'lower')` make one."""
    if levels := re.fullmatch(r"\((['\d].*,.*)\)", name):
        name = " ".join(filter(None, (level.strip(" '") for level in levels[1].split(","))))
    return name or f"unnamed {position}"


class Header:
    """Column names, found however they are spelled. `named` leaves out an index and blank columns."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [_plain_name(name.strip(), position) for position, name in enumerate(names, 1)]
        self.named = [name for name in self.names if not is_unnamed(name)]
        self._by_key = {name_key(name): name for name in self.names} | {name: name for name in self.names}

    def find(self, *wanted: str) -> str | None:
        """The file's name for the first of `wanted` that it has."""
        found = (self._by_key.get(name) or self._by_key.get(name_key(name)) for name in wanted)
        return next(filter(None, found), None)

    def has(self, *wanted: str) -> bool:
        return all(self.find(name) for name in wanted)

    def search(self, pattern: str) -> re.Match[str] | None:
        """The first name that fits the pattern, in any letter case."""
        return next(filter(None, (re.fullmatch(pattern, name, re.IGNORECASE) for name in self.names)), None)

    def without(self, unwanted: Sequence[str]) -> "Header":
        found = set(map(self.find, unwanted))
        return Header([name for name in self.names if name not in found]) if found else self


@dataclass(frozen=True)
class Table:
    """One table of a file.

    Attributes:
        cells: As they were stored. Text may be dictionary-coded, which keeps a large file small.
        locate: Says where in the file the nth row is, such as `line 12`.
        file_type: What it was read from, such as `CSV, cp1252`.
        english_marks: Those of `.` and `,` that this type of file uses as in 1,234.5. Any other is unclear.
        may_escape_formulas: In this type of file, Bandwatch writes the name `-1b` as `'-1b`.
        day_zero: The day from which its serial dates count.
        percent_columns: The columns that were read so far and have percent signs, by their meaning.
        notes: How its cells were read, such as `decimal commas`. Whoever reads them adds to it.
        remarks: What the user should know about it, each as the end of a sentence that names it.
    """

    path: Path
    cells: pa.Table
    locate: Callable[[int], str]
    file_type: str
    sheet: str | None = None
    english_marks: str = "."
    may_escape_formulas: bool = False
    day_zero: datetime = datetime(1899, 12, 30)
    percent_columns: dict[str, str] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return self.cells.num_rows

    @property
    def label(self) -> str:
        return f"{self.path}, sheet {self.sheet!r}" if self.sheet else str(self.path)

    @cached_property
    def header(self) -> Header:
        return Header(self.cells.column_names)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.cells.column_names):
            found.setdefault(name_key(name), []).append(position)
        return found

    def chunks(self, name: str) -> pa.ChunkedArray:
        """A column as it is stored, if it has single values of a size that a name or a number has."""
        cells, *others = (self.cells[i] for i in self._places[name_key(name)])
        kind = value_type(cells)
        if pa.types.is_nested(kind):
            raise BandwatchError(f"{self.label}: column {name!r} holds lists or objects, not single values.")
        if kind in (pa.string(), pa.binary()):
            # Measured before they are decoded, since a few long values may stand for gigabytes.
            sizes = pa.chunked_array(map(_sizes, cells.chunks), pa.int32()).fill_null(0).to_numpy()
            if (too_long := sizes > MAX_CELL_BYTES).any():
                raise BandwatchError(
                    f"{self.place(name, int(too_long.argmax()))}: the cell is over the limit of "
                    f"{MAX_CELL_BYTES:,} bytes for a name, a number or a time."
                )
            check_bytes(f"{self.label}, column {name!r},", int(sizes.sum(dtype=int)), MAX_FILE_BYTES)
        if self.sheet and kind == pa.string() and (row := pc.index(cells, UNCALCULATED).as_py()) >= 0:
            problem = "the formula has no saved result. Open the workbook, recalculate it and save it."
            raise BandwatchError(f"{self.place(name, row)}: {problem}")
        if not all(cells.cast(kind).equals(other.cast(value_type(other))) for other in others):
            raise BandwatchError(f"{self.label} has {len(others) + 1} columns named {name!r}. Keep only one.")
        try:
            return cells.cast(kind).cast(pa.string()) if kind == pa.binary() else cells
        except pa.ArrowInvalid:
            raise BandwatchError(f"{self.label}: column {name!r} holds bytes, not text.") from None

    def column(self, name: str) -> pa.Array:
        cells = self.chunks(name)
        return cells.cast(value_type(cells)).combine_chunks()

    def distinct(self, name: str) -> "DistinctCells":
        cells = self.chunks(name)
        # Coded once more, since a stored dictionary may hold values that no row has.
        stored = cells.unify_dictionaries().combine_chunks()
        is_coded = pa.types.is_dictionary(cells.type)
        coded = (stored.indices if is_coded else stored).dictionary_encode("encode")
        values = stored.dictionary.take(coded.dictionary) if is_coded else coded.dictionary
        return DistinctCells(self, name, values, np.asarray(coded.indices))

    def head(self, rows: int) -> Self:
        return replace(self, cells=self.cells[:rows])

    def without(self, unwanted: Sequence[str]) -> Self:
        found = set(map(self.header.find, unwanted))
        kept = [place for place, name in enumerate(self.header.names) if name not in found]
        return replace(self, cells=self.cells.select(kept))

    def keep(self, rows: Mask) -> Self:
        if rows.all():
            return self
        locate, kept = self.locate, np.flatnonzero(rows)
        return replace(self, cells=self.cells.filter(rows), locate=lambda row: locate(int(kept[row])))

    def with_column(self, name: str, values: pa.Array) -> Self:
        return replace(self, cells=self.without([name]).cells.append_column(name, values))

    def refuse(
        self, column: str, rows: Mask, problem: str, error: type[BandwatchError] = BandwatchError
    ) -> None:
        """If any of `rows` is set, name the first such cell and stop. `problem` follows the cell's value."""
        if not rows.any():
            return
        row = int(rows.argmax())
        value = self.column(column)[row : row + 1].cast(pa.string())[0].as_py()
        shown = quoted([value]) if value and value.strip() else "an empty cell"
        others = f" ({rows.sum():,} rows are like this.)" if rows.sum() > 1 else ""
        raise error(f"{self.place(column, row)}: {shown} {problem}{others}")

    def place(self, column: str, row: int) -> str:
        return f"{self.label}, {self.locate(row)}, column {column!r}"


class DistinctCells(NamedTuple):
    """A column's different `values`, so that each is parsed once, and which of them its `rows` have."""

    table: Table
    column: str
    values: pa.Array
    rows: NDArray[np.int32]

    def refuse(self, wrong: Mask, problem: str, error: type[BandwatchError] = BandwatchError) -> None:
        self.table.refuse(self.column, wrong[self.rows], problem, error)


def value_type(cells: pa.ChunkedArray) -> pa.DataType:
    return cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type


def _sizes(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return pc.binary_length(cells.dictionary).take(cells.indices)
    return pc.binary_length(cells)
