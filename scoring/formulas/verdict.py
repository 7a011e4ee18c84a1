"""The scorecard rule. The list function and the vectorised scorer both call it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scoring.arrays.codes import Flags, Floats, Ints


def covers(low: Floats, high: Floats, actual: Floats) -> Flags:
    """low ≤ actual ≤ high. Both bounds count as inside, and NaN is never covered."""
    return (low <= actual) & (actual <= high)


def whole_coverage_pct(periods: ArrayLike, covered: ArrayLike) -> Ints:
    """Rounded down, in integers: in floats, 29 of 100 would be 28. Without periods it is 0."""
    return np.asarray(covered, dtype=np.int64) * 100 // np.maximum(np.asarray(periods, dtype=np.int64), 1)


def verdicts(
    periods: ArrayLike, covered: ArrayLike, target_pct: ArrayLike, tolerance_pct: Floats | float
) -> NDArray[np.str_]:
    """The verdict on each count, by the gap ⌊100 × covered / periods⌋ − `target_pct`.

    Args:
        periods: How many bands were scored. With none, the verdict is `insufficient_data`.
        covered: How many of them were covered.
        target_pct: The promised coverage.
        tolerance_pct: A gap under minus this is `overconfident`, and one over it `underconfident`.
    """
    # Rounded, since 99.9 - 4.9 is not quite 95 in floats.
    gap = np.round(whole_coverage_pct(periods, covered) - np.asarray(target_pct, dtype=float), 9)
    return np.select(
        [np.asarray(periods) == 0, gap < -tolerance_pct, gap > tolerance_pct],
        ["insufficient_data", "overconfident", "underconfident"],
        "calibrated",
    )


def score_band_calibration(
    low: list[float], high: list[float], actual: list[float], target_pct: int
) -> list[str]:
    """Say whether bands kept their promise.

    A period is covered if `low <= actual <= high`, and under-provisioned if `actual > high`. The verdict
    is `overconfident` if coverage, rounded down to a whole percent, is over five points below the promise,
    and `underconfident` if it is over five points above. Values are taken as they are, NaN too.

    Args:
        low: Each period's lower bound.
        high: Each period's upper bound.
        actual: Each period's realised demand. The shortest of the three lists sets the number of periods.
        target_pct: The promised coverage, in percent.

    Example:
        >>> score_band_calibration([95, 95, 95], [105, 105, 105], [100, 130, 99], 90)
        ['periods=3', 'covered=2', 'coverage_pct=66', 'under_provisioned=1', 'verdict=overconfident']
    """
    periods = min(len(low), len(high), len(actual))
    lows, highs, actuals = (np.asarray(values[:periods], dtype=float) for values in (low, high, actual))
    covered = int(covers(lows, highs, actuals).sum())
    return [
        f"periods={periods}",
        f"covered={covered}",
        f"coverage_pct={whole_coverage_pct(periods, covered)}",
        f"under_provisioned={(actuals > highs).sum()}",
        f"verdict={verdicts(periods, covered, target_pct, tolerance_pct=5)}",
    ]
