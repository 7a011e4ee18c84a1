"""How long bands' periods are: whether their actuals are for the same length, and whether they are days."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Coded, Flags, Floats, Ints
from scoring.pairing.actuals import calendar_clocks, local_times, period_lengths
from scoring.pairing.causes import Cause
from scoring.pairing.reasons import NO_DAYS
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.periods import DAY, MONTH, parse_length
from scoring.schema.rules import Rules

# Two steps differ if one is this many times the other.
STEP_RATIO = 1.5
# Sides whose mean gaps are closer than this have the same step, and are spared the sort that measures it.
_MEAN_GAP_RATIO = 1.2


def unequal_periods(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> pd.DataFrame:
    """The timelines whose bands may be for longer or shorter periods than their actuals, indexed by number.

    Daily bands would meet hourly demand at midnight, so every band would find an actual and no count would
    show the fault. Returns each one's `band_step`, `demand_step` and `cause`.
    """
    series, periods = bands.timeline_series, bands.timelines.lengths
    samples = np.diff(demand.edges)[series]
    gaps = bands.mean_gaps / demand.mean_gaps[series]
    alike = (np.maximum(gaps, 1 / gaps) < _MEAN_GAP_RATIO) & (not rules.has_spans)
    alike &= np.maximum(samples, periods) < STEP_RATIO * np.minimum(samples, periods)
    suspect = ~alike & (samples > 1) & (rules.aggregate != "instant")
    if not suspect.any():
        return pd.DataFrame()
    step, sampled = _band_steps(bands, suspect, timezone, rules), demand.steps(series, suspect)
    finer = (step >= STEP_RATIO * sampled.usual) & (rules.aggregate is None)
    # Demand with gaps is not of another length, so it must keep to the longer step.
    coarser = sampled.regular & (sampled.usual >= STEP_RATIO * step)
    is_guess = (periods == 1) & (not rules.has_spans)
    found = np.flatnonzero(suspect & (finer | coarser & ~is_guess))
    cause = np.where(is_guess, Cause.UNKNOWN_LENGTH, Cause.PERIOD_LENGTH)
    facts = {"band_step": step, "demand_step": sampled.usual, "cause": cause}
    return pd.DataFrame(facts).take(found)


def _band_steps(bands: BandPeriods, wanted: Flags, timezone: str, rules: Rules) -> Floats:
    """The longest that each `wanted` timeline's periods may be, or NaN.

    That is `period_length`, or else the step that the bands keep to, or else their shortest gap. A lone
    band at midnight may be for the day, or for the month on its first or last day.
    """
    if rules.period_length:
        return np.full(len(wanted), float(parse_length(rules.period_length)))
    steps = bands.steps(wanted)
    step = np.where(steps.regular, steps.usual, steps.least)
    if rules.aggregate and rules.has_spans:
        # The periods are already cut, and each actual is for one of them.
        length = period_lengths(bands, timezone, rules)
        return np.where(np.isnan(length), step, length)
    if len(lone := np.flatnonzero(wanted & (bands.timelines.lengths == 1))):
        labels = bands.period.values[bands.period.codes[bands.timelines.starts[lone]]]
        clocks = calendar_clocks(labels, timezone)[0]
        days = pd.DatetimeIndex(clocks.view("M8[us]"))
        longest = np.where(days.is_month_start | days.is_month_end, MONTH, DAY)
        step[lone] = np.where(clocks % DAY == 0, longest, np.nan)
    return step


def _lasts_days(bands: BandPeriods, demand: Demand, timezone: str, rules: Rules) -> Flags:
    """Whether each timeline's periods are a day or longer."""
    wanted = ~(bands.mean_gaps < DAY / 2)
    long = _band_steps(bands, wanted, timezone, rules) >= DAY
    if rules.aggregate == "instant" and not rules.period_length:
        # A band for one hour of each day is not for a day.
        long &= ~(demand.steps(bands.timeline_series, long).usual < DAY)
    return long


def calendar_leads(
    bands: BandPeriods, demand: Demand, period: Coded, issue: Coded, timezone: str, rules: Rules
) -> Ints | None:
    """The days from each band's date of issue to its period's date, as `ForecastRows.calendar` gives them."""
    untimed = issue.values == NO_TIME
    if untimed.all() or not (daily := _lasts_days(bands, demand, timezone, rules)).any():
        return None
    clocks, is_local = calendar_clocks(period.values, timezone)
    times = np.where(untimed, 0, issue.values)
    local = local_times(times, timezone).to_numpy("M8[us]").view(np.int64)
    dates = (np.stack([times, local]) // DAY).astype(np.int32)
    days = (clocks // DAY).astype(np.int32)[period.codes]
    days -= dates[is_local.view(np.int8)[period.codes], issue.codes]
    days[untimed[issue.codes] | ~daily[bands.timeline_of_row]] = NO_DAYS
    return days
