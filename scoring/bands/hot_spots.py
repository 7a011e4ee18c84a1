"""Which of the stored hot spots tell a reader where to look."""

import pandas as pd
from scipy.special import bdtr

from scoring.formulas.verdict import verdicts
from scoring.schema.columns import LEVEL

_FALSE_BLAME_RATE = 0.05


def telling_hot_spots(slices: pd.DataFrame, tolerance_pct: float) -> pd.DataFrame:
    """Series first, then least covered first.

    `worse` says that one covers less than its level does, and `local` that the trouble is there and not
    everywhere. Hours, lead times and peaks that are not local say nothing about where, and are left out.
    """
    slices = slices[slices["agent"].isin(slices["agent"][slices["hot_spot"].fillna(False)].unique())]
    if slices.empty:
        return slices.assign(worse=False, local=False)
    is_hot = slices["hot_spot"].fillna(False).astype(bool)
    siblings = slices.assign(is_hot=is_hot).groupby(["agent", *LEVEL, "dimension"], dropna=False)
    periods, covered = (siblings[name].transform("sum") for name in ("periods", "covered"))
    hot = slices.assign(
        other=slices["dimension"] != "series",
        gap=slices["coverage_pct"] - slices["target_pct"],
        level_coverage=covered / periods,
        level_holds=verdicts(periods, covered, slices["target_pct"], tolerance_pct) != "overconfident",
        siblings=siblings["periods"].transform("size"),
        most_are_hot=siblings["is_hot"].transform("mean") > 0.5,
    )[is_hot]
    worse = hot["covered"] / hot["periods"] < hot["level_coverage"]
    widespread = hot.groupby(["agent", "dimension"])["most_are_hot"].transform("any")
    hot = hot.assign(worse=worse, local=worse & ~widespread & (hot["level_holds"] | _surely_worse(hot)))
    hot = hot[hot["local"] | ~hot["other"]].sort_values(["other", "gap"], kind="stable")
    return hot.drop_duplicates(["agent", "dimension", "slice"])


def _surely_worse(hot: pd.DataFrame) -> pd.Series:
    """A band that is too narrow throughout has hot slices too. These are under even its own coverage."""
    covered, periods = (hot[name].to_numpy(int) for name in ("covered", "periods"))
    chance = bdtr(covered, periods, hot["level_coverage"].to_numpy(float))
    # The chance allows for there being many slices, and the bound for misses that come in runs.
    return (chance * hot["siblings"] < _FALSE_BLAME_RATE) & (hot["coverage_upper"] < hot["level_coverage"])
