"""Which of an agent's series is the worst: the one with the most at stake."""

from typing import TypeVar

import numpy as np
import pandas as pd

from scoring.arrays.frames import Columns
from scoring.schema.columns import AGENT_LEVEL

_Frame = TypeVar("_Frame", pd.DataFrame, Columns)
SERIES_KEYS = [*AGENT_LEVEL, "series"]
STAKES = ["clearly_short", "at_stake", "excess_misses"]
# A shortfall matters from this many times the promised misses, or from this share of the periods.
TOO_MANY_MISSES, _TOO_SHORT = 1.5, 0.05


def add_stakes(series: _Frame) -> _Frame:
    """Add the `STAKES` to series' sums. What is at stake is the demand above a band that falls short.

    A series is `clearly_short` if it is short by enough to matter, and by two standard errors.
    """
    periods, covered, target = Columns.of(series, ["periods", "covered", "target_pct"]).values()
    excess, allowed = (periods * target / 100 - covered).round(9), periods * (1 - target / 100)
    matters = excess >= np.minimum((TOO_MANY_MISSES - 1) * allowed, _TOO_SHORT * periods)
    return series.assign(
        clearly_short=matters & (excess > 2 * np.sqrt(allowed * target / 100)),
        at_stake=np.where(excess > 0, series["shortfall_sum"], 0),
        excess_misses=excess,
    )


def worst_first(series: _Frame, stakes: list[str] = STAKES) -> _Frame:
    """Sort by the `STAKES`, so that a large series is not blamed for bad luck. Ties go by name."""
    falling = {name: -np.asarray(series[name], float) for name in (*STAKES, "target_pct")}
    return series.take(Columns.of(series, SERIES_KEYS).assign(**falling).order(*stakes, *SERIES_KEYS))
