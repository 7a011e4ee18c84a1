"""Each band's actual: the demand stamped with its period, or an aggregate of the demand within it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, code_values, combine, compact
from scoring.arrays.segments import Segments
from scoring.pairing.causes import Cause
from scoring.pairing.exclusions import is_excluded
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.conversion import Times, clock_readings
from scoring.schema.periods import DAY, MONTH, WEEK, parse_length
from scoring.schema.rules import Rules

# The share of its samples that a period needs. Every missing sample lowers a sum, so that needs more.
LEAST_SHARE = {"max": 0.75, "mean": 0.75, "sum": 0.9}
_ONE_MONTH = np.timedelta64(1, "M")


class Actuals(NamedTuple):
    """Per entry of `BandPeriods`, but for `counted`.

    Attributes:
        actual: NaN where there is none.
        cause: Why an aggregate is missing, where the reason lies in the aggregating.
        counted: The month's actuals that count, sorted by series: columns `series` (a code) and `actual`.
    """

    actual: Floats
    disputed: Flags
    at_capacity: Flags
    excluded: Flags
    cause: Ints
    counted: pd.DataFrame


def find_actuals(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    """What each period's bands are scored against, by `aggregate`, `period_length` and `period_label`."""
    place = demand.at(bands.series.codes, bands.period)
    cause: Ints = np.zeros(len(place), np.int8)
    if not rules.has_spans:
        counts = ~np.isnan(demand.actual[:-1]) & ~is_excluded(demand.series, demand.period, timezone, rules)
        counted = pd.DataFrame({"series": demand.series.codes[counts], "actual": demand.actual[:-1][counts]})
        excluded = is_excluded(bands.series, bands.period, timezone, rules)
        return Actuals(*_read(demand, place), excluded, cause, counted)

    length = bands.timelines.repeat(period_lengths(bands, timezone, rules))
    start, end = _spans(bands.period, np.nan_to_num(length).astype(np.int64), timezone, rules)
    first, after = (demand.first_from(bands.series.codes, edge) for edge in (start, end))
    if rules.aggregate:
        actual, at_capacity, cause = _aggregate(bands, demand, (start, end), first, after, timezone, rules)
        cause[np.isnan(length)] = Cause.UNKNOWN_LENGTH
        disputed = np.zeros(len(place), bool)
    else:
        actual, disputed, at_capacity = _read(demand, np.where(after - first == 1, first, place))
    excluded = is_excluded(bands.series, start, timezone, rules, ends=end.values)
    counts = ~np.isnan(actual) & ~excluded
    counted = pd.DataFrame({"series": bands.series.codes, "span": start.codes, "actual": actual})[counts]
    counted = counted.drop_duplicates(["series", "span"]).drop(columns="span")
    return Actuals(actual, disputed, at_capacity, excluded, cause, counted)


def _read(demand: Demand, place: Ints) -> tuple[Floats, Flags, Flags]:
    return demand.actual[place], demand.disputed[place], demand.at_capacity[place]


def period_lengths(bands: BandPeriods, timezone: str, rules: Rules) -> Floats:
    """How long each timeline's periods are: `period_length`, or else its step. NaN if that is unclear.

    A month holds one monthly period, which has no step. It is known by being the series' only period,
    and on the month's first or last day.
    """
    if rules.period_length:
        return np.full(len(bands.timelines), float(parse_length(rules.period_length)))
    steps = bands.steps()
    clear = steps.regular | (steps.short <= DAY) | (steps.short == WEEK)
    by_series = Segments.of(bands.timeline_series)
    alone = by_series.repeat(by_series.max(bands.timelines.lengths)) == 1
    days = pd.DatetimeIndex(_label_clocks(bands.period.values, timezone))
    at_an_edge = (days == days.normalize()) & (days.is_month_start | days.is_month_end)
    monthly = alone & at_an_edge[bands.period.codes[bands.timelines.starts]]
    return np.select([monthly, clear], [MONTH, steps.short], np.nan)


def local_times(times: Ints, timezone: str) -> pd.DatetimeIndex:
    """What the zone's clocks show at each instant."""
    return pd.to_datetime(times, unit="us", utc=True).tz_convert(timezone).tz_localize(None)


def _label_clocks(labels: Ints, timezone: str) -> Times:
    """As `local_times`, but a day's first instant is its midnight, even where the clocks skip that."""
    clocks = local_times(labels, timezone).to_numpy("M8[us]")
    days = clocks.astype("M8[D]").astype("M8[us]")
    return np.where(clock_readings(days, timezone)[0].view(np.int64) == labels, days, clocks)


