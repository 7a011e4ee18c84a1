"""How far ahead the scored bands were issued."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import (
    MICROSECONDS_PER_HOUR,
    NO_TIME,
    Coded,
    Key,
    code_values,
    group_by,
    sum_by,
    totals,
)
from scoring.arrays.segments import Segments
from scoring.pairing.reasons import lead_times

# Each lead time's name, and the hours at which it starts.
LEAD_HOURS = {"0–1h": 0, "1–6h": 1, "6–24h": 6, "1–2d": 24, "2–7d": 48, "1–2w": 168, "2–4w": 336, "4w+": 672}
LEAD_TIMES = ("not given", "after the start", *LEAD_HOURS)


def code_leads(period: Coded, issue: Coded) -> Coded:
    """Each row's microseconds from issue to period, or `NO_TIME`."""
    if (issue.values == NO_TIME).all():
        return issue
    codes, values = code_values(lead_times(period, issue))
    return Coded(codes.astype(np.int32), values)


def lead_time_codes(lead: Coded) -> Coded:
    """Each row's lead time. The values are places in `LEAD_TIMES`."""
    starts = [NO_TIME + 1, *(hours * MICROSECONDS_PER_HOUR for hours in LEAD_HOURS.values())]
    places, codes = np.unique(np.searchsorted(starts, lead.values, side="right"), return_inverse=True)
    return Coded(codes.astype(np.int8)[lead.codes], places.astype(np.int16))


def count_leads(agent_level: Key, lead: Coded) -> pd.DataFrame:
    """Count rows by `agent_level` and lead in `minutes`. From two hours on, leads are rounded to the hour."""
    groups = group_by(agent_level=agent_level, lead=lead)
    counts = groups.values.assign(count=totals(groups))[groups.values["lead"] != NO_TIME]
    hours = counts.pop("lead") / MICROSECONDS_PER_HOUR
    minutes = np.where(abs(hours) < 2, np.round(60 * hours), 60 * np.round(hours)).astype(np.int64)
    return sum_by(counts.assign(minutes=minutes), ["agent_level", "minutes"])


def typical_leads(leads: pd.DataFrame) -> pd.Series:
    """By `agent_level`, the median of `count_leads` in hours: the shorter of two middle ones."""
    each = Segments.of(leads["agent_level"].to_numpy())
    counts = leads["count"].to_numpy()
    running = np.cumsum(counts)
    middle = np.searchsorted(running, (running - counts)[each.starts] + each.sum(counts) / 2)
    return pd.Series(leads["minutes"].to_numpy()[middle] / 60, leads["agent_level"].to_numpy()[middle])
