"""Which of a table's rows are read: those that hold something, and that `--where` and the layout pick."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Mask, Table, name_key, no_such_column, quoted
from pipelines.inputs.files.cells.text import as_mask, fullmatch, read_names, trimmed
from pipelines.inputs.files.layouts.recognition import Match
from pipelines.inputs.files.layouts.tools import Layout
from scoring.schema.names import matches

_DIGIT, _TOTAL = r"(?s).*\pN.*", r"(?i)(grand total|totals?|sum) ?:?"


def _rows_with(table: Table, columns: Collection[str], pattern: str) -> Mask:
    """The rows in which any of the columns has a cell that fits the pattern."""
    found = np.zeros(len(table), bool)
    for name, cells in zip(table.cells.column_names, table.cells.columns, strict=True):
        with suppress(pa.ArrowException):
            found |= name in columns and fullmatch(trimmed(cells), pattern)
    return found


def without_idle_rows(table: Table, match: Match) -> Table:
    """Leave out, and name, the rows that have no period and either have no number or are totals.

    Such are empty rows, rows of units, repeated headers, and BigQuery's for a series that failed.
    """
    times = match.columns.get("period") or match.columns.get("horizon")
    idle = np.ones(len(table), bool)
    # Outcomes have an event in place of a period.
    for cells in map(table.distinct, times or match.columns.get("event", [])):
        idle &= ~fullmatch(trimmed(cells.values), _DIGIT if times else "(?s).+")[cells.rows]
    doubtful, every = table.keep(idle), table.header.named
    values = match.used.difference(match.columns_of("text"), match.columns.get("target_pct", []))
    idle[idle] = ~_rows_with(doubtful, values, _DIGIT) | _rows_with(doubtful, every, _TOTAL)
    left_out = table.keep(idle)
    if rows := left_out.keep(_rows_with(left_out, every, "(?s).+")).cells.to_pylist():
        texts = [": ".join(str(cell) for cell in row.values() if cell) for row in rows]
        table.remarks.append(f"has rows without a period, which are left out: {quoted(texts)}.")
    return table.keep(~idle)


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
        self._conditions = conditions
        self._seen: dict[str, set[str]] = defaultdict(set)

    def apply(self, table: Table) -> Table:
        keep = np.ones(len(table), bool)
        for column in {table.header.find(column) or "" for column, _ in self._conditions} - {""}:
            wanted = [value for name, value in self._conditions if name_key(name) == name_key(column)]
            values = read_names(table, column).fill_null("")
            self._seen[name_key(column)].update(seen := values.unique().to_pylist())
            picked = [value for value in seen if any(matches(pattern, value) for pattern in wanted)]
            keep &= as_mask(pc.is_in(values, pa.array(picked, pa.string())))
        return table.keep(keep)

    def check_all_matched(self, columns: Sequence[str]) -> None:
        """A condition that picked nothing is a mistake. `columns` are those of all the files."""
        for column, wanted in self._conditions:
            if (seen := self._seen.get(name_key(column))) is None:
                raise UsageError(no_such_column("--where", column, columns))
            if not any(matches(wanted, value) for value in seen):
                values = quoted(sorted(seen))
                raise UsageError(f"--where: no row has {column} {wanted!r}. The values are {values}.")
