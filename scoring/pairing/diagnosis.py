"""Why bands find no actual."""

from typing import Any

import numpy as np

from scoring.arrays.codes import Coded, Flags, Ints
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import local_times
from scoring.pairing.period_lengths import STEP_RATIO
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY
from scoring.schema.rules import Rules


def why_no_actual(
    bands: BandPeriods, demand: Demand, entries: Ints, known: Ints, timezone: str, rules: Rules
) -> tuple[Ints, Ints]:
    """The cause for each of these entries, some of them `known`, and the time or offset that goes with it."""
    series, period = bands.series.codes[entries], bands.period.take(entries)
    time, last = period.values[period.codes], demand.last_times[series]
    offset = _offsets_to_nearest(demand, series, period)
    step = bands.steps.short[np.searchsorted(bands.edges, entries, side="right") - 1]
    # A gap in finer demand has a near neighbour too. Comparisons with an unknown step are false.
    is_finer = demand.steps.usual[series] * STEP_RATIO <= step
    shifted = (np.abs(offset) < np.nan_to_num(step, nan=32 * DAY)) & ~is_finer
    shifted &= not (rules.aggregate and rules.has_spans)
    in_turn: list[tuple[Flags, Any]] = [
        (demand.lengths[series] == 0, Cause.UNKNOWN_SERIES),
        (known > 0, known),
        (demand.at(series, period) >= 0, Cause.EMPTY_ACTUAL),
        (_span_a_month(time, time + offset, shifted, timezone), Cause.MONTH_ENDS),
        (shifted, Cause.SHIFTED),
        ((time > last) & (last > 0), Cause.DEMAND_ENDS),
    ]
    cause = np.select([holds for holds, _ in in_turn], [cause for _, cause in in_turn], Cause.GAPS)
    return cause, np.where(cause == Cause.DEMAND_ENDS, last, offset)


def _offsets_to_nearest(demand: Demand, series: Ints, time: Coded) -> Ints:
    """How far from each time its series' nearest demand is."""
    after = demand.first_from(series, time)
    places = np.stack([after - 1, after])
    in_series = (places >= demand.edges[series]) & (places < demand.edges[series + 1])
    earlier, later = np.where(in_series, demand.times[places] - time.values[time.codes], 10_000 * DAY)
    return np.where(abs(earlier) <= later, earlier, later)


def _span_a_month(one: Ints, other: Ints, among: Flags, timezone: str) -> Flags:
    """Whether the two times are the first and the last day of a month."""
    spanning = among & (np.abs(one - other) > 26 * DAY)
    early, late = (local_times(pick(one, other)[spanning], timezone) for pick in (np.minimum, np.maximum))
    spanning[spanning] = early.is_month_start & late.is_month_end
    return spanning
