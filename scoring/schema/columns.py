"""The result tables and their columns: the one index of what scoring produces.

`_pct` always means 0–100. An undefined value is missing, never 0 or infinite. Every table starts with
`month`, as YYYY-MM. `lead`, `label` and `group` say a row's scope, and are missing in the main one.
"""

from collections.abc import Mapping
from functools import cache

from scoring.schema.scope import SCOPE

TEXT, COUNT, NUMBER, FLAG, TIME = "str", "Int64", "float64", "boolean", "datetime64[us, UTC]"
SINGLE = "float32"
LEVEL = ["target_pct", "below_pct"]
# An agent with one of its levels.
AGENT_LEVEL = ["agent", *LEVEL]
# Stands in for the agent of a row that names none. It appears in `rows` only.
NO_AGENT = "(no agent)"
REASONS = ("excluded", "invalid", "duplicate", "conflicting", "late", "superseded", "no_actual", "scored")
# The reasons that are a loss. The other rows are set aside on purpose, or another row stands for them.
FAULTS = ("invalid", "conflicting", "late", "no_actual")
# The pairs of agents grow with their square.
MOST_POOLED_AGENTS = 200
KEPT_ERRORS = [f"error_{place}" for place in range(16)]

# A column's type, with its meaning where users are shown one.
_Columns = Mapping[str, str | tuple[str, str]]
_MONTH: _Columns = {"month": (TEXT, "The month scored, as YYYY-MM.")}
_SCOPE: _Columns = {**_MONTH, **dict.fromkeys(SCOPE, TEXT)}
_MAIN_AGENT: _Columns = {**_MONTH, "agent": (TEXT, "Who made the forecasts.")}
_AGENT: _Columns = {**_SCOPE, **_MAIN_AGENT}
_AGENT_LEVEL: _Columns = {
    **_AGENT,
    "target_pct": (NUMBER, "The coverage promised, in percent."),
    "below_pct": (NUMBER, "The share promised below the band, in percent. 0 is an upper bound only."),
}
_MISSES = {"periods": COUNT, "under_provisioned": COUNT, "over_provisioned": COUNT}
_COVERAGE = {"periods": COUNT, "covered": COUNT, "coverage_pct": COUNT}
_SERIES: _Columns = {**_AGENT_LEVEL, "series": TEXT}
# `kind` is no_bands, few_bands, no_demand, few_demand, no_rows (neither), frozen or excluded. `until` is
# missing if the rows have not come back.
_GAP: _Columns = {**_MAIN_AGENT, "series": TEXT, "kind": TEXT, "since": TIME, "until": TIME}

