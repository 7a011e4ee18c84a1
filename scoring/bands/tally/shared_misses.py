"""Runs of days on which most agents of a series missed it on the same side."""

import numpy as np

from scoring.arrays.codes import combine, compact, extremes, group_totals, totals
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.tally.hits import DAYS
from scoring.pairing.bands import ScoredBands

# A day is missed if this share of its periods, beyond those promised, fall on one side of the band.
_MISSED_SHARE = 0.25
# Honest agents often miss a day together. So a run must last this many days with periods, or be large:
# demand passes a band by its whole width, and by this share of its bound.
_LONG_RUN, _LARGE_SHARE = 3, 0.25


def shared_misses(bands: ScoredBands, days: Segments, daily: Columns) -> Columns:
    """A row for each run and `agent_level` that missed in it, from the results of `count_days`."""
    sequence, day = bands.sequences.holding(days.starts), daily["day"]
    series, size = bands.series.codes[sequence].astype(np.int64), len(bands.series.values)
    under, over = daily["under_provisioned"], daily["over_provisioned"]
    missed = np.maximum(under, over) >= days.lengths * (_MISSED_SHARE + 1 - bands.target_pct[sequence] / 100)

    # An agent votes with its surest band. Days without periods, such as weekends, do not end a run.
    voter = compact(combine(bands.agent, bands.series))
    votes = bands.level.codes == extremes(np.fmax, voter, bands.level.codes)[voter.codes]
    needed = np.maximum(totals(bands.series, votes) / 2, 2)
    has_periods = np.bincount(series * DAYS + day, minlength=size * DAYS).reshape(size, DAYS) > 0
    place = (2 * series + (under >= over)) * DAYS + has_periods.cumsum(axis=1)[series, day]
    is_shared = np.bincount(place, missed & votes[sequence], 2 * size * DAYS) >= needed.repeat(2 * DAYS)
    run_at = np.cumsum(is_shared & ~np.roll(is_shared, 1))

    chosen = np.flatnonzero(missed & is_shared[place])
    rows = daily.assign(is_above=under >= over, covered=days.lengths - under - over).take(chosen)
    (taken, each), first = days.take(chosen), days.starts[chosen]
    actual, low, high = bands.actual[taken], bands.low[first], bands.high[first]
    beyond = each.max(np.maximum(actual - bands.high[taken], bands.low[taken] - actual))
    bound = np.where(rows["is_above"], high, low)
    is_large = beyond >= np.maximum(np.where(np.isfinite(low), high - low, 0), _LARGE_SHARE * np.abs(bound))
    rows = rows.assign(run=run_at[place[chosen]], beyond=beyond, bound=bound, is_large=is_large, rank=-beyond)
    run, own = rows.group("run"), rows.group("run", "agent_level")
    length = np.bincount(run_at, is_shared)[rows["run"]]
    rows = rows.assign(
        series=bands.series.values.to_numpy(object)[series[chosen]],
        first_day=extremes(np.fmin, run, rows["day"])[run.codes],
        last_day=extremes(np.fmax, run, rows["day"])[run.codes],
        is_long=length >= _LONG_RUN,
        missed_most=2 * group_totals(own) >= length,
        **{name: group_totals(own, rows[name]) for name in ("periods", "covered")},
    )
    # A level's worst day stands for all that it missed in the run.
    counted = rows.take(rows["is_long"] | (group_totals(run, is_large) > 0))
    return counted.sort_by("rank").distinct("run", "agent_level")
