"""Which rows lie in one of the `exclusions`."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from scoring.arrays.codes import Coded, Flags, Ints
from scoring.schema.rules import Exclusion, Rules
from scoring.schema.series import matching


def is_excluded(name: Coded, first: Ints, last: Ints, timezone: str, rules: Rules) -> Flags:
    """Whether each row's series or event is excluded at any instant from its `first` to its `last`."""
    excluded = np.zeros(len(first), dtype=bool)
    for exclusion in rules.exclusions:
        start, end = exclusion_edges(exclusion, timezone)
        if (during := (last >= start) & (first < end)).any():
            excluded |= during & matching(exclusion.series, name.values)[name.codes]
    return excluded


def exclusion_edges(exclusion: Exclusion, timezone: str) -> list[int]:
    """Its start and its end, in microseconds since 1970. Those without an offset are in the zone."""
    times = (datetime.fromisoformat(edge.isoformat()) for edge in (exclusion.start, exclusion.end))
    return [round(time.replace(tzinfo=time.tzinfo or ZoneInfo(timezone)).timestamp() * 1e6) for time in times]
