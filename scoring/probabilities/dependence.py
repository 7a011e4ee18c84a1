"""How much less some events prove when they share a day or a series, and so may share a cause."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from scoring.arrays.codes import Floats, Ints
from scoring.formulas.coverage_bounds import cosine_waves

# An event's series is its name without a date, or else without a closing number.
_WHEN = r"\d{4}[-/]\d\d(?:[-/]\d\d)?(?:[T ][\d:]+Z?)?|\d+$"
# Fewer days or series than this cannot show how much they differ.
_FEWEST_GROUPS = 4


def series_of_events(events: pd.Index) -> Ints:
    """Number each event's series: `eu-full-2026-03-02` and `eu-full-2026-03-09` have the same."""
    return pd.factorize(events.str.replace(_WHEN, "", regex=True))[0]


@dataclass(frozen=True)
class Dependence:
    """The day and the series of each event, as numbers."""

    day: Ints
    series: Ints

    def tails(self, z: float, scores: Floats) -> Floats:
        """The chance of a normal score under `z`, and of one over it, with each event's `scores` behind it.

        The scores are summed by day, by series, and along the month's slowest cosines as for bands. Where
        those sums vary more than independent ones would, `z` shrinks by the root of that design effect
        (Rao and Scott, 1981). It is read off Student's t, as far as that excess is only an estimate.
        """
        scores = scores - scores.mean()
        by_day, by_series = (
            np.bincount(np.unique_inverse(each)[1], scores) for each in (self.day, self.series)
        )
        estimates = [
            (np.square(sums).sum() * len(sums) / (len(sums) - 1), len(sums) - 1)
            for sums in (by_day, by_series)
            if len(sums) >= _FEWEST_GROUPS
        ]
        if (terms := round(len(by_day) / 4)) >= _FEWEST_GROUPS:
            estimates.append((2 * np.square(by_day @ cosine_waves(len(by_day), terms)).mean(), terms))
        sides, if_independent = np.array([z, -z]), np.square(scores).sum()
        tails = [stdtr(np.inf, sides)]
        for variance, terms in estimates:
            if variance > if_independent > 0:
                effect = variance / if_independent
                tails.append(stdtr(terms * effect / (effect - 1), sides / np.sqrt(effect)))
        return max(tails, key=min)
