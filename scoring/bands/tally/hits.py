"""How many bands were scored and covered in each period, over all series."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Ints, Key, combine, compact
from scoring.bands.tally.leads import lead_time_codes
from scoring.pairing.scored import ScoredBands

HIT_KEYS = ["promise", "lead_time", "period"]
_PEAK_SHARE = 0.1


def at_peak(bands: ScoredBands) -> Flags:
    """The highest tenth of each cell's forecasts. Choosing by the actual would bias coverage down."""
    forecast = np.where(np.isneginf(bands.low), bands.high, (bands.low + bands.high) / 2)
    threshold = np.empty(len(bands.cells))
    for cells, matrix in bands.cells.rectangles(forecast):
        place = int(matrix.shape[1] * (1 - _PEAK_SHARE))
        threshold[cells] = np.partition(matrix, place)[:, place]
    # A flat forecast has no peak.
    threshold = np.maximum(threshold, np.nextafter(bands.cells.min(forecast), np.inf))
    return forecast >= bands.cells.repeat(threshold)


def count_hits(bands: ScoredBands, promise: Key, lead: Coded, parts: dict[str, Flags | None]) -> pd.DataFrame:
    """A row per promise, lead time and period.

    Args:
        promise, lead: Each row's.
        parts: Which rows to count, or None for all. The name goes before `periods` and `covered`.
    """
    lead_time = lead_time_codes(lead)
    step = compact(combine(promise, lead_time, bands.period))
    keys, missed = _keys(step.values, lead_time, bands.period), ~bands.covered

    def count(rows: Flags | None) -> Ints:
        codes = step.codes if rows is None else step.codes[np.flatnonzero(rows)]
        return np.bincount(codes, minlength=len(step.values)).astype(np.int32)

    counts = {}
    for name, rows in parts.items():
        counts[f"{name}periods"] = periods = count(rows)
        counts[f"{name}covered"] = periods - count(missed if rows is None else rows & missed)
    return pd.DataFrame(keys | counts, copy=False)


def _keys(steps: Ints, lead_time: Coded, period: Coded) -> dict[str, object]:
    """The `HIT_KEYS` that were combined into the steps."""
    others, periods = np.divmod(steps, max(len(period.values), 1))
    lead_times = max(len(lead_time.values), 1)
    return {
        "promise": (others // lead_times).astype(np.int32),
        "lead_time": lead_time.values.astype(np.int16)[others % lead_times],
        "period": Coded(periods, period.values).categorical(),
    }


def no_hits() -> pd.DataFrame:
    """The frame that `count_hits` gives for one unnamed part, without rows."""
    nothing = np.zeros(0, np.int32)
    period = pd.Categorical.from_codes(nothing, pd.Index([], dtype=np.int64))
    keys = {"promise": nothing, "lead_time": nothing.astype(np.int16), "period": period}
    return pd.DataFrame(keys | {"periods": nothing, "covered": nothing})