def calendar_clocks(labels: Ints, timezone: str) -> tuple[Ints, Flags]:
    """Each label as its calendar has it, and whether that is the local one.

    Days and months follow the local clocks, unless they are stamped at midnight in UTC only.
    """
    clocks = _label_clocks(labels, timezone).view(np.int64)
    is_local = (clocks % DAY == 0) | (labels % DAY != 0)
    return np.where(is_local, clocks, labels), is_local


def _spans(period: Coded, length: Ints, timezone: str, rules: Rules) -> tuple[Coded, Coded]:
    """Each period's first instant and the next one's. The two share their codes."""
    lengths = code_values(length)
    span = compact(combine(lengths, period))
    length_codes, period_codes = np.divmod(span.values, max(len(period.values), 1))
    labels, length = period.values[period_codes], lengths.values[length_codes]
    by_end = rules.period_label == "end"
    clocks, is_local = calendar_clocks(labels, timezone)
    is_local &= (length > 0) & ((length % DAY == 0) | (length % MONTH == 0))
    clocks = np.where(is_local, clocks, labels)
    # A period of whole days that is labelled by its end includes the day of its label.
    start = clocks - by_end * (length - DAY * (length % DAY == 0) * (length > 0))
    months = length // MONTH
    first_month = clocks.view("M8[us]").astype("M8[M]") - by_end * (months - 1) * _ONE_MONTH
    is_monthly = (length % MONTH == 0) & (months > 0)

    def instants(by_clock: Ints, by_month: np.ndarray) -> Coded:
        edge = np.where(is_monthly, by_month.astype("M8[us]"), by_clock.view("M8[us]"))
        edge = np.where(is_local, clock_readings(edge, timezone)[0], edge)
        return Coded(span.codes, edge.view(np.int64))

    return instants(start, first_month), instants(start + length, first_month + months * _ONE_MONTH)


def _aggregate(
    bands: BandPeriods,
    demand: Demand,
    spans: tuple[Coded, Coded],
    first: Ints,
    after: Ints,
    timezone: str,
    rules: Rules,
) -> tuple[Floats, Flags, Ints]:
    """Each period's aggregate, whether any of its samples was at capacity, and why it has none."""

    def over_spans(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        # `reduceat` reduces from each index to the next, so every other result is a span's.
        results = reduce.reduceat(values, np.column_stack([first, after]).ravel())[::2]
        return np.where(after > first, results, 0)

    samples = over_spans(np.add, (~np.isnan(demand.actual)).astype(np.int64))
    if rules.aggregate == "max":
        actual = over_spans(np.fmax, demand.actual)
    else:
        actual = over_spans(np.add, np.nan_to_num(demand.actual))
        actual = actual / np.maximum(samples, 1) if rules.aggregate == "mean" else actual
    step = bands.timelines.repeat(demand.steps(bands.timeline_series).usual)
    needed = (
        LEAST_SHARE[str(rules.aggregate)]
        * _time_with_samples(bands.series.codes, demand, *spans, timezone)
        / step
    )
    cause = np.where((samples > 0) & (samples < needed), Cause.SPARSE, Cause.NONE)
    cause[_under_way(bands, demand, spans[1], step, timezone)] = Cause.UNFINISHED
    actual = np.where((samples > 0) & (cause == Cause.NONE), actual, np.nan)
    return actual, over_spans(np.logical_or, demand.at_capacity) > 0, cause.astype(np.int8)


def _under_way(bands: BandPeriods, demand: Demand, ends: Coded, step: Floats, timezone: str) -> Flags:
    """Periods that run past the month and past the demand so far, while that demand is up to date.

    A month is scored before its last week is over, and that week is then awaited and not lost.
    """
    next_month = (local_times(bands.period.values, timezone).to_numpy("M8[M]") + _ONE_MONTH).astype("M8[us]")
    month_end = clock_readings(next_month, timezone)[0].view(np.int64)[bands.period.codes]
    end, last = ends.values[ends.codes], demand.last_time(bands.series.codes)
    # Demand may pause for a weekend.
    up_to_date = last + step + 2 * DAY >= month_end
    return (end > month_end) & up_to_date & (last + 1.5 * step < end)


def _time_with_samples(series: Ints, demand: Demand, start: Coded, end: Coded, timezone: str) -> Floats:
    """Each span's length. Weekends are left out of a week or month if the series never has demand then."""
    at_weekends = (local_times(demand.period.values, timezone).day_of_week >= 5)[demand.period.codes]
    has_weekends = np.bincount(demand.series.codes[at_weekends], minlength=len(demand.edges)) > 0
    length = end.values - start.values
    weekdays = np.busday_count(
        *(local_times(edge.values, timezone).to_numpy("M8[D]") for edge in (start, end))
    )
    working = np.where(length > 6 * DAY, weekdays * DAY, length)
    return np.where(has_weekends[series], length[start.codes], working[start.codes]).astype(float)
