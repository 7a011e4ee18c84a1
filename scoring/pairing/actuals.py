"""Each band's actual: the demand stamped with its period, or an aggregate of the demand within it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import ONE_MONTH, first_instants, local_times, period_spans
from scoring.pairing.exclusions import is_excluded
from scoring.pairing.rhythms import period_lengths, unequal_periods
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY
from scoring.schema.rules import Rules

# The share of its samples that a period needs. Every missing sample lowers a sum, so that needs more.
LEAST_SHARE = {"max": 0.75, "mean": 0.75, "sum": 0.9}


class Actuals(NamedTuple):
    """Per entry of `BandPeriods`, but for the last two.

    Attributes:
        actual: NaN where there is none.
        cause: Why there is none, where that lies in the period's length or in the aggregating.
        counted: The month's actuals that count, sorted by series: columns `series` (a code) and `actual`.
        unequal: What `unequal_periods` found. Those timelines have no actuals.
    """

    actual: Floats
    disputed: Flags
    at_capacity: Flags
    excluded: Flags
    cause: Ints
    counted: pd.DataFrame
    unequal: pd.DataFrame


def find_actuals(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Actuals:
    """What each period's bands are scored against, by `aggregate`, `period_length` and `period_label`."""
    series = bands.series.codes
    place, cause = demand.at(series, bands.period), np.zeros(len(series), np.int8)
    if rules.has_spans:
        length = np.nan_to_num(bands.timelines.repeat(period_lengths(bands, timezone, rules))).astype(int)
        start, end = period_spans(bands.period, length, rules.period_label == "end", timezone)
        if rules.aggregate:
            actual, at_capacity, cause[:] = _aggregate(rules.aggregate, bands, demand, start, end, timezone)
            cause[length == 0], disputed = Cause.UNKNOWN_LENGTH, np.zeros(len(series), bool)
        else:
            first, after = demand.first_from(series, start), demand.first_from(series, end)
            actual, disputed, at_capacity = demand.read(np.where(after - first == 1, first, place))
        excluded = is_excluded(bands.series, start, timezone, rules, ends=end.values)
        counted = pd.DataFrame({"series": series, "span": start.codes, "actual": actual})
        counted = counted[~np.isnan(actual) & ~excluded].drop_duplicates(["series", "span"])
    else:
        actual, disputed, at_capacity = demand.read(place)
        excluded = is_excluded(bands.series, bands.period, timezone, rules)
        counts = ~np.isnan(demand.actual[:-1]) & ~is_excluded(demand.series, demand.period, timezone, rules)
        counted = pd.DataFrame({"series": demand.series.codes[counts], "actual": demand.actual[:-1][counts]})
    if len(unequal := unequal_periods(bands, demand, timezone, rules)):
        why = bands.timelines.repeat(unequal.pop("cause").reindex(bands.names.index, fill_value=0).to_numpy())
        actual[why > 0], cause[why > 0] = np.nan, why[why > 0]
    return Actuals(actual, disputed, at_capacity, excluded, cause, counted, unequal)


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
