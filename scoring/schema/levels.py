"""A level is a `target_pct` with its `below_pct`: P10–P90 is (80, 10) and P0–P80 is (80, 0)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Coarse enough that 100 * (0.9 - 0.1), and 99.9 held in a 32-bit column, come out as written.
_DECIMALS = 4
_Percents = NDArray[np.float64]


def complete_levels(target_pct: ArrayLike, below_pct: ArrayLike) -> tuple[_Percents, _Percents]:
    """Round float error away, and give an empty `below_pct` its default: half of 100 − `target_pct`."""
    target = np.asarray(target_pct, dtype=float).round(_DECIMALS)
    below = np.asarray(below_pct, dtype=float)
    return target, np.where(np.isnan(below), (100 - target) / 2, below).round(_DECIMALS) + 0.0


def is_valid_level(target_pct: _Percents, below_pct: _Percents) -> NDArray[np.bool_]:
    """Whether a level is in percent, and lies between P0 and P100."""
    return (target_pct > 1) & (below_pct >= 0) & (np.round(target_pct + below_pct, 9) <= 100)


def is_upper_bound(target_pct: _Percents, below_pct: _Percents) -> NDArray[np.bool_]:
    """Whether a level promises nothing below, so that only `high` counts."""
    # At 100% nothing is promised below by default, and yet the band has two sides.
    return (below_pct == 0) & (target_pct < 100)


def level_name(target_pct: float, below_pct: float) -> str:
    """A level in words: `90%`, `89% (P10–P99)` or `99% upper bound`."""
    if abs(below_pct - (100 - target_pct) / 2) <= 10**-_DECIMALS:
        return f"{target_pct:g}%"
    if below_pct == 0:
        return f"{target_pct:g}% upper bound"
    return f"{target_pct:g}% (P{below_pct:g}–P{below_pct + target_pct:g})"


def band_name(target_pct: float, below_pct: float) -> str:
    """Such as `90% band` or `99% upper bound`."""
    return level_name(target_pct, below_pct) + ("" if below_pct == 0 and target_pct < 100 else " band")
