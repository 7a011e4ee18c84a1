"""How sure it is that one agent's losses are lower than another's.

This is Diebold and Mariano's (1995) test of the summed differences. Their long-run variance is estimated from
the slowest cosine terms, with Student's t for their number (Lazarus, Lewis, Stock and Watson, 2018).
"""

import numpy as np
from scipy import special

from scoring.arrays.codes import Floats
from scoring.formulas.coverage_bounds import cosine_waves

# Losses stay alike for longer than misses do, so fewer terms are safe than for the coverage bounds.
_MOST_TERMS = 8
_CONFIDENCE = 0.95


@np.errstate(all="ignore")
def ratio_margins(losses: Floats, sums: Floats) -> Floats:
    """For each two agents, the factor by which the ratio of their `sums` may be off either way, at 95%.

    It is exp(t × the difference's standard error / the logarithmic mean of the two sums), so the ratio's
    interval excludes 1 exactly when the test rejects.

    Args:
        losses: A row per agent and a column per period, in time order. What all rows share cancels out.
        sums: Each agent's total loss.

    Returns:
        A square matrix. With a single period it is NaN.
    """
    agents, periods = losses.shape
    if periods < 2:
        return np.full((agents, agents), np.nan)
    terms = int(np.clip(round(0.3 * periods ** (2 / 3)), 1, _MOST_TERMS))
    slow = losses @ cosine_waves(periods, terms)
    standard_error = np.sqrt(2 * np.square(slow[:, None] - slow).mean(axis=2))
    logarithmic_mean = sums * special.exprel(np.log(sums[:, None] / sums))
    return np.exp(special.stdtrit(terms, (1 + _CONFIDENCE) / 2) * standard_error / logarithmic_mean)
