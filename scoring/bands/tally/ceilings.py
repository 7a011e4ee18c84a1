"""Actuals that pile up at their series' highest value, as demand does where capacity caps it."""

import numpy as np

from scoring.arrays.codes import Ints
from scoring.arrays.segments import Segments
from scoring.pairing.scored import ScoredBands

# A pile has this many periods, this share of the month, and this many times those of the next value down.
_LEAST_PERIODS, _LEAST_SHARE, _LEAST_RATIO = 3, 0.02, 3
# Whole numbers up to this repeat by nature.
_SMALL_COUNT = 20


def ceiling_periods(bands: ScoredBands) -> Ints:
    """Each sequence's covered rows at such a ceiling. Demand may have passed the band there, unseen.

    A constant series has no ceiling. One with only two or three values has one only where it lies on
    `high`, which is where capacity is usually held. Rows known to be at capacity are left out.
    """
    series, actual = bands.demand["pool"].to_numpy(), bands.demand["actual"].to_numpy()
    by_series, sequences = Segments.of(series), bands.sequences
    top = by_series.max(actual)
    is_top = actual == by_series.repeat(top)
    at_top = by_series.sum(is_top)
    piled = (at_top >= np.maximum(_LEAST_PERIODS, _LEAST_SHARE * by_series.lengths)) & (
        at_top < by_series.lengths
    )
    if not piled.any():
        return np.zeros(len(sequences), np.int64)
    piled &= (top > _SMALL_COUNT) | by_series.max(actual % 1 > 0)
    at_next = by_series.sum(actual == by_series.repeat(by_series.max(np.where(is_top, -np.inf, actual))))
    stands_out = (at_top >= _LEAST_RATIO * at_next) & (by_series.lengths - at_top - at_next >= _LEAST_PERIODS)
    of_sequence = np.searchsorted(series[by_series.starts], bands.pool)
    hidden = (bands.actual == sequences.repeat(top[of_sequence])) & bands.covered & ~bands.at_capacity
    on_high = (
        sequences.sum(hidden & (bands.actual == bands.high) & (bands.low < bands.high)) >= _LEAST_PERIODS
    )
    return sequences.sum(hidden) * (piled[of_sequence] & (stands_out[of_sequence] | on_high))
