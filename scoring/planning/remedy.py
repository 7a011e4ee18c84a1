"""The change to a band that would have kept its promise in one month, going by that month's `errors`."""

import math
from typing import NamedTuple

import numpy as np

from scoring.formulas.sketch import PRECISION, restore_values
from scoring.schema.columns import KEPT_ERRORS

# Moves of the two bounds within this ratio of each other are made one change of the width.
_ALIKE = 3
_FAR = 0.5


class Remedy(NamedTuple):
    """How far each bound moves up, in the unit of the errors, and the shares then covered and above."""

    top: float
    bottom: float
    covered: float
    above: float


def fit_remedy(rows: np.ndarray, target_pct: float, below_pct: float) -> Remedy:
    """Move each bound to the quantile that it promises, and try the rounded moves on the same errors.

    A bound moves inward only if the band is too wide, or lies far to one side of most of the demand.
    `rows` are records of `errors`, for one level's bands that have a width.
    """
    errors = restore_values(np.array(rows[KEPT_ERRORS].tolist(), float), rows["periods"].astype(int))
    # The errors were rounded when they were stored, so each is given the worse of its two ends.
    slack = PRECISION * np.abs(errors)
    over, under = errors + slack, -1 - errors + slack
    if below_pct == 0 and target_pct < 100:
        under[:] = -np.inf

    def least_move(distances: np.ndarray, within_pct: float) -> float:
        needed = np.quantile(distances, min(within_pct / 100, 1), method="inverted_cdf")
        steps = 100 if abs(needed) < 2 else 10
        return math.ceil(needed * steps) / steps if np.isfinite(needed) else 0

    up, down = least_move(over, below_pct + target_pct), least_move(under, 100 - below_pct)
    if up * down > 0 and 1 / _ALIKE <= up / down <= _ALIKE:
        up = down = least_move(np.maximum(over, under), target_pct)
    elif max(up, down) > 0 and (min(up, down) > -_FAR or -1 <= np.median(errors) <= 0):
        up, down = max(up, 0), max(down, 0)
    return Remedy(up, -down, float(np.mean((over <= up) & (under <= down))), float(np.mean(over > up)))
