"""A table's columns under their canonical names, parsed."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.numbers import Numbers, read_numbers
from pipelines.inputs.files.cells.table import Mask, Table, name_key
from pipelines.inputs.files.cells.text import as_mask, read_names, trimmed
from pipelines.inputs.files.cells.times import read_times
from pipelines.inputs.files.layouts.bound_names import DECIMALS
from pipelines.inputs.files.layouts.recognition import COLUMN_TYPES, Match
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.conversion import clock_readings
from scoring.schema.sources import ARROW_TYPES, SOURCES

# Beside a source's own columns: which of the table's rows each came from.
ROW = "row"
_IDENTIFYING = {"quantile", *(name for source in SOURCES.values() for name in source.key)}
_LONGEST_HORIZON = 10_000


class ParsedColumns:
    """Parses each canonical column when it is first asked for, as `parsed["period"]`.

    Attributes:
        used: The table's columns that have a meaning.
        given_and_used: The options, such as `agent`, that supplied something.
        history: The rows that were written like forecasts, and are not.
    """

    def __init__(self, table: Table, match: Match, options: ReadingOptions) -> None:
        self.table, self.options = table, options
        self.layout, self.columns, self.bounds = match.layout, match.columns, match.bounds
        self.used = {column for each in self.columns.values() for column in each}
        self.given_and_used: set[str] = set()
        self.history = np.zeros(len(table), bool)
        self._parsed: dict[str, pa.Array] = {}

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

    def read_numbers(self, column: str, meaning: str = "") -> Numbers:
        self.used.add(column)
        return read_numbers(self.table, column, self.options.decimal, self._columns_of("text"), meaning)

    def unused(self) -> list[str]:
        """The table's columns that were given no meaning, but for those that its tool always adds."""
        header, spare = self.table.header, re.compile(self.layout.spare, re.IGNORECASE)
        known = {*self.used, *map(header.find, [self.layout.target, *dict(self.options.where)])}
        return [name for name in header.named if name not in known and not spare.fullmatch(name)]

    def _columns_of(self, kind: str) -> list[str]:
        return [one for name, each in self.columns.items() if COLUMN_TYPES[name] == kind for one in each]

    def _parse(self, name: str) -> pa.Array:
        table, (column, *more) = self.table, self.columns[name]
        if COLUMN_TYPES[name] == "text":
            return read_names(table, column, *more)
        if COLUMN_TYPES[name] == "number":
            numbers = self.read_numbers(column, name)
            # A confidence level is a share or a percentage, whichever tool wrote it.
            if name_key(column) == "confidencelevel":
                numbers = np.where(numbers <= 1, 100 * numbers, numbers).round(DECIMALS)
            return pa.array(numbers, from_pandas=True)
        beside = [column] if more else self._columns_of("time")
        if more:
            texts = [trimmed(table.column(each)) for each in (column, *more)]
            table = table.with_column(column, pc.binary_join_element_wise(*texts, " "))
        times = read_times(table, column, self.options, beside, self._is_repeat)
        if name == "period":
            self.table.refuse(column, as_mask(times.is_null()), "gives the row no period. Fill it in.")
        return times

    def _periods_from_horizons(self) -> pa.Array:
        column, unit, zone = self.columns["horizon"][0], self.options.horizon_unit, self.options.timezone
        if not unit:
            raise UsageError(
                f"{self.table.label} has no column of periods, and does not say what its {column!r} counts. "
                "Give --horizon-unit hours, days, weeks or months, or --map period=COLUMN."
            )
        steps, issued = self.read_numbers(column), pd.DatetimeIndex(self["issued_at"].to_pandas())
        wrong = (steps != steps.round()) | (abs(steps) > _LONGEST_HORIZON) | issued.isna()
        remedy = f"It needs an issue time, and a whole number up to {_LONGEST_HORIZON:,}."
        self.table.refuse(column, wrong, f"gives the row no period. {remedy}")
        self.table.notes.add(f"horizons in {unit}")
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
