"""The test behind a probability verdict.

Outcomes are regressed on the stated log-odds, logit P(y = 1) = shift + slope · logit p (Cox, 1958). An honest
agent has shift 0 and slope 1. Likelihood ratios compare that claim with the fits that free one or both.
Unlike Wald statistics, they stay meaningful under separation and when only one outcome occurred.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

# The largest p-value for each grade. Two tests look for overconfidence, so up to 2.5% of honest months page.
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


class Judgement(NamedTuple):
    verdict: str
    evidence: str | None
    calibration_slope: float | None


class _Fit(NamedTuple):
    departures: np.ndarray  # from the honest coefficients
    deviance: float


def judge(p: np.ndarray, y: np.ndarray) -> Judgement:
    """Whether probabilities `p` are too extreme, too timid or off to one side, given outcomes `y`.

    Too extreme shows in either of two ways: the log-odds should shrink towards even odds (saying 90% of
    things that happen 60% of the time), or towards their own mean (spread that the outcomes do not follow).
    """
    if not len(p):
        return Judgement("insufficient_data", None, None)
    stated = logit(np.clip(_certainties_as_meant(p, y), _MOST_CERTAIN, 1 - _MOST_CERTAIN))
    ones = np.ones_like(stated)
    honest = _deviance(stated, y)
    shifted, scaled, both = (_fit(stated, y, free) for free in ([ones], [stated], [stated, ones]))

    slope_scores = [_z_score(both, shifted.deviance)]
    if scaled.deviance - shifted.deviance < _CLEARLY_BETTER:
        slope_scores.append(_z_score(scaled, honest))
    p_values = {
        "overconfident": ndtr(min(slope_scores)),
        "underconfident": ndtr(-max(slope_scores)),
        "biased": 2 * ndtr(-abs(_z_score(shifted, honest))),
    }
    # No p-value is below the chance of these very outcomes. This matters when a fit is perfect.
    least = np.exp(-honest / 2)
    slope = float(1 + both.departures[0]) if _outcomes_overlap(stated, y) else None
    for evidence, level in EVIDENCE_LEVELS.items():
        for verdict, p_value in p_values.items():
            if max(p_value, least) <= level:
                return Judgement(verdict, evidence, slope)
    return Judgement("calibrated", None, slope)


def _certainties_as_meant(p: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`p`, with 0 and 1 read at the agent's own precision: in tenths, 0 means "under 0.05".

    Each stands for the value in that range that fits its outcomes best: their frequency, clipped to it.
    """
    fitting = (step for step in _PRECISIONS if np.allclose(p, np.round(p / step) * step, rtol=0, atol=1e-7))
    margin, meant = next(fitting, 0) / 2, p.astype(float)
    if np.array_equal(np.unique(p), [0, 1]):
        # An agent that only says yes or no shows no precision, and is held to more than tenths.
        margin /= 2
    for end in (0, 1):
        if (at_end := p == end).any():
            meant[at_end] = np.clip(y[at_end].mean(), end - margin, end + margin)
    return meant


def _deviance(log_odds: np.ndarray, y: np.ndarray) -> float:
    return 2 * float(np.logaddexp(0, np.where(y == 1, -log_odds, log_odds)).sum())


def _fit(stated: np.ndarray, y: np.ndarray, free: list[np.ndarray]) -> _Fit:
    """Logistic regression on the `free` columns with `stated` as offset, by damped Newton steps."""
    columns = np.array(free)
    fit = _Fit(np.zeros(len(free)), _deviance(stated, y))
    for _ in range(100):
        fitted = expit(stated + fit.departures @ columns)
        curvature = (columns * (fitted * (1 - fitted))) @ columns.T + _RIDGE * len(y) * np.eye(len(free))
        step = np.linalg.solve(curvature, columns @ (y - fitted))
        for _ in range(60):
            deviance = _deviance(stated + (fit.departures + step) @ columns, y)
            if deviance <= fit.deviance + 1e-9:
                break
            step /= 2
        gain, fit = fit.deviance - deviance, _Fit(fit.departures + step, deviance)
        if gain < 1e-8:
            break
    return fit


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
