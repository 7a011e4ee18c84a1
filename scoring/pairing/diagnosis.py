"""Why bands and demand do not fit: periods of another length, no actual, or another scale."""

from collections.abc import Callable

import numpy as np

from scoring.arrays.codes import Coded, Flags, Floats, Ints, extremes, totals
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import local_times
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY
from scoring.schema.rules import Rules

# Two steps differ if one is this many times the other.
STEP_RATIO = 1.5
# Sides whose mean gaps are closer than this have the same step, and are spared the sort that measures it.
_MEAN_GAP_RATIO = 1.2
# How many times off every band must be if another aggregate fits, and the average band if none does.
_FAR, _FAR_WITHOUT_A_FIT = 3, 6
# An aggregate fits if it is within this factor of the bands.
_NEAR = 1.5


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
        sampled = demand.step_for(bands)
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
    a_month = shifted & (abs(offset) > 26 * DAY)
    early, late = np.sort([time, time + offset], axis=0)[:, a_month]
    a_month[a_month] = local_times(early, timezone).is_month_start & local_times(late, timezone).is_month_end
    in_turn = {
        Cause.EMPTY_ACTUAL: later == 0,
        Cause.MONTH_ENDS: a_month,
        Cause.SHIFTED: shifted,
        Cause.DEMAND_ENDS: (time > last) & (last > 0),
    }
    cause = np.where(known > 0, known, np.select(list(in_turn.values()), list(in_turn), Cause.GAPS))
    cause[demand.lengths[series] == 0] = Cause.UNKNOWN_SERIES
    return cause, np.where(cause == Cause.DEMAND_ENDS, last, offset)


@np.errstate(all="ignore")
def find_misfits(
    bands: BandPeriods, low: Floats, high: Floats, actuals: Floats, unequal: Flags, aggregate: Callable
) -> tuple[Floats, np.ndarray]:
    """By timeline, the ratio of bands to demand where it is far from 1, and the aggregate that would fit.

    Timelines of `unequal` periods get a fit too. `aggregate` gives some periods' actuals by an aggregate.
    """
    owner, fit = Coded(bands.timeline_of_row, bands.lengths), np.full(len(bands.lengths), None)

    def sizes(rows: Ints) -> Floats:
        return np.where(np.isneginf(low[rows]), high[rows], (low[rows] + high[rows]) / 2)

    # One band that is near its actual clears its timeline, so most rows are never looked at.
    first = bands.sequences.starts
    ratios = sizes(first) / actuals[bands.of_row[first]]
    is_near = totals(owner.take(first), (ratios >= 1 / _FAR) & (ratios <= _FAR)) > 0
    rows = np.flatnonzero(bands.of_rows(~is_near))
    rows = rows[np.isfinite(sizes(rows))]
    met = rows[~np.isnan(actuals[bands.of_row[rows]])]
    timeline, size, actual = owner.take(met), sizes(met), actuals[bands.of_row[met]]
    ratio = totals(timeline, size) / totals(timeline, actual)
    least, most = (extremes(pick, timeline, size / actual) for pick in (np.fmin, np.fmax))
    is_far = ((least > _FAR) | (most < 1 / _FAR)) & (ratio > 0) & np.isfinite(ratio)
    # A band that is merely wide, or a generous upper bound, holds its demand.
    is_missed = 2 * totals(timeline, (actual < low[met]) | (actual > high[met])) >= totals(timeline)
    is_plain = is_missed & (np.abs(np.log(ratio)) > np.log(_FAR_WITHOUT_A_FIT))
    if (chosen := is_far | unequal).any():
        (some, entries), entry = bands.select(chosen), Coded(bands.of_row[rows], actuals)
        middles, nearest = (totals(entry, sizes(rows)) / totals(entry))[entries], np.log(_NEAR)
        for how in ("max", "mean", "sum"):
            pairs = np.column_stack([middles, aggregate(some, how)])
            pairs[np.isnan(pairs).any(axis=1)] = 0
            distance = np.abs(np.log(np.divide(*some.timelines.sum(pairs).T)))
            fit[np.flatnonzero(chosen)[distance < nearest]], nearest = how, np.fmin(nearest, distance)
    return np.where(is_far & (is_plain | fit.astype(bool)), ratio, np.nan), fit
