"""The `scorecards` table: the verdict for each agent and level, and how sure it is."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from scoring.arrays.codes import Flags, Floats
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.stakes import SERIES_KEYS, STAKES, TOO_MANY_MISSES, worst_first
from scoring.formulas.coverage_bounds import Sample, measure_sample
from scoring.formulas.proper_scores import tail_shares
from scoring.formulas.verdict import verdicts, whole_coverage_pct

SCORES = ["width_score", "below_score", "above_score"]
COUNTS = ["periods", "covered", "under_provisioned", "not_nested", "tied_periods", "zero_width_periods"]
COUNTS += ["periods_at_capacity", "capped_periods", "ceiling_periods"]
# Lower than the verdict's, since misses on one side cluster more than those on both, which are measured.
_TOP_ALPHA = 0.01


def evidence(verdict: ArrayLike, lower: Floats, upper: Floats, target_pct: Floats) -> NDArray[np.object_]:
    """`strong` if the bound on the verdict's side excludes the promise. None for a verdict without a side."""
    over, under = np.asarray(verdict) == "overconfident", np.asarray(verdict) == "underconfident"
    strong = np.where(over, upper < target_pct / 100, lower > target_pct / 100)
    return np.where(over | under, np.where(strong, "strong", "weak").astype(object), np.array(None))


def lower_without_ties(sample: Sample, ties: NDArray[Any], alpha: float = 0.05) -> Floats:
    """The lower bound for `evidence`: on coverage if each sample's `ties`, its actuals on a bound, missed.

    The exact P10–P90 of a count covers far more than 80%, since whole steps of probability lie on its
    bounds. That is no evidence that the band could be narrower.
    """
    return replace(sample, covered=sample.covered - ties).lower(alpha)


def exceeds_top(sample: Sample, above: NDArray[Any], levels: Columns, alpha: Any = _TOP_ALPHA) -> Flags:
    """Whether each sample's periods `above` the band are too many for its level, and beyond chance.

    An upper bound is all top, so its verdict has said that already.
    """
    below, promised = tail_shares(levels["target_pct"], levels["below_pct"])
    chance = replace(sample, covered=sample.periods - above).chance_if_honest(1 - promised)
    return (below > 0) & (above >= TOO_MANY_MISSES * promised * sample.periods) & (chance <= alpha)


def measure_levels(hits: Any, agent_levels: int) -> Sample:
    """Each `agent_level`'s sample, or NaN. `hits` has a row per `agent_level` and period, in that order."""
    level, periods, covered = Columns.of(hits, ["agent_level", "periods", "covered"]).values()
    each, fields = Segments.of(level), np.full((4, agent_levels), np.nan)
    fields[:, level[each.starts]] = list(vars(measure_sample(each, periods, covered)).values())
    return Sample(*fields)


def scorecards_table(agents: pd.Index, agent_levels: Any, series: Any, hits: Any) -> Columns:
    """A scorecard for each of the `agent_levels`, from their sums by `series` and their `hits` by period.

    Each is judged by its own `tolerance_pct`. One of the `agents` that has no level gets a card too.
    """
    without_a_level = Columns(agent=agents[~agents.isin(agent_levels["agent"])].to_numpy())
    cards = Columns.stack([Columns.of(agent_levels), without_a_level])
    cards |= {name: np.bincount(series["agent_level"], series[name], cards.size) for name in COUNTS + SCORES}
    periods, covered, target = cards["periods"], cards["covered"], cards["target_pct"]
    sample, capped = measure_levels(hits, cards.size), cards["capped_periods"]
    verdict, upper = verdicts(periods, covered, target, cards["tolerance_pct"]), sample.upper()
    series = Columns.of(series, ["agent_level", *SERIES_KEYS, *STAKES])
    worst = worst_first(series.take(series["excess_misses"] > 0)).distinct("agent_level")
    cards["worst_series"] = np.full(cards.size, None)
    cards["worst_series"][worst["agent_level"]] = worst["series"]
    scores = {name: cards[name] / periods for name in SCORES}
    cards = cards.assign(
        **scores,
        interval_score=sum(scores.values()),
        coverage_pct=whole_coverage_pct(periods, covered),
        over_provisioned=periods - covered - cards["under_provisioned"],
        verdict=verdict,
        evidence=evidence(verdict, lower_without_ties(sample, cards["tied_periods"]), upper, target),
        coverage_lower=sample.lower(),
        coverage_upper=upper,
        miss_ratio=np.round(100 * (periods - covered) / periods / (100 - target), 12),
        worst_case_coverage_pct=np.where(capped > 0, whole_coverage_pct(periods, covered - capped), np.nan),
    )
    return cards.assign(findings=_findings(cards, sample)).sort_by("agent")


def _findings(cards: Columns, sample: Sample) -> NDArray[np.object_]:
    """What the verdict hides, as names with commas between."""
    verdict, target, periods, covered = cards.pick("verdict", "target_pct", "periods", "covered")

    def overconfident(periods: Floats, covered: Floats) -> Flags:
        return verdicts(periods, covered, target, cards["tolerance_pct"]) == "overconfident"

    zero_width, capped, ceiling = cards.pick("zero_width_periods", "capped_periods", "ceiling_periods")
    passes, is_short = verdict != "overconfident", cards["coverage_upper"] < target / 100
    is_broken = (verdict == "calibrated") & is_short & (cards["miss_ratio"] >= TOO_MANY_MISSES)
    holds = {
        "broken_within_tolerance": is_broken,
        "top_exceeded": exceeds_top(sample, cards["under_provisioned"], cards) & passes & ~is_broken,
        "not_nested": cards["not_nested"] > 0,
        "ties": passes & overconfident(periods - zero_width, covered - zero_width),
        "capped": (capped > 0) & overconfident(periods, covered - capped),
        "ceiling": (ceiling > 0) & overconfident(periods, covered - ceiling),
    }
    by_card = np.column_stack(list(holds.values()))
    return np.array([",".join(compress(holds, found)) or None for found in by_card], object)


def has_finding(cards: pd.DataFrame, name: str) -> Flags:
    """Which rows of `scorecards` list the finding."""
    return cards["findings"].str.contains(rf"\b{name}\b", na=False).to_numpy(bool)
