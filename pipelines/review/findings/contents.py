"""What findings carry of a result: the public `figures`, which recovery is later judged by, and lines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pipelines.common.wording import number, short_name
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import Gap
from pipelines.review.figures.results import Level, Result, Slice
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.text.sentences import in_scope
from scoring.schema.levels import level_name

_OF_A_LEVEL = (
    "target_pct below_pct periods covered coverage_pct coverage_lower coverage_upper evidence"
    " under_provisioned over_provisioned worst_series shortfall_sum shortfall_max severity streak"
    " window_months window_coverage_pct window_evidence interval_score typical_lead_hours"
)
_OF_PROBABILITIES = "severity events evidence calibration_slope brier ece mean_probability base_rate"


def at_fault(series: Iterable[Slice]) -> list[Slice]:
    """Those that stand out, or where the fault is spread thin, all that fall short."""
    short = [one for one in series if one.excess_misses > 0]
    return [one for one in short if one.hot_spot] or short


def result_figures(
    agent: AgentReview, result: Result, series: Sequence[Slice] | None = None
) -> dict[str, Any]:
    """`series` are those at fault; by default, those with most misses beyond the promise."""
    names = (_OF_A_LEVEL if isinstance(result, Level) else _OF_PROBABILITIES).split()
    figures = {"forecast": result.promise, **agent.scope._asdict()} | {n: getattr(result, n) for n in names}
    if isinstance(result, Level):
        worst = [one.slice for one in series or at_fault(agent.series_at(result))]
        figures |= {"series": worst[:MOST_SERIES], "scored_share": agent.scored_share(result)}
    return figures


def gap_figures(gaps: Iterable[Gap]) -> list[dict[str, Any]]:
    by_kind = defaultdict(list)
    for gap in gaps:
        by_kind[gap.kind].append(gap)
    figures = []
    for kind, same in by_kind.items():
        periods = {gap.series: gap.periods or 0 for gap in same}
        series = sample(periods)
        figures.append(
            {
                "forecast": "bands",
                "gap": kind,
                "since": min(gap.since for gap in same).isoformat(),
                "agents": sample({gap.agent for gap in same}),
                "series": series,
                "periods": sum(periods[name] for name in series),
            }
        )
    return figures


def sample(names: Iterable[str]) -> list[str]:
    """A few from all over the alphabet, so that one team's recovery does not pass for everyone's."""
    ordered = sorted(names)
    size = min(len(ordered), MOST_SERIES)
    return [ordered[number * len(ordered) // size] for number in range(size)]


def gap_lines(gaps: Iterable[Gap]) -> dict[str, str]:
    return {gap.series: f"{gap.what} for {short_name(gap.series)}." for gap in gaps}


def series_lines(failing: Iterable[tuple[AgentReview, Slice]]) -> dict[str, str]:
    """A line for each series, from where it is first named."""
    lines: dict[str, str] = {}
    for agent, one in failing:
        if one.slice not in lines:
            lead = in_scope(agent.scope._replace(label=None, group=None))
            lines[one.slice] = (
                f"{short_name(one.slice)}{lead}: promised {level_name(*one.level)}, covered "
                f"{one.coverage_pct}% of {one.periods:,} periods, {shortfall(one)}."
            )
    return lines


def shortfall(series: Slice) -> str:
    if not series.under_provisioned:
        return "never above the band"
    if series.periods_at_capacity:
        return f"short by at least {number(series.shortfall_sum)} in all, as capacity capped its demand"
    return f"short by up to {number(series.shortfall_max)} ({number(series.shortfall_sum)} in all)"
