"""The `presence` table: when each feed has rows, so that a month can be held against the months before.

A *feed* is one series of one of three things: an agent's `bands`, valid or not; the `demand` that has a
value; and that demand's `changes`, which are the periods whose value differs from the one before. A frozen
series is thus a gap in its changes. Bands end with the last one that is valid, if any is.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import (
    MICROSECONDS_PER_HOUR,
    Coded,
    Ints,
    code_column,
    code_text,
    combine,
    instants,
    numbers,
    totals,
)
from scoring.arrays.segments import Segments
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.timelines import newest_actuals

# Multiplying by an odd number and keeping the top bits mixes a row's values into a small whole number.
_ODD_MULTIPLIER, _SPARE_BITS = np.uint64(0x9E3779B97F4A7C15), np.uint64(40)


def presence_rows(paired: BandsWithActuals, demand: pa.Table) -> pd.DataFrame:
    """A row for each feed of a batch of whole series."""
    of_demand, of_changes = _demand_feeds(demand)
    of_bands = _band_feeds(paired)
    for name, feeds in (("demand_periods", of_demand), ("demand_changes", of_changes)):
        of_bands[name] = feeds.set_index("series")["periods"].reindex(of_bands["series"], fill_value=0).array
    parts = {"bands": of_bands, "demand": of_demand, "changes": of_changes}
    return pd.concat([part.assign(feed=name) for name, part in parts.items()], ignore_index=True)


def _band_feeds(paired: BandsWithActuals) -> pd.DataFrame:
    periods = paired.periods
    rows = _rhythm(periods.timelines, periods.times).assign(
        agent=periods.names["agent"], series=periods.names["series"], checksum=_checksums(paired)
    )
    if (valid := paired.rows.fault == 0).any() and not valid.all():
        # A job that goes on writing empty or broken bands has stopped all the same.
        times = pd.Series(periods.times[periods.of_row[valid]].view("M8[us]"))
        last = times.groupby(periods.timeline_of_row[valid]).max()
        rows.loc[last.index, "last"] = last.dt.tz_localize("UTC")
    return rows[(periods.agent.codes > 0) & (periods.timeline_series > 0)]


def _checksums(paired: BandsWithActuals) -> Ints:
    """Changes with any period or bound of the feed, and not with the order of its rows."""
    period, (low, high, _) = paired.rows.period, paired.bounds
    mixed = period.values[period.codes].view(np.uint64)
    for bound in (low, high):
        mixed ^= bound.view(np.uint64)
        mixed *= _ODD_MULTIPLIER
    mixed >>= _SPARE_BITS
    return totals(Coded(paired.periods.timeline_of_row, paired.periods.names), mixed).astype(np.int64)


def _demand_feeds(demand: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    series, period = code_text(demand["series"]), code_column(demand["period"])
    key = combine(series, period).numbers
    actual = newest_actuals(key, instants(demand["recorded_at"]), numbers(demand["actual"]))[
        "actual"
    ].dropna()
    names, periods = np.divmod(actual.index.to_numpy(), max(len(period.values), 1))
    changed = (np.diff(actual.to_numpy(), prepend=np.nan) != 0) | (np.diff(names, prepend=-1) != 0)

    def feeds(names: Ints, periods: Ints) -> pd.DataFrame:
        each = Segments.of(names)
        return _rhythm(each, period.values[periods]).assign(series=series.values[names[each.starts]])

    return feeds(names, periods), feeds(names[changed], periods[changed])


def _rhythm(feeds: Segments, times: Ints) -> pd.DataFrame:
    """From each feed's distinct periods, in order.

    The usual gap is the second longest: weekends and nights come more than once a month, and an outage
    must not excuse itself.
    """
    ends = feeds.starts + feeds.lengths - 1
    waits = np.diff(times, append=0).astype(float)
    waits[ends] = np.nan
    longest, step = (extreme.reduceat(waits, feeds.starts) for extreme in (np.fmax, np.fmin))
    at = feeds.max(
        np.where(waits == feeds.repeat(longest), np.arange(feeds.rows), feeds.repeat(feeds.starts))
    )
    waits[at] = np.nan
    edges = {"first": feeds.starts, "last": ends, "gap_start": at, "gap_end": np.minimum(at + 1, ends)}
    return pd.DataFrame(
        {
            "periods": feeds.lengths,
            "step_hours": step / MICROSECONDS_PER_HOUR,
            "usual_gap_hours": np.fmax(np.fmax.reduceat(waits, feeds.starts), step) / MICROSECONDS_PER_HOUR,
            **{name: pd.DatetimeIndex(times[rows].view("M8[us]"), tz="UTC") for name, rows in edges.items()},
        }
    )
