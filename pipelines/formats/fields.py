"""A table's columns under their canonical names, parsed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.formats.numbers import NumberReader
from pipelines.formats.options import ReadingOptions
from pipelines.formats.table import Mask, Table
from pipelines.formats.text import flags, read_names
from pipelines.formats.times import TimeReader
from scoring.schema.sources import ARROW_TYPES, SOURCES

KINDS = {name: kind for source in SOURCES.values() for name, kind in source.columns.items()}
# For each canonical name, the file's column. Several make up one name, joined by a slash.
Columns = dict[str, list[str]]
_IDENTIFYING = {name for source in SOURCES.values() for name in source.key}


class Fields:
    """`columns` says where in the table each canonical column is."""

    def __init__(
        self, table: Table, columns: Columns, options: ReadingOptions, row_keys: Sequence[str] = ()
    ) -> None:
        self.table = table
        self.columns = columns
        self._given = options.given
        self.given_and_used: set[str] = set()
        self.numbers = NumberReader(table, options.decimal, self._columns_of("text"))
        self._times = TimeReader(table, options, self._columns_of("time"))
        self._row_keys = [column for name in row_keys if (column := table.header.find(name))]
        self._parsed: dict[str, pa.Array] = {}

    @property
    def traits(self) -> list[str]:
        """What was found out about the spelling of the values read so far."""
        return sorted(self.numbers.traits | self._times.traits)

    def __getitem__(self, name: str) -> pa.Array:
        """A canonical column. What the file lacks comes from an option, or is null."""
        if name not in self._parsed:
            kind = ARROW_TYPES[KINDS[name]]
            values = self._parse(name) if name in self.columns else pa.nulls(len(self.table), kind)
            if name in self._given and values.null_count:
                values = values.fill_null(self._given[name])
                self.given_and_used.add(name)
            self._parsed[name] = values
        return self._parsed[name]

    def _columns_of(self, kind: str) -> list[str]:
        return [column for name, columns in self.columns.items() if KINDS[name] == kind for column in columns]

    def _parse(self, name: str) -> pa.Array:
        column = self.columns[name][0]
        if KINDS[name] == "text":
            parts = [read_names(self.table, part) for part in self.columns[name]]
            return pc.binary_join_element_wise(*parts, "/") if parts[1:] else parts[0]
        if KINDS[name] == "number":
            numbers = self.numbers.read(column, share=name == "probability", truth=name == "outcome")
            return pa.array(numbers, from_pandas=True)
        times = self._times.read(column, self._is_repeat)
        if name == "period":
            self.table.refuse(column, flags(times.is_null()), "gives the row no period. Fill it in.")
        return times

    def _is_repeat(self) -> Mask:
        keys = {column for name in self.columns.keys() & _IDENTIFYING for column in self.columns[name]}
        cells = pa.table({column: self.table.column(column) for column in keys.union(self._row_keys)})
        return np.asarray(cells.to_pandas().duplicated())
