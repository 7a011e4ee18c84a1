"""Scores that an agent does best on by reporting what it believes. Lower is better.

A band is two quantiles: `low` with a share `below` promised under it, and `high` with a share `above`
promised over it. An upper bound is the second alone. See Gneiting and Raftery (2007), section 6.2, and
Bracher et al. (2021).
"""

import numpy as np

from scoring.arrays.codes import Floats


def tail_shares(target_pct: Floats, below_pct: Floats) -> tuple[Floats, Floats]:
    """The shares promised below and above the band, from 0 to 1."""
    return below_pct / 100, np.round(100 - target_pct - below_pct, 9) / 100


def pinball(quantile: Floats, share_under: Floats | float, actual: Floats) -> Floats:
    """The quantile loss: (actual − quantile) × (share_under − [actual < quantile])."""
    error = actual - quantile
    return error * (share_under - (error < 0))


def miss_penalty(distance: Floats, share: Floats) -> Floats:
    """A side's part of the interval score: the distance outside, over the share promised there.

    For an even band that share is α/2, which gives the usual (2/α) × distance.
    """
    return np.where(distance == 0, 0, distance / share)
