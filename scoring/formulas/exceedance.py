"""How likely the next error is to reach a size, going by past errors that overlap and may be cut short."""

import numpy as np

from scoring.arrays.codes import Flags, Floats


class Exceedance:
    """The estimate of Kaplan and Meier (1958), with a conformal margin and an exponential tail.

    Of n errors of equal weight that do not overlap, the i-th largest is passed with the chance i / (n + 1),
    as in split conformal prediction. Beyond the largest, the chance falls off as the upper half's does.

    Args:
        errors: At least one.
        weights: How much each counts, in any unit.
        is_lower_bound: Which of them would have been larger, had nothing capped them.
        overlap: How many errors one event shows in. A rank then falls, on average, in the middle of those.
    """

    def __init__(self, errors: Floats, weights: Floats, is_lower_bound: Flags, overlap: float) -> None:
        order = np.argsort(errors)
        self._errors, count = errors[order], len(errors)
        # Scaled to add up to the number of equal errors that they are worth.
        weights = weights[order] * weights.sum() / (weights @ weights)
        hazard = weights * ~is_lower_bound[order] / (weights[::-1].cumsum()[::-1] + (overlap + 1) / 2)
        # The chance of passing none of them, the smallest, and so on.
        self._chances = np.append(1, np.cumprod(1 - hazard))
        upper_half = self._errors[count // 2 :]
        self._tail = max(float(np.mean(upper_half - upper_half[0])), np.finfo(float).eps)

    def chance_of(self, sizes: Floats) -> Floats:
        """The chance that the next error is at least each size."""
        beyond = np.maximum(sizes - self._errors[-1], 0)
        return self._chances[np.searchsorted(self._errors, sizes)] * np.exp(-beyond / self._tail)

    def size_at(self, risk: float) -> float:
        """The size that the next error passes with this chance."""
        if self._chances[-1] > risk:
            return float(self._errors[-1] + self._tail * np.log(self._chances[-1] / risk))
        return float(self._errors[np.argmax(self._chances[1:] <= risk)])
