"""The `presence` table: when each feed has rows, so that a month can be held against the months before.

A *feed* is one series of one of three things: an agent's `bands`, valid or not; the `demand` that has a
value; and that demand's `changes`, which are the periods whose value differs from the one before. A frozen
series is thus a gap in its changes. Bands end with the last one that is valid, if any is.
"""

import numpy as np
import pyarrow as pa

from scoring.arrays import codes
from scoring.arrays.codes import MICROSECONDS_PER_HOUR, Coded, Ints
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.pairing.bands import BandsWithActuals
from scoring.pairing.timelines import newest_actuals

# Multiplying by an odd number and keeping the top bits mixes a row's values into a small whole number.
_ODD_MULTIPLIER, _SPARE_BITS = np.uint64(0x9E3779B97F4A7C15), np.uint64(40)


def presence_rows(paired: BandsWithActuals, demand: pa.Table) -> Columns:
    """A row for each feed of a batch of whole series."""
    series, period = codes.code_text(demand["series"]), codes.code_column(demand["period"])
    values = codes.instants(demand["recorded_at"]), codes.numbers(demand["actual"])
    newest = newest_actuals(codes.combine(series, period).numbers, *values)
    key, actual = newest.take(~np.isnan(newest["actual"])).pick("key", "actual")
    names, periods = np.divmod(key, max(len(period.values), 1))
    changed = (np.diff(actual, prepend=np.nan) != 0) | (np.diff(names, prepend=-1) != 0)
    # Bands whose series has no demand have place −1, and so take the last count, which is 0.
    place = series.values.get_indexer(paired.periods.series.values)[paired.periods.timeline_series]
    of_bands, parts = _band_feeds(paired), []
    for feed, count, rows in ("demand", "periods", slice(None)), ("changes", "changes", changed):
        each = Segments.of(names[rows])
        named = series.values.to_numpy(object)[names[rows][each.starts]]
        parts.append(_rhythm(each, period.values[periods[rows]]).assign(feed=feed, series=named))
        of_bands[f"demand_{count}"] = np.bincount(names[rows], minlength=len(series.values) + 1)[place]
    return Columns.stack([of_bands.take((of_bands["agent"] != "") & (of_bands["series"] != "")), *parts])


def _band_feeds(paired: BandsWithActuals) -> Columns:
    periods, (low, high, _) = paired.periods, paired.bounds
    # The checksum changes with any period or bound of the feed, and not with the order of its rows.
    times = paired.rows.period.values[paired.rows.period.codes]
    mixed = (times.view(np.uint64) ^ low.view(np.uint64)) * _ODD_MULTIPLIER
    mixed = ((mixed ^ high.view(np.uint64)) * _ODD_MULTIPLIER) >> _SPARE_BITS
    feeds = _rhythm(periods.timelines, periods.times).assign(
        feed="bands",
        agent=periods.agent.values.to_numpy(object)[periods.agent.codes],
        series=periods.series.values.to_numpy(object)[periods.timeline_series],
        checksum=np.bincount(periods.of_sequence, periods.sequences.sum(mixed.view(np.int64))),
    )
    if not (valid := paired.rows.fault == 0).all():
        # A job that goes on writing empty or broken bands has stopped all the same.
        timeline = Coded(periods.timeline_of_row[valid], periods.timelines)
        last = codes.extremes(np.fmax, timeline, times[valid])
        feeds["last"] = np.where(np.isnan(last), feeds["last"], last.astype(np.int64).view("M8[us]"))
    return feeds


def _rhythm(feeds: Segments, times: Ints) -> Columns:
    """From each feed's distinct periods, in order.

    The usual gap is the second longest: weekends and nights come more than once a month, and an outage
    must not excuse itself.
    """
    ends = feeds.starts + feeds.lengths - 1
    waits = np.diff(times, append=0) / MICROSECONDS_PER_HOUR
    waits[ends] = np.nan
    longest, step = (extreme.reduceat(waits, feeds.starts) for extreme in (np.fmax, np.fmin))
    at = np.maximum(feeds.max((waits == feeds.repeat(longest)) * np.arange(feeds.rows)), feeds.starts)
    waits[at] = np.nan
    usual = np.fmax(np.fmax.reduceat(waits, feeds.starts), step)
    edges = {"first": feeds.starts, "last": ends, "gap_start": at, "gap_end": np.minimum(at + 1, ends)}
    instants = {name: times[rows].view("M8[us]") for name, rows in edges.items()}
    return Columns(periods=feeds.lengths, step_hours=step, usual_gap_hours=usual, **instants)
