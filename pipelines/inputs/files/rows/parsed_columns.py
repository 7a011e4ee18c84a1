"""A table's columns under their canonical names, parsed."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.numbers import NumberReader, Numbers
from pipelines.inputs.files.cells.table import Mask, Table, name_key
from pipelines.inputs.files.cells.text import as_mask, read_names, trimmed
from pipelines.inputs.files.cells.times import TimeReader
from pipelines.inputs.files.layouts.bound_names import DECIMALS
from pipelines.inputs.files.layouts.layout import COLUMN_TYPES, Columns, Layout
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.conversion import clock_readings
from scoring.schema.sources import ARROW_TYPES, SOURCES

# Beside a source's own columns: which of the table's rows each came from.
ROW = "row"
_IDENTIFYING = {"quantile", *(name for source in SOURCES.values() for name in source.key)}
_LONGEST_HORIZON = 10_000


class ParsedColumns:
    """`columns` says where in the table each canonical column is. The rest tells what reading them found.

    Attributes:
        used: The table's columns that have a meaning.
        history: The rows that were written like forecasts, and are not.
        remarks: What the user should know about the table, each as the end of a sentence that names it.
    """

    def __init__(self, table: Table, columns: Columns, options: ReadingOptions) -> None:
        self.table, self.columns, self.options = table, columns, options
        self.used = {column for each in columns.values() for column in each}
        self.given_and_used: set[str] = set()
        self.history = np.zeros(len(table), bool)
        self.remarks = list(table.remarks)
        self._numbers = NumberReader(table, options.decimal, self._columns_of("text"))
        self._notes: set[str] = set()
        self._parsed: dict[str, pa.Array] = {}

    @property
    def traits(self) -> list[str]:
        """How the table was read."""
        return [*self.table.traits, *sorted(self._numbers.traits | self._notes)]

    def note(self, trait: str) -> None:
        self._notes.add(trait)

    def __getitem__(self, name: str) -> pa.Array:
        """A canonical column. What the file lacks comes from an option, or is null."""
        if name not in self._parsed:
            if name in self.columns:
                values = self._parse(name)
            elif name == "period" and "horizon" in self.columns:
                values = self._periods_from_horizons()
            else:
                values = pa.nulls(len(self.table), ARROW_TYPES[COLUMN_TYPES[name]])
            if name in self.options.given and values.null_count:
                values = values.fill_null(self.options.given[name])
                self.given_and_used.add(name)
            self._parsed[name] = values
        return self._parsed[name]

    def read_numbers(self, column: str) -> Numbers:
        self.used.add(column)
        return self._numbers.read(column)

    def unused(self, layout: Layout) -> list[str]:
        """The table's columns that were given no meaning, but for those that its tool always adds."""
        header = self.table.header
        known = {*self.used, *map(header.find, [layout.target, *dict(self.options.where)])}
        return [
            n for n in header.named if n not in known and not re.fullmatch(layout.spare, n, re.IGNORECASE)
        ]

    def _columns_of(self, kind: str) -> list[str]:
        return [
            column
            for name, columns in self.columns.items()
            if COLUMN_TYPES[name] == kind
            for column in columns
        ]

    def _parse(self, name: str) -> pa.Array:
        columns = self.columns[name]
        if COLUMN_TYPES[name] == "text":
            parts = [read_names(self.table, column) for column in columns]
            return pc.binary_join_element_wise(*parts, "/") if parts[1:] else parts[0]
        if COLUMN_TYPES[name] == "number":
            numbers = self._numbers.read(columns[0], share=name == "probability", truth=name == "outcome")
            # A confidence level is a share or a percentage, whichever tool wrote it.
            if name_key(columns[0]) == "confidencelevel":
                numbers = np.where(numbers <= 1, 100 * numbers, numbers).round(DECIMALS)
            return pa.array(numbers, from_pandas=True)
        times = self._read_times(*columns)
        if name == "period":
            self.table.refuse(columns[0], as_mask(times.is_null()), "gives the row no period. Fill it in.")
        return times

    def _read_times(self, column: str, *more: str) -> pa.Array:
        table, helping = self.table, self._columns_of("time")
        if more:
            texts = [trimmed(table.column(part)) for part in (column, *more)]
            table, helping = table.with_column(column, pc.binary_join_element_wise(*texts, " ")), [column]
        reader = TimeReader(table, self.options, helping)
        times = reader.read(column, self._is_repeat)
        self._notes |= reader.traits
        return times

    def _periods_from_horizons(self) -> pa.Array:
        column, unit, zone = self.columns["horizon"][0], self.options.horizon_unit, self.options.timezone
        if not unit:
            raise UsageError(
                f"{self.table.label} has no column of periods, and does not say what its {column!r} counts. "
                "Give --horizon-unit hours, days, weeks or months, or --map period=COLUMN."
            )
        steps, issued = self._numbers.read(column), pd.DatetimeIndex(self["issued_at"].to_pandas())
        wrong = (steps != steps.round()) | (abs(steps) > _LONGEST_HORIZON) | issued.isna()
        problem = (
            f"gives the row no period. It needs an issue time, and a whole number up to {_LONGEST_HORIZON:,}."
        )
        self.table.refuse(column, wrong, problem)
        self.note(f"horizons in {unit}")
        if unit == "hours":
            return pa.array(issued + pd.to_timedelta(steps, "h"), ARROW_TYPES["time"])
        local = issued.tz_convert(zone).tz_localize(None)
        clocks = local.to_numpy("M8[us]", copy=True)
        for step in np.unique(steps):
            clocks[steps == step] = local[steps == step] + pd.DateOffset(**{unit: int(step)})
        return pa.array(clock_readings(clocks, zone)[0], ARROW_TYPES["time"])

    def _is_repeat(self) -> Mask:
        keys = {column for name in self.columns.keys() & _IDENTIFYING for column in self.columns[name]}
        return np.asarray(pa.table({key: self.table.column(key) for key in keys}).to_pandas().duplicated())
