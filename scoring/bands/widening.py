"""The widening factor: by how much bands must be scaled about their midpoints to keep the promise.

A row's *factor* is the least factor at which it is covered. Factors are kept as a histogram with bins
0.5% wide, so that months can be merged without their rows.
"""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, Key, combine, count_keys
from scoring.arrays.segments import Segments
from scoring.pairing.scored import ScoredBands

# Bin b holds the factors up to _GROWTH ** b. Stored results depend on these three.
_GROWTH = 1.005
FIRST_BIN = -924  # a hundredth, or less
LAST_BIN = 2770  # over a million, as when a band without width is missed


def factor_bins(pairs: ScoredBands) -> Ints:
    """Each row's bin. Covered rows are in the bins up to 0."""
    factor = np.abs(2 * pairs.actual - pairs.low - pairs.high)
    factor /= pairs.high - pairs.low
    unbounded = np.isneginf(pairs.low)
    if unbounded.any():
        # An upper bound has no midpoint, so it is scaled from 0. That cannot raise one that is not above 0.
        unscalable = np.where(pairs.covered, 1, np.inf)
        factor = np.where(unbounded, np.where(pairs.high > 0, pairs.actual / pairs.high, unscalable), factor)
    bins = np.log(factor, out=factor)
    bins /= np.log(_GROWTH)
    missed = np.flatnonzero(~pairs.covered)
    if_missed = np.maximum(np.fmin(np.ceil(bins, out=bins)[missed], LAST_BIN), 1)
    np.minimum(np.fmax(bins, FIRST_BIN, out=bins), 0, out=bins)
    bins[missed] = if_missed
    return bins.astype(np.int16)


def count_factors(pairs: ScoredBands, promise: Key) -> pd.DataFrame:
    """Each promise's histogram. `promise` has an entry per scored row."""
    bins = Key(factor_bins(pairs) - FIRST_BIN, LAST_BIN - FIRST_BIN + 1)
    filled, count = count_keys(combine(promise, bins))
    promises, places = np.divmod(filled, bins.size)
    columns = {"promise": promises.astype(np.int32), "bin": (places + FIRST_BIN).astype(np.int16)}
    return pd.DataFrame(columns | {"count": count.astype(np.int32)}, copy=False)


def conformal_bins(histograms: Segments, bins: Ints, counts: Ints, target_pct: Floats) -> Floats:
    """The bin of each histogram's ⌈(n + 1) × target⌉-th factor. NaN with too few, or if none helps."""
    total = histograms.sum(counts)
    rank = np.ceil(np.round((total + 1) * target_pct / 100, 9))
    running = np.cumsum(counts)
    before = (running - counts)[histograms.starts]
    found = bins[np.searchsorted(running, before + np.minimum(rank, total))]
    return np.where((rank <= total) & (found < LAST_BIN), found, np.nan)


def bin_factor(bins: Floats) -> Floats:
    """The largest factor in each bin: 1.005 to the power of its number."""
    return np.round(_GROWTH**bins, 4)
