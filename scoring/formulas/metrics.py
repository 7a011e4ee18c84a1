"""The uncertainty metrics of each agent. A metric is a line in `METRICS`, and its formula in `_measure`."""

import operator

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Floats, extremes, totals
from scoring.arrays.frames import Columns
from scoring.schema.rules import USUAL_LIMITS

# Each has a description, and a comparison with its limit in `USUAL_LIMITS`, or else why it has none.
METRICS = {
    "average_coverage": ("Share of periods inside the band, over all levels.", "depends on the targets"),
    "average_coverage_gap": ("Coverage minus promise. Below 0, the bands are too narrow.", "within ±"),
    "coverage_consistency": ("How alike the gaps of the levels are. Needs two levels.", "≥ "),
    "ece": ("Typical distance between coverage and promise.", "< "),
    "mce": ("Largest distance between coverage and promise at any level.", "< "),
    "brier": ("Squared error of the promise, read as a probability.", "< "),
    "average_width": ("Mean width of the bands, in units of demand.", "depends on the domain"),
    "width_variation": ("How much the width changes within a series, relative to its mean.", "< "),
    "normalized_sharpness": ("1 if the bands are no wider than demand's own spread.", "≥ "),
    "uncertainty_score": ("Calibration (70%) and sharpness (30%) together.", "≥ "),
    "reliability_sharpness_balance": ("High only if calibration and sharpness both are.", "≥ "),
    "wis": ("Weighted interval score: width plus misses, in units of demand.", "lower is better"),
}
_TESTS = {"< ": operator.lt, "≥ ": operator.ge, "within ±": lambda value, limit: abs(value) < limit}
_STATUSES = np.array(["not_applicable", "fail", "pass"], object)
# So that 0.95 − 0.9 meets a limit of 0.05 as it would on paper.
_DECIMALS = 12


def metrics_table(agents: pd.Index, series: Columns, own: Columns, ranges: dict[str, float]) -> Columns:
    """Every metric for every agent, also for one with nothing scored.

    Args:
        series: The sums of `scoring.bands.tally.series`.
        own: Each agent's `forecasts` and their summed `wis`.
        ranges: Limits by metric, in place of the usual ones.
    """
    values, parts = _measure(agents, series, own), []
    for name, (description, acceptable) in METRICS.items():
        value, status = values[name], np.zeros(len(agents), int)
        if (limit := (USUAL_LIMITS | ranges).get(name)) is not None:
            value, test = value.round(_DECIMALS) + 0.0, _TESTS[acceptable]
            judged, acceptable = np.isfinite(value), f"{acceptable}{limit:g}"
            # Where even a perfect agent would fail, no status is given.
            if (best := values.get(f"best_possible_{name}")) is not None:
                judged &= test(best.round(_DECIMALS), limit)
            status[judged] = 1 + test(value[judged], limit)
        rows = Columns(agent=agents.to_numpy(), value=value, status=_STATUSES[status])
        parts.append(rows.assign(metric=name, acceptable=acceptable, description=description))
    return Columns.stack(parts).sort_by("agent")


def _measure(agents: pd.Index, series: Columns, own: Columns) -> dict[str, Floats]:
    """Each metric's value for each agent, or NaN."""
    level = series.group("agent_level")
    periods, levels = totals(level, series["periods"]), series.take(level.values)
    coverage, promise = totals(level, series["covered"]) / periods, levels["target_pct"] / 100
    gap = coverage - promise
    of_levels, of_series = (Coded(agents.get_indexer(rows["agent"]), agents) for rows in (levels, series))

    # Calibration errors have the levels as their bins (Naeini et al., 2015).
    ece = _mean(of_levels, abs(gap), periods)
    spread = extremes(np.fmax, of_levels, gap) - extremes(np.fmin, of_levels, gap)
    # Width is held against the central range of the series' actuals. Upper bounds have none.
    width, central_range = series["mean_width"], series["central_range"]
    relative_width = _mean(of_series, np.where(central_range > 0, width / central_range, np.nan))
    sharpness, reliability = np.minimum(1 / relative_width, 1), np.maximum(1 - 4 * ece, 0)
    return {
        "average_coverage": _mean(of_levels, coverage),
        "average_coverage_gap": _mean(of_levels, gap),
        "coverage_consistency": np.where(totals(of_levels) > 1, np.maximum(1 - spread, 0), np.nan),
        "ece": ece,
        "mce": extremes(np.fmax, of_levels, abs(gap)),
        # The mean of (promise − covered)² over the periods (Brier, 1950).
        "brier": _mean(of_levels, coverage * (1 - promise) ** 2 + (1 - coverage) * promise**2, periods),
        "best_possible_brier": _mean(of_levels, promise * (1 - promise), periods),
        "average_width": _mean(of_levels, totals(level, width * series["periods"]) / periods),
        "width_variation": _mean(of_series, series["width_sd"] / width),
        "normalized_sharpness": sharpness,
        "uncertainty_score": 0.7 * reliability + 0.3 * sharpness,
        "reliability_sharpness_balance": 2 / (1 / reliability + 1 / sharpness),
        # Bracher et al. (2021); see `scoring.bands.tally.skill`.
        "wis": _mean(Coded(agents.get_indexer(own["agent"]), agents), own["wis"] / own["forecasts"]),
    }


def _mean(agent: Coded, values: Floats, weights: Floats | float = 1) -> Floats:
    """For each agent, over its rows that have a value."""
    known = ~np.isnan(values)
    return totals(agent, np.where(known, values * weights, 0)) / totals(agent, known * weights)
