"""Each band's actual: the demand stamped with its period, or an aggregate of the demand within it."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, Flags, Floats, Ints, instants
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import ONE_MONTH, first_instants, local_times, period_spans
from scoring.pairing.diagnosis import why_no_actual
from scoring.pairing.exclusions import is_excluded
from scoring.pairing.period_lengths import (
    STEP_RATIO,
    daily_timelines,
    period_lengths,
    stamped_starts,
    unequal_periods,
)
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.conversion import Times
from scoring.schema.own_rules import resolve_rules
from scoring.schema.periods import DAY, HOUR, MONTH, WEEK, length_name
from scoring.schema.rules import Rules

# The share of its samples that a period needs. Every missing sample lowers a sum, so that needs more.
LEAST_SHARE = {"max": 0.75, "mean": 0.75, "sum": 0.9}
_LENGTH_WORDS = {HOUR: "hourly", DAY: "daily", WEEK: "weekly", MONTH: "monthly"}
_AGGREGATE_WORDS = {"max": "peak", "sum": "total", "mean": "mean"}
_EPOCH = datetime.fromtimestamp(0, UTC)


class Actuals(NamedTuple):
    """Per entry of `BandPeriods`, but for the last two.

    Attributes:
        actual: NaN where there is none. `cause` says why, and `amount` is the time or offset to go with it.
        start: When the period starts.
        timelines: For each, the `quantity` that it forecasts in words, whether it `is_daily` or longer, and
            its `pool`. Those that `unequal_periods` found have a `band_step` and a `demand_step`.
        counted: The month's actuals that count, sorted by `pool`: a series' demand, or one agent's
            aggregates of it.
    """

    actual: Floats
    disputed: Flags
    at_capacity: Flags
    excluded: Flags
    cause: Ints
    amount: Ints
    start: Ints
    timelines: pd.DataFrame
    counted: pd.DataFrame


def find_actuals(bands: BandPeriods, demand: pa.Table, timezone: str, rules: Rules) -> Actuals:
    """What each period's bands are scored against, by the rules of their own agent and series.

    Timelines that are paired alike are paired together, with the demand that they would read alone.
    """
    if not (rules.agents or rules.series) or not len(bands.names):
        return _pair(bands, Demand(demand, bands.series), timezone, rules.of(None))
    codes, distinct = resolve_rules(rules, bands.names["agent"], bands.names["series"])
    ways = [(own.aggregate, own.period_length, own.period_label) for own in distinct]
    way = np.array([ways.index(each) for each in ways])[codes]
    months = local_times(bands.period.values, timezone).to_numpy("M8[M]")
    parts, entries = [], []
    for first in np.unique(way):
        (some, its_entries), own = bands.select(way == first), distinct[first]
        part = _pair(some, Demand(demand_for(demand, months, timezone, own), bands.series), timezone, own)
        part.timelines.index = np.flatnonzero(way == first)
        for frame in (part.timelines, part.counted):
            frame["pool"] += first * (len(way) + len(bands.series.values))
        parts.append(part)
        entries.append(its_entries)
    *columns, timelines, counted = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(entries), kind="stable")
    joined = [np.concatenate(column)[order] for column in columns]
    return Actuals._make([*joined, pd.concat(timelines).sort_index(), pd.concat(counted, ignore_index=True)])


def demand_for(demand: pa.Table, months: Times, timezone: str, rules: Rules) -> pa.Table:
    """The rows that runs of these months, which are in order, would read by these rules."""
    edges = first_instants(np.array([months[0], months[-1] + ONE_MONTH]), timezone)
    reach = [(edge - _EPOCH) // timedelta(microseconds=1) for edge in rules.demand_bounds(_EPOCH, _EPOCH)]
    (start, end), times = edges + reach, instants(demand["period"])
    wanted = (times >= start) & (times < end)
    return demand if wanted.all() else demand.filter(wanted)


def _pair(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    """`find_actuals` for one `aggregate`, `period_length` and `period_label`."""
    series = bands.series.codes
    place, cause = demand.at(series, bands.period), np.zeros(len(series), np.int8)
    timelines = pd.DataFrame({"is_daily": daily_timelines(bands, demand, timezone, rules)})
    timelines["quantity"] = "as sampled"
    if rules.has_spans:
        lengths = np.nan_to_num(period_lengths(bands, timezone, rules)).astype(int)
        length = bands.timelines.repeat(lengths)
        start, end = period_spans(bands.period, length, rules.period_label == "end", timezone)
        start, end = _close_up(bands, length, start, end, rules.period_label == "end")
        if rules.aggregate:
            actual, at_capacity, cause[:] = _aggregate(rules.aggregate, bands, demand, start, end, timezone)
            cause[length == 0], disputed = Cause.UNKNOWN_LENGTH, np.zeros(len(series), bool)
            # Every aggregate of a single sample is that sample.
            of_several = pd.Series(lengths)[lengths >= STEP_RATIO * demand.steps.usual[bands.timeline_series]]
            for each, rows in of_several.groupby(of_several).groups.items():
                words = _LENGTH_WORDS.get(each) or length_name(each), _AGGREGATE_WORDS[rules.aggregate]
                timelines.loc[rows, "quantity"] = " ".join(words)
        else:
            first, after = demand.first_from(series, start), demand.first_from(series, end)
            actual, disputed, at_capacity = demand.read(np.where(after - first == 1, first, place))
        excluded = is_excluded(bands.series, start, timezone, rules, ends=end.values)
        starts, timelines["pool"] = start.values[start.codes], timelines.index
        counted = pd.DataFrame({"pool": bands.timelines.repeat(timelines.index), "actual": actual})
        counted = counted[~np.isnan(actual) & ~excluded]
    else:
        actual, disputed, at_capacity = demand.read(place)
        excluded = is_excluded(bands.series, bands.period, timezone, rules)
        starts, timelines["pool"] = stamped_starts(bands, demand, timezone, rules), bands.timeline_series
        if rules.period_label == "end":
            timelines["quantity"] = "as sampled at the period's end"
        counts = ~np.isnan(demand.actual[:-1]) & ~is_excluded(demand.series, demand.period, timezone, rules)
        counted = pd.DataFrame({"pool": demand.series.codes[counts], "actual": demand.actual[:-1][counts]})
    unequal = unequal_periods(bands, demand, timezone, rules)
    timelines[["band_step", "demand_step"]] = unequal.reindex(
        timelines.index, columns=["band_step", "demand_step"]
    )
    if len(unequal):
        why = bands.timelines.repeat(unequal["cause"].reindex(timelines.index, fill_value=0).to_numpy())
        actual[why > 0], cause[why > 0] = np.nan, why[why > 0]
    amount = np.zeros(len(series), np.int64)
    if len(unmet := np.flatnonzero(np.isnan(actual))):
        cause[unmet], amount[unmet] = why_no_actual(bands, demand, unmet, cause[unmet], timezone, rules)
    return Actuals(actual, disputed, at_capacity, excluded, cause, amount, starts, timelines, counted)


def _close_up(
    bands: BandPeriods, length: Ints, start: Coded, end: Coded, by_end: bool
) -> tuple[Coded, Coded]:
    """Makes days and weeks meet whose dates move by an hour, as in another zone when its clocks change."""
    starts, ends = start.values[start.codes], end.values[end.codes]
    is_off = (starts[1:] != ends[:-1]) & (np.abs(starts[1:] - ends[:-1]) <= HOUR) & (length[1:] % DAY == 0)
    earlier = np.setdiff1d(np.flatnonzero(is_off), bands.edges - 1)
    # Of the two edges, the one that is nearer to its date stands.
    edge = np.where(by_end & (length[earlier] > DAY), ends[earlier], starts[earlier + 1])
    ends[earlier], starts[earlier + 1] = edge, edge
    moved, codes = np.union1d(earlier, earlier + 1), start.codes.copy()
    codes[moved] = len(start.values) + np.arange(len(moved))
    return Coded(codes, np.append(start.values, starts[moved])), Coded(
        codes, np.append(end.values, ends[moved])
    )


def _aggregate(
    how: str, bands: BandPeriods, demand: Demand, start: Coded, end: Coded, timezone: str
) -> tuple[Floats, Flags, Ints]:
    """Each period's aggregate, whether any of its samples was at capacity, and why it has none."""
    series = bands.series.codes
    first, after = demand.first_from(series, start), demand.first_from(series, end)

    def over_spans(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        # `reduceat` reduces from each index to the next, so every other result is a span's.
        results = reduce.reduceat(values, np.column_stack([first, after]).ravel())[::2]
        return np.where(after > first, results, 0)

    samples = over_spans(np.add, (~np.isnan(demand.actual)).astype(np.int64))
    if how == "max":
        actual = over_spans(np.fmax, demand.actual)
    else:
        actual = over_spans(np.add, np.nan_to_num(demand.actual))
        actual = actual / np.maximum(samples, 1) if how == "mean" else actual
    needed = LEAST_SHARE[how] * _time_with_samples(series, demand, start, end, timezone)
    cause = np.where((samples > 0) & (samples < needed / demand.steps.usual[series]), Cause.SPARSE, 0)
    cause[_is_under_way(bands, demand, end, timezone)] = Cause.UNFINISHED
    actual = np.where((samples > 0) & (cause == Cause.NONE), actual, np.nan)
    return actual, over_spans(np.logical_or, demand.at_capacity) > 0, cause


def _is_under_way(bands: BandPeriods, demand: Demand, ends: Coded, timezone: str) -> Flags:
    """Periods that run past the month and past the demand so far, while that demand is up to date.

    A month is scored before its last week is over, and that week is then awaited and not lost.
    """
    next_month = local_times(bands.period.values, timezone).to_numpy("M8[M]") + ONE_MONTH
    month_end, end = first_instants(next_month, timezone)[bands.period.codes], ends.values[ends.codes]
    last, step = demand.last_times[bands.series.codes], demand.steps.usual[bands.series.codes]
    # Demand may pause for a weekend.
    up_to_date = last + step + 2 * DAY >= month_end
    return (end > month_end) & up_to_date & (last + 1.5 * step < end)


def _time_with_samples(series: Ints, demand: Demand, start: Coded, end: Coded, timezone: str) -> Ints:
    """Each span's length. Weekends are left out of a week or month if the series never has demand then."""
    at_weekends = (local_times(demand.period.values, timezone).day_of_week >= 5)[demand.period.codes]
    has_weekends = np.bincount(demand.series.codes[at_weekends], minlength=len(demand.edges)) > 0
    days = (local_times(edge.values, timezone).to_numpy("M8[D]") for edge in (start, end))
    length = end.values - start.values
    working = np.where(length > 6 * DAY, np.busday_count(*days) * DAY, length)
    return np.where(has_weekends[series], length[start.codes], working[start.codes])
