"""A file's cells under its header, before they mean anything, and the limits on how many are held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError
from pipelines.common.records import escape_formulas, unescape_formulas
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.text import Header, Mask, fullmatch, name_key, quoted, trimmed

Positions = NDArray[np.integer]
# What stands in a workbook's cell whose formula was never calculated.
UNCALCULATED = "(a formula without a result)"
MEGABYTE = 10**6
MAX_FILE_BYTES = 1000 * MEGABYTE
MAX_ROWS = 20_000_000
_MAX_CELL_BYTES = 10_000  # of a cell that is used
_FREE_CELLS, _MAX_CELLS_PER_VALUE = 2_000_000, 50


class NoDataError(BandwatchError):
    """The file holds no forecasts or actuals. Such a file in a folder is passed over."""


def check_limit(label: object, count: float, limit: int, unit: str, remedy: str) -> None:
    if count > limit:
        raise BandwatchError(f"{label} is over the limit of {limit:,} {unit}. {remedy}")


def check_bytes(label: object, size: int, limit: int) -> None:
    check_limit(label, size / MEGABYTE, limit // MEGABYTE, "MB for this kind of file", "Split it.")


def check_rows(label: object, count: int) -> None:
    check_limit(label, count, MAX_ROWS, "rows for one command", "Load a part at a time, such as a month.")


def check_grid(label: object, rows: int, columns: int, values: int, noun: str) -> None:
    """Refuse values so scattered that the table that holds them would be vast and all but empty."""
    label, limit = f"{label}, with {columns:,} different {noun},", _FREE_CELLS + _MAX_CELLS_PER_VALUE * values
    check_limit(label, rows * columns, limit, "cells", f"Give every row the same {noun}.")


def value_type(cells: pa.ChunkedArray) -> pa.DataType:
    return cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type


def _sizes(cells: pa.Array) -> pa.Array:
    is_coded = pa.types.is_dictionary(cells.type)
    return pc.binary_length(cells.dictionary).take(cells.indices) if is_coded else pc.binary_length(cells)


@dataclass(frozen=True)
class Table:
    """One table of a file. Whoever reads its cells adds to the last three attributes."""

    path: Path
    options: ReadingOptions
    cells: pa.Table  # text may be dictionary-coded, which keeps a large file small
    file_type: str  # such as `CSV, cp1252`
    row_numbers: Positions  # where each row stands in the file
    row_word: str = "row"  # what those numbers count
    sheet: str | None = None
    english_marks: str = "."  # those of `.` and `,` that this type of file uses as in 1,234.5
    may_escape_formulas: bool = False  # in this type of file, Bandwatch writes the name `-1b` as `'-1b`
    day_zero: datetime = datetime(1899, 12, 30)  # of serial dates
    percent_columns: dict[str, str] = field(default_factory=dict)  # those with % signs, by their meaning
    notes: set[str] = field(default_factory=set)  # how it was read, such as `decimal commas`
    remarks: list[str] = field(default_factory=list)  # each ends a sentence that starts with its label

    def __len__(self) -> int:
        return self.cells.num_rows

    @property
    def label(self) -> str:
        return f"{self.path}, sheet {self.sheet!r}" if self.sheet else str(self.path)

    @cached_property
    def header(self) -> Header:
        return Header(self.cells.column_names)

    def items(self) -> Iterator[tuple[str, pa.ChunkedArray]]:
        return zip(self.header.names, self.cells.columns, strict=True)

    def chunks(self, name: str) -> pa.ChunkedArray:
        """A column as it is stored, if it has single values of a size that a name or a number has."""
        wanted = name_key(name)
        cells, *others = (self.cells[place] for place, key in enumerate(self.header.keys) if key == wanted)
        kind = value_type(cells)
        if pa.types.is_nested(kind):
            raise BandwatchError(f"{self.label}: column {name!r} holds lists or objects, not single values.")
        if kind in (pa.string(), pa.binary()) and len(cells):
            # Measured before they are decoded, since a few long values may stand for gigabytes.
            sizes = pa.chunked_array(map(_sizes, cells.chunks)).fill_null(0).to_numpy()
            longest = f"{self.place(int(sizes.argmax()), name)}: the cell"
            check_limit(longest, sizes.max(), _MAX_CELL_BYTES, "bytes", "It is no name, number or time.")
            check_bytes(f"{self.label}, column {name!r},", sizes.sum(dtype=int), MAX_FILE_BYTES)
        if self.sheet and kind == pa.string() and (row := pc.index(cells, UNCALCULATED).as_py()) >= 0:
            problem = "the formula has no saved result. Open the workbook, recalculate it and save it."
            raise BandwatchError(f"{self.place(row, name)}: {problem}")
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
        stored = self.chunks(name).unify_dictionaries().combine_chunks()
        is_coded = pa.types.is_dictionary(stored.type)
        # Coded once more, since a stored dictionary may hold values that no row has.
        coded = (stored.indices if is_coded else stored).dictionary_encode("encode")
        values = stored.dictionary.take(coded.dictionary) if is_coded else coded.dictionary
        return DistinctCells(self, name, values, np.asarray(coded.indices))

    def read_names(self, column: str, *more: str) -> pa.Array:
        """A column of names, or several joined by slashes. `06` is not `6`, and `NA` is not missing."""
        if more:
            return pc.binary_join_element_wise(self.read_names(column), self.read_names(*more), "/")
        cells = self.distinct(column)
        try:
            # Spellings that look the same become the same.
            names = pc.replace_substring(pc.utf8_normalize(trimmed(cells.values), "NFC"), "\u00a0", " ")
        except pa.ArrowException:
            raise BandwatchError(f"{self.label}: column {column!r} does not hold text.") from None
        cells.refuse(fullmatch(names, r"(?s).*\x00.*"), "holds a NUL character. Remove it.")
        if self.may_escape_formulas and fullmatch(names, "(?s).*'.*").any():
            written = names.fill_null("").to_pylist()
            meant = list(map(unescape_formulas, written))
            # Beside a bare `-1b` there are no escapes, so `'-1b` is then another name.
            names = trimmed(pa.array(meant)) if list(map(escape_formulas, meant)) == written else names
        return names.take(cells.rows)

    def head(self, rows: int) -> Self:
        return replace(self, cells=self.cells[:rows])

    def keep(self, rows: Mask) -> Self:
        if rows.all():
            return self
        return replace(self, cells=self.cells.filter(rows), row_numbers=self.row_numbers[rows])

    def without(self, unwanted: Sequence[str]) -> Self:
        found = self.header.find_all(unwanted)
        kept = [place for place, name in enumerate(self.header.names) if name not in found]
        return replace(self, cells=self.cells.select(kept))

    def with_column(self, name: str, values: pa.Array) -> Self:
        return replace(self, cells=self.without([name]).cells.append_column(name, values))

    def place(self, row: int, column: str = "") -> str:
        return f"{self.label}, {self.row_word} {self.row_numbers[row]}{column and f', column {column!r}'}"

    def refuse(self, column: str, rows: Mask, problem: str, error: type[Exception] = BandwatchError) -> None:
        """If any of `rows` is set, name the first such cell and stop. `problem` follows the cell's value."""
        if rows.any():
            row = int(rows.argmax())
            value = self.column(column)[row : row + 1].cast(pa.string())[0].as_py()
            shown = quoted([value]) if value and value.strip() else "an empty cell"
            others = f" ({rows.sum():,} rows are like this.)" if rows.sum() > 1 else ""
            raise error(f"{self.place(row, column)}: {shown} {problem}{others}")


class DistinctCells(NamedTuple):
    """A column's different `values`, so that each is parsed once, and which of them its `rows` have."""

    table: Table
    column: str
    values: pa.Array
    rows: Positions

    def refuse(self, wrong: Mask, problem: str, error: type[Exception] = BandwatchError) -> None:
        self.table.refuse(self.column, wrong[self.rows], problem, error)
