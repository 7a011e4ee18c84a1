"""Cells as instants: ISO and other spellings, spreadsheet serials, epoch times, and their zones."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.dates import ORDERS, SHORT_MONTH, proven_order, read_day
from pipelines.inputs.files.cells.numbers import read_numbers
from pipelines.inputs.files.cells.table import DistinctCells, Mask, Table
from pipelines.inputs.files.cells.text import NO_TEXT, as_mask, fullmatch, trimmed, value_texts
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.conversion import Times, clock_readings
from scoring.schema.sources import ARROW_TYPES

HOUR_NAME = re.compile(r"hour|hora|heure|stunde|^h[er]?$", re.IGNORECASE)
_MICROSECONDS = "datetime64[us]"
_EARLIEST, _LATEST = np.datetime64("1900-01-01"), np.datetime64("2200-01-01")
# Days repeat, so each is read once. Times of day may all differ, so Arrow splits those.
_SPELLING = (
    r"^(?P<day>.*?)"
    r"(?:(?:t|,? +(?:@ |at )?|_)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r" ?(?:(?P<sign>[-+])(?P<zone_hour>[01]?\d):?(?P<zone_minute>[0-5]\d)?(?: utc| ?[\[(].*[\])])?)?)?$"
)
_SHORT_CLOCKS = {
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1t\2:\3:\4",  # 20260301T100000Z
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)(z?)$": r"\1:00\2",  # 2026-03-01 10
    r" (\d\d?) ?([ap]m)$": r" \1:00\2",  # 1 Mar 2026 3 pm
}
_PACKED_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DAYS = (20_000, 80_000)
_EPOCH_SECONDS = (3e8, 7e9)
_CUT_SHORT = r"\d(?:[.,]\d{1,5})?e\+?(?:0?9|1\d)"  # an epoch time such as 1.77245E+12
_NUMBER = r"\d+(?:[.,]\d+)?(?:e\+?\d+)?"
_BETWEEN_WORDS = r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
_UTC = r"(?:\butc|utc\b|\bgmt\b)(?: ?(?P<sign>[-+])(?P<hours>1[0-4]|0?\d):?(?P<minutes>[0-5]\d)?\b)?"
_ABBREVIATION = r"\b(?:(?:[ECMP]|A[CEK])[SD]T|[CEW]ES?T|[BIJK]ST)\b"


def _floats(texts: pa.Array) -> NDArray[np.float64]:
    """Digits as numbers, and 0 where there are none."""
    texts = pc.if_else(pc.equal(texts, ""), NO_TEXT, pc.replace_substring(texts, ",", "."))
    return np.asarray(texts.cast(pa.float64()).fill_null(0))


def _split(texts: pa.Array) -> pa.StructArray:
    for short, full in _SHORT_CLOCKS.items():
        texts = pc.replace_substring_regex(texts, short, full)
    return pc.extract_regex(texts, "(?s)" + _SPELLING)


def _time_of_day(fields: pa.StructArray) -> tuple[NDArray[np.timedelta64], Mask]:
    """The time since midnight, in UTC where a zone is written, and where one is."""
    hour, minute, second, zone_hour, zone_minute = (
        _floats(fields.field(name)) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half, sign = fields.field("half"), fields.field("sign")
    hour = np.where(fullmatch(half, "[ap]"), hour % 12 + 12 * fullmatch(half, "p"), hour)
    offset = np.where(fullmatch(sign, "-"), -1, 1) * (zone_hour * 60 + zone_minute)
    microseconds = ((hour * 60 + minute - offset) * 60 + second) * 1e6
    zoned = fullmatch(sign, ".") | fullmatch(fields.field("utc"), ".+")
    return microseconds.round().astype("timedelta64[us]"), zoned


def read_times(
    table: Table, column: str, options: ReadingOptions, beside: Sequence[str], is_repeat: Callable[[], Mask]
) -> pa.Array:
    """A column of times in UTC. The columns of times `beside` it help to settle the order of day and month.

    `is_repeat` marks the rows that are like an earlier row but for their values.
    """
    cells = table.distinct(column)
    if pa.types.is_timestamp(kind := cells.values.type):
        times, filled = np.asarray(cells.values).astype(_MICROSECONDS), as_mask(cells.values.is_valid())
        zoned = np.full(len(times), kind.tz is not None)
    else:
        texts = value_texts(cells.values)
        filled, (times, zoned) = as_mask(texts.is_valid()), _from_texts(cells, texts, options, beside)
    problem = "is not a date or time. Write it like 2026-03-04 or 2026-03-04T15:00:00+01:00."
    cells.refuse(filled & np.isnat(times), problem)
    problem = "is outside the years 1900 to 2199, which are the limits. Correct it, or remove the row."
    cells.refuse((times < _EARLIEST) | (times >= _LATEST), problem)
    local = filled & ~zoned
    times = _in_utc(cells, times, local, options, is_repeat) if local.any() else times[cells.rows]
    return pa.array(times, ARROW_TYPES["time"])


def _from_texts(
    cells: DistinctCells, texts: pa.Array, options: ReadingOptions, beside: Sequence[str]
) -> tuple[Times, Mask]:
    """The times, and which of them are in UTC already."""
    if pa.types.is_string(cells.values.type):
        cells.refuse(fullmatch(texts, _CUT_SHORT), "has lost digits in a spreadsheet. Export the file again.")
    # Mar-01 to Mar-31 are rather the days of one month than the same month of 31 years.
    labels = texts.filter(short := fullmatch(texts, SHORT_MONTH)).to_pylist()
    if len({label[-2:] for label in labels}) > len({label[:3] for label in labels}):
        cells.refuse(short, "could be a day or a month. Write the year in full.")
    is_number = fullmatch(texts, _NUMBER) & ~fullmatch(texts, r"\d\d?\.20\d\d")
    fields = _split(pc.if_else(is_number, "", texts.fill_null("")))
    clock, zoned = _time_of_day(fields)
    times = _days(cells, fields.field("day"), options.date_order, beside) + clock
    if is_number.any():
        alone = is_number.sum() == len(texts) - texts.null_count
        times[is_number], zoned[is_number] = _from_numbers(texts.filter(is_number), alone, cells.table)
    return times, zoned


def _days(cells: DistinctCells, written: pa.Array, order: str | None, beside: Sequence[str]) -> Times:
    coded = written.dictionary_encode()
    texts = coded.dictionary.to_pylist()
    readings = np.array([read_day(text) for text in texts], _MICROSECONDS).reshape(-1, 2)[coded.indices]
    differ = readings[:, 0].view("int64") != readings[:, 1].view("int64")
    if not differ.any():
        return readings[:, 0]
    if not (order := order or proven_order(texts)):
        others = [value_texts(cells.table.distinct(name).values).drop_null() for name in beside]
        order = proven_order(_split(pa.concat_arrays(others)).field("day").unique().to_pylist())
    if not order:
        problem = "could be day/month or month/day. Give --date-order day-first or month-first."
        cells.refuse(differ, problem, UsageError)
    days = readings[:, int(order == ORDERS[1])]
    problem = f"is not a {order} date. Use one order of day and month throughout."
    cells.refuse(differ & np.isnat(days), problem)
    cells.table.notes.add(f"{order} dates")
    return days


def _from_numbers(texts: pa.Array, alone: bool, table: Table) -> tuple[Times, Mask]:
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
        # A serial saved with five decimals is up to half a second off its minute.
        times[serial] = np.datetime64(table.day_zero) + (numbers[serial] * 86_400).round().astype("m8[s]")
        table.notes.add("spreadsheet serial dates")
    for per_second in (1, 1e3, 1e6, 1e9):
        seconds = numbers / per_second
        if (epoch := (seconds >= _EPOCH_SECONDS[0]) & (seconds < _EPOCH_SECONDS[1])).any():
            times[epoch], zoned[epoch] = (seconds[epoch] * 1e6).round().astype(_MICROSECONDS), True
            table.notes.add("epoch times")
    return times, zoned


def _zone_of(cells: DistinctCells, configured: str) -> str:
    """The zone in a name such as `HourUTC`, `Time (UTC+1)` or `Europe/Oslo`, or else the configured one."""
    words = re.sub(_BETWEEN_WORDS, " ", cells.column).replace("\u2212", "-")
    if utc := re.search(_UTC, words, re.IGNORECASE):
        return f"UTC{utc['sign']}{utc['hours']:0>2}:{utc['minutes'] or '00'}" if utc["sign"] else "UTC"
    if (city := re.search(r"[A-Za-z]+/[\w/-]+", cells.column)) and city[0] in available_timezones():
        return city[0]
    # An abbreviation does not say whether the clocks change, so it is only held against the configured zone.
    own = {datetime(2026, month, 1, tzinfo=ZoneInfo(configured)).tzname() for month in (1, 7)}
    if (named := re.search(_ABBREVIATION, words.upper())) and named[0] not in own:
        raise UsageError(
            f"{cells.table.label}: column {cells.column!r} is in {named[0]}, and `timezone` is {configured}. "
            "Set `timezone` to the file's, or name the column like 'time (Europe/Paris)' or 'time (UTC-5)'."
        )
    return configured


def _in_utc(
    cells: DistinctCells, times: Times, local: Mask, options: ReadingOptions, is_repeat: Callable[[], Mask]
) -> Times:
    """Each row's instant, where those of the distinct `times` that are `local` have no offset."""
    zone, choice = _zone_of(cells, options.timezone), options.repeated_hour
    cells.table.notes.add(f"times in {zone}")
    earlier, later = times.copy(), times.copy()
    earlier[local], later[local] = clock_readings(times[local], zone)
    problem = f"does not exist in {zone}: the clocks skip it. Check `timezone`, or add UTC offsets."
    cells.refuse(later < earlier, problem)
    if choice is None:
        remedy = "Give --repeated-hour earlier, later, or in-order if the file has both."
        cells.refuse(earlier < later, f"occurs twice in {zone}, as the clocks go back. {remedy}", UsageError)
    if choice == "in-order" and (earlier < later).any():
        return np.where(is_repeat(), later[cells.rows], earlier[cells.rows])
    return (later if choice == "later" else earlier)[cells.rows]


