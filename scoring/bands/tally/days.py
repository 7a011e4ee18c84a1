"""Each promise's misses by local day: what the daily watch keeps of a month."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Key, combine, compact, totals
from scoring.pairing.scored import ScoredBands

# Positions are summed as whole hundredths, so that the order of the rows cannot change a sum.
POSITION_STEPS = 100
_DAY_NUMBERS = 32


def band_position(low: Floats, high: Floats, actual: Floats) -> Floats:
    """Where each actual lies: −1 at or below the band, 1 at or above it. An upper bound starts at 0."""
    unbounded = np.isneginf(low)
    if unbounded.any():
        low = np.where(unbounded, high - np.abs(high), low)
    position = (2 * actual - low - high) / (high - low)
    return np.nan_to_num(position.clip(-1, 1, out=position), copy=False)


def day_sums(bands: ScoredBands, promise: Key, timezone: str) -> pd.DataFrame:
    """A row per promise and day of the month. `promise` has an entry per scored row."""
    days = pd.to_datetime(bands.period.values, unit="us", utc=True).tz_convert(timezone).day
    day = Key(days.to_numpy(np.int8, na_value=0)[bands.period.codes], _DAY_NUMBERS)
    step = compact(combine(promise, day))
    missed = np.flatnonzero(~bands.covered)
    above = bands.actual[missed] >= bands.high[missed]
    position = np.rint(POSITION_STEPS * band_position(bands.low, bands.high, bands.actual))
    return pd.DataFrame(
        {
            "promise": (step.values // _DAY_NUMBERS).astype(np.int32),
            "day": (step.values % _DAY_NUMBERS).astype(np.int16),
            "periods": totals(step),
            "under_provisioned": totals(step.take(missed[above])),
            "over_provisioned": totals(step.take(missed[~above])),
            "position": totals(step, position).astype(np.int64),
        }
    )
