"""Each band's actual: the demand stamped with its period, or an aggregate of the demand within it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Flags, Floats, Ints, code_values, instants
from scoring.pairing import clocks
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import ONE_MONTH, first_instants, local_times
from scoring.pairing.diagnosis import STEP_RATIO, unequal_periods, why_no_actual
from scoring.pairing.exclusions import is_excluded
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.conversion import Times
from scoring.schema.own_rules import resolve_rules
from scoring.schema.periods import DAY, HOUR, MONTH, WEEK, length_name
from scoring.schema.rules import Rules

# The share of its samples that a period needs. Every missing sample lowers a sum, so that needs more.
LEAST_SHARE = {"max": 0.75, "mean": 0.75, "sum": 0.9}
_LENGTH_WORDS = {HOUR: "hourly", DAY: "daily", WEEK: "weekly", MONTH: "monthly"}
_AGGREGATE_WORDS = {"max": "peak", "sum": "total", "mean": "mean"}


class Actuals(NamedTuple):
    """Per entry of `BandPeriods`, but for the last two.

    Attributes:
        actual: NaN where there is none. `cause` says why, and `amount` is the time or offset to go with it.
        start: When the period starts.
        timelines: For each, the `quantity` that it forecasts in words, whether it `is_daily` or longer, and
            its `pool`. Those that `unequal_periods` found have a `band_step` and a `demand_step`.
        counted: The actuals that count, sorted by `pool`: a series' demand, or one agent's aggregates of it.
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
    start, end = first_instants(np.array([months[0], months[-1] + ONE_MONTH]), timezone)
    (before, after), times = rules.demand_reach, instants(demand["period"])
    wanted = (times >= start - before) & (times < end + after)
    return demand if wanted.all() else demand.filter(wanted)


