"""Which rows lie in one of the `exclusions`."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from scoring.arrays.codes import Coded, Flags, Ints
from scoring.schema.names import matches
from scoring.schema.rules import Exclusion, Rules


def is_excluded(name: Coded, period: Coded, timezone: str, rules: Rules, ends: Ints | None = None) -> Flags:
    """Whether each row lies in one of the exclusions.

    Args:
        name: Each row's series or event.
        period: Each row's time.
        timezone: The zone of exclusions written without an offset.
        rules: They hold the exclusions.
        ends: For each of `period.values`, where a span from it ends. A span is excluded if any of it is.
    """
    excluded = np.zeros(len(name.codes), dtype=bool)
    last = period.values if ends is None else np.maximum(period.values, ends - 1)
    for exclusion in rules.exclusions:
        start, end = exclusion_edges(exclusion, timezone)
        during = (last >= start) & (period.values < end)
        if during.any():
            named = np.array([matches(exclusion.series, text) for text in name.values])
            excluded |= named[name.codes] & during[period.codes]
    return excluded


def exclusion_edges(exclusion: Exclusion, timezone: str) -> list[int]:
    """Its start and its end, in microseconds since 1970."""
    times = (datetime.fromisoformat(edge.isoformat()) for edge in (exclusion.start, exclusion.end))
    return [round(time.replace(tzinfo=time.tzinfo or ZoneInfo(timezone)).timestamp() * 1e6) for time in times]
