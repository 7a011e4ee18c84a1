"""The figures of each series, for each agent and level, and which series is the worst."""

from collections.abc import Sequence

import pandas as pd

from pipelines.review.figures.tables import Read
from scoring.bands.stakes import add_stakes, worst_first
from scoring.formulas.verdict import verdicts
from scoring.planning.costs import costs_table
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import SeriesSettings, series_setting, tolerances
from scoring.schema.rules import Rules
from scoring.schema.tables import conform

_Prices = Sequence[SeriesSettings]
_KEYS = ["lead", *AGENT_LEVEL, "series"]
_OF_SLICES = ["periods", "covered", "coverage_pct", "coverage_lower", "coverage_upper", "hot_spot"]
_OF_CORRECTIONS = ["zero_width", "headroom", "low_change", "corrected_coverage_pct"]
_OF_CORRECTIONS += ["high_shift", "low_shift", "never_negative"]
_OF_COSTS = ["under_provisioned", "shortfall_sum", "idle_sum", "cost", "periods_at_capacity"]


def rank_series(slices: pd.DataFrame, prices: _Prices) -> pd.DataFrame:
    """The series among the `slices`, worst first. Where a shortfall has a price, money is at stake."""
    series = add_stakes(slices[slices["dimension"] == "series"].assign(series=lambda rows: rows["slice"]))
    price = series_setting(prices, "shortfall_cost", series["slice"]).astype(float)
    series["at_stake"] *= price.fillna(price.median() if price.count() else 1).to_numpy()
    return worst_first(series).drop(columns="excess_misses")


def without_dead_meters(slices: pd.DataFrame, dead: pd.DataFrame) -> pd.DataFrame:
    """The slices, in which a dead meter's series is no clear failure."""
    if dead.empty:
        return slices
    keys = dead[[*SCOPE, *AGENT_LEVEL]].assign(dimension="series", slice=dead["series"])
    return slices.assign(clear_failure=slices["clear_failure"].mask(_is_among(slices, keys), False))


def series_figures(
    slices: pd.DataFrame, corrections: pd.DataFrame, read: Read, rules: Rules, prices: _Prices
) -> pd.DataFrame:
    """A row for each series among the `slices`. Those `at_fault` come first, then the most excess misses.

    Among many series some fall short by chance. So one is at fault only if it is a hot spot, or if its agent
    broke a promise at that lead: over all series, or for its team. `read` gives every scope's judgement.
    """
    slices = slices[slices["dimension"] == "series"].reset_index(drop=True)
    costs = costs_table(slices, prices)
    rows = pd.concat([costs[["month", *_KEYS]], slices[_OF_SLICES], costs[_OF_COSTS]], axis=1)
    # Bands without width have a correction of their own, which stands here only if there are no others.
    corrections = conform("corrections", corrections).sort_values("zero_width").drop_duplicates(_KEYS)
    rows = rows.merge(corrections[_KEYS + _OF_CORRECTIONS], "left")
    broken = read("judged_agents").query("counts_as_broken")
    for_teams = broken.merge(read("labels"), left_on=["label", "group"], right_on=["label", "value"])
    periods, covered, target = (rows[name].to_numpy(float) for name in ("periods", "covered", "target_pct"))
    verdict = pd.Series(verdicts(periods, covered, target, tolerances(rules, rows["agent"])), dtype="str")
    short, at_fault = rows[verdict == "overconfident"], rows.pop("hot_spot").fillna(False).astype(bool)
    for keys in (broken[broken["label"].isna()][["lead", "agent"]], for_teams[["lead", "agent", "series"]]):
        at_fault.loc[short.index[_is_among(short, keys)]] = True
    rows = rows.assign(verdict=verdict, at_fault=at_fault, excess=periods * target / 100 - covered)
    return rows.sort_values(["at_fault", "excess"], ascending=False, kind="stable").drop(columns="excess")


def _is_among(rows: pd.DataFrame, keys: pd.DataFrame) -> pd.Series:
    found = rows[list(keys)].merge(keys.drop_duplicates(), "left", indicator=True)["_merge"] == "both"
    return found.set_axis(rows.index)
