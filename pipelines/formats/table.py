"""A file's cells under its header, before they mean anything, and where each row stands in the file."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError

Mask = NDArray[np.bool_]


class NotOurData(BandwatchError):
    """The file holds no forecasts or actuals. Such a file in a folder is passed over."""


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A column's name without letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\ufeff\u200b-]", "", unicodedata.normalize("NFKC", name).casefold())


def shorten(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Iterable[str], most: int = 12) -> str:
    """Some of the user's names or values, for a message."""
    shown = [shorten(text) for text in texts]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


class Header:
    """Column names, found however they are spelled."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [name.strip() for name in names]
        self._by_key = {name_key(name): name for name in self.names if name}

    def find(self, *wanted: str) -> str | None:
        """The file's name for the first of `wanted` that it has."""
        for name in wanted:
            if found := name if name in self.names else self._by_key.get(name_key(name)):
                return found
        return None

    def has(self, *wanted: str) -> bool:
        return all(self.find(name) for name in wanted)


@dataclass(frozen=True)
class Table:
    """One table of a file.

    Attributes:
        locate: Says where the file's nth data row is, such as `line 12`.
        traits: How the file was read, such as `CSV` and `cp1252`.
        grouping_marks: For `.` and `,`: whether this kind of file uses it to group thousands, as in 1,234.
            A mark that is not listed could be either.
        positions: Each row's number among the file's data rows, once some are left out.
    """

    path: Path
    cells: pa.Table
    locate: Callable[[int], str]
    traits: tuple[str, ...]
    sheet: str | None = None
    grouping_marks: dict[str, bool] = field(default_factory=lambda: {".": False})
    positions: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return self.cells.num_rows

    @property
    def label(self) -> str:
        return f"{self.path}, sheet {self.sheet!r}" if self.sheet else str(self.path)

    @property
    def header(self) -> Header:
        return Header(self.cells.column_names)

    def column(self, name: str) -> pa.Array:
        same = [i for i, other in enumerate(self.cells.column_names) if name_key(other) == name_key(name)]
        if not all(self.cells[i].equals(self.cells[same[0]]) for i in same[1:]):
            raise BandwatchError(f"{self.label} has {len(same)} columns named {name!r}. Rename all but one.")
        values = self.cells[same[0]].combine_chunks()
        if pa.types.is_nested(values.type):
            raise BandwatchError(f"{self.label}: column {name!r} holds lists or objects, not single values.")
        if pa.types.is_binary(values.type):
            try:
                return values.cast(pa.string())
            except pa.ArrowInvalid:
                raise BandwatchError(f"{self.label}: column {name!r} holds bytes, not text.") from None
        return values

    def keep(self, rows: Mask) -> Self:
        if rows.all():
            return self
        positions = np.flatnonzero(rows) if self.positions is None else self.positions[rows]
        return replace(self, cells=self.cells.filter(rows), positions=positions)

    def with_column(self, name: str, values: pa.Array | None) -> Self:
        """The table with this column set, or without it if `values` is None."""
        cells = self.cells.select([i for i, other in enumerate(self.cells.column_names) if other != name])
        return replace(self, cells=cells if values is None else cells.append_column(name, values))

    def noting(self, trait: str) -> Self:
        return replace(self, traits=(*self.traits, trait))

    def refuse(
        self, column: str, rows: Mask, problem: str, error: type[BandwatchError] = BandwatchError
    ) -> None:
        """If any of `rows` is set, name the first such cell and stop. `problem` follows the cell's value."""
        if not rows.any():
            return
        row = int(rows.argmax())
        place = self.locate(row if self.positions is None else int(self.positions[row]))
        value = self.column(column)[row : row + 1].cast(pa.string())[0].as_py()
        shown = shorten(value) if value and value.strip() else "an empty cell"
        others = f" ({rows.sum():,} rows are like this.)" if rows.sum() > 1 else ""
        raise error(f"{self.label}, {place}, column {column!r}: {shown} {problem}{others}")
