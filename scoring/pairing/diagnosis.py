"""Why bands find no actual."""

import numpy as np

from scoring.arrays.codes import Flags, Ints
from scoring.pairing.actuals import Actuals, local_times
from scoring.pairing.causes import Cause
from scoring.pairing.rhythms import STEP_RATIO
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY
from scoring.schema.rules import Rules


def why_no_actual(
    missing: Ints, bands: BandPeriods, demand: Demand, actuals: Actuals, timezone: str, rules: Rules
) -> tuple[Ints, Ints]:
    """The cause for each of the periods numbered in `missing`, and the time or offset that goes with it."""
    series, period = bands.series.codes[missing], bands.period.take(missing)
    time, last = period.values[period.codes], demand.last_time(series)
    offset, shifted = _shifts(missing, bands, demand)
    shifted &= not rules.aggregate or not rules.has_spans
    causes = {
        Cause.UNKNOWN_SERIES: np.diff(demand.edges)[series] == 0,
        Cause.EMPTY_ACTUAL: demand.at(series, period) >= 0,
        Cause.MONTH_ENDS: shifted & _span_a_month(time, time + offset, shifted, timezone),
        Cause.SHIFTED: shifted,
        Cause.DEMAND_ENDS: (time > last) & (last > 0),
    }
    cause = np.select(list(causes.values()), list(causes), Cause.GAPS)
    of_aggregating = (actuals.cause[missing] > 0) & (cause != Cause.UNKNOWN_SERIES)
    cause = np.where(of_aggregating, actuals.cause[missing], cause)
    return cause, np.where(cause == Cause.DEMAND_ENDS, last, offset)


def _shifts(missing: Ints, bands: BandPeriods, demand: Demand) -> tuple[Ints, Flags]:
    """How far off the nearest demand is, and whether that looks like the same period stamped otherwise."""
    series, period = bands.series.codes[missing], bands.period.take(missing)
    after = demand.first_from(series, period)
    places = np.stack([after - 1, after])
    in_series = (places >= demand.edges[series]) & (places < demand.edges[series + 1])
    offsets = np.where(in_series, demand.times[places] - period.values[period.codes], 10_000 * DAY)
    offset = np.take_along_axis(offsets, np.abs(offsets).argmin(axis=0)[None], axis=0)[0]
    timeline = np.searchsorted(bands.timelines.starts, missing, side="right") - 1
    concerned = np.bincount(timeline, minlength=len(bands.timelines)) > 0
    step = bands.steps(concerned).short[timeline]
    # A gap in finer demand has a near neighbour too. Comparisons with an unknown step are false.
    is_finer = demand.steps(series).usual * STEP_RATIO <= step
    return offset, (np.abs(offset) < np.nan_to_num(step, nan=32 * DAY)) & ~is_finer


def _span_a_month(one: Ints, other: Ints, among: Flags, timezone: str) -> Flags:
    """Whether the two times are the first and the last day of a month."""
    spanning = among & (np.abs(one - other) > 26 * DAY)
    early, late = (local_times(pick(one, other)[spanning], timezone) for pick in (np.minimum, np.maximum))
    spanning[spanning] = early.is_month_start & late.is_month_end
    return spanning
