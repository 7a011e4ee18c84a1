"""The `scorecards` table: the verdict for each agent and level, and how sure it is."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from scoring.arrays.codes import Coded, Flags, Floats, Ints, totals
from scoring.arrays.segments import Segments
from scoring.bands.stakes import TOO_MANY_MISSES, worst_first
from scoring.formulas.coverage_bounds import Sample, measure_sample
from scoring.formulas.proper_scores import tail_shares
from scoring.formulas.verdict import verdicts, whole_coverage_pct

SCORES = ["width_score", "below_score", "above_score"]
COUNTS = ["periods", "covered", "under_provisioned", "not_nested", "tied_periods", "zero_width_periods"]
COUNTS += ["periods_at_capacity", "capped_periods", "ceiling_periods"]
# Lower than the verdict's, since misses on one side cluster more than those on both, which are measured.
_TOP_ALPHA = 0.01


def evidence(verdict: ArrayLike, lower: Floats, upper: Floats, target_pct: Floats) -> NDArray[np.object_]:
    """`strong` if the bound on the verdict's side excludes the promise. None for a verdict without a side.

    `lower` should come from `lower_without_ties`.
    """
    over, under = np.asarray(verdict) == "overconfident", np.asarray(verdict) == "underconfident"
    strong = np.where(over, upper < target_pct / 100, lower > target_pct / 100)
    return np.where(over | under, np.where(strong, "strong", "weak").astype(object), np.array(None))


def lower_without_ties(sample: Sample, ties: Ints, alpha: float = 0.05) -> Floats:
    """The lower bound on coverage if each sample's `ties`, its actuals on a bound, were misses.

    The exact P10–P90 of a count covers far more than 80%, since whole steps of probability lie on its
    bounds. That is no evidence that the band could be narrower.
    """
    return replace(sample, covered=sample.covered - ties).bounds(alpha)[0]


def exceeds_top(sample: Sample, above: NDArray[Any], levels: pd.DataFrame, alpha: Any = _TOP_ALPHA) -> Flags:
    """Whether each sample's periods `above` the band are too many for its level, and beyond chance.

    An upper bound is all top, so its verdict has said that already.
    """
    target, below = (levels[name].to_numpy(float) for name in ("target_pct", "below_pct"))
    promised = tail_shares(target, below)[1]
    chance = replace(sample, covered=sample.periods - above).chance_if_honest(1 - promised)
    return (below > 0) & (above >= TOO_MANY_MISSES * promised * sample.periods) & (chance <= alpha)


def measure_levels(hits: pd.DataFrame) -> tuple[pd.Index, Sample]:
    """Each `agent_level` and its sample. `hits` has a row per `agent_level` and period, in that order."""
    levels = hits["agent_level"].to_numpy()
    sequences = Segments.of(levels)
    sample = measure_sample(sequences, *(hits[name].to_numpy(np.int32) for name in ("periods", "covered")))
    return pd.Index(levels[sequences.starts]), sample


def scorecards_table(
    agents: pd.Index, agent_levels: pd.DataFrame, series: pd.DataFrame, hits: pd.DataFrame
) -> pd.DataFrame:
    """A scorecard for each of the `agent_levels`, from their sums by `series` and their `hits` by period.

    Each is judged by its own `tolerance_pct`.
    """
    measured, sample = measure_levels(hits)
    without_a_level = agents[~agents.isin(agent_levels["agent"])].to_frame(index=False)
    named = pd.concat([agent_levels, without_a_level], ignore_index=True)
    owner, target = Coded(series["agent_level"].to_numpy(), named.index), named["target_pct"].to_numpy(float)
    cards: dict[str, Any] = {name: totals(owner, series[name].to_numpy(float)) for name in COUNTS + SCORES}
    periods, covered, tolerance_pct = cards["periods"], cards["covered"], named["tolerance_pct"].to_numpy()
    untied, bounds = np.full(len(named), np.nan), np.full((2, len(named)), np.nan)
    untied[measured] = lower_without_ties(sample, cards["tied_periods"][measured].astype(np.int64))
    bounds[:, measured] = sample.bounds()
    cards["coverage_lower"], cards["coverage_upper"] = bounds
    cards["coverage_pct"] = whole_coverage_pct(periods, covered)
    cards["over_provisioned"] = periods - covered - cards["under_provisioned"]
    cards["verdict"] = verdicts(periods, covered, target, tolerance_pct)
    cards["evidence"] = evidence(cards["verdict"], untied, bounds[1], target)
    cards["miss_ratio"] = np.round(100 * (periods - covered) / periods / (100 - target), 12)
    cards |= {name: cards[name] / periods for name in SCORES}
    cards["interval_score"] = sum(cards[name] for name in SCORES)
    worst_case = whole_coverage_pct(periods, covered - cards["capped_periods"])
    cards["worst_case_coverage_pct"] = np.where(cards["capped_periods"] > 0, worst_case, np.nan)
    worst = worst_first(series[series["excess_misses"] > 0]).drop_duplicates("agent_level")
    cards["worst_series"] = worst["series"].set_axis(worst["agent_level"]).reindex(named.index)
    is_low = exceeds_top(sample, cards["under_provisioned"][measured], named.take(measured))
    cards["findings"] = _findings(cards, named.index.isin(measured[is_low]), target, tolerance_pct)
    return pd.DataFrame(dict(named.items()) | cards).sort_values("agent", kind="stable")


def _findings(
    cards: dict[str, Any], is_low: Flags, target: Floats, tolerance_pct: Floats
) -> list[str | None]:
    """What the verdict hides, as names with commas between."""
    verdict, upper, miss_ratio = cards["verdict"], cards["coverage_upper"], cards["miss_ratio"]

    def overconfident(periods: Floats, covered: Floats) -> Flags:
        return verdicts(periods, covered, target, tolerance_pct) == "overconfident"

    periods, covered, zero_width = cards["periods"], cards["covered"], cards["zero_width_periods"]
    capped, ceiling = cards["capped_periods"], cards["ceiling_periods"]
    is_broken = (verdict == "calibrated") & (upper < target / 100) & (miss_ratio >= TOO_MANY_MISSES)
    holds = {
        "broken_within_tolerance": is_broken,
        "top_exceeded": is_low & ~is_broken & (verdict != "overconfident"),
        "not_nested": cards["not_nested"] > 0,
        "ties": (verdict != "overconfident") & overconfident(periods - zero_width, covered - zero_width),
        "capped": (capped > 0) & overconfident(periods, covered - capped),
        "ceiling": (ceiling > 0) & overconfident(periods, covered - ceiling),
    }
    return [",".join(compress(holds, found)) or None for found in zip(*holds.values(), strict=True)]


def has_finding(cards: pd.DataFrame, name: str) -> pd.Series:
    """Which rows of `scorecards` list the finding."""
    return cards["findings"].str.contains(rf"\b{name}\b", na=False)
