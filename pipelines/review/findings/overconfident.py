"""An overconfident agent's month, in words that can be read on a phone."""

from collections.abc import Iterator
from typing import Any

from pipelines.common.finding import Finding
from pipelines.common.wording import listed, number, short_name
from pipelines.review import sentences
from pipelines.review.advice import advice
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview
from pipelines.review.results import Level, Probabilities, Result

# The keys of an event's `figures`, which are public.
_OF_A_LEVEL = (
    "target_pct below_pct periods covered coverage_pct coverage_lower coverage_upper evidence"
    " under_provisioned over_provisioned worst_series severity streak window_months window_coverage_pct"
    " window_evidence widening_factor"
)
_OF_PROBABILITIES = "severity events evidence calibration_slope brier ece mean_probability base_rate"
_OTHERS_SHOWN = 4


def overconfident_agents(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent with an overconfident level or overconfident probabilities."""
    for agent in review.everyone.values():
        if not agent.failed:
            continue
        worst, *others = agent.failed
        details = _band_lines(agent, worst) if isinstance(worst, Level) else _probability_lines(worst)
        also = [f"Also: {listed([*map(_headline, others)], _OTHERS_SHOWN, '; ')}."] if others else []
        yield Finding(
            month=review.month,
            kind="overconfident",
            agent=agent.name,
            severity="critical" if worst.is_clear else "warning",
            summary=f"{short_name(agent.name)} was overconfident in {review.month}: {_headline(worst)}",
            details=[*details, *sentences.certainty(worst), *also, *advice(agent)],
            figures=[_figures(result) for result in agent.failed],
        )


def _figures(result: Result) -> dict[str, Any]:
    names = (_OF_A_LEVEL if isinstance(result, Level) else _OF_PROBABILITIES).split()
    figures = {"forecast": result.promise} | {name: getattr(result, name) for name in names}
    if isinstance(result, Level):
        figures |= {"shortfall_sum": result.shortfall_sum, "shortfall_max": result.shortfall_max}
    return figures


def _headline(result: Result) -> str:
    if isinstance(result, Level):
        return f"promised {result.promise}, covered {result.coverage_pct}%"
    return f"its probabilities were too extreme over {result.events:,} events"


def _band_lines(agent: AgentReview, level: Level) -> list[str]:
    coverage = f"Covered {level.covered:,} of {level.periods:,} periods"
    if level.coverage_lower is not None and level.coverage_upper is not None:
        coverage += f"; true coverage is likely {level.coverage_lower:.1%} to {level.coverage_upper:.1%}"
    lines = [
        f"{coverage}.",
        f"Misses: {level.under_provisioned:,} above the band, {level.over_provisioned:,} below.",
    ]
    if worst := agent.worst_series:
        shortfall = f"short by up to {number(worst.shortfall_max)} ({number(worst.shortfall_sum)} in all)"
        shortfall = shortfall if worst.under_provisioned else "never above the band"
        lines.append(f"Worst series: {short_name(worst.slice)}, {shortfall}.")
    return lines


def _probability_lines(result: Probabilities) -> list[str]:
    return [
        f"Said {result.mean_probability:.0%} on average; {result.base_rate:.0%} happened.",
        f"Brier score {result.brier:.3f}, calibration error {result.ece:.3f}.",
    ]