def _pair(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    """`find_actuals` for one `aggregate`, `period_length` and `period_label`."""
    series, by_end = bands.series.codes, rules.period_label == "end"
    place, cause = demand.at(series, bands.period), np.zeros(len(series), np.int8)
    longest, quantity = clocks.longest_lengths(bands, timezone, rules), np.full(len(bands.lengths), None)
    quantity[:] = "as sampled at the period's end" if by_end and not rules.has_spans else "as sampled"

    def demand_step() -> Floats:
        return demand.steps.usual[bands.timeline_series]

    if rules.has_spans:
        lengths = np.nan_to_num(clocks.period_lengths(bands, timezone, rules)).astype(int)
        start, end = clocks.meeting_spans(bands, bands.timelines.repeat(lengths), by_end, timezone)
        first, after = (demand.first_from(series, code_values(edge)) for edge in (start, end))
        if how := rules.aggregate:
            actual, at_capacity, samples = _aggregate(how, demand, first, after)
            needed = LEAST_SHARE[how] * _expected_samples(series, demand, start, end, timezone)
            cause[(samples > 0) & (samples < needed)] = Cause.SPARSE
            cause[_is_under_way(bands, demand, end, timezone)] = Cause.UNFINISHED
            cause[bands.timelines.repeat(lengths == 0)] = Cause.UNKNOWN_LENGTH
            actual[(samples == 0) | (cause > 0)], disputed = np.nan, np.zeros(len(series), bool)
            # Every aggregate of a single sample is that sample.
            of_several = lengths >= STEP_RATIO * demand_step()
            for length in np.unique(lengths[of_several]):
                words = _LENGTH_WORDS.get(length) or length_name(length), _AGGREGATE_WORDS[how]
                quantity[of_several & (lengths == length)] = " ".join(words)
        else:
            actual, disputed, at_capacity = demand.read(np.where(after - first == 1, first, place))
        excluded = is_excluded(bands.series, start, np.maximum(start, end - 1), timezone, rules)
        pool = np.arange(len(lengths))
        pools, pooled, left_out = bands.timelines.repeat(pool), actual, excluded
    else:
        (actual, disputed, at_capacity), start = demand.read(place), bands.times
        if by_end:
            length = np.nan_to_num(longest if rules.period_length else np.fmin(longest, demand_step()))
            start, _ = clocks.period_spans(
                bands.period, bands.timelines.repeat(length.astype(int)), True, timezone
            )
        excluded = is_excluded(bands.series, bands.times, bands.times, timezone, rules)
        pool, pools, pooled = bands.timeline_series, demand.series.codes, demand.actual[:-1]
        left_out = is_excluded(demand.series, demand.times[:-1], demand.times[:-1], timezone, rules)
    counts = ~np.isnan(pooled) & ~left_out
    counted = pd.DataFrame({"pool": pools[counts], "actual": pooled[counts]}, copy=False)
    timelines = {"quantity": quantity, "pool": pool, "is_daily": longest >= DAY}
    if rules.aggregate == "instant" and not rules.period_length:
        # A band for one hour of each day is not for a day.
        timelines["is_daily"] &= ~(demand_step() < DAY)
    unequal, steps = unequal_periods(bands, demand, longest, rules), np.full((2, len(pool)), np.nan)
    if unequal.any():
        why, steps = bands.timelines.repeat(unequal), np.where(unequal, [longest, demand_step()], np.nan)
        actual[why > 0], cause[why > 0] = np.nan, why[why > 0]
    amount = np.zeros(len(series), np.int64)
    if len(unmet := np.flatnonzero(np.isnan(actual))):
        cause[unmet], amount[unmet] = why_no_actual(bands, demand, unmet, cause[unmet], timezone, rules)
    facts = pd.DataFrame(timelines | {"band_step": steps[0], "demand_step": steps[1]})
    return Actuals(actual, disputed, at_capacity, excluded, cause, amount, start, facts, counted)


def _aggregate(how: str, demand: Demand, first: Ints, after: Ints) -> tuple[Floats, Flags, Ints]:
    """For each span of demand's rows: its aggregate, whether any was at capacity, and how many it has."""

    def over_spans(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        # `reduceat` reduces from each index to the next, so every other result is a span's.
        return np.where(
            after > first, reduce.reduceat(values, np.column_stack([first, after]).ravel())[::2], 0
        )

    samples = over_spans(np.add, (~np.isnan(demand.actual)).astype(np.int64))
    actual = (
        over_spans(np.fmax, demand.actual)
        if how == "max"
        else over_spans(np.add, np.nan_to_num(demand.actual))
    )
    at_capacity = over_spans(np.logical_or, demand.at_capacity) > 0
    return actual / np.maximum(samples, 1) if how == "mean" else actual, at_capacity, samples


def _is_under_way(bands: BandPeriods, demand: Demand, end: Ints, timezone: str) -> Flags:
    """Periods that run past the month and past the demand so far, while that demand is up to date.

    A month is scored before its last week is over, and that week is then awaited and not lost.
    """
    next_month = local_times(bands.period.values, timezone).to_numpy("M8[M]") + ONE_MONTH
    month_end = first_instants(next_month, timezone)[bands.period.codes]
    last, step = demand.last_times[bands.series.codes], demand.steps.usual[bands.series.codes]
    # Demand may pause for a weekend.
    return (end > month_end) & (last + step + 2 * DAY >= month_end) & (last + 1.5 * step < end)


def _expected_samples(series: Ints, demand: Demand, start: Ints, end: Ints, timezone: str) -> Floats:
    """In each span. Weekends are left out of a week or month if the series never has demand then."""
    at_weekends = (local_times(demand.period.values, timezone).day_of_week >= 5)[demand.period.codes]
    has_weekends = np.bincount(demand.series.codes[at_weekends], minlength=len(demand.edges)) > 0
    length = end - start
    working = (length > 6 * DAY) & ~has_weekends[series]
    days = (local_times(edge[working], timezone).to_numpy("M8[D]") for edge in (start, end))
    length[working] = np.busday_count(*days) * DAY
    return length / demand.steps.usual[series]
