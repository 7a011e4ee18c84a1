"""Which of a table's rows are read: those that `--where` picks, and no empty ones, units or totals."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Mask, Table, name_key, no_such_column, quoted
from pipelines.inputs.files.cells.text import as_mask, fullmatch, read_names, trimmed
from pipelines.inputs.files.layouts.tools import Layout
from scoring.schema.names import matches

_TOTALS = ("total", "totals", "grand total", "sum")


def _is_blank(cells: pa.Array) -> Mask:
    if pa.types.is_dictionary(cells.type):
        return np.asarray(pa.array(_is_blank(cells.dictionary)).take(cells.indices).fill_null(True))
    return as_mask((trimmed(cells) if pa.types.is_string(cells.type) else cells).is_null())


def without_empty_rows(table: Table) -> Table:
    empty = np.arange(len(table))
    # From the right, because an index that pandas wrote on the left fills every row.
    for column in reversed(table.cells.columns):
        if len(empty):
            cells = column if len(empty) == len(table) else column.take(empty)
            empty = empty[np.concatenate([_is_blank(chunk) for chunk in cells.chunks])]
    return table.keep(np.bincount(empty, minlength=len(table)) == 0) if len(empty) else table


def _texts(table: Table, row: int, columns: Sequence[str]) -> list[str]:
    cells = zip(table.cells.column_names, table.cells.columns, strict=True)
    return [str(each[row].as_py() or "").strip(" :").casefold() for name, each in cells if name in columns]


def _has_digit(texts: list[str]) -> bool:
    return any(map(str.isdigit, "".join(texts)))


def without_units_and_total(table: Table, period: Sequence[str] | None, names: Sequence[str]) -> Table:
    """Leave out a first row of units, and a last row that says it is a total. Neither has a period."""
    if not period or len(table) < 2:
        return table
    every, last, rows = table.cells.column_names, len(table) - 1, np.arange(len(table))
    says_total = any(text in _TOTALS for text in _texts(table, last, every))
    if says_total and not _has_digit(_texts(table, last, period)):
        table.notes.add("without its row of totals")
        table = table.keep(rows < last)
    if not _has_digit(_texts(table, 0, every)) and not any(_texts(table, 0, names)):
        table.notes.add("without its row of units")
        table = table.keep(rows[: len(table)] > 0)
    return table


def without_other_output_types(table: Table, layout: Layout) -> Table:
    if not layout.output_types or not (column := table.header.find(*layout.output_types[0].split("|"))):
        return table
    wanted = fullmatch(read_names(table, column).fill_null(""), f"(?i){layout.output_types[1]}")
    if not wanted.all():
        table.notes.add("without other output types")
    return table.keep(wanted)


class WhereFilter:
    """Applies `--where` to each table that has the column, and remembers what it saw."""

    def __init__(self, conditions: Sequence[tuple[str, str]]) -> None:
        self._wanted: dict[str, list[str]] = {}
        spelling: dict[str, str] = {}
        for column, value in conditions:
            self._wanted.setdefault(spelling.setdefault(name_key(column), column), []).append(value)
        self._seen: dict[str, set[str]] = {}

    def apply(self, table: Table) -> Table:
        keep = np.ones(len(table), bool)
        for column, wanted in self._wanted.items():
            if name := table.header.find(column):
                values = read_names(table, name).fill_null("")
                seen = values.unique().to_pylist()
                self._seen.setdefault(column, set()).update(seen)
                picked = [value for value in seen if any(matches(pattern, value) for pattern in wanted)]
                keep &= as_mask(pc.is_in(values, pa.array(picked, pa.string())))
        return table.keep(keep)

    def check_all_matched(self, columns: Sequence[str]) -> None:
        """A condition that picked nothing is a mistake. `columns` are those of all the files."""
        for column, wanted in self._wanted.items():
            if column not in self._seen:
                raise UsageError(no_such_column("--where", column, columns))
            if absent := [each for each in wanted if not any(matches(each, v) for v in self._seen[column])]:
                values = quoted(sorted(self._seen[column]))
                raise UsageError(f"--where: no row has {column} {absent[0]!r}. The values are {values}.")
