"""A sample of any size as sixteen of its values, most of them from the tails.

Samples of up to sixteen are kept whole, and a month of days keeps its four highest and four lowest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scoring.arrays.codes import Floats, Ints
from scoring.arrays.segments import Segments

Singles = NDArray[np.float32]
# Stored results depend on this and on `_kept_ranks`.
KEPT = 16
# Values are rounded to eleven binary digits, which halves their size in the store.
PRECISION = 2.0**-11
_MOST_RESTORED = 20_000


def _kept_ranks(sizes: Ints) -> Ints:
    """A row of rising ranks, from 1, for each size of sample. They are the same counted from either end."""
    place, size = np.arange(KEPT // 2) / (KEPT - 1), sizes[:, None]
    evenly = (np.clip(size, 1, KEPT) - 1) * place
    lower = 1 + np.round(evenly + np.maximum(size - KEPT, 0) * np.sin(np.pi / 2 * place) ** 2).astype(int)
    return np.hstack([lower, size + 1 - lower[:, ::-1]])


def sketch(samples: Segments, values: Singles) -> Singles:
    """The kept values of each sample, with a row per rank and a column per sample."""
    kept = np.empty((KEPT, len(samples)), dtype=np.float32)
    for chosen, matrix in samples.rectangles(values):
        kept[:, chosen] = np.sort(matrix)[:, _kept_ranks(np.array([matrix.shape[1]]))[0] - 1].T
    fraction, exponent = np.frexp(kept)
    return np.ldexp(np.round(fraction / PRECISION) * PRECISION, exponent)


def restore_values(kept: Floats, sizes: Ints) -> Floats:
    """The values of some samples together, from a row of kept values for each. Of very many, a random few.

    Those that were not kept are taken to be evenly spaced.
    """
    ranks, total = _kept_ranks(sizes) + (np.cumsum(sizes) - sizes)[:, None], int(sizes.sum())
    wanted = 1 + np.random.default_rng(0).choice(total, min(total, _MOST_RESTORED), replace=False)
    return np.interp(wanted, ranks.ravel(), kept.ravel())


@dataclass(frozen=True)
class Sketches:
    """Several months of several series.

    Attributes:
        values: By rank, month and series.
        sizes: Each sample's size, by month and series. 0 where there is none.
    """

    values: Singles
    sizes: Ints

    def take(self, series: Ints) -> "Sketches":
        return Sketches(self.values.take(series, axis=2), self.sizes[:, series])

    def negated(self) -> "Sketches":
        return Sketches(-self.values[::-1], self.sizes)

    @property
    def medians(self) -> Floats:
        middle = self.values[KEPT // 2 - 1 : KEPT // 2 + 1].mean(axis=0, dtype=float)
        return np.where(self.sizes > 0, middle, np.nan)

    @cached_property
    def _ranks(self) -> tuple[Singles, Ints]:
        """The ranks of every distinct size, end to end, and where each sample's begin."""
        sizes, each = np.unique(self.sizes, return_inverse=True)
        return _kept_ranks(sizes).astype(np.float32).ravel(), KEPT * each.ravel()

    def count_above(self, limits: Floats) -> Singles:
        """How many of each sample exceed its series' limit. Those not kept are taken to be evenly spaced."""
        limit = np.broadcast_to(limits.astype(np.float32), self.sizes.shape).ravel()
        values, (ranks, first) = self.values.reshape(KEPT, -1), self._ranks
        passed = (values <= limit).sum(axis=0, dtype=np.int8)
        under, over, sample = np.maximum(passed - 1, 0), np.minimum(passed, KEPT - 1), np.arange(len(limit))
        start, rank = values[under, sample], ranks[first + under]
        # Past either end there is no gap to divide by, and no rank to add.
        part = (limit - start) / np.where(under == over, np.inf, values[over, sample] - start)
        within = (rank + np.floor((ranks[first + over] - rank) * part)) * (passed > 0)
        return np.maximum(self.sizes.astype(np.float32) - within.reshape(self.sizes.shape), 0)
