"""What each column of the result tables means, for the UI."""

import dagster as dg

from scoring.schema.columns import COLUMNS, COUNT, FLAG, NUMBER, SCOPE, TEXT, TIME

_TYPES = {TEXT: "text", COUNT: "integer", NUMBER: "number", FLAG: "boolean", TIME: "timestamp"}
_DESCRIPTIONS = {
    "month": "The month scored, as YYYY-MM.",
    "agent": "Who made the forecasts.",
    "target_pct": "The coverage promised, in percent.",
    "below_pct": "The share promised below the band, in percent. 0 is an upper bound only.",
    "periods": "Bands scored.",
    "covered": "Bands that held the actual.",
    "coverage_pct": "Covered as a percentage of periods, rounded down.",
    "under_provisioned": "Periods in which demand was above the band.",
    "over_provisioned": "Periods in which demand was below the band.",
    "verdict": "overconfident, underconfident, calibrated or insufficient_data.",
    "evidence": "strong if the gap is too large to be chance, otherwise weak.",
    "coverage_lower": "One-sided 95% lower bound on the true coverage, from 0 to 1.",
    "coverage_upper": "One-sided 95% upper bound on the true coverage, from 0 to 1.",
    "findings": "What the verdict hides, such as broken_within_tolerance, not_nested, ties or capped.",
    "miss_ratio": "The share missed over the share promised to miss.",
    "interval_score": "Width plus the penalties for misses. Lower is better.",
    "width_score": "The part of the interval score that is width.",
    "below_score": "The part of the interval score from misses below the band.",
    "above_score": "The part of the interval score from misses above the band.",
    "not_nested": "Bands that cross another level of the same forecast.",
    "worst_series": "The series with most misses beyond its promise.",
    "tied_periods": "Covered, with the actual exactly on a bound.",
    "zero_width_periods": "Those of the ties that are in a band without width.",
    "periods_at_capacity": "Periods in which demand reached capacity, and so may have been higher.",
    "capped_periods": "Those of them under the band's top, which count as covered.",
    "worst_case_coverage_pct": "Coverage if all the capped periods were misses, in percent.",
    "ceiling_periods": "Covered, at what looks like a cap although no capacity says so.",
    "typical_lead_hours": "The median time from issue to period, in hours.",
    "severity": "critical or warning, for an overconfident verdict.",
    "streak": "Months in a row with this verdict.",
    "window_months": "Months pooled: three, or more where data is sparse.",
    "window_periods": "Bands scored in those months.",
    "window_coverage_pct": "Coverage over those months, in percent.",
    "window_lower": "Lower bound on the true coverage over those months, from 0 to 1.",
    "window_upper": "Upper bound on the true coverage over those months, from 0 to 1.",
    "window_evidence": "strong if those months together rule out chance, otherwise weak.",
    "widening_factor": "Multiply the band's width by this to keep the promise.",
    "previous_factor": "The widening factor of the month before.",
    "advised_coverage_pct": "This month's coverage, had the previous factor been applied.",
    "series": "What was forecast.",
    "zero_width": "This row is for the series' bands that have no width.",
    "headroom": "What to add to high, in the series' own unit. Empty with too little history.",
    "low_change": "What to add to low, in the series' own unit.",
    "high_shift": "What to add to high, as a multiple of each band's width.",
    "low_shift": "What to add to low, as a multiple of each band's width.",
    "never_negative": "No actual of the series was under 0, so no bound should be.",
    "history_periods": "The periods that the correction was learnt from.",
    "corrected_covered": "Bands that would have held the actual with the earlier corrections.",
    "corrected_coverage_pct": "That as a percentage of periods, rounded down.",
}


def column_schema(table_name: str) -> dg.TableSchema:
    """The columns of a result table. Those of the tables that are assets are all described."""
    return dg.TableSchema(
        [
            dg.TableColumn(name, _TYPES[kind], description=_DESCRIPTIONS.get(name))
            for name, kind in COLUMNS[table_name].items()
            if name not in SCOPE
        ]
    )
