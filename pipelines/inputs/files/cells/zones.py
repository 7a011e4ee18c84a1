"""The time zone that a column's name states, and local times as instants."""

import re
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import DistinctCells, Mask
from pipelines.inputs.files.options import ReadingOptions
from scoring.schema.conversion import Times, clock_readings

_BETWEEN_WORDS = r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
_UTC = r"(?:\butc|utc\b|\bgmt\b)(?: ?(?P<sign>[-+])(?P<hours>1[0-4]|0?\d):?(?P<minutes>[0-5]\d)?\b)?"
_ABBREVIATION = r"\b(?:(?:[ECMP]|A[CEK])[SD]T|[CEW]ES?T|[BIJK]ST)\b"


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


def local_times_in_utc(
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
