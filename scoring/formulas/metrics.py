"""The uncertainty metrics of each agent. A metric is a function and a line in `METRICS`.

Each takes the month's `Scored` sums and gives a value per agent. For a level, n is its periods, c its
coverage, p its promise and g = c − p, the last three from 0 to 1.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoring.arrays.codes import Coded, Floats, Ints, code_rows, extremes, totals
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.rules import USUAL_LIMITS

# So that 0.95 − 0.9 meets a limit of 0.05 as it would on paper.
_DECIMALS = 12
_TESTS = {"<": operator.lt, "≥": operator.ge, "abs <": lambda value, limit: abs(value) < limit}


class Sums:
    """Columns of sums. Its methods give a value for each agent, or NaN for one that has none.

    Args:
        agent: Each row's.
    """

    def __init__(self, agent: Coded, columns: Mapping[str, ArrayLike]) -> None:
        self._agent, self._columns = agent, columns

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._columns[name], float)

    def mean(self, values: Floats, weights: Floats | float = 1) -> Floats:
        """Over the rows that have a value."""
        known = ~np.isnan(values)
        weighted = np.where(known, values * weights, 0)
        return totals(self._agent, weighted) / totals(self._agent, known * weights)

    def max(self, values: Floats) -> Floats:
        return extremes(np.fmax, self._agent, values)

    def count(self) -> Ints:
        return totals(self._agent)


@dataclass(frozen=True)
class Scored:
    """The sums that metrics are made from.

    Attributes:
        levels: A row per level, with `periods`, `coverage`, `promise`, `gap` (all 0–1) and `mean_width`.
        by_series: A row per level and series; see `scoring.bands.tally.series`.
        forecasts: One row per agent, with the number of `forecasts` and their summed `wis`.
    """

    levels: Sums
    by_series: Sums
    forecasts: Sums

    def mean_by_periods(self, per_level: Floats) -> Floats:
        """Each agent's mean of a value over its levels, weighted by their periods."""
        return self.levels.mean(per_level, self.levels["periods"])


def average_coverage(scored: Scored) -> Floats:
    """The mean of c over the levels."""
    return scored.levels.mean(scored.levels["coverage"])


def average_coverage_gap(scored: Scored) -> Floats:
    """The mean of g over the levels."""
    return scored.levels.mean(scored.levels["gap"])


def coverage_consistency(scored: Scored) -> Floats:
    """1 − (max g − min g), at least 0. Undefined for a single level."""
    levels = scored.levels
    spread = levels.max(levels["gap"]) + levels.max(-levels["gap"])
    return np.where(levels.count() > 1, np.maximum(1 - spread, 0), np.nan)


def ece(scored: Scored) -> Floats:
    """Expected calibration error, Σ n·abs(g) / Σ n, with levels as the bins (Naeini et al., 2015)."""
    return scored.mean_by_periods(abs(scored.levels["gap"]))


def mce(scored: Scored) -> Floats:
    """Maximum calibration error, max abs(g) (Naeini et al., 2015)."""
    return scored.levels.max(abs(scored.levels["gap"]))


def brier(scored: Scored) -> Floats:
    """The mean of (p − covered)², which is c (1 − p)² + (1 − c) p² for a level (Brier, 1950)."""
    coverage, promise = scored.levels["coverage"], scored.levels["promise"]
    return scored.mean_by_periods(coverage * (1 - promise) ** 2 + (1 - coverage) * promise**2)


def best_possible_brier(scored: Scored) -> Floats:
    """The Brier score of an agent that keeps each promise exactly: p (1 − p)."""
    return scored.mean_by_periods(scored.levels["promise"] * (1 - scored.levels["promise"]))


def average_width(scored: Scored) -> Floats:
    """The mean of high − low for each level, averaged over the levels. Upper bounds have none."""
    return scored.levels.mean(scored.levels["mean_width"])


def width_variation(scored: Scored) -> Floats:
    """The standard deviation of a series' widths over their mean, averaged over series and levels."""
    return scored.by_series.mean(scored.by_series["width_sd"] / scored.by_series["mean_width"])


def normalized_sharpness(scored: Scored) -> Floats:
    """min(1, 1 / r), with r the average of mean width over the central range of the series' actuals."""
    by_series = scored.by_series
    ratio = np.where(
        by_series["central_range"] > 0, by_series["mean_width"] / by_series["central_range"], np.nan
    )
    return np.minimum(1 / by_series.mean(ratio), 1)


def _reliability(scored: Scored) -> Floats:
    return np.maximum(1 - 4 * ece(scored), 0)


