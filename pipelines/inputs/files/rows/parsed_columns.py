"""A table's columns under their canonical names, parsed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.numbers import Numbers, read_numbers
from pipelines.inputs.files.cells.table import Mask, Table, name_key
from pipelines.inputs.files.cells.text import as_mask, fullmatch, read_names, trimmed, value_texts
from pipelines.inputs.files.cells.times import join_time_columns, read_times
from pipelines.inputs.files.layouts.bound_names import DECIMALS
from pipelines.inputs.files.layouts.recognition import COLUMN_TYPES, Match, columns_in
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.conversion import clock_readings
from scoring.schema.sources import ARROW_TYPES, SOURCES

# Beside a source's own columns: which of the table's rows each came from.
ROW = "row"
FORECAST_KEY = ("agent", "series", "period", "issued_at")
_IDENTIFYING = {"quantile", "fold", *(name for source in SOURCES.values() for name in source.key)}
_LONGEST_HORIZON = 10_000
_REMARKS = re.compile("notes?|comments?|remarks?|description|index|row(number|id)?", re.IGNORECASE)
Positions = NDArray[np.intp]


@dataclass(frozen=True)
class RowGroup:
    """Some rows of a source, such as one level's bands.

    Attributes:
        values: By canonical name, a constant or an array with a value for each row. A series is added to the
            table's own, as in `east/cpu`.
        rows: The table's row that each takes its other columns from. None stands for all of them in order.
    """

    values: dict[str, Any]
    rows: Positions | None = None


class ParsedColumns:
    """Parses each canonical column when it is first asked for, as `parsed["period"]`.

    Attributes:
        used: The table's columns that have a meaning.
        given_and_used: The options, such as `agent`, that supplied something.
        history: The rows that were written like forecasts, and are not.
    """

    def __init__(self, table: Table, match: Match, options: ReadingOptions) -> None:
        self.table, self.match, self.options = table, match, options
        self.layout, self.columns, self.bounds = match.layout, match.columns, match.bounds
        self.used = columns_in(self.columns)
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
            elif name == "issued_at" and "fold" in self.columns:
                # A backtest's fold was forecast at once, just before its first period.
                folds = self["period"].to_pandas().groupby(self.number_groups("agent", "series", "fold"))
                values = pa.array(folds.transform("min"), ARROW_TYPES["time"])
            else:
                values = pa.nulls(len(self.table), ARROW_TYPES[COLUMN_TYPES[name]])
            if name in self.options.given and values.null_count:
                values = values.fill_null(self.options.given[name])
                self.given_and_used.add(name)
            self._parsed[name] = values
        return self._parsed[name]

    def read_numbers(self, column: str, meaning: str = "") -> Numbers:
        self.used.add(column)
        return read_numbers(self.table, column, self.options.decimal, self.match.columns_of("text"), meaning)

    def number_groups(self, *names: str, **more: pa.Array) -> Positions:
        """A number for each row, from 0 up, which rows share if they agree in these columns."""
        keys = pa.table({name: self[name] for name in names} | more)
        return keys.to_pandas().groupby(keys.column_names, dropna=False, sort=False).ngroup().to_numpy()

    def unused(self) -> list[str]:
        """The table's columns that were given no meaning, but for those that its tool always adds."""
        header, spare = self.table.header, re.compile(self.layout.spare, re.IGNORECASE)
        known = {*self.used, *map(header.find, [self.layout.target, *dict(self.options.where)])}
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
            return read_names(table, column, *more)
        if COLUMN_TYPES[name] == "number":
            numbers = self.read_numbers(column, name)
            # A confidence level is a share or a percentage, whichever tool wrote it.
            if name_key(column) in ("confidencelevel", ".width"):
                numbers = np.where(numbers <= 1, 100 * numbers, numbers).round(DECIMALS)
            return pa.array(numbers, from_pandas=True)
        if more:
            column = "+".join(self.columns[name])
            table = table.with_column(column, join_time_columns(table, self.columns[name]))
        beside = [column] if more else self.match.columns_of("time")
        times = read_times(table, column, self.options, beside, self._is_repeat)
        if name == "period":
            table.refuse(column, as_mask(times.is_null()), "gives the row no period. Fill it in.")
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
