"""Which of an agent's series is the worst: the one with the most at stake."""

import numpy as np
import pandas as pd

from scoring.schema.columns import LEVEL

SERIES_KEYS = ["agent", *LEVEL, "series"]
STAKES = ["clearly_short", "at_stake", "excess_misses"]
# A shortfall matters from this many times the promised misses, or from this share of the periods.
TOO_MANY_MISSES, _TOO_SHORT = 1.5, 0.05


def add_stakes(series: pd.DataFrame) -> pd.DataFrame:
    """Add the `STAKES` to series' sums. What is at stake is the demand above a band that falls short.

    A series is `clearly_short` if it is short by enough to matter, and by two standard errors.
    """
    periods, covered, target = (series[name].to_numpy(float) for name in ("periods", "covered", "target_pct"))
    excess, allowed = (periods * target / 100 - covered).round(9), periods * (1 - target / 100)
    matters = excess >= np.minimum((TOO_MANY_MISSES - 1) * allowed, _TOO_SHORT * periods)
    return series.assign(
        clearly_short=matters & (excess > 2 * np.sqrt(allowed * target / 100)),
        at_stake=np.where(excess > 0, series["shortfall_sum"], 0),
        excess_misses=excess,
    )


def worst_first(series: pd.DataFrame) -> pd.DataFrame:
    """Sort by the `STAKES`, so that a large series is not blamed for bad luck. Ties go by name."""
    return series.sort_values([*STAKES, *SERIES_KEYS], ascending=[False] * 3 + [True, False, True, True])
