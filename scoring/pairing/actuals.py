"""Each band's actual: the demand stamped with its period, or an aggregate of the demand within it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scoring.arrays.codes import Ints, code_values, instants
from scoring.arrays.frames import Columns
from scoring.pairing import clocks
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import ONE_MONTH, first_instants, local_times
from scoring.pairing.diagnosis import STEP_RATIO, unequal_periods, why_no_actual
from scoring.pairing.reasons import is_excluded
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.conversion import Times
from scoring.schema.own_rules import resolve_rules
from scoring.schema.periods import DAY, HOUR, MONTH, WEEK, length_name
from scoring.schema.rules import Rules

# The share of its samples that a period needs. Every missing sample lowers a sum, so that needs more.
_LEAST_SHARE = {"max": 0.75, "mean": 0.75, "sum": 0.9}
_LENGTH_WORDS = {HOUR: "hourly", DAY: "daily", WEEK: "weekly", MONTH: "monthly"}
_AGGREGATE_WORDS = {"max": "peak", "sum": "total", "mean": "mean"}


class Actuals(NamedTuple):
    """What some `BandPeriods` are scored against.

    Attributes:
        entries: Each one's `start` and `actual`, and whether that is `disputed`, `at_capacity` or `excluded`.
            Where there is none, the `cause` says why, and `amount` is the time or offset to go with it.
        timelines: For each, the `quantity` that it forecasts in words, whether it `is_daily` or longer, and
            its `pool`. Those that `unequal_periods` found have a `band_step` and a `demand_step`.
        counted: Each `actual` that counts, by `pool`: a series' demand, or one agent's aggregates of it.
    """

    entries: Columns
    timelines: Columns
    counted: Columns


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
    parts = []
    for first in np.unique(way):
        (some, entries), own = bands.select(way == first), distinct[first]
        part = _pair(some, Demand(demand_for(demand, months, timezone, own), bands.series), timezone, own)
        part.entries["place"], part.timelines["place"] = entries, np.flatnonzero(way == first)
        for frame in (part.timelines, part.counted):
            frame["pool"] = frame["pool"] + first * (len(way) + len(bands.series.values))
        parts.append(part)
    joined = Actuals(*map(Columns.stack, zip(*parts, strict=True)))
    return Actuals(joined.entries.sort_by("place"), joined.timelines.sort_by("place"), joined.counted)


def demand_for(demand: pa.Table, months: Times, timezone: str, rules: Rules) -> pa.Table:
    """The rows that runs of these months, which are in order, would read by these rules."""
    start, end = first_instants(np.array([months[0], months[-1] + ONE_MONTH]), timezone)
    (before, after), times = rules.demand_reach, instants(demand["period"])
    wanted = (times >= start - before) & (times < end + after)
    return demand if wanted.all() else demand.filter(wanted)


def _pair(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    """`find_actuals` for one `aggregate`, `period_length` and `period_label`."""
    entries, timelines, counted = (_by_span if rules.has_spans else _by_stamp)(bands, demand, timezone, rules)
    longest = clocks.longest_lengths(bands, timezone, rules)
    actual, cause = entries["actual"], entries.setdefault("cause", np.zeros(entries.size, np.int8))
    timelines["is_daily"], steps = longest >= DAY, np.full((2, len(longest)), np.nan)
    if rules.aggregate == "instant" and not rules.period_length:
        # A band for one hour of each day is not for a day.
        timelines["is_daily"] &= ~(demand.step_for(bands) < DAY)
    if (unequal := unequal_periods(bands, demand, longest, rules)).any():
        why = bands.timelines.repeat(unequal)
        steps = np.where(unequal, [longest, demand.step_for(bands)], steps)
        actual[why > 0], cause[why > 0] = np.nan, why[why > 0]
    entries["amount"] = amount = np.zeros(entries.size, np.int64)
    if len(unmet := np.flatnonzero(np.isnan(actual))):
        cause[unmet], amount[unmet] = why_no_actual(bands, demand, unmet, cause[unmet], timezone, rules)
    return Actuals(entries, timelines.assign(band_step=steps[0], demand_step=steps[1]), counted)


def _by_stamp(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    entries = demand.rows.take(demand.at(bands.series.codes, bands.period)).assign(start=bands.times)
    entries["excluded"] = is_excluded(bands.series, bands.times, bands.times, timezone, rules)
    timelines = Columns(pool=bands.timeline_series).assign(quantity="as sampled")
    if rules.period_label == "end":
        longest = clocks.longest_lengths(bands, timezone, rules)
        lengths = longest if rules.period_length else np.fmin(longest, demand.step_for(bands))
        entries["start"], _ = clocks.period_spans(bands, lengths, True, timezone)
        timelines["quantity"][:] = "as sampled at the period's end"
    actual, times = demand.rows["actual"][:-1], demand.times[:-1]
    counts = ~np.isnan(actual) & ~is_excluded(demand.series, times, times, timezone, rules)
    return Actuals(entries, timelines, Columns(pool=demand.series.codes, actual=actual).take(counts))


def _by_span(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    series, lengths = bands.series.codes, clocks.period_lengths(bands, timezone, rules)
    start, end = clocks.meeting_spans(bands, lengths, rules.period_label == "end", timezone)
    timelines = Columns(pool=np.arange(len(lengths))).assign(quantity="as sampled")
    if rules.aggregate:
        entries = _aggregate(rules.aggregate, bands, demand, start, end, timezone)
        entries["cause"][bands.timelines.repeat(np.isnan(lengths))] = Cause.UNKNOWN_LENGTH
        # Every aggregate of a single sample is that sample.
        of_several = lengths >= STEP_RATIO * demand.step_for(bands)
        for length in np.unique(lengths[of_several]):
            words = _LENGTH_WORDS.get(length) or length_name(length), _AGGREGATE_WORDS[rules.aggregate]
            timelines["quantity"][of_several & (lengths == length)] = " ".join(words)
    else:
        first, after = (demand.first_from(series, code_values(edge)) for edge in (start, end))
        entries = demand.rows.take(np.where(after - first == 1, first, demand.at(series, bands.period)))
    excluded = is_excluded(bands.series, start, np.maximum(start, end - 1), timezone, rules)
    counted = Columns(pool=bands.timelines.repeat(timelines["pool"]), actual=entries["actual"])
    counts = ~np.isnan(entries["actual"]) & ~excluded
    return Actuals(entries.assign(start=start, excluded=excluded), timelines, counted.take(counts))


def _aggregate(how: str, bands: BandPeriods, demand: Demand, start: Ints, end: Ints, zone: str) -> Columns:
    """Each period's `actual`, whether any of its samples was `at_capacity`, and a `cause` for none."""
    series, sampled = bands.series.codes, demand.rows["actual"]
    edges = np.column_stack([demand.first_from(series, code_values(edge)) for edge in (start, end)])

    def over_spans(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        # `reduceat` reduces from each index to the next, so every other result is a span's.
        return np.where(edges[:, 1] > edges[:, 0], reduce.reduceat(values, edges.ravel())[::2], 0)

    samples, step = over_spans(np.add, (~np.isnan(sampled)).astype(np.int64)), demand.steps.usual[series]
    actual = over_spans(np.fmax, sampled) if how == "max" else over_spans(np.add, np.nan_to_num(sampled))
    actual = actual / np.maximum(samples, 1) if how == "mean" else actual
    needed = _LEAST_SHARE[how] * _time_with_samples(series, demand, start, end, zone) / step
    # A month is scored before its last week is over, and that week is then awaited and not lost, as long as
    # demand is up to date. It may pause for a weekend.
    next_month = local_times(bands.period.values, zone).to_numpy("M8[M]") + ONE_MONTH
    month_end, last = first_instants(next_month, zone)[bands.period.codes], demand.last_times[series]
    is_awaited = (end > month_end) & (last + step + 2 * DAY >= month_end) & (last + 1.5 * step < end)
    cause = np.select([is_awaited, (samples > 0) & (samples < needed)], [Cause.UNFINISHED, Cause.SPARSE])
    actual[(samples == 0) | (cause > 0)] = np.nan
    at_capacity = over_spans(np.logical_or, demand.rows["at_capacity"]) > 0
    return Columns(actual=actual, at_capacity=at_capacity, cause=cause).assign(disputed=False)


def _time_with_samples(series: Ints, demand: Demand, start: Ints, end: Ints, timezone: str) -> Ints:
    """Each span's length. Weekends are left out of a week or month if the series never has demand then."""
    at_weekends = (local_times(demand.period.values, timezone).day_of_week >= 5)[demand.period.codes]
    has_weekends = np.bincount(demand.series.codes[at_weekends], minlength=len(demand.edges)) > 0
    length = end - start
    working = (length > 6 * DAY) & ~has_weekends[series]
    days = (local_times(edge[working], timezone).to_numpy("M8[D]") for edge in (start, end))
    length[working] = np.busday_count(*days) * DAY
    return length
