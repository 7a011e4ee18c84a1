"""Periods on the calendar: what the clocks show at a label, and when its period starts and ends."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Ints, code_values, combine, compact
from scoring.schema.conversion import Times, clock_readings
from scoring.schema.periods import DAY, MONTH

ONE_MONTH = np.timedelta64(1, "M")


def local_times(times: Ints, timezone: str) -> pd.DatetimeIndex:
    """What the zone's clocks show at each instant."""
    return pd.to_datetime(times, unit="us", utc=True).tz_convert(timezone).tz_localize(None)


def first_instants(clocks: Times, timezone: str) -> Ints:
    """When the zone's clocks first show each time, day or month."""
    return clock_readings(clocks.astype("M8[us]"), timezone)[0].view(np.int64)


def label_clocks(labels: Ints, timezone: str) -> Ints:
    """As `local_times`, but a day's first instant is its midnight, even where the clocks skip that."""
    clocks = local_times(labels, timezone).to_numpy("M8[us]")
    days = clocks.astype("M8[D]")
    return np.where(first_instants(days, timezone) == labels, days, clocks).view(np.int64)


def calendar_clocks(labels: Ints, timezone: str) -> tuple[Ints, Flags]:
    """Each label as its calendar has it, and whether that is the local one.

    Days and months follow the local clocks, unless they are stamped at midnight in UTC only.
    """
    clocks = label_clocks(labels, timezone)
    is_local = (clocks % DAY == 0) | (labels % DAY != 0)
    return np.where(is_local, clocks, labels), is_local


def may_name_a_month(clocks: Ints) -> Flags:
    """Whether each is midnight on the first or the last day of a month."""
    days = pd.DatetimeIndex(clocks.view("M8[us]"))
    return (clocks % DAY == 0) & (days.is_month_start | days.is_month_end)


def period_spans(period: Coded, length: Ints, by_end: bool, timezone: str) -> tuple[Coded, Coded]:
    """Each period's first instant and the next one's, with the same codes. `by_end`: a label is its end."""
    lengths = code_values(length)
    span = compact(combine(lengths, period))
    length_codes, period_codes = np.divmod(span.values, max(len(period.values), 1))
    labels, length = period.values[period_codes], lengths.values[length_codes]
    in_days, in_months = ((length > 0) & (length % unit == 0) for unit in (DAY, MONTH))
    clocks, is_local = calendar_clocks(labels, timezone)
    is_local &= in_days | in_months
    clocks = np.where(is_local, clocks, labels)
    # A period of whole days that is labelled by its end includes the day of its label.
    start = clocks - by_end * (length - DAY * in_days)
    months = length // MONTH
    first_month = clocks.view("M8[us]").astype("M8[M]") - by_end * (months - 1) * ONE_MONTH

    def instants(by_clock: Ints, by_month: Times) -> Coded:
        edge = np.where(in_months, by_month, by_clock.view("M8[us]"))
        return Coded(span.codes, np.where(is_local, first_instants(edge, timezone), edge.view(np.int64)))

    return instants(start, first_month), instants(start + length, first_month + months * ONE_MONTH)