def uncertainty_score(scored: Scored) -> Floats:
    """0.7 R + 0.3 S, with R = max(0, 1 − 4 `ece`) and S the normalized sharpness."""
    return 0.7 * _reliability(scored) + 0.3 * normalized_sharpness(scored)


def reliability_sharpness_balance(scored: Scored) -> Floats:
    """The harmonic mean of R and S, as in `uncertainty_score`."""
    return 2 / (1 / _reliability(scored) + 1 / normalized_sharpness(scored))


def wis(scored: Scored) -> Floats:
    """The mean weighted interval score (Bracher et al., 2021); see `scoring.bands.leaderboard`."""
    return scored.forecasts.mean(scored.forecasts["wis"] / scored.forecasts["forecasts"])


@dataclass(frozen=True)
class Metric:
    """A metric, named after its function.

    Attributes:
        acceptable: A comparison with its limit in `USUAL_LIMITS` or the settings; or else why it has none.
        best_possible: What a perfect agent would get. Where even that fails, no status is given.
    """

    compute: Callable[[Scored], Floats]
    description: str
    acceptable: str
    best_possible: Callable[[Scored], Floats] | None = None


METRICS = [
    Metric(average_coverage, "Share of periods inside the band, over all levels.", "depends on the targets"),
    Metric(average_coverage_gap, "Coverage minus promise. Below 0, the bands are too narrow.", "abs <"),
    Metric(coverage_consistency, "How alike the gaps of the levels are. Needs two levels.", "≥"),
    Metric(ece, "Typical distance between coverage and promise.", "<"),
    Metric(mce, "Largest distance between coverage and promise at any level.", "<"),
    Metric(brier, "Squared error of the promise, read as a probability.", "<", best_possible_brier),
    Metric(average_width, "Mean width of the bands, in units of demand.", "depends on the domain"),
    Metric(width_variation, "How much the width changes within a series, relative to its mean.", "<"),
    Metric(normalized_sharpness, "1 if the bands are no wider than demand's own spread.", "≥"),
    Metric(uncertainty_score, "Calibration (70%) and sharpness (30%) together.", "≥"),
    Metric(reliability_sharpness_balance, "High only if calibration and sharpness both are.", "≥"),
    Metric(wis, "Weighted interval score: width plus misses, in units of demand.", "lower is better"),
]


def metrics_table(
    agents: pd.Index, by_series: pd.DataFrame, own: pd.DataFrame, ranges: dict[str, float]
) -> pd.DataFrame:
    """Every metric for every agent, also for one with nothing scored.

    Args:
        agents: All that the sums may be of.
        by_series: The sums of `scoring.bands.tally.series`.
        own: Each agent's `forecasts` and their summed `wis`.
        ranges: Limits by metric, in place of the usual ones.
    """

    def sums(rows: pd.DataFrame, columns: Mapping[str, ArrayLike]) -> Sums:
        return Sums(Coded(agents.get_indexer(rows["agent"]), agents), columns)

    level = code_rows(by_series, AGENT_LEVEL)
    periods, covered = (totals(level, by_series[name].to_numpy()) for name in ("periods", "covered"))
    coverage, promise = covered / periods, level.values["target_pct"].to_numpy() / 100
    mean_width = totals(level, by_series["mean_width"].to_numpy() * by_series["periods"].to_numpy()) / periods
    levels = {"periods": periods, "coverage": coverage, "promise": promise, "mean_width": mean_width}
    scored = Scored(
        sums(level.values, levels | {"gap": coverage - promise}), sums(by_series, by_series), sums(own, own)
    )
    rows = pd.concat([_judge(metric, scored, ranges).assign(agent=agents) for metric in METRICS])
    return rows.sort_index(kind="stable", ignore_index=True)


def _judge(metric: Metric, scored: Scored, ranges: dict[str, float]) -> pd.DataFrame:
    """The metric's row for each agent."""
    name, value = metric.compute.__name__, metric.compute(scored)
    status, acceptable = np.full(len(value), "not_applicable"), metric.acceptable
    if (limit := (USUAL_LIMITS | ranges).get(name)) is not None:
        test = _TESTS[acceptable]
        acceptable = f"within ±{limit:g}" if acceptable == "abs <" else f"{acceptable} {limit:g}"
        value = value.round(_DECIMALS) + 0.0
        judged = np.isfinite(value)
        if metric.best_possible:
            judged &= test(metric.best_possible(scored).round(_DECIMALS), limit)
        status = np.where(judged, np.where(test(value, limit), "pass", "fail"), status)
    texts = {"metric": name, "acceptable": acceptable, "description": metric.description}
    return pd.DataFrame({"value": value, "status": status, **texts})
