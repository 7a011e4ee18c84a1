"""Cells as instants: ISO and other spellings, spreadsheet serials and epoch times."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.dates import ORDERS, SHORT_MONTH, proven_order, read_day
from pipelines.inputs.files.cells.table import Mask, Table
from pipelines.inputs.files.cells.text import NO_TEXT, as_mask, fullmatch, value_texts
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.conversion import Times, clock_readings
from scoring.schema.sources import ARROW_TYPES

_MICROSECONDS = "datetime64[us]"
_EARLIEST, _LATEST = np.datetime64("1900-01-01"), np.datetime64("2200-01-01")
# Days repeat, so each is read once. Times of day may all differ, so Arrow splits those.
_SPELLING = (
    r"^(?P<day>.*?)"
    r"(?:(?:t|,? +|_)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r" ?(?:(?P<sign>[-+])(?P<zone_hour>[01]?\d):?(?P<zone_minute>[0-5]\d)?(?: utc| ?[\[(].*[\])])?)?)?$"
)
_SHORT_CLOCKS = {
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1t\2:\3:\4",  # 20260301T100000Z
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)(z?)$": r"\1:00\2",  # 2026-03-01 10
    r" (\d\d?) ?([ap]m)$": r" \1:00\2",  # 1 Mar 2026 3 pm
}
_PACKED_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DAYS, _SERIAL_ZERO = (20_000, 80_000), np.datetime64("1899-12-30", "us")
_EPOCH_SECONDS = (3e8, 7e9)
_CUT_SHORT = r"\d(?:[.,]\d{1,5})?e\+?(?:0?9|1\d)"  # an epoch time such as 1.77245E+12
_NUMBER = r"\d+(?:[.,]\d+)?(?:e\+?\d+)?"


def _floats(texts: pa.Array) -> NDArray[np.float64]:
    """Digits as numbers, and 0 where there are none."""
    texts = pc.if_else(pc.equal(texts, ""), NO_TEXT, pc.replace_substring(texts, ",", "."))
    return np.asarray(texts.cast(pa.float64()).fill_null(0))


def _split(texts: pa.Array) -> pa.StructArray:
    for short, full in _SHORT_CLOCKS.items():
        texts = pc.replace_substring_regex(texts, short, full)
    return pc.extract_regex(texts, "(?s)" + _SPELLING)


def _time_of_day(parts: pa.StructArray) -> tuple[NDArray[np.timedelta64], Mask]:
    """The time since midnight, in UTC where a zone is written, and where one is."""
    hour, minute, second, zone_hour, zone_minute = (
        _floats(parts.field(name)) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half, sign = parts.field("half"), parts.field("sign")
    hour = np.where(fullmatch(half, "[ap]"), hour % 12 + 12 * fullmatch(half, "p"), hour)
    offset = np.where(fullmatch(sign, "-"), -1, 1) * (zone_hour * 60 + zone_minute)
    microseconds = ((hour * 60 + minute - offset) * 60 + second) * 1e6
    zoned = fullmatch(sign, ".") | fullmatch(parts.field("utc"), ".+")
    return microseconds.round().astype("timedelta64[us]"), zoned


class TimeReader:
    """Reads a table's columns of times. All of `time_columns` help to settle the order of day and month."""

    def __init__(self, table: Table, options: ReadingOptions, time_columns: Sequence[str]) -> None:
        self._table = table
        self._options = options
        self._time_columns = time_columns
        self.traits: set[str] = set()

    def read(self, column: str, is_repeat: Callable[[], Mask]) -> pa.Array:
        """The column in UTC. `is_repeat` marks the rows that are like an earlier row but for their values."""
        cells, rows = self._table.distinct(column)
        if pa.types.is_timestamp(cells.type):
            times = np.asarray(cells).astype(_MICROSECONDS)
            zoned, filled = np.full(len(cells), cells.type.tz is not None), as_mask(cells.is_valid())
        else:
            texts = value_texts(cells)
            times, zoned = self._from_texts(column, texts, rows)
            filled = as_mask(texts.is_valid())
            if pa.types.is_string(cells.type):
                problem = "has lost digits in a spreadsheet. Export the file again."
                self._table.refuse(column, fullmatch(texts, _CUT_SHORT)[rows], problem)
        problem = "is not a date or time. Write it like 2026-03-04 or 2026-03-04T15:00:00+01:00."
        self._table.refuse(column, (filled & np.isnat(times))[rows], problem)
        problem = "is outside the years 1900 to 2199, which are the limits. Correct it, or remove the row."
        self._table.refuse(column, (filled & ((times < _EARLIEST) | (times >= _LATEST)))[rows], problem)
        local = filled & ~zoned
        if local.any():
            self.traits.add(f"times in {self._options.timezone}")
            return pa.array(self._in_zone(column, times, local, rows, is_repeat), ARROW_TYPES["time"])
        return pa.array(times[rows], ARROW_TYPES["time"])

    def _from_texts(self, column: str, texts: pa.Array, rows: NDArray[np.int32]) -> tuple[Times, Mask]:
        # Mar-01 to Mar-31 are rather the days of one month than the same month of 31 years.
        short = fullmatch(texts, SHORT_MONTH)
        labels = texts.filter(short).to_pylist()
        if len({label[-2:] for label in labels}) > len({label[:3] for label in labels}):
            self._table.refuse(column, short[rows], "could be a day or a month. Write the year in full.")
        is_number = fullmatch(texts, _NUMBER) & ~fullmatch(texts, r"\d\d?\.20\d\d")
        parts = _split(pc.if_else(is_number, "", texts.fill_null("")))
        clock, zoned = _time_of_day(parts)
        days = pc.dictionary_encode(parts.field("day"))
        which_day = np.asarray(days.indices)
        times = self._days(column, days.dictionary.to_pylist(), which_day[rows])[which_day] + clock
        if is_number.any():
            times[is_number], zoned[is_number] = self._from_numbers(
                texts.filter(is_number), alone=is_number.sum() == len(texts) - texts.null_count
            )
        return times, zoned

    def _days(self, column: str, texts: list[str], rows: NDArray[np.int32]) -> Times:
        readings = np.array([read_day(text) for text in texts], _MICROSECONDS).reshape(-1, 2)
        differ = readings[:, 0].view("int64") != readings[:, 1].view("int64")
        if not differ.any():
            return readings[:, 0]
        order = self._options.date_order or proven_order(texts) or self._order_elsewhere()
        if order is None:
            problem = "could be day/month or month/day. Give --date-order day-first or month-first."
            self._table.refuse(column, differ[rows], problem, UsageError)
        days = readings[:, int(order == ORDERS[1])]
        problem = f"is not a {order} date. Use one order of day and month throughout."
        self._table.refuse(column, (differ & np.isnat(days))[rows], problem)
        self.traits.add(f"{order} dates")
        return days

    def _order_elsewhere(self) -> str | None:
        texts = [value_texts(self._table.distinct(name)[0]).drop_null() for name in self._time_columns]
        return proven_order(_split(pa.concat_arrays(texts)).field("day").unique().to_pylist())

    def _from_numbers(self, texts: pa.Array, alone: bool) -> tuple[Times, Mask]:
        """Each form is told by its size: their ranges do not meet between 1980 and 2030."""
        numbers = _floats(texts)
        times, zoned = np.full(len(texts), "NaT", _MICROSECONDS), np.zeros(len(texts), bool)
        digits = len(f"{numbers.max():.0f}")
        # 2026 is a year among years. Among dates it is one that was cut short.
        if alone and ((numbers >= 1800) & (numbers < 3000) & (numbers % 1 == 0)).all():
            return (numbers - 1970).astype("int64").astype("M8[Y]").astype(_MICROSECONDS), zoned
        if digits in _PACKED_DIGITS and fullmatch(texts, rf"(?:199|20\d)\d{{{digits - 3}}}(?:\.0)?").all():
            whole = numbers.astype("int64").astype(str)
            packed = pd.to_datetime(whole, format=_PACKED_DIGITS[digits], errors="coerce")
            return packed.to_numpy(_MICROSECONDS, copy=True), zoned
        if (serial := (numbers >= _SERIAL_DAYS[0]) & (numbers < _SERIAL_DAYS[1])).any():
            seconds = numbers[serial] * 86_400
            # A serial saved with five decimals is up to half a second off its minute.
            times[serial] = _SERIAL_ZERO + seconds.round().astype("timedelta64[s]")
            self.traits.add("spreadsheet serial dates")
        for per_second in (1, 1e3, 1e6, 1e9):
            seconds = numbers / per_second
            if (epoch := (seconds >= _EPOCH_SECONDS[0]) & (seconds < _EPOCH_SECONDS[1])).any():
                times[epoch], zoned[epoch] = (seconds[epoch] * 1e6).round().astype(_MICROSECONDS), True
                self.traits.add("epoch times")
        return times, zoned

    def _in_zone(
        self, column: str, times: Times, local: Mask, rows: NDArray[np.int32], is_repeat: Callable[[], Mask]
    ) -> Times:
        zone, choice = self._options.timezone, self._options.repeated_hour
        earlier, later = times.copy(), times.copy()
        earlier[local], later[local] = clock_readings(times[local], zone)
        problem = f"does not exist in {zone}: the clocks skip it. Check `timezone`, or add UTC offsets."
        self._table.refuse(column, (later < earlier)[rows], problem)
        twice = earlier < later
        if not twice.any() or choice == "earlier":
            return earlier[rows]
        if choice is None:
            problem = (
                f"occurs twice in {zone}, as the clocks go back. "
                "Give --repeated-hour earlier, later, or in-order if the file has both."
            )
            self._table.refuse(column, twice[rows], problem, UsageError)
        return later[rows] if choice == "later" else np.where(is_repeat(), later[rows], earlier[rows])


def read_issue_time(text: str, options: ReadingOptions) -> datetime:
    """The value of `--issued-at`, in any spelling that a file may have."""
    table = Table(Path(), pa.table({"time": [text.encode(errors="replace").decode()]}), str, ())
    with suppress(BandwatchError):
        if time := TimeReader(table, options, ["time"]).read("time", lambda: np.zeros(1, bool))[0].as_py():
            return time
    raise UsageError(
        f"--issued-at: {text!r} is not one clear time. Write it like 2026-03-04 or 2026-03-04T15:00Z."
    )
