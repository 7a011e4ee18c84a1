"""Runs of days on which most agents of a series missed it on the same side."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints
from scoring.arrays.segments import Segments
from scoring.bands.tally.hits import local_days
from scoring.pairing.scored import ScoredBands

_DAYS = 32
# A day is missed if this share of its periods, beyond those promised, fall on one side of the band.
_MISSED_SHARE = 0.25
# Honest agents often miss a day together. So a run must last this many days with periods, or be large:
# demand passes a band by its whole width, and by this share of its bound.
_LONG_RUN, _LARGE_SHARE = 3, 0.25


def shared_misses(bands: ScoredBands, agent_levels: Ints, timezone: str) -> pd.DataFrame:
    """A row for each run and `agent_level` that missed in it. `agent_levels` has that of each sequence."""
    sequence, day = bands.sequences.repeat(np.arange(len(bands.sequences))), local_days(bands, timezone)
    days = Segments.of(sequence * _DAYS + day)
    sequence, day = sequence[days.starts], day[days.starts]
    series, size = bands.series.codes[sequence].astype(np.int64), len(bands.series.values)
    covered, under = days.sum(bands.covered), days.sum(bands.under_provisioned)
    over = days.lengths - covered - under
    missed = np.maximum(under, over) >= days.lengths * (_MISSED_SHARE + 1 - bands.target_pct[sequence] / 100)

    # An agent votes with its surest band. Days without periods, such as weekends, do not end a run.
    votes = ~bands.sequence_keys.duplicated(["agent", "series"], keep="last").to_numpy()
    needed = np.maximum(np.bincount(bands.series.codes, votes, size) / 2, 2)
    has_periods = np.bincount(series * _DAYS + day, minlength=size * _DAYS).reshape(size, _DAYS) > 0
    place = (2 * series + (under >= over)) * _DAYS + has_periods.cumsum(axis=1)[series, day]
    is_shared = np.bincount(place, missed & votes[sequence], 2 * size * _DAYS) >= needed.repeat(2 * _DAYS)
    run_at = np.cumsum(is_shared & ~np.roll(is_shared, 1))

    chosen = np.flatnonzero(missed & is_shared[place])
    first, is_above = days.starts[chosen], (under >= over)[chosen]
    low, high = bands.low[first], bands.high[first]
    bound = np.where(is_above, high, low)
    beyond = days.max(np.maximum(bands.actual - bands.high, bands.low - bands.actual))[chosen]
    is_large = beyond >= np.maximum(np.where(np.isfinite(low), high - low, 0), _LARGE_SHARE * np.abs(bound))
    rows = pd.DataFrame(
        {"run": run_at[place[chosen]], "agent_level": agent_levels[sequence[chosen]], "day": day[chosen]}
        | {"series": series[chosen], "is_above": is_above, "beyond": beyond, "bound": bound}
        | {"periods": days.lengths[chosen], "covered": covered[chosen], "is_large": is_large}
    )
    runs = rows.groupby("run")["day"].transform
    rows = rows.assign(first_day=runs("min"), last_day=runs("max"), is_long=runs("nunique") >= _LONG_RUN)
    rows = rows[rows["is_long"] | rows.groupby("run")["is_large"].transform("any")]
    own = rows.groupby(["run", "agent_level"])
    rows = rows.assign(missed_most=2 * own["day"].transform("nunique") >= runs("nunique")[rows.index])
    rows = rows.assign(**own[["periods", "covered"]].transform("sum")).loc[own["beyond"].idxmax()]
    return rows.drop(columns=["run", "day"]).assign(series=bands.series.values[rows["series"]])
