"""Cells as instants, however people and programs spell them. A week, month or year means its first day."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.numbers import Numbers, read_numbers
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.table import DistinctCells, Table
from pipelines.inputs.files.text import Mask, fullmatch, trimmed, value_texts
from scoring.schema.conversion import Times, clock_readings
from scoring.schema.sources import ARROW_TYPES

HOUR_NAME = re.compile(r"hour|hora|heure|stunde|^h[er]?$", re.IGNORECASE)
_MICROSECONDS = "datetime64[us]"
_EARLIEST, _LATEST = np.datetime64("1900-01-01"), np.datetime64("2200-01-01")

# For `strptime`, since dateutil guesses: it reads `Mar-26` as 26 March, and `45 Mar` as March 2045.
_DAY_FORMATS = (
    *("%Y %m %d", "%Y %m", "%Ym%m", "%m %Y"),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d %b %y", "%b %d %y", "%d%b%Y", "%b%Y", "%Y%b"),
)
_FILLER = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[-/.,'年月日]"
_MONTH_ENDING = r"(?<=[a-z]{3})(r?uary|ch|il|e|y|ust|t?ember|t|ober)(?![a-z])"
_SHORT_MONTH = r"[a-z]{3}(?:-| ?'| )\d\d"  # as Excel shows a month
# A two-digit year after hyphens is left out: 26-03-04 may as well start with its year.
_YEAR_LAST = r"\d\d?[-/. ]+\d\d?([-/. ]+\d{4}|[/.]\d\d)\.?"
# A quarter, a half or an ISO week, as in `2026 q3`, `2026 w10 1` and `q3 26`.
_LABEL = r"(?P<unit>[qhw])(?:eek |k)?(?P<number>\d\d?)"
_LABELS = (rf"(?P<year>\d{{4}}) ?{_LABEL}(?: (?P<weekday>[1-7]))?", rf"{_LABEL} (?P<year>\d{{4}}|\d\d)")

_DAY_AND_CLOCK = (
    r"(?s)^(?P<day>.*?)(?:(?:t|,? +(?:@ |at )?|_)"
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r" ?(?:(?P<sign>[-+])(?P<zone_hour>[01]?\d):?(?P<zone_minute>[0-5]\d)?(?: utc| ?[\[(].*[\])])?)?)?$"
)
_SHORT_FORMS = {
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1t\2:\3:\4",  # 20260301T100000Z
    r"^(\d{4}-\d\d-\d\d[t ]\d\d)(z?)$": r"\1:00\2",  # 2026-03-01 10
    r" (\d\d?) ?([ap]m)$": r" \1:00\2",  # 1 Mar 2026 3 pm
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",  # as pandas writes a week
}

_NUMBER = r"\d+(?:[.,]\d+)?(?:e\+?\d+)?"
_CUT_SHORT = r"\d(?:[.,]\d{1,5})?e\+?(?:0?9|1\d)"  # an epoch time such as 1.77245E+12
_PACKED_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_DAYS, _EPOCH_SECONDS = (20_000, 80_000), (3e8, 7e9)

_BETWEEN_WORDS = r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
_UTC = r"(?:\butc|utc\b|\bgmt\b)(?: ?(?P<sign>[-+])(?P<hours>1[0-4]|0?\d):?(?P<minutes>[0-5]\d)?\b)?"
_ABBREVIATION = r"\b(?:(?:[ECMP]|A[CEK])[SD]T|[CEW]ES?T|[BIJK]ST)\b"


def read_times(table: Table, column: str, beside: Sequence[str] = (), key: Collection[str] = ()) -> pa.Array:
    """A column of times in UTC. The columns of times `beside` it help to settle the order of day and month.

    With `--repeated-hour in-order`, a row that is like an earlier one in the `key` has the later time.
    """
    cells, choice = table.distinct(column), table.options.repeated_hour
    if pa.types.is_timestamp(kind := cells.values.type):
        times, zoned = np.asarray(cells.values).astype(_MICROSECONDS), np.array(kind.tz is not None)
    else:
        times, zoned = _from_texts(cells, beside)
    problem = "is outside the years 1900 to 2199, which are the limits. Correct it, or remove the row."
    cells.refuse((times < _EARLIEST) | (times >= _LATEST), problem)
    earlier, later = times, times.copy()
    if (local := ~np.isnat(times) & ~zoned).any():
        table.notes.add(f"times in {(zone := _zone_of(cells))}")
        earlier[local], later[local] = clock_readings(times[local], zone)
        problem = f"does not exist in {zone}: the clocks skip it. Check `timezone`, or add UTC offsets."
        cells.refuse(later < earlier, problem)
        remedy = "Give --repeated-hour earlier, later, or in-order if the file has both."
        problem = f"occurs twice in {zone}, as the clocks go back. {remedy}"
        cells.refuse((earlier < later) & (choice is None), problem, UsageError)
    is_later = choice == "later"
    if choice == "in-order" and key and (earlier < later).any():
        is_later = pa.table({name: table.column(name) for name in key}).to_pandas().duplicated()
    return pa.array(np.where(is_later, later[cells.rows], earlier[cells.rows]), ARROW_TYPES["time"])


def _from_texts(cells: DistinctCells, beside: Sequence[str]) -> tuple[Times, Mask]:
    """The times, and which of them are in UTC already."""
    texts = value_texts(cells.values)
    if cells.values.type == pa.string():
        cells.refuse(fullmatch(texts, _CUT_SHORT), "has lost digits in a spreadsheet. Export the file again.")
    # Mar-01 to Mar-31 are rather the days of one month than the same month of 31 years.
    labels = texts.filter(short := fullmatch(texts, _SHORT_MONTH)).to_pylist()
    if len({label[-2:] for label in labels}) > len({label[:3] for label in labels}):
        cells.refuse(short, "could be a day or a month. Write the year in full.")
    filled = np.asarray(texts.is_valid())
    is_number = fullmatch(texts, _NUMBER) & ~fullmatch(texts, r"\d\d?\.20\d\d")
    days, clock, zoned = _split_off_clocks(pc.if_else(is_number, "", texts))
    times = _read_days(cells, days, beside) + clock
    if is_number.any():
        alone = is_number.sum() == filled.sum()
        times[is_number], zoned[is_number] = _from_numbers(texts.filter(is_number), alone, cells.table)
    problem = "is not a date or time. Write it like 2026-03-04 or 2026-03-04T15:00:00+01:00."
    cells.refuse(filled & np.isnat(times), problem)
    return times, zoned


def _floats(digits: pa.Array) -> Numbers:
    """0 where there are none."""
    return np.asarray(pc.utf8_lpad(pc.replace_substring(digits, ",", "."), 1, "0").cast(pa.float64()))


def _split_off_clocks(texts: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray, Mask]:
    """Each day as written; the time since its midnight, in UTC where a zone is written; and where one is.

    Days repeat, so Python reads each once. Times of day may all differ, so Arrow reads those.
    """
    for short, full in _SHORT_FORMS.items():
        texts = pc.replace_substring_regex(texts, short, full)
    part = pc.extract_regex(texts.fill_null(""), _DAY_AND_CLOCK).field
    hour, half = _floats(part("hour")), part("half")
    hour = np.where(fullmatch(half, "[ap]"), hour % 12 + 12 * fullmatch(half, "p"), hour)
    offset = _floats(part("zone_hour")) * 60 + _floats(part("zone_minute"))
    minutes = hour * 60 + _floats(part("minute")) + np.where(fullmatch(part("sign"), "-"), offset, -offset)
    clock = ((minutes * 60 + _floats(part("second"))) * 1e6).round().astype("timedelta64[us]")
    return part("day").dictionary_encode(), clock, fullmatch(part("sign"), ".") | fullmatch(part("utc"), ".+")


def _first_fit(words: str, *formats: str) -> datetime | None:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(words, spelling)
    return None


@lru_cache(maxsize=65536)
def _read_day(text: str) -> tuple[datetime | None, datetime | None]:
    """The day that `text` means if days come before months, and the one if months do."""
    words = " ".join(re.sub(_MONTH_ENDING, "", re.sub(_FILLER, " ", text)).split())
    if re.fullmatch(_YEAR_LAST, text):
        return _first_fit(words, "%d %m %Y", "%d %m %y"), _first_fit(words, "%m %d %Y", "%m %d %y")
    if re.fullmatch(_SHORT_MONTH, text):
        day = _first_fit(words, "%b %y")
    elif label := re.fullmatch(_LABELS[0], words) or re.fullmatch(_LABELS[1], words):
        day = _start_of_label(**label.groupdict("1"))
    else:
        day = _first_fit(words, *(["%Y%m%d"] if re.fullmatch(r"\d{8}", words) else _DAY_FORMATS))
    return day, day


def _start_of_label(year: str, unit: str, number: str, weekday: str = "1") -> datetime | None:
    full_year = int(f"20{year}"[-4:])
    with suppress(ValueError):
        if unit == "w":
            return datetime.fromisocalendar(full_year, int(number), int(weekday))
        return datetime(full_year, (int(number) - 1) * (3 if unit == "q" else 6) + 1, 1)
    return None


def _proven_order(written: pa.DictionaryArray) -> str | None:
    """The order that the days themselves show: by a day past the 12th, or by the dots of 03.04.2026."""
    unclear = {text: days for text in written.dictionary.to_pylist() if len(set(days := _read_day(text))) > 1}
    only_day_first = sum(month_first is None for _, month_first in unclear.values())
    only_month_first = sum(day_first is None for day_first, _ in unclear.values())
    if only_month_first > only_day_first:
        return "month-first"
    return "day-first" if only_day_first or all(text.count(".") >= 2 for text in unclear) else None


def _read_days(cells: DistinctCells, written: pa.DictionaryArray, beside: Sequence[str]) -> Times:
    readings = np.array(list(map(_read_day, written.dictionary.to_pylist())), _MICROSECONDS).reshape(-1, 2)
    day_first, month_first = readings[written.indices].T
    if not (differ := day_first.view("int64") != month_first.view("int64")).any():
        return day_first
    order = cells.table.options.date_order or _proven_order(written)
    if not order and beside:
        others = pa.concat_arrays([value_texts(cells.table.distinct(name).values) for name in beside])
        order = _proven_order(_split_off_clocks(others)[0])
    problem = "could be day/month or month/day. Give --date-order day-first or month-first."
    cells.refuse(differ & (order is None), problem, UsageError)
    days = day_first if order == "day-first" else month_first
    cells.refuse(differ & np.isnat(days), f"is not a {order} date. Keep to one order of day and month.")
    cells.table.notes.add(f"{order} dates")
    return days


def _from_numbers(texts: pa.Array, alone: bool, table: Table) -> tuple[Times, Mask]:
    """Each form is told by its size: their ranges do not meet between 1980 and 2030."""
    numbers = _floats(texts)
    times, zoned = np.full(len(texts), "NaT", _MICROSECONDS), np.zeros(len(texts), bool)
    digits = len(f"{numbers.max():.0f}")
    # 2026 is a year among years. Among dates it is one that was cut short.
    if alone and ((numbers >= 1800) & (numbers < 3000) & (numbers % 1 == 0)).all():
        return (numbers - 1970).astype("int64").astype("datetime64[Y]"), zoned
    if digits in _PACKED_DIGITS and fullmatch(texts, rf"(?:199|20\d)\d{{{digits - 3}}}(?:\.0)?").all():
        whole = numbers.astype("int64").astype(str)
        return pd.to_datetime(whole, format=_PACKED_DIGITS[digits], errors="coerce").to_numpy(), zoned
    if (serial := (numbers >= _SERIAL_DAYS[0]) & (numbers < _SERIAL_DAYS[1])).any():
        # A serial saved with five decimals is up to half a second off its minute.
        times[serial] = np.datetime64(table.day_zero) + (numbers[serial] * 86_400).round().astype("m8[s]")
        table.notes.add("spreadsheet serial dates")
    for seconds in (numbers / per_second for per_second in (1, 1e3, 1e6, 1e9)):
        if (epoch := (seconds >= _EPOCH_SECONDS[0]) & (seconds < _EPOCH_SECONDS[1])).any():
            times[epoch], zoned[epoch] = (seconds[epoch] * 1e6).round().astype(_MICROSECONDS), True
            table.notes.add("epoch times")
    return times, zoned


def _zone_of(cells: DistinctCells) -> str:
    """The zone in a name such as `HourUTC`, `Time (UTC+1)` or `Europe/Oslo`, or else the configured one."""
    words, zone = re.sub(_BETWEEN_WORDS, " ", cells.column), cells.table.options.timezone
    if utc := re.search(_UTC, words.replace("\u2212", "-"), re.IGNORECASE):
        return f"UTC{utc['sign']}{utc['hours']:0>2}:{utc['minutes'] or '00'}" if utc["sign"] else "UTC"
    if (city := re.search(r"[A-Za-z]+/[\w/-]+", cells.column)) and city[0] in available_timezones():
        return city[0]
    # An abbreviation does not say whether the clocks change, so it is only held against the configured zone.
    own = {datetime(2026, month, 1, tzinfo=ZoneInfo(zone)).tzname() for month in (1, 7)}
    if (named := re.search(_ABBREVIATION, words.upper())) and named[0] not in own:
        raise UsageError(
            f"{cells.table.label}: column {cells.column!r} is in {named[0]}, and `timezone` is {zone}. "
            "Set `timezone` to the file's, or name the column like 'time (Europe/Paris)' or 'time (UTC-5)'."
        )
    return zone


def join_time_columns(table: Table, columns: Sequence[str]) -> pa.Array:
    """One time from several columns, such as a date and a time of day, or a date and an hour's number."""
    *texts, last = (trimmed(table.column(column)) for column in columns)
    name = columns[-1]
    if HOUR_NAME.search(name) and len(table) and not fullmatch(last, "(?i).*(:|[ap]m).*").any():
        hours = read_numbers(table, name)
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
    table = Table(Path(), options, pa.table({"time": [text.encode(errors="replace")]}), "", np.arange(1))
    with suppress(BandwatchError):
        if time := read_times(table, "time")[0].as_py():
            return time
    raise UsageError(f"--issued-at: {text!r} is not one clear time, such as 2026-03-04 or 2026-03-04T15:00Z.")
