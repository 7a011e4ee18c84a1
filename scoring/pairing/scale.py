"""Bands that are of another size than their demand, and the aggregate that would fit them."""

from collections.abc import Callable

import numpy as np

from scoring.arrays.codes import Coded, Floats, Ints, extremes, totals
from scoring.pairing.actuals import LEAST_SHARE, Actuals
from scoring.pairing.timelines import BandPeriods
from scoring.schema.rules import AgentRules, Rules

# How many times off every band must be if another aggregate fits, and the average band if none does.
_FAR, _FAR_WITHOUT_A_FIT = 3, 6
# An aggregate fits if it is within this factor of the bands.
_NEAR = 1.5


@np.errstate(all="ignore")
def find_misfits(
    bands: BandPeriods,
    low: Floats,
    high: Floats,
    actuals: Actuals,
    pair: Callable[..., Actuals],
    rules: Rules,
) -> tuple[Floats, np.ndarray]:
    """By timeline, the ratio of bands to demand where it is far from 1, and the aggregate that would fit.

    Timelines whose demand has another step get a fit too. `pair` is `find_actuals` with this demand.
    """
    owner, fit = Coded(bands.timeline_of_row, bands.lengths), np.full(len(bands.lengths), None)

    def read(rows: Ints) -> tuple[Coded, Floats, Floats]:
        size = np.where(np.isneginf(low[rows]), high[rows], (low[rows] + high[rows]) / 2)
        return owner.take(rows), size, actuals.actual[bands.of_row[rows]]

    # One band that is near its actual clears its timeline, so most rows are never looked at.
    timeline, size, actual = read(bands.sequences.starts)
    is_near = totals(timeline, (size / actual >= 1 / _FAR) & (size / actual <= _FAR)) > 0
    rows = np.flatnonzero(bands.of_rows(~is_near))
    rows = rows[np.isfinite(read(rows)[1])]
    timeline, size, actual = read(met := rows[~np.isnan(read(rows)[2])])
    ratio = totals(timeline, size) / totals(timeline, actual)
    least, most = (extremes(pick, timeline, size / actual) for pick in (np.fmin, np.fmax))
    is_far = ((least > _FAR) | (most < 1 / _FAR)) & (ratio > 0) & np.isfinite(ratio)
    # A band that is merely wide, or a generous upper bound, holds its demand.
    is_missed = 2 * totals(timeline, (actual < low[met]) | (actual > high[met])) >= totals(timeline)
    is_plain = is_missed & (np.abs(np.log(ratio)) > np.log(_FAR_WITHOUT_A_FIT))
    if (chosen := is_far | actuals.timelines["band_step"].notna().to_numpy()).any():
        (some, entries), entry = bands.select(chosen), Coded(bands.of_row[rows], bands.times)
        sizes = (totals(entry, read(rows)[1]) / totals(entry))[entries]
        nearest = np.full(len(some.lengths), np.log(_NEAR))
        for how in LEAST_SHARE:
            first = AgentRules.model_validate({"name": "*", "aggregate": how})
            tried = pair(some, rules=rules.model_copy(update={"agents": (first, *rules.agents)})).actual
            of_bands, of_demand = (
                some.timelines.sum(np.where(np.isnan(sizes + tried), 0, each)) for each in (sizes, tried)
            )
            distance = np.abs(np.log(of_bands / of_demand))
            fit[np.flatnonzero(chosen)[distance < nearest]], nearest = how, np.fmin(nearest, distance)
    return np.where(is_far & (is_plain | fit.astype(bool)), ratio, np.nan), fit
