"""Which of the stored hot spots tell a reader where to look."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from scoring.arrays.codes import Flags, Floats, Ints, code_rows, totals
from scoring.formulas.verdict import verdicts
from scoring.schema.columns import LEVEL, SCOPE
from scoring.schema.own_rules import tolerances
from scoring.schema.rules import Rules

_FALSE_BLAME_RATE = 0.05


def telling_hot_spots(slices: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """Series first, then least covered first.

    `worse` says that one covers less than its level does, and `local` that the trouble is there and not
    everywhere. Hours, lead times and peaks that are not local say nothing about where, and are left out.
    """
    is_hot = slices["hot_spot"].to_numpy(bool, na_value=False)
    if not is_hot.any():
        return slices[:0].assign(worse=False, local=False)
    agent = [*(name for name in SCOPE if name in slices and slices[name].count()), "agent"]
    siblings = code_rows(slices, [*agent, *LEVEL, "dimension"])
    hot, own = slices[is_hot], siblings.codes[is_hot]
    periods, covered = (
        totals(siblings, slices[name].to_numpy(float))[own] for name in ("periods", "covered")
    )
    count, target = totals(siblings)[own], hot["target_pct"].to_numpy()
    level_holds = verdicts(periods, covered, target, tolerances(rules, hot["agent"])) != "overconfident"
    worse = hot["covered"].to_numpy(float) / hot["periods"].to_numpy(float) < covered / periods
    most_are_hot, dimension = (
        2 * totals(siblings, is_hot)[own] > count,
        code_rows(hot, [*agent, "dimension"]),
    )
    widespread = totals(dimension, most_are_hot)[dimension.codes] > 0
    local = worse & ~widespread & (level_holds | _surely_worse(hot, covered / periods, count))
    other = (hot["dimension"] != "series").to_numpy()
    order = np.lexsort([hot["coverage_pct"].to_numpy(float) - target, other])
    telling = hot.assign(worse=worse, local=local).take(order[(local | ~other)[order]])
    return telling.drop_duplicates([*agent, "dimension", "slice"])


def _surely_worse(hot: pd.DataFrame, level_coverage: Floats, siblings: Ints) -> Flags:
    """A band that is too narrow throughout has hot slices too. These are under even its own coverage."""
    covered, periods = (hot[name].to_numpy(int) for name in ("covered", "periods"))
    chance = bdtr(covered, periods, level_coverage)
    # The chance allows for there being many slices, and the bound for misses that come in runs.
    return (chance * siblings < _FALSE_BLAME_RATE) & (hot["coverage_upper"].to_numpy() < level_coverage)
