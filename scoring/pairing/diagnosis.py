"""Why bands find no actual."""

import numpy as np

from scoring.arrays.codes import Floats, Ints
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import local_times
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY
from scoring.schema.rules import Rules

# Two steps differ if one is this many times the other.
STEP_RATIO = 1.5
# Sides whose mean gaps are closer than this have the same step, and are spared the sort that measures it.
_MEAN_GAP_RATIO = 1.2


def unequal_periods(bands: BandPeriods, demand: Demand, longest: Floats, rules: Rules) -> Ints:
    """A `Cause` for each timeline whose periods, at their `longest`, are of another length than the actuals'.

    Daily bands would meet hourly demand at midnight, so every band would find an actual and no count would
    show the fault.
    """
    series = bands.timeline_series
    periods, samples, gaps = bands.lengths, demand.lengths[series], bands.mean_gaps / demand.mean_gaps[series]
    alike = (np.maximum(gaps, 1 / gaps) < _MEAN_GAP_RATIO) & (not rules.has_spans)
    alike &= np.maximum(samples, periods) < STEP_RATIO * np.minimum(samples, periods)
    suspect = ~alike & (samples > 1) & (rules.aggregate != "instant")
    is_guess = (periods == 1) & (not rules.has_spans)
    if suspect.any():
        sampled = demand.steps.usual[series]
        finer = (longest >= STEP_RATIO * sampled) & (rules.aggregate is None)
        # Demand with gaps is not of another length, so it must keep to the longer step.
        coarser = demand.steps.regular[series] & (sampled >= STEP_RATIO * longest)
        suspect &= finer | (coarser & ~is_guess)
    return np.select([~suspect, is_guess], [Cause.NONE, Cause.UNKNOWN_LENGTH], Cause.PERIOD_LENGTH)


def why_no_actual(
    bands: BandPeriods, demand: Demand, entries: Ints, known: Ints, timezone: str, rules: Rules
) -> tuple[Ints, Ints]:
    """The cause for each of these entries, some of them `known`, and the time or offset that goes with it."""
    series, period = bands.series.codes[entries], bands.period.take(entries)
    time, last, after = bands.times[entries], demand.last_times[series], demand.first_from(series, period)
    neighbours = np.stack([after - 1, after])
    in_series = (neighbours >= demand.edges[series]) & (neighbours < demand.edges[series + 1])
    earlier, later = np.where(in_series, demand.times[neighbours] - time, 10_000 * DAY)
    offset = np.where(abs(earlier) <= later, earlier, later)
    step = bands.timelines.repeat(bands.steps.short)[entries]
    # A gap in finer demand has a near neighbour too. Comparisons with an unknown step are false.
    is_finer = demand.steps.usual[series] * STEP_RATIO <= step
    shifted = (abs(offset) < np.nan_to_num(step, nan=32 * DAY)) & ~is_finer
    shifted &= not (rules.aggregate and rules.has_spans)
    spans_a_month = shifted & (abs(offset) > 26 * DAY)
    early, late = (
        local_times(each, timezone) for each in np.sort([time, time + offset], 0)[:, spans_a_month]
    )
    spans_a_month[spans_a_month] = early.is_month_start & late.is_month_end
    in_turn = [
        (demand.lengths[series] == 0, Cause.UNKNOWN_SERIES),
        (known > 0, known),
        (later == 0, Cause.EMPTY_ACTUAL),
        (spans_a_month, Cause.MONTH_ENDS),
        (shifted, Cause.SHIFTED),
        ((time > last) & (last > 0), Cause.DEMAND_ENDS),
    ]
    cause = np.select(
        [holds for holds, _ in in_turn], [np.asarray(cause) for _, cause in in_turn], Cause.GAPS
    )
    return cause, np.where(cause == Cause.DEMAND_ENDS, last, offset)
