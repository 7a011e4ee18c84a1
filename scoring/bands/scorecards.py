"""The `scorecards` table: the verdict for each agent and level, and how sure it is."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from scoring.arrays.codes import Floats
from scoring.bands.traces import worst_first
from scoring.formulas.coverage_bounds import measure_promises
from scoring.formulas.verdict import verdicts, whole_coverage_pct
from scoring.schema.tables import conform

_SCORES = ["width_score", "below_score", "above_score"]
_COUNTS = ["periods", "covered", "under_provisioned", "not_nested"]
# With thousands of periods, even 89.5% for 90% is clearly short. It is a finding from this ratio on.
_BROKEN_MISS_RATIO = 1.5


def evidence(verdict: ArrayLike, lower: Floats, upper: Floats, target_pct: Floats) -> NDArray[np.object_]:
    """`strong` if the bound on the verdict's side excludes the promise. None for a verdict without a side."""
    over, under = np.asarray(verdict) == "overconfident", np.asarray(verdict) == "underconfident"
    strong = np.where(over, upper < target_pct / 100, lower > target_pct / 100)
    return np.where(over | under, np.where(strong, "strong", "weak").astype(object), np.array(None))


def scorecards_table(
    agents: pd.Index, promises: pd.DataFrame, cells: pd.DataFrame, hits: pd.DataFrame, tolerance_pct: float
) -> pd.DataFrame:
    """`hits` has a row per promise and period, in that order."""
    measured, sample = measure_promises(hits)
    bounds = pd.DataFrame(np.column_stack(sample.bounds()), measured, ["coverage_lower", "coverage_upper"])
    failing = worst_first(cells[cells["excess_misses"] > 0])
    worst = failing.groupby("promise")["series"].first().rename("worst_series")
    sums = cells.groupby("promise")[_COUNTS + _SCORES].sum(skipna=False)
    without_a_level = agents[~agents.isin(promises["agent"])].to_frame(index=False)
    cards = pd.concat([promises.join(bounds).join(sums).join(worst), without_a_level])
    cards = cards.sort_values("agent", kind="stable", ignore_index=True).fillna(dict.fromkeys(_COUNTS, 0))
    periods, covered, target = (cards[name].to_numpy(float) for name in ("periods", "covered", "target_pct"))
    cards["coverage_pct"] = whole_coverage_pct(periods, covered)
    cards["over_provisioned"] = periods - covered - cards["under_provisioned"]
    cards["verdict"] = verdicts(periods, covered, target, tolerance_pct)
    lower, upper = cards["coverage_lower"].to_numpy(float), cards["coverage_upper"].to_numpy(float)
    cards["evidence"] = evidence(cards["verdict"], lower, upper, target)
    cards["miss_ratio"] = np.round(100 * (periods - covered) / periods / (100 - target), 12)
    cards[_SCORES] = cards[_SCORES].div(periods, axis=0)
    cards["interval_score"] = cards[_SCORES].sum(axis=1, skipna=False)
    broken = (
        (cards["verdict"] == "calibrated")
        & (upper < target / 100)
        & (cards["miss_ratio"] >= _BROKEN_MISS_RATIO)
    )
    findings = np.array([None, "broken_within_tolerance", "not_nested", "broken_within_tolerance,not_nested"])
    cards["findings"] = findings[broken + 2 * (cards["not_nested"] > 0)]
    return conform("scorecards", cards)