def join_time_columns(table: Table, columns: Sequence[str]) -> pa.Array:
    """One time from several columns, such as a date and a time of day, or a date and an hour's number."""
    *texts, last = (trimmed(table.column(column)) for column in columns)
    name = columns[-1]
    if HOUR_NAME.search(name) and len(table) and not fullmatch(last, r"(?i).*(:|[ap]m).*").any():
        hours = read_numbers(table, name, None)
        table.refuse(name, ~np.isin(hours, range(25)), "is not an hour from 0 to 24.")
        from_one = bool(24 in hours or re.search("end|^he$", name, re.IGNORECASE))
        if from_one == bool(0 in hours or re.search("begin|start", name, re.IGNORECASE)):
            raise UsageError(
                f"{table.label}: column {name!r} does not show whether its hours run from 0 to 23 or from 1 "
                "to 24. Rename it 'hour beginning' or 'hour ending', or write the hours like 09:00."
            )
        table.notes.add("hours from 1 to 24" if from_one else "hours from 0 to 23")
        last = pa.array([f"{hour}:00" for hour in range(24)]).take(hours.astype(int) - from_one)
    return pc.binary_join_element_wise(*texts, last, " ")


def read_issue_time(text: str, options: ReadingOptions) -> datetime:
    """The value of `--issued-at`, in any spelling that a file may have."""
    table = Table(Path(), pa.table({"time": [text.encode(errors="replace").decode()]}), str, "")
    with suppress(BandwatchError):
        if time := read_times(table, "time", options, ["time"], lambda: np.zeros(1, bool))[0].as_py():
            return time
    raise UsageError(
        f"--issued-at: {text!r} is not one clear time. Write it like 2026-03-04 or 2026-03-04T15:00Z."
    )
