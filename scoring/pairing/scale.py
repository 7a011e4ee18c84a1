"""Bands that are of another size than their demand, and the aggregate that would fit them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, Flags, Floats, Ints, one_row_of_each
from scoring.pairing.actuals import LEAST_SHARE, Actuals, find_actuals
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
    demand: pa.Table,
    timezone: str,
    rules: Rules,
) -> pd.DataFrame:
    """By timeline, the `ratio` of bands to demand where it is far from 1, and the aggregate that would `fit`.

    Timelines whose demand has another step get a `fit` too.
    """

    def read(rows: Ints) -> pd.DataFrame:
        entry, is_open = bands.of_row[rows], np.isneginf(low[rows])
        size, actual = np.where(is_open, high[rows], (low[rows] + high[rows]) / 2), actuals.actual[entry]
        columns = {"entry": entry, "size": size, "actual": actual, "ratio": size / actual}
        is_missed = (actual < low[rows]) | (actual > high[rows])
        return pd.DataFrame(columns | {"is_missed": is_missed}, bands.timeline_of_row[rows])

    # One band that is near its actual clears its timeline, so most rows are never looked at.
    is_near = read(one_row_of_each(Coded(bands.timeline_of_row, bands.names)))["ratio"].between(
        1 / _FAR, _FAR
    )
    if is_near.all():
        return pd.DataFrame()
    rows = read(np.flatnonzero(~is_near.to_numpy()[bands.timeline_of_row]))
    rows = rows[np.isfinite(rows["size"])]
    each = rows.dropna(subset="actual").groupby(level=0)
    ratio = each["size"].sum() / each["actual"].sum()
    is_far = (each["ratio"].min() > _FAR) | (each["ratio"].max() < 1 / _FAR)
    ratio = ratio[is_far & (ratio > 0) & np.isfinite(ratio)]
    chosen = bands.names.index.isin(ratio.index) | actuals.timelines["band_step"].notna().to_numpy()
    if not chosen.any():
        return pd.DataFrame()
    sizes = rows.groupby("entry")["size"].mean()
    found = pd.DataFrame({"ratio": ratio, "fit": _best_fits(bands, chosen, sizes, demand, timezone, rules)})
    # A band that is merely wide, or a generous upper bound, holds its demand.
    is_plain = (np.abs(np.log(ratio)) > np.log(_FAR_WITHOUT_A_FIT)) & (each["is_missed"].mean() >= 0.5)
    return found[found["fit"].notna() | is_plain.reindex(found.index, fill_value=False)]


def _best_fits(
    bands: BandPeriods, chosen: Flags, sizes: pd.Series, demand: pa.Table, timezone: str, rules: Rules
) -> pd.Series:
    """Pairs the chosen timelines by each aggregate. `sizes` has the middle of each entry's bands."""
    some, entries = bands.select(chosen)
    timeline, distances = some.timelines.repeat(np.flatnonzero(chosen)), {}
    for how in LEAST_SHARE:
        first = AgentRules.model_validate({"name": "*", "aggregate": how})
        tried = rules.model_copy(update={"agents": (first, *rules.agents)})
        actual = find_actuals(some, demand, timezone, tried).actual
        pairs = pd.DataFrame({"size": sizes.reindex(entries).to_numpy(), "actual": actual}, timeline)
        sums = pairs.dropna().groupby(level=0).sum()
        distances[how] = np.abs(np.log(sums["size"] / sums["actual"]))
    near = pd.DataFrame(distances).where(lambda distance: distance < np.log(_NEAR))
    return near.dropna(how="all").idxmin(axis=1).astype("str")
