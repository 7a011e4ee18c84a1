"""The test behind a probability verdict.

Outcomes are regressed on the stated log-odds, logit P(y = 1) = shift + slope · logit p (Cox, 1958). An honest
agent has shift 0 and slope 1. Likelihood ratios compare that claim with the fits that free one or both.
Unlike Wald statistics, they stay meaningful under separation and when only one outcome occurred.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtr

from scoring.arrays.codes import Floats, Ints
from scoring.formulas.coverage_bounds import cosine_waves

# The largest p-value for each grade. Two tests look for overconfidence, so twice as many months reach it.
EVIDENCE_LEVELS = {"strong": 0.0125, "weak": 0.05}
# A slope or shift closer than this to honest is no finding, however many events prove it.
TOLERANCE = 0.1
# Keeps the log-odds of a stated 0 or 1 finite.
_MOST_CERTAIN = 1e-6
# The precisions to which agents round, coarsest first.
_PRECISIONS = (0.1, 0.05, 0.01, 0.001, 0.0001)
# Keeps each step solvable under separation or a constant p. It does not move the best fit.
_RIDGE = 1e-8
# By how much deviance a shift must beat a change of slope for the agent to be merely biased.
_CLEARLY_BETTER = 2.0
# Fewer days or series than this cannot show how much they differ.
_FEWEST_GROUPS = 4


class Dependence(NamedTuple):
    """Each event's day and series, as numbers. Events that share one may share a cause, and prove less."""

    day: Ints
    series: Ints

    def tails(self, z: float, scores: Floats) -> Floats:
        """The chance of a normal score under `z`, and of one over it, with each event's `scores` behind it.

        The scores are summed by day, by series, and along the month's slowest cosines as for bands. Where
        those sums vary more than independent ones would, `z` shrinks by the root of that design effect
        (Rao and Scott, 1981). It is read off Student's t, as far as that excess is only an estimate.
        """
        scores = scores - scores.mean()
        by_day, by_series = (np.bincount(np.unique_inverse(each)[1], scores) for each in self)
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


class Judgement(NamedTuple):
    verdict: str
    evidence: str | None
    calibration_slope: float | None
    p_value: float | None = None  # of overconfidence


class _Fit(NamedTuple):
    departures: np.ndarray  # from the honest coefficients
    deviance: float
    scores: np.ndarray  # each event's pull on the first coefficient


def judge(p: np.ndarray, y: np.ndarray, dependence: Dependence | None = None) -> Judgement:
    """Whether probabilities `p` are too extreme, too timid or off to one side, given outcomes `y`.

    Too extreme shows in either of two ways: the log-odds should shrink towards even odds (saying 90% of
    things that happen 60% of the time), or towards their own mean (spread that the outcomes do not follow).
    Rounded probabilities are read at their own precision. Without `dependence`, events are independent.
    """
    if not len(p):
        return Judgement("insufficient_data", None, None)
    precision = _precision(p)
    p = _certainties_as_meant(p, y, precision)
    stated = _log_odds(_without_rounding_noise(p, precision))
    ones = np.ones_like(stated)
    honest = _deviance(stated, y)
    shifted, scaled, both = (_fit(stated, y, free) for free in ([ones], [stated], [stated, ones]))

    alike = np.zeros(len(p), int)
    tails = (dependence or Dependence(alike, alike)).tails
    slope_tails = [tails(_z_score(both, shifted.deviance), both.scores)]
    if scaled.deviance - shifted.deviance < _CLEARLY_BETTER:
        slope_tails.append(tails(_z_score(scaled, honest), scaled.scores))
    too_extreme, too_timid = np.min(slope_tails, axis=0)
    biased = 2 * min(tails(_z_score(shifted, honest), shifted.scores))
    # No p-value is below the chance of these very outcomes. This matters when a fit is perfect.
    chances = np.maximum([too_extreme, too_timid, biased], np.exp(-honest / 2)).tolist()
    p_values = dict(zip(["overconfident", "underconfident", "biased"], chances, strict=True))
    as_given = _log_odds(p)
    both = _fit(as_given, y, [as_given, ones]) if precision else both
    slope = float(1 + both.departures[0]) if _outcomes_overlap(as_given, y) else None
    for evidence, level in EVIDENCE_LEVELS.items():
        for verdict, p_value in p_values.items():
            if p_value <= level:
                return Judgement(verdict, evidence, slope, chances[0])
    return Judgement("calibrated", None, slope, chances[0])


def _log_odds(p: np.ndarray) -> np.ndarray:
    return logit(np.clip(p, _MOST_CERTAIN, 1 - _MOST_CERTAIN))


def _precision(p: np.ndarray) -> float:
    """The coarsest step to which all of `p` could have been rounded, or 0."""
    # An agent that only says yes or no shows no precision, and is held to more than tenths.
    steps = _PRECISIONS[np.array_equal(np.unique(p), [0, 1]) :]
    return next((step for step in steps if np.allclose(p, np.round(p / step) * step, rtol=0, atol=1e-7)), 0)


def _certainties_as_meant(p: np.ndarray, y: np.ndarray, precision: float) -> np.ndarray:
    """In tenths, 0 means "under 0.05". It stands for the value there that is nearest its outcomes' mean."""
    meant = p.astype(float)
    for end in (0, 1):
        if (at_end := p == end).any():
            meant[at_end] = np.clip(y[at_end].mean(), end - precision / 2, end + precision / 2)
    return meant


def _without_rounding_noise(p: np.ndarray, precision: float) -> np.ndarray:
    """Rounding adds precision² / 12 to the variance (Sheppard's correction), which reads as overconfidence.

    So the values between the two ends are drawn towards the mean by that share, and by half at most.
    """
    noise = precision**2 / 12
    share = noise / max(p.var(), 2 * noise) if noise else 0
    return np.where(np.abs(p - 0.5) < 0.5 - 0.75 * precision, p - share * (p - p.mean()), p)


def _deviance(log_odds: np.ndarray, y: np.ndarray) -> float:
    return 2 * float(np.logaddexp(0, np.where(y == 1, -log_odds, log_odds)).sum())


def _fit(stated: np.ndarray, y: np.ndarray, free: list[np.ndarray]) -> _Fit:
    """Logistic regression on the `free` columns with `stated` as offset, by damped Newton steps."""
    columns = np.array(free)
    departures, best = np.zeros(len(free)), _deviance(stated, y)
    for _ in range(100):
        fitted = expit(stated + departures @ columns)
        curvature = (columns * (fitted * (1 - fitted))) @ columns.T + _RIDGE * len(y) * np.eye(len(free))
        step = np.linalg.solve(curvature, columns @ (y - fitted))
        for _ in range(60):
            deviance = _deviance(stated + (departures + step) @ columns, y)
            if deviance <= best + 1e-9:
                break
            step /= 2
        gain, departures, best = best - deviance, departures + step, deviance
        if gain < 1e-8:
            break
    return _Fit(departures, best, np.linalg.solve(curvature, columns)[0] * (y - fitted))


def _z_score(fit: _Fit, deviance_without: float) -> float:
    """The signed root of the likelihood ratio for the fit's first coefficient; 0 within the tolerance."""
    departure = fit.departures[0]
    if abs(departure) < TOLERANCE:
        return 0.0
    return float(np.sign(departure) * np.sqrt(max(deviance_without - fit.deviance, 0)))


def _outcomes_overlap(stated: np.ndarray, y: np.ndarray) -> bool:
    """Whether the best slope is finite: no threshold on `stated` parts the two outcomes."""
    yes, no = stated[y == 1], stated[y == 0]
    return bool(len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max())
