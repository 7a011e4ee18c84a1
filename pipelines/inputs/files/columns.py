"""A table's columns under their canonical names, parsed."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.bounds import DECIMALS
from pipelines.inputs.files.layouts import COLUMN_TYPES, Match, columns_in
from pipelines.inputs.files.numbers import Numbers, read_numbers
from pipelines.inputs.files.table import Positions, Table
from pipelines.inputs.files.text import fullmatch, name_key, trimmed, value_texts
from pipelines.inputs.files.times import join_time_columns, read_times
from scoring.schema.conversion import clock_readings
from scoring.schema.sources import ARROW_TYPES, SOURCES

# Beside a source's own columns: which of the table's rows each came from.
ROW = "row"
_IDENTIFYING = {"quantile", "fold", *(name for source in SOURCES.values() for name in source.key)}
_LONGEST_HORIZON = 10_000
_REMARKS = re.compile("notes?|comments?|remarks?|description|index|row(number|id)?", re.IGNORECASE)


class ParsedColumns:
    """Parses each canonical column when it is first asked for, as `parsed["period"]`."""

    def __init__(self, table: Table, match: Match) -> None:
        self.table, self.match, self.options = table, match, table.options
        self.layout, self.columns, self.bounds = match.layout, match.columns, match.bounds
        self.used = columns_in(self.columns)  # the table's columns that have a meaning
        self.given_and_used: set[str] = set()  # the options, such as `agent`, that supplied something
        self.history = np.zeros(len(table), bool)  # the rows that were written like forecasts, and are not
        self._parsed: dict[str, pa.Array] = {}

    def __getitem__(self, name: str) -> pa.Array:
        """What the file lacks comes from an option, or is null."""
        if name not in self._parsed:
            values = self._parse(name) if name in self.columns else self._derive(name)
            if name in self.options.given and values.null_count:
                values = values.fill_null(self.options.given[name])
                self.given_and_used.add(name)
            self._parsed[name] = values
        return self._parsed[name]

    def read_numbers(self, column: str, meaning: str = "") -> Numbers:
        self.used.add(column)
        return read_numbers(self.table, column, meaning, self.match.columns_of("text"))

    def number_groups(self, *names: str, **more: pa.Array) -> Positions:
        """A number for each row, from 0 up, which rows share if they agree in these columns."""
        keys = pa.table({name: self[name] for name in names} | more)
        return keys.to_pandas().groupby(keys.column_names, dropna=False, sort=False).ngroup().to_numpy()

    def unused(self) -> list[str]:
        """The table's columns that were given no meaning, but for those that its tool always adds."""
        header, spare = self.table.header, re.compile(self.layout.spare, re.IGNORECASE)
        known = self.used.union(header.find_all([self.layout.target, *dict(self.options.where)]))
        return [name for name in header.named if name not in known and not spare.fullmatch(name)]

    def spare_keys(self) -> dict[str, pa.DictionaryArray]:
        """The unused columns that could tell rows apart, as text. Measurements and remarks cannot."""
        keys = {}
        for column in (name for name in self.unused() if not _REMARKS.fullmatch(name_key(name))):
            with suppress(BandwatchError, pa.ArrowException):
                sample = value_texts(self.table.head(1000).column(column))
                if not fullmatch(sample, r"-?\d*[.,]\d*[1-9]\d*(e.*)?").any():
                    cells = self.table.distinct(column)
                    keys[column] = trimmed(cells.values).fill_null("").dictionary_encode().take(cells.rows)
        return keys

    def _parse(self, name: str) -> pa.Array:
        table, (column, *more) = self.table, self.columns[name]
        if COLUMN_TYPES[name] == "text":
            return table.read_names(column, *more)
        if COLUMN_TYPES[name] == "number":
            numbers = self.read_numbers(column, name)
            # A confidence level is a share or a percentage, whichever tool wrote it.
            if name_key(column) in ("confidencelevel", ".width"):
                numbers = np.where(numbers <= 1, 100 * numbers, numbers).round(DECIMALS)
            return pa.array(numbers, from_pandas=True)
        if more:
            column = "+".join(self.columns[name])
            table = table.with_column(column, join_time_columns(table, self.columns[name]))
        key = columns_in({name: self.columns[name] for name in self.columns.keys() & _IDENTIFYING})
        times = read_times(table, column, [] if more else self.match.columns_of("time"), key)
        if name == "period":
            table.refuse(column, np.asarray(times.is_null()), "gives the row no period. Fill it in.")
        return times

    def _derive(self, name: str) -> pa.Array:
        if name == "period" and "horizon" in self.columns:
            return pa.array(self._add_horizons(self.columns["horizon"][0]), ARROW_TYPES["time"])
        if name == "issued_at" and "fold" in self.columns:
            # A backtest's fold was forecast at once, just before its first period.
            folds = self["period"].to_pandas().groupby(self.number_groups("agent", "series", "fold"))
            return pa.array(folds.transform("min"), ARROW_TYPES["time"])
        return pa.nulls(len(self.table), ARROW_TYPES[COLUMN_TYPES[name]])

    def _add_horizons(self, column: str) -> pd.DatetimeIndex | np.ndarray:
        if not (unit := self.options.horizon_unit):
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
            return issued + pd.to_timedelta(steps, "h")
        local = issued.tz_convert(self.options.timezone).tz_localize(None)
        clocks = local.to_numpy("M8[us]", copy=True)
        for step in np.unique(steps):
            clocks[steps == step] = local[steps == step] + pd.DateOffset(**{unit: int(step)})
        return clock_readings(clocks, self.options.timezone)[0]
