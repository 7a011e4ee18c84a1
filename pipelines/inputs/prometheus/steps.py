"""A month as the steps of range queries, and a query's windows, such as the `[1h]` in `rate(x[1h])`."""

import re
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scoring.schema.conversion import clock_readings

Edges = NDArray[np.int64]
# Strings and comments come first, so that brackets inside them are passed over.
_WINDOW = re.compile(
    r"""
    "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | `[^`]*` | \#.*
    | \[ \s* (?P<length> (?:\d+(?:ms|[smhdwy]))+ )
    """,
    re.VERBOSE,
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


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


def fit_windows(query: str, step_seconds: float, seconds: int) -> str:
    """The query for a period of `seconds`. A window of one step follows it when the clocks change."""

    def fitted(token: re.Match[str]) -> str:
        return f"[{seconds}s" if seconds != step_seconds and _length(token) == step_seconds else token[0]

    return _WINDOW.sub(fitted, query).replace("$__interval", f"{seconds}s")


def longest_window(query: str) -> float:
    """In seconds. 0 if it has none."""
    return max(map(_length, _WINDOW.finditer(query)), default=0)


def _length(token: re.Match[str]) -> float:
    terms = re.findall(r"(\d+)(\D+)", token["length"] or "")
    return sum(int(count) * _SECONDS[unit] for count, unit in terms)
