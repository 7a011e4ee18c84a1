"""How sure a coverage figure is, when misses cluster in time and across series.

The method is Korn and Graubard's (1998): Clopper–Pearson bounds at an effective number of periods. That
number comes from the long-run variance of the hits per period, estimated from their slowest cosine terms.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from scoring.arrays.codes import Flags, Floats, Ints
from scoring.arrays.segments import Segments

_MOST_TERMS = 16
# Matrix products may differ in their last digits from one machine or batch size to the next.
_DECIMALS = 9


@dataclass(frozen=True)
class Sample:
    """Coverage counts with what is known of their dependence, for any number of samples at once.

    Attributes:
        design_effect: How many scored rows are worth one independent row. At least 1.
        terms: The cosine terms behind that estimate: its degrees of freedom. Infinite if none was needed.
    """

    periods: Ints
    covered: Ints
    design_effect: Floats
    terms: Floats

    def take(self, samples: Ints | Flags) -> "Sample":
        return Sample(*(values[samples] for values in vars(self).values()))

    def lower(self, alpha: Floats | float = 0.05) -> Floats:
        """A one-sided bound on the true coverage: the quantile of Beta(k, n − k + 1) at `alpha`."""
        hits, misses = self._effective_counts(alpha)
        return np.where(self.covered == 0, 0, special.betaincinv(hits, misses + 1, alpha)).round(_DECIMALS)

    def upper(self, alpha: Floats | float = 0.05) -> Floats:
        """The other bound: Beta(k + 1, n − k) at 1 − `alpha`."""
        hits, misses = self._effective_counts(alpha)
        bound = special.betaincinv(hits + 1, misses, 1 - alpha)
        return np.where(self.covered == self.periods, 1, bound).round(_DECIMALS)

    def _effective_counts(self, alpha: Floats | float) -> tuple[Floats, Floats]:
        """k and n − k, where n = periods / design effect × (z / t)², of the normal and Student quantiles."""
        # t is slow to find, so it is found once for each distinct pair, which a complex number can hold.
        pairs, each = np.unique(self.terms + 1j * alpha, return_inverse=True)
        shrink = (special.ndtri(alpha) / special.stdtrit(pairs.real, pairs.imag)[each]) ** 2
        size = self.periods / self.design_effect * shrink
        hits = size * (self.covered / self.periods)
        return hits, size - hits

    def chance_if_honest(self, promise: Floats) -> Floats:
        """The p-value: how often an agent that keeps `promise` (0–1) covers this little or less.

        It is the binomial tail at the effective size, made a normal score and read off Student's t, to
        allow for the design effect being an estimate.
        """
        size = self.periods / self.design_effect
        hits = size * (self.covered / self.periods)
        exact = np.where(self.covered == self.periods, 1, special.betainc(size - hits, hits + 1, 1 - promise))
        return special.stdtr(self.terms, special.ndtri(exact))


def cosine_waves(length: int, terms: int) -> Floats:
    """The slowest cosines over `length` periods, a column each. A constant has no part in them."""
    return np.cos(np.outer(np.arange(0.5, length), np.arange(1, terms + 1)) * np.pi / length)


def measure_sample(sequences: Segments, periods: Ints, covered: Ints) -> Sample:
    """Estimate how much each sequence's misses cluster.

    With e the hits of a period less those expected at the sequence's coverage c, the variance of all its
    hits is the mean of 2 (Σ e·cos(π j (t − ½) / T))² over j = 1 … T/4, at most 16: the equal-weighted
    cosine estimate of a long-run variance. The design effect is that over n c (1 − c).

    Args:
        sequences: The rows of each sequence, in time order. A row is a period.
        periods: How many bands were scored in each row.
        covered: How many of them were covered.
    """
    total, hits = sequences.sum(periods), sequences.sum(covered)
    coverage = hits / total
    terms = np.clip(np.round(sequences.lengths / 4), 1, _MOST_TERMS)
    surprise = sequences.repeat(-coverage)
    surprise *= periods
    surprise += covered
    variance_of_hits = np.zeros(len(sequences))
    for runs, matrix in sequences.rectangles(surprise):
        waves = cosine_waves(matrix.shape[1], terms[runs[0]])
        variance_of_hits[runs] = 2 * np.square(matrix @ waves).mean(axis=1)
    # With no variation to learn from, count each period as one row, however many it holds.
    unknown = (hits == 0) | (hits == total) | (sequences.lengths == 1)
    if_independent = np.where(unknown, 1, total * coverage * (1 - coverage))
    design_effect = np.where(unknown, total / sequences.lengths, variance_of_hits / if_independent)
    return Sample(total, hits, np.maximum(design_effect, 1), np.where(unknown, np.inf, terms))
