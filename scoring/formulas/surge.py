"""The run of days in which misses were far more common than on the others."""

import numpy as np

from scoring.arrays.codes import Floats

_LEAST_DAYS, _LEAST_ODDS_RATIO = 6, 2
# Student's t between the days inside and outside. It is high because the best of all runs is chosen.
_LEAST_T = 4.5


def find_surge(missed: Floats) -> range | None:
    """The places of that run among each day's share of misses, or None if no run stands out."""
    days = len(missed)
    if days < _LEAST_DAYS:
        return None
    sums = np.append(0, np.cumsum(missed - missed.mean()))
    starts, ends = np.triu_indices(days + 1, 1)
    weights = np.maximum((ends - starts) * (days - ends + starts), 1) / days
    contrast = (sums[ends] - sums[starts]) / np.sqrt(weights)
    run, explained = range(starts[contrast.argmax()], ends[contrast.argmax()]), contrast.max() ** 2
    if explained * (days - 2) <= _LEAST_T**2 * (days * missed.var() - explained) + 1e-9:
        return None
    inside, outside = missed[run].mean(), np.delete(missed, run).mean()
    return run if inside * (1 - outside) >= _LEAST_ODDS_RATIO * outside * (1 - inside) else None