_RESULTS: dict[str, _Columns] = {
    # Per agent and level. An agent without one valid level has a single row with no level.
    "scorecards": {
        **_AGENT_LEVEL,
        "periods": (COUNT, "Bands scored."),
        "covered": (COUNT, "Bands that held the actual."),
        "coverage_pct": (COUNT, "Covered as a percentage of periods, rounded down."),
        "under_provisioned": (COUNT, "Periods in which demand was above the band."),
        "over_provisioned": (COUNT, "Periods in which demand was below the band."),
        "verdict": (TEXT, "overconfident, underconfident, calibrated or insufficient_data."),
        "evidence": (TEXT, "strong if the gap is too large to be chance, otherwise weak."),
        "coverage_lower": (NUMBER, "One-sided 95% lower bound on the true coverage, from 0 to 1."),
        "coverage_upper": (NUMBER, "One-sided 95% upper bound on the true coverage, from 0 to 1."),
        "findings": (TEXT, "What the verdict hides, comma-separated, such as not_nested, ties or capped."),
        "miss_ratio": (NUMBER, "The share missed over the share promised to miss."),
        "interval_score": (NUMBER, "The sum of the next three. Lower is better."),
        "width_score": (NUMBER, "The part of the interval score that is width."),
        "below_score": (NUMBER, "The part of the interval score from misses below the band."),
        "above_score": (NUMBER, "The part of the interval score from misses above the band."),
        "not_nested": (COUNT, "Bands that cross another level of the same forecast."),
        "worst_series": (TEXT, "Of the series that fall short, the one with most demand above its band."),
        "tied_periods": (COUNT, "Covered, with the actual exactly on a bound."),
        "zero_width_periods": (COUNT, "Those of the ties that are in a band without width."),
        "periods_at_capacity": (COUNT, "Periods in which demand reached capacity, and may have been higher."),
        "capped_periods": (COUNT, "Those of them under the band's top, which count as covered."),
        "worst_case_coverage_pct": (
            COUNT,
            "Coverage if all capped periods were misses; missing without any.",
        ),
        "ceiling_periods": (COUNT, "Covered, at what looks like a cap although no capacity says so."),
        "typical_lead_hours": (NUMBER, "The median time from issue to period, in hours."),
    },
    # Per agent, source and reason, where the count is not 0.
    "rows": {
        **_AGENT,
        "source": TEXT,  # forecast_bands or forecast_probabilities
        "reason": TEXT,
        "count": COUNT,
        "note": TEXT,  # what to do about it, where that is known
        "lost": COUNT,  # forecasts lost this way: none for a late row whose period has a timely one
        "cause": TEXT,  # the main one, from scoring.pairing.causes
        "suggested_settings": TEXT,  # the lines of TOML that would mend it
    },
    # Per agent and metric.
    "metrics": {
        **_AGENT,
        "metric": TEXT,
        "value": NUMBER,
        "acceptable": TEXT,
        "status": TEXT,  # pass, fail, not_applicable
        "description": TEXT,
    },
    # Per agent, level and slice. Lead times and hours come in their natural order.
    "slices": {
        **_AGENT_LEVEL,
        "dimension": TEXT,  # series, lead_time, hour, peak
        "slice": TEXT,
        **_COVERAGE,
        **dict.fromkeys(["coverage_lower", "coverage_upper"], NUMBER),
        "hot_spot": FLAG,
        "under_provisioned": COUNT,  # this and the rest: for series only
        **dict.fromkeys(["shortfall_sum", "shortfall_max"], NUMBER),
        "longest_shortfall_run": COUNT,
        "idle_sum": NUMBER,
        **dict.fromkeys(["periods_at_capacity", "ceiling_periods"], COUNT),
        "clear_failure": FLAG,  # a hot series, sure enough to alert on; missing within a group
    },
    # Per agent, best first. Lower skill figures are better.
    "leaderboard": {
        **_AGENT,
        "rank": COUNT,  # missing without rivals
        **dict.fromkeys(["relative_skill", "relative_skill_unscaled", "completeness_pct"], NUMBER),
        "rivals": COUNT,  # agents it shares a forecast with
        "peer_group": TEXT,  # what those ranked together forecast; missing if all forecast the same
    },
    # Per agent that states probabilities.
    "probabilities": {
        **_MAIN_AGENT,
        "events": COUNT,
        "verdict": TEXT,  # overconfident, underconfident, biased, calibrated, insufficient_data
        "evidence": TEXT,  # strong or weak, for the first three verdicts
        **dict.fromkeys(["nll", "brier", "brier_skill", "ece", "mce"], NUMBER),
        **dict.fromkeys(["accuracy", "precision", "recall", "f1"], NUMBER),
        **dict.fromkeys(["tp", "fp", "tn", "fn"], COUNT),
        "mean_probability": NUMBER,
        "base_rate": NUMBER,
        "calibration_slope": NUMBER,  # 1 when calibrated; under 1 when too extreme
        "p_value": NUMBER,  # how often an honest agent would look so overconfident, by either of two tests
    },
    # Per agent and non-empty tenth of the probability scale.
    "reliability": {
        **_MAIN_AGENT,
        "bin": COUNT,
        "events": COUNT,
        "mean_probability": NUMBER,
        "frequency": NUMBER,
    },
    # For charts: real rows of each agent's series at their worst level, thinned so that the worst misses
    # stay. The worst series comes first, and a large fleet lacks its best ones. In time order. An upper
    # bound has no `low`.
    "traces": {**_SERIES, "period": TIME, "low": NUMBER, "high": NUMBER, "actual": NUMBER},
    # Per series with bands, and label that it has. For the main scope only.
    "labels": {"month": TEXT, "series": TEXT, "label": TEXT, "value": TEXT},
    # Per agent, level and lead time at which superseded bands did worse. Empty with the `leads` setting.
    "longer_leads": {
        **_AGENT_LEVEL,
        "lead_time": TEXT,
        "suggested_lead": TEXT,  # for the `leads` setting
        **_COVERAGE,
        "evidence": TEXT,
    },
    # Per level, series and run of days on which demand shifted. The counts are of the days that it missed.
    "shifts": {
        **_SERIES,
        **dict.fromkeys(["first_day", "last_day", "periods", "covered"], COUNT),
        "is_above": FLAG,
        "beyond": NUMBER,  # the most by which demand passed the median agent's band
        "bound": NUMBER,  # that side of that band
        **dict.fromkeys(["is_large", "is_long"], FLAG),
        "missed_most": FLAG,  # the level missed at least half of the run's days
        "is_sound": FLAG,  # the level holds without the month's shifts
    },
    # For trends: hits per period.
    "hits": {**_AGENT_LEVEL, "period": TIME, "periods": COUNT, "covered": COUNT},
    # For the daily watch: per local day of the month. `position` sums where the actuals lay in their bands.
    "days": {**_AGENT_LEVEL, "day": COUNT, **_MISSES, "position": COUNT},
    # For pooled leaderboards: summed WIS on the forecasts shared with each rival, up to `MOST_POOLED_AGENTS`.
    "rivals": {**_AGENT, "rival": TEXT, "shared": NUMBER, "unscaled": NUMBER, "scaled": NUMBER},
    # And by UTC day, counted from 1970: an agent's WIS, and that of the average agent on the same forecasts.
    "losses": {**_AGENT, "day": COUNT, "forecasts": COUNT, "wis": NUMBER, "scaled": NUMBER, "field": NUMBER},
    # For corrections: a sketch of each series' errors. See `scoring.bands.tally.errors`.
    "errors": {
        **_SERIES,
        "zero_width": FLAG,
        "lead_range": COUNT,  # 0 for the latest issue of each period
        "periods": COUNT,
        "covered": COUNT,
        "negative": FLAG,  # the series had a negative actual
        **dict.fromkeys(["least_lead_hours", "most_lead_hours", "independent_periods", "unit"], SINGLE),
        **dict.fromkeys(KEPT_ERRORS, SINGLE),
    },
    # Per agent, level and series, from the `errors` of twelve months. Zero-width bands have their own row.
    "corrections": {
        **_AGENT_LEVEL,
        "series": (TEXT, "What was forecast."),
        "zero_width": (FLAG, "This row is for the series' bands that have no width."),
        "headroom": (NUMBER, "What to add to high, in the series' unit. Missing with too little history."),
        "low_change": (NUMBER, "What to add to low, in the series' own unit."),
        "high_shift": (NUMBER, "What to add to high, as a multiple of each band's width."),
        "low_shift": (NUMBER, "What to add to low, as a multiple of each band's width."),
        "never_negative": (FLAG, "No actual of the series was under 0, so no bound should be."),
        "evidence": (TEXT, "strong or weak, where there is a change."),
        "history_periods": (COUNT, "The periods that the correction was learnt from."),
        "periods": (COUNT, "Bands scored in this month."),
        "covered": (COUNT, "Those of them that held the actual."),
        "coverage_pct": (COUNT, "Covered as a percentage of periods, rounded down."),
        "corrected_covered": (COUNT, "Those covered under the corrections known when they were issued."),
        "corrected_coverage_pct": (COUNT, "That as a percentage of periods, rounded down."),
    },
    # Per agent, level and series, from `slices` and the prices in the settings.
    "costs": {
        **_SERIES,
        "periods": COUNT,
        "under_provisioned": COUNT,
        **dict.fromkeys(["shortfall_sum", "idle_sum", "shortfall_cost", "idle_cost", "cost"], NUMBER),
        "cheapest_quantile_pct": NUMBER,
        "periods_at_capacity": COUNT,  # with any, the shortfall and the cost are "at least"
    },
    # Per agent and level, from `costs`.
    "cost_totals": {
        **_AGENT_LEVEL,
        "series_count": COUNT,
        "priced_series": COUNT,
        "cost": NUMBER,
        "shortfall_sum": NUMBER,  # these two: only where there is one series
        "idle_sum": NUMBER,
    },
    # For gaps: per agent and series, and twice more per series. See `scoring.bands.tally.presence`.
    "presence": {
        **_MAIN_AGENT,
        "feed": TEXT,  # bands; or, without an agent, demand or changes
        "series": TEXT,
        "periods": COUNT,
        **dict.fromkeys(["first", "last", "gap_start", "gap_end"], TIME),  # the last two: of its longest gap
        "step_hours": NUMBER,
        "usual_gap_hours": NUMBER,
        **dict.fromkeys(["checksum", "demand_periods", "demand_changes"], COUNT),  # for bands only
    },
    # Per agent and series that lacks rows, going by the months before.
    "gaps": _GAP,
    # Per row of `scorecards`. It looks across months.
    "trends": {
        **_AGENT_LEVEL,
        "verdict": (TEXT, "overconfident, underconfident, calibrated or insufficient_data."),
        "severity": (TEXT, "critical or warning, for an overconfident verdict."),
        "streak": (COUNT, "Months in a row with this verdict."),
        "window_months": (COUNT, "Months pooled: three, or more where data is sparse."),
        "window_periods": (COUNT, "Bands scored in those months."),
        "window_coverage_pct": (COUNT, "Coverage over those months, in percent."),
        "window_lower": (NUMBER, "Lower bound on the true coverage over those months, from 0 to 1."),
        "window_upper": (NUMBER, "Upper bound on the true coverage over those months, from 0 to 1."),
        "window_evidence": (TEXT, "strong if those months together rule out chance, otherwise weak."),
        "shift_severity": (TEXT, "If a shift in demand explains the verdict: its severity but for that."),
        "top_exceeded": (FLAG, "Demand passed the band's top too often, in this month or in those."),
    },
    # The judgement, per agent and scope. See `pipelines.review.judgement`.
    "judged_agents": {
        **_AGENT,
        "status": TEXT,  # of what it gave; in the main scope, that includes its other scopes
        "severity": TEXT,  # the worst of the promises that it broke in this scope
        "probabilities_severity": TEXT,
        "counts_as_broken": FLAG,  # what it broke here is held against the agent as a whole
        "is_doubtful": FLAG,  # a series clearly fails, or a scorecard has a finding
        "is_lost_lead": FLAG,  # it has stopped at this lead, and goes on at the shortest
        "lost_too_many": FLAG,  # more of its rows could not be scored than the limit allows
        "max_unscorable_pct": NUMBER,  # that limit
        "last_bands": TEXT,  # these two: if it gives none any more, the last month in which it did
        "last_probabilities": TEXT,
    },
    # `gaps`, and the series of which nothing could be scored. An ordinary one raises nothing, as when a few
    # series are retired. At most so many `periods` have both a band and demand.
    "judged_gaps": {**_GAP, "is_ordinary": FLAG, "periods": COUNT},
    # Per level and series whose demand is frozen below its bands. See `scoring.bands.severity`.
    "dead_meters": {**_SERIES, "explains_verdict": FLAG},
}
# The month so far, which is part of no revision. Days are YYYY-MM-DD.
_WATCH: dict[str, _Columns] = {
    # Per agent and level.
    "watch": {
        **_AGENT_LEVEL,
        "as_of": TEXT,
        "provisional": FLAG,  # always true
        **_MISSES,
        "covered": COUNT,
        "coverage_pct": COUNT,
        "status": TEXT,  # warning, no_warning, no_data, stopped; and alert_open, once it is read
        "evidence_pct": COUNT,  # of the test's threshold
        "warned_on": TEXT,  # the month's first day at the threshold
        "since": TEXT,  # this and the next two: while a warning stands
        "projected_pct": COUNT,
        "projected_verdict": TEXT,
        "worst_series": TEXT,
    },
    # Per agent, level and day with periods, in this month and the one before.
    "watch_days": {**_AGENT_LEVEL, "day": TEXT, **_MISSES, "warning": FLAG},
    # Stopped agents, and trouble with the data.
    "watch_problems": {"agent": TEXT, "summary": TEXT},
}
# Each agent's events that have an outcome, kept with a revision to tell when one is lost.
_EVENTS: _Columns = {"agent": TEXT, "event": TEXT}
# Per series and agent, and part of no revision. See `scoring.outlook.table`.
_OUTLOOK: _Columns = {
    **dict.fromkeys(["series", "agent"], TEXT),
    "recommended": FLAG,
    "status": TEXT,
    **dict.fromkeys(["needed", "published_top", "recent_peak"], NUMBER),
    **dict.fromkeys(["windows", "exceeded"], COUNT),
    **dict.fromkeys(["limit", "breach_pct"], NUMBER),
    "breach_date": TEXT,
    "to_add": NUMBER,
    "capped": FLAG,
    **dict.fromkeys(["reason", "note", "as_of"], TEXT),
    **dict.fromkeys(["horizon_days", "days_covered"], COUNT),
    "risk_pct": NUMBER,
}
JUDGEMENT_TABLES = ("judged_agents", "judged_gaps", "dead_meters")
# These depend on other months, or on settings that may change.
DERIVED_TABLES = ("trends", "gaps", "corrections", "costs", "cost_totals", *JUDGEMENT_TABLES)
# What scoring one month yields.
MONTH_TABLES = tuple(name for name in _RESULTS if name not in DERIVED_TABLES)
# No verdict needs these, so a month is stored without one that fails.
OPTIONAL_TABLES = ("metrics", "leaderboard", "longer_leads", "traces", "rivals", "losses", "errors", "shifts")


@cache
def columns_of(name: str) -> dict[str, str]:
    """A table's columns and their types. `scopes` lists a month's scopes other than the main one."""
    declared = (_RESULTS | _WATCH | {"scopes": _SCOPE, "events": _EVENTS, "outlook": _OUTLOOK})[name]
    return {column: each if isinstance(each, str) else each[0] for column, each in declared.items()}


def meanings_of(name: str) -> dict[str, str]:
    """What a result's columns mean, where users are told."""
    return {column: each[1] for column, each in _RESULTS[name].items() if not isinstance(each, str)}


COLUMNS = {name: columns_of(name) for name in _RESULTS}
