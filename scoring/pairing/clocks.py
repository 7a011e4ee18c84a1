"""Periods on the calendar: how long they are, when they start and end, and how many days ahead they lie."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Coded, Flags, Floats, Ints, code_values, group_by
from scoring.pairing.timelines import BandPeriods
from scoring.schema.conversion import Times, clock_readings
from scoring.schema.periods import DAY, HOUR, MONTH, WEEK, parse_length
from scoring.schema.rules import Rules

ONE_MONTH = np.timedelta64(1, "M")


def local_times(times: Ints, timezone: str) -> pd.DatetimeIndex:
    """What the zone's clocks show at each instant."""
    return pd.DatetimeIndex(times.astype("M8[us]"), tz="UTC").tz_convert(timezone).tz_localize(None)


def first_instants(clocks: Times, timezone: str) -> Ints:
    """When the zone's clocks first show each time, day or month."""
    return clock_readings(clocks.astype("M8[us]"), timezone)[0].view(np.int64)


def _label_clocks(labels: Ints, timezone: str) -> Ints:
    """As `local_times`, but a day's first instant is its midnight, even where the clocks skip that."""
    clocks = local_times(labels, timezone).to_numpy("M8[us]")
    days = clocks.astype("M8[D]")
    return np.where(first_instants(days, timezone) == labels, days, clocks).view(np.int64)


def _calendar_clocks(labels: Ints, timezone: str) -> tuple[Ints, Flags]:
    """Each label as its calendar has it, and whether that is the local one.

    Days and months follow the local clocks, unless they are stamped at midnight in UTC only.
    """
    clocks = _label_clocks(labels, timezone)
    is_local = (clocks % DAY == 0) | (labels % DAY != 0)
    return np.where(is_local, clocks, labels), is_local


def _may_name_a_month(clocks: Ints) -> Flags:
    """Whether each is midnight on the first or the last day of a month."""
    days = pd.DatetimeIndex(clocks.view("M8[us]"))
    return (clocks % DAY == 0) & (days.is_month_start | days.is_month_end)


def period_lengths(bands: BandPeriods, timezone: str, rules: Rules) -> Floats:
    """How long each timeline's periods are: `period_length`, or else its step. NaN if that is unclear.

    A month holds one monthly period, which has no step. It is known by being the agent's only period
    for the series, and on the month's first or last day.
    """
    if rules.period_length:
        return np.full(len(bands.lengths), float(parse_length(rules.period_length)))
    steps, alone = bands.steps, bands.lengths == 1
    clear = steps.regular | (steps.short <= DAY) | (steps.short == WEEK)
    monthly = alone & _may_name_a_month(_label_clocks(bands.period.values, timezone))[bands.first_periods]
    return np.select([monthly, clear], [MONTH, steps.short], np.nan)


def longest_lengths(bands: BandPeriods, timezone: str, rules: Rules) -> Floats:
    """The longest that each timeline's periods may be, or NaN.

    Unless the rules settle it, that is the step that the bands keep to, or else their shortest gap. A lone
    band at midnight may be for the day, or for the month on its first or last day.
    """
    step = np.where(bands.steps.regular, bands.steps.usual, bands.steps.least)
    if rules.has_spans or rules.period_length:
        length = period_lengths(bands, timezone, rules)
        return np.where(np.isnan(length), step, length)
    if (alone := bands.lengths == 1).any():
        clocks = _calendar_clocks(bands.period.values, timezone)[0][bands.first_periods[alone]]
        step[alone] = np.select([_may_name_a_month(clocks), clocks % DAY == 0], [MONTH, DAY], np.nan)
    return step


def period_spans(bands: BandPeriods, lengths: Floats, by_end: bool, timezone: str) -> tuple[Ints, Ints]:
    """Each entry's first instant and the next period's, by the `lengths` of the timelines."""
    kind = code_values(np.nan_to_num(lengths).astype(int))
    span = group_by(length=Coded(bands.timelines.repeat(kind.codes), kind.values), label=bands.period)
    length, labels = span.values.to_numpy().T
    in_days, in_months = ((length > 0) & (length % unit == 0) for unit in (DAY, MONTH))
    clocks, is_local = _calendar_clocks(labels, timezone)
    is_local &= in_days | in_months
    clocks = np.where(is_local, clocks, labels)
    # A period of whole days that is labelled by its end includes the day of its label.
    start, months = clocks - by_end * (length - DAY * in_days), length // MONTH
    first_month = clocks.view("M8[us]").astype("M8[M]") - by_end * (months - 1) * ONE_MONTH

    def instants(by_clock: Ints, by_month: Times) -> Ints:
        edge = np.where(in_months, by_month, by_clock.view("M8[us]"))
        return np.where(is_local, first_instants(edge, timezone), edge.view(np.int64))[span.codes]

    return instants(start, first_month), instants(start + length, first_month + months * ONE_MONTH)


def meeting_spans(bands: BandPeriods, lengths: Floats, by_end: bool, timezone: str) -> tuple[Ints, Ints]:
    """As `period_spans`, but days and weeks meet even if their dates move by an hour, as in another zone."""
    (start, end), length = period_spans(bands, lengths, by_end, timezone), bands.timelines.repeat(lengths)
    is_off = (start[1:] != end[:-1]) & (np.abs(start[1:] - end[:-1]) <= HOUR) & ~(length[1:] % DAY > 0)
    earlier = np.setdiff1d(np.flatnonzero(is_off), bands.edges - 1)
    # Of the two edges, the one that is nearer to its date stands.
    edge = np.where(by_end & (length[earlier] > DAY), end[earlier], start[earlier + 1])
    end[earlier], start[earlier + 1] = edge, edge
    return start, end


def calendar_days(start: Coded, issue: Coded, timezone: str) -> Ints:
    """The days from each date of issue to its period's first, on the period's own calendar."""
    clocks, is_local = _calendar_clocks(start.values, timezone)
    times = np.where(issue.values == NO_TIME, 0, issue.values)
    local = local_times(times, timezone).to_numpy("M8[us]").view(np.int64)
    dates = (np.stack([times, local]) // DAY).astype(np.int32)
    issued = dates[is_local.view(np.int8)[start.codes], issue.codes]
    return (clocks // DAY).astype(np.int32)[start.codes] - issued
