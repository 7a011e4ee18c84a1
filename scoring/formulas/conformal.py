"""Where a bound should stand, going by the errors of past months.

It is the weighted conformal quantile of those errors (Barber, Candès, Ramdas and Tibshirani, 2023), with two
additions: months are first moved to where the next one is expected, and a bound leaves its place only as far
as the evidence carries it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, extremes, group_totals, totals
from scoring.formulas.sketch import PRECISION, Sketches

# In months. The quick one can only widen a band.
_HALF_LIFE, _QUICK_HALF_LIFE = 4, 1
# In standard errors. A band that is too narrow does more harm than one that is too wide.
_EVIDENCE_TO_WIDEN, _EVIDENCE_TO_NARROW = 1.5, 2
# Added to those for one series among ten or more.
_CAUTION = 0.5
# Also in standard errors: how far one series' misses count towards its peers' bound.
_MOST_PULL = 2
# In robust standard deviations.
_UNUSUAL_MONTH = 3
# More would add time and no precision.
_MOST_PEERS = 100
_HALVINGS = 12


def _fading(months: int, half_life: float) -> Floats:
    return 0.5 ** (np.arange(months)[::-1, None] / half_life)


def _median(by_month: Floats) -> Floats:
    """Of each column's known values. NumPy's `nanmedian` takes ten times as long, and warns."""
    ordered, known = np.sort(by_month, axis=0), (~np.isnan(by_month)).sum(axis=0, keepdims=True)
    return np.take_along_axis(ordered, np.vstack([np.maximum(known - 1, 0) // 2, known // 2]), 0).mean(axis=0)


def recentred(errors: Sketches, months_ahead: Ints) -> Sketches:
    """Each month's errors, moved to where they would lie in the month to be corrected.

    Where a month's median has been foretold clearly better by the latest known one than by the average of
    all before, the errors drift or have shifted. Each month then lies at the latest median, plus the step
    that it took itself. Otherwise months stay where they are. Either way, one far from the rest is drawn
    in, so that a single incident does not widen the band for a year.

    Args:
        errors: Oldest month first.
        months_ahead: For each series, from the latest month known at issue to the month forecast.
    """
    medians = errors.medians
    weights = _fading(len(medians), _HALF_LIFE) * ~np.isnan(medians)
    usual_spread = _median(np.where(errors.sizes > 0, errors.values[-5] - errors.values[4], np.nan))

    def drawn_in(offsets: Floats) -> Floats:
        usual = _median(offsets)
        reach = np.maximum(_UNUSUAL_MONTH * 1.48 * _median(np.abs(offsets - usual)), usual_spread / 2)
        return np.clip(np.where(np.isnan(offsets), usual, offsets), usual - reach, usual + reach)

    def as_known_at_issue(by_month: Floats) -> Floats:
        then = np.arange(len(by_month))[:, None] - months_ahead
        return np.where(then >= 0, np.take_along_axis(by_month, np.maximum(then, 0), 0), np.nan)

    averages = np.nancumsum(weights * medians, axis=0) / np.cumsum(weights, axis=0)
    latest = pd.DataFrame(medians).ffill().to_numpy()
    steps, surprises = medians - as_known_at_issue(latest), medians - as_known_at_issue(averages)
    clearly = 0.9 - 0.5 / np.sqrt((~np.isnan(steps)).sum(axis=0))
    drifts = np.nansum(weights * abs(steps), axis=0) < clearly * np.nansum(weights * abs(surprises), axis=0)
    # The latest month may be the start of a shift, so it is never drawn in.
    steady = np.vstack([drawn_in(medians)[:-1], medians[-1:]])
    moves = np.where(drifts, latest[-1] + drawn_in(steps), steady) - medians
    return Sketches(errors.values + np.nan_to_num(moves).astype(np.float32), errors.sizes)


@dataclass(frozen=True)
class Tail:
    """The errors of some series, and the share of them that is promised above a bound.

    Attributes:
        independent: How many independent periods each month of each series is worth.
    """

    errors: Sketches
    independent: Floats
    promised: Floats

    def take(self, series: Ints) -> "Tail":
        return Tail(self.errors.take(series), self.independent[:, series], self.promised[series])

    def weighed(self, half_life: float) -> tuple[Floats, Floats]:
        """The weight of a period in each month, and the independent periods that all are then worth."""
        sizes = self.errors.sizes
        fading = _fading(len(sizes), half_life)
        weights = fading / (fading * sizes).sum(axis=0)
        return weights, 1 / np.nansum((weights * sizes) ** 2 / self.independent, axis=0)

    @cached_property
    def slow(self) -> tuple[Floats, Floats]:
        return self.weighed(_HALF_LIFE)

    def standard_error(self, worth: Floats) -> Floats:
        return np.sqrt(self.promised * (1 - self.promised) / worth)

    def share_above(self, bounds: Floats) -> Floats:
        return (self.slow[0] * self.errors.count_above(bounds)).sum(axis=0)

    def evidence(self, bounds: Floats) -> Floats:
        """By how many standard errors more than the promised share lies above each bound."""
        return (self.share_above(bounds) - self.promised) / self.standard_error(self.slow[1])

    @property
    def extremes(self) -> tuple[Floats, Floats]:
        values, known = self.errors.values, self.errors.sizes > 0
        return values[0].min(0, where=known, initial=np.inf), values[-1].max(0, where=known, initial=-np.inf)


def learnt_bounds(tail: Tail, published: Floats, peers: Coded, off_centre: Flags) -> Floats:
    """The bound that keeps each series' promise, on the scale of its errors.

    All of a set of `peers` first move together, by what their errors show when pooled. Each then moves on
    towards its own quantile. A move begins where its evidence reaches a threshold, and is whole one standard
    error later, so a healthy series keeps its `published` bound.

    Args:
        off_centre: Most of the demand lies beyond the band's other side. Misses that do not happen
            are slow to count as evidence, so this bound then follows as soon as the series can place it.
    """
    bounds = _shared_bounds(tail, published, peers)
    follows = off_centre & (_allowed_share(tail.promised, tail.slow[1]) > 0)
    # The more series there are, the more of them stand out by chance.
    caution = np.minimum(_CAUTION * np.log10(totals(peers)), _CAUTION)[peers.codes]
    trust = np.where(follows, 1, _trust(tail.evidence(bounds), caution))
    moving = np.flatnonzero(trust > 0)
    bounds[moving] += trust[moving] * (_own_bounds(tail.take(moving)) - bounds[moving])
    return bounds


def _trust(evidence: Floats, caution: Floats | float = 0) -> Floats:
    threshold = np.where(evidence > 0, _EVIDENCE_TO_WIDEN, _EVIDENCE_TO_NARROW) + caution
    return np.minimum(np.fmax(np.abs(evidence) - threshold, 0), 1)


def _allowed_share(promised: Floats, worth: Floats) -> Floats:
    """A new error exceeds the k-th highest of n with chance k / (n + 1), so fewer past ones may."""
    return np.maximum(promised - (0.5 - promised) / worth, 0)


def _own_bounds(tail: Tail) -> Floats:
    (slow, worth), (quick, quick_worth) = tail.slow, tail.weighed(_QUICK_HALF_LIFE)
    allowed, lately = _allowed_share(tail.promised, worth), tail.promised + tail.standard_error(quick_worth)

    def holds(bounds: Floats) -> np.ndarray:
        above = tail.errors.count_above(bounds)
        return ((slow * above).sum(axis=0) <= allowed) & ((quick * above).sum(axis=0) <= lately)

    return _least_that(holds, *tail.extremes)


def _shared_bounds(tail: Tail, published: Floats, peers: Coded) -> Floats:
    """No series counts for more than `_MOST_PULL` standard errors, so one that broke cannot move the rest."""
    members = group_totals(peers)
    place = pd.Series(peers.codes).groupby(peers.codes).cumcount().to_numpy()
    chosen = np.flatnonzero((members > 1) & (place % -(-members // _MOST_PEERS) == 0))
    some, sets = tail.take(chosen), peers.take(chosen)
    count, noise = totals(sets), some.standard_error(some.slow[1])

    def mean(values: Floats) -> Floats:
        return totals(sets, values) / count

    def share_above(bounds: Floats) -> Floats:
        return mean(np.minimum(some.share_above(bounds[sets.codes]), some.promised + _MOST_PULL * noise))

    least, most = extremes(np.fmin, sets, some.extremes[0]), extremes(np.fmax, sets, some.extremes[1])
    promised, start = mean(some.promised), mean(published[chosen])
    allowed = _allowed_share(promised, totals(sets, some.slow[1]))
    pooled = _least_that(lambda bounds: share_above(bounds) <= allowed, least, most)
    # Series often miss together, so n of them are taken to be worth √n.
    trust = _trust((share_above(start) - promised) / np.sqrt(mean(noise**2) / np.sqrt(count)))
    return published + np.nan_to_num(trust * (pooled - start))[peers.codes]


def _least_that(holds: Callable[[Floats], np.ndarray], least: Floats, most: Floats) -> Floats:
    """By halving, on a scale that is fine near 0 however far the worst error lies."""
    low, high = np.arcsinh(least.astype(float)), np.arcsinh(most.astype(float))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        enough = holds(np.sinh(middle))
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    # Counts often sit exactly on the bound, and must not fall outside because their errors were rounded.
    return np.sinh(high) + PRECISION * np.abs(np.sinh(high))
