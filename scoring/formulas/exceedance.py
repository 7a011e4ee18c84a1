"""How likely the next error is to reach a size, going by past errors that overlap and may be cut short."""

import numpy as np

from scoring.arrays.codes import Flags, Floats


class Exceedance:
    """The estimate of Kaplan and Meier (1958), with a conformal margin and an exponential tail.

    Of n errors, the i-th largest is passed with the chance (i − 1 + overlap) / (n + overlap). For an overlap
    of 1 that is split conformal prediction. Beyond the largest, the chance falls off as the upper half does.

    Args:
        errors: At least one.
        is_lower_bound: Which of them would have been larger, had nothing capped them.
        overlap: How many errors one event shows in.
    """

    def __init__(self, errors: Floats, is_lower_bound: Flags, overlap: float) -> None:
        order = np.argsort(errors)
        self._errors, count = errors[order], len(errors)
        hazard = ~is_lower_bound[order] / (np.arange(count, 0, -1) + overlap)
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
