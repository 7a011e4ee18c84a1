"""How long bands' periods are: whether their actuals are for the same length, and whether they are days."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Coded, Flags, Floats, Ints
from scoring.pairing.causes import Cause
from scoring.pairing.clocks import calendar_clocks, label_clocks, local_times, may_name_a_month, period_spans
from scoring.pairing.reasons import NO_DAYS
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY, MONTH, WEEK, parse_length
from scoring.schema.rules import Rules

# Two steps differ if one is this many times the other.
STEP_RATIO = 1.5
# Sides whose mean gaps are closer than this have the same step, and are spared the sort that measures it.
_MEAN_GAP_RATIO = 1.2


def period_lengths(bands: BandPeriods, timezone: str, rules: Rules) -> Floats:
    """How long each timeline's periods are: `period_length`, or else its step. NaN if that is unclear.

    A month holds one monthly period, which has no step. It is known by being the agent's only period
    for the series, and on the month's first or last day.
    """
    if rules.period_length:
        return np.full(len(bands.timelines), float(parse_length(rules.period_length)))
    steps, alone = bands.steps, bands.lengths == 1
    clear = steps.regular | (steps.short <= DAY) | (steps.short == WEEK)
    monthly = alone & may_name_a_month(label_clocks(bands.period.values, timezone))[bands.first_periods]
    return np.select([monthly, clear], [MONTH, steps.short], np.nan)


def _longest_lengths(bands: BandPeriods, timezone: str, rules: Rules) -> Floats:
    """The longest that each timeline's periods may be, or NaN.

    Unless the rules settle it, that is the step that the bands keep to, or else their shortest gap. A lone
    band at midnight may be for the day, or for the month on its first or last day.
    """
    step = np.where(bands.steps.regular, bands.steps.usual, bands.steps.least)
    if rules.has_spans or rules.period_length:
        length = period_lengths(bands, timezone, rules)
        return np.where(np.isnan(length), step, length)
    clocks = calendar_clocks(bands.period.values, timezone)[0]
    if_lone = np.select([may_name_a_month(clocks), clocks % DAY == 0], [MONTH, DAY], np.nan)
    return np.where(bands.lengths == 1, if_lone[bands.first_periods], step)


def unequal_periods(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> pd.DataFrame:
    """The timelines whose bands may be for longer or shorter periods than their actuals, indexed by number.

    Daily bands would meet hourly demand at midnight, so every band would find an actual and no count would
    show the fault. Returns each one's `band_step`, `demand_step` and `cause`.
    """
    series = bands.timeline_series
    periods, samples, gaps = bands.lengths, demand.lengths[series], bands.mean_gaps / demand.mean_gaps[series]
    alike = (np.maximum(gaps, 1 / gaps) < _MEAN_GAP_RATIO) & (not rules.has_spans)
    alike &= np.maximum(samples, periods) < STEP_RATIO * np.minimum(samples, periods)
    suspect = ~alike & (samples > 1) & (rules.aggregate != "instant")
    if not suspect.any():
        return pd.DataFrame()
    step, sampled = _longest_lengths(bands, timezone, rules), demand.steps.usual[series]
    finer = (step >= STEP_RATIO * sampled) & (rules.aggregate is None)
    # Demand with gaps is not of another length, so it must keep to the longer step.
    coarser = demand.steps.regular[series] & (sampled >= STEP_RATIO * step)
    is_guess = (periods == 1) & (not rules.has_spans)
    cause = np.where(is_guess, Cause.UNKNOWN_LENGTH, Cause.PERIOD_LENGTH)
    facts = pd.DataFrame({"band_step": step, "demand_step": sampled, "cause": cause})
    return facts.take(np.flatnonzero(suspect & (finer | coarser & ~is_guess)))


def daily_timelines(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Flags:
    """The timelines whose periods last a day or longer."""
    daily = _longest_lengths(bands, timezone, rules) >= DAY
    if rules.aggregate == "instant" and not rules.period_length:
        # A band for one hour of each day is not for a day.
        daily &= ~(demand.steps.usual[bands.timeline_series] < DAY)
    return daily


def stamped_starts(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Ints:
    """When each period starts, for bands that meet the demand stamped with them."""
    if rules.period_label == "start":
        return bands.times
    length = _longest_lengths(bands, timezone, rules)
    if not rules.period_length:
        length = np.fmin(length, demand.steps.usual[bands.timeline_series])
    lengths = bands.timelines.repeat(np.nan_to_num(length).astype(int))
    start, _ = period_spans(bands.period, lengths, True, timezone)
    return np.asarray(start.values[start.codes])


def calendar_leads(daily: Coded, period: Coded, issue: Coded, timezone: str) -> Ints | None:
    """The days from each band's date of issue to its period's first, as `ForecastRows.calendar` has them."""
    if not daily.values.any():
        return None
    untimed = issue.values == NO_TIME
    clocks, is_local = calendar_clocks(period.values, timezone)
    times = np.where(untimed, 0, issue.values)
    local = local_times(times, timezone).to_numpy("M8[us]").view(np.int64)
    dates = (np.stack([times, local]) // DAY).astype(np.int32)
    days = (clocks // DAY).astype(np.int32)[period.codes]
    days -= dates[is_local.view(np.int8)[period.codes], issue.codes]
    days[untimed[issue.codes] | ~daily.values[daily.codes]] = NO_DAYS
    return days
