"""How many bands were scored and covered over all series: in each period, and on each local day."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, Key, group_by, totals
from scoring.bands.tally.leads import lead_time_codes
from scoring.pairing.scored import ScoredBands

HIT_KEYS = ["agent_level", "lead_time", "period"]
# Positions are summed as whole hundredths, so that the order of the rows cannot change a sum.
POSITION_STEPS = 100
_PEAK_SHARE = 0.1


def count_hits(bands: ScoredBands, agent_level: Key, lead: Coded, **subsets: Flags) -> pd.DataFrame:
    """Count `periods` and `covered` by `HIT_KEYS`, and each subset of the rows too, as in `peak_periods`."""
    period = Key(bands.period.codes, len(bands.period.values))
    groups = group_by(agent_level=agent_level, lead_time=lead_time_codes(lead), period=period)
    missed = ~bands.covered

    def count(rows: Flags) -> np.ndarray:
        return totals(groups.take(np.flatnonzero(rows))).astype(np.int32)

    hits = groups.values.assign(period=Coded(groups.values["period"], bands.period.values).categorical())
    hits["periods"] = totals(groups).astype(np.int32)
    hits["covered"] = hits["periods"] - count(missed)
    for name, rows in subsets.items():
        hits[f"{name}_periods"] = count(rows)
        hits[f"{name}_covered"] = hits[f"{name}_periods"] - count(rows & missed)
    return hits


def at_peak(bands: ScoredBands) -> Flags:
    """The highest tenth of each sequence's forecasts. Choosing by the actual would bias coverage down."""
    forecast = np.where(np.isneginf(bands.low), bands.high, (bands.low + bands.high) / 2)
    threshold = np.empty(len(bands.sequences))
    for sequences, matrix in bands.sequences.rectangles(forecast):
        place = int(matrix.shape[1] * (1 - _PEAK_SHARE))
        threshold[sequences] = np.partition(matrix, place)[:, place]
    # A flat forecast has no peak.
    threshold = np.maximum(threshold, np.nextafter(bands.sequences.min(forecast), np.inf))
    return forecast >= bands.sequences.repeat(threshold)


def local_days(bands: ScoredBands, timezone: str) -> Ints:
    """Each row's day of the month."""
    days = pd.to_datetime(bands.period.values, unit="us", utc=True).tz_convert(timezone).day
    return days.to_numpy(np.int8, na_value=0)[bands.period.codes]


def count_days(bands: ScoredBands, agent_level: Key, timezone: str) -> pd.DataFrame:
    """The misses by `agent_level` and day of the month, which is what the daily watch keeps of a month."""
    groups = group_by(agent_level=agent_level, day=Key(local_days(bands, timezone), 32))
    missed = np.flatnonzero(~bands.covered)
    above = bands.actual[missed] >= bands.high[missed]
    position = np.rint(POSITION_STEPS * band_position(bands.low, bands.high, bands.actual))
    return groups.values.assign(
        periods=totals(groups),
        under_provisioned=totals(groups.take(missed[above])),
        over_provisioned=totals(groups.take(missed[~above])),
        position=totals(groups, position).astype(np.int64),
    )


def band_position(low: Floats, high: Floats, actual: Floats) -> Floats:
    """Where each actual lies: −1 at or below the band, 1 at or above it. An upper bound starts at 0."""
    if (unbounded := np.isneginf(low)).any():
        low = np.where(unbounded, high - np.abs(high), low)
    position = (2 * actual - low - high) / (high - low)
    return np.nan_to_num(position.clip(-1, 1, out=position), copy=False)
