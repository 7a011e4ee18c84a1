"""The instants at which periods end, and the ranges of equal steps in which they can be asked for."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scoring.schema.conversion import clock_readings

Edges = NDArray[np.int64]


def period_edges(start: datetime, end: datetime, step: timedelta, timezone: str) -> Edges:
    """Unix times from `start` to `end`, a step apart on the local clock, counted from midnight.

    So a day, or six hours, may be an hour short or long. An hour that the clocks repeat is two periods.
    """
    first_day, last_day = (pd.Timestamp(edge).tz_convert(timezone).date() for edge in (start, end))
    clocks = pd.date_range(first_day, last_day + timedelta(days=1), freq=step)
    first, last = clock_readings(clocks.to_numpy("M8[us]"), timezone)
    instants = np.union1d(first, np.maximum(first, last) if step <= timedelta(hours=1) else first)
    edges = instants.astype("M8[s]").astype(np.int64)
    return edges[(start.timestamp() <= edges) & (edges <= end.timestamp())]


def first_even_run(edges: Edges, most: int) -> Edges:
    """The edges of as many of the first periods as are equally long, but of at most `most`."""
    lengths = np.diff(edges[: most + 1])
    return edges[: 1 + int(np.cumprod(lengths == lengths[0]).sum())]
