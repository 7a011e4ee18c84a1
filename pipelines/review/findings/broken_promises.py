"""Findings about promises that were broken: clearly, on a few series, within the tolerance, or at the top.

The same misses raise only one of the four.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from pipelines.common.alert import Finding, group_part
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Result
from pipelines.review.figures.tables import grouped
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.month import MonthReview
from pipelines.review.text.explanations import Explanation, broken_promise, failing_series, hidden_misses
from pipelines.review.text.sentences import judged_at, series_lines

# An alert's public `figures`, which its recovery is later judged by.
_OF_A_LEVEL = (
    "target_pct below_pct periods covered coverage_pct coverage_lower coverage_upper evidence"
    " under_provisioned over_provisioned severity streak"
    " window_months window_coverage_pct window_evidence interval_score typical_lead_hours"
)
_OF_PROBABILITIES = "severity events evidence calibration_slope brier ece mean_probability base_rate"
_OF_THE_WORST = {"worst_series": "slice", "shortfall_sum": "shortfall_sum", "shortfall_max": "shortfall_max"}
# Of these kinds, an agent gets the first that it has.
_OFF_LEVELS = ("broken_within_tolerance", "top_exceeded")


def find_overconfidence(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent, whatever it broke and wherever; and its part for each failing group."""
    for agent in review.everyone.values():
        groups = [one for one in agent.failing_scopes if one.scope.group]
        if agent.failing_scopes:
            # No hot spot is raised beside this, so its series are named here, for their teams.
            whole = _overconfidence(agent.failing_scopes, agent.failing_series)
            yield whole if whole.group or not groups else replace(whole, labels={})
        for part, scopes in grouped(groups, lambda one: group_part(one.scope)).items():
            yield _overconfidence(scopes, [], part)


def _overconfidence(scopes: Sequence[AgentReview], hot: list[Coverage], part: str | None = None) -> Finding:
    first, failed = scopes[0], [result for one in scopes for result in one.failed]
    series = [one for level in failed if isinstance(level, Level) for one in first.at_fault(level)]
    fields = first.figures.owners.about(first.name, series_lines(series + hot), series_first=bool(part))
    fields |= {"severity": first.judgement.severity, "part": part}
    if first.scope.group:
        fields |= {"group": first.scope.group, "labels": {first.scope.label: first.scope.group}}
    figures = [_figures(first, result) for result in failed]
    return _finding(first, broken_promise(scopes), kind="overconfident", figures=figures, **fields)


def find_hot_spots(review: MonthReview) -> Iterator[Finding]:
    """A few series clearly fail. One finding for each agent and owner, however many series."""
    for agent in review.everyone.values():
        if agent.failing_scopes or agent.off_throughout("broken_within_tolerance"):
            continue
        owners = review.owners.of_series("owner", [one.slice for one in agent.failing_series])
        for owner, own in grouped(zip(owners, agent.failing_series, strict=True), itemgetter(0)).items():
            hot = [series for _, series in own]
            at = grouped(hot, lambda one: one.level_key)
            figures = [_figures(agent, one, rows) for one in agent.every_level if (rows := at[one.level_key])]
            fields = review.owners.about(agent.name, series_lines(hot), series_first=True)
            told, part = failing_series(agent, hot), owner and f"owner={owner}"
            yield _finding(agent, told, kind="hot_spot", figures=figures, part=part, **fields)


def find_off_levels(kind: str, review: MonthReview) -> Iterator[Finding]:
    """A level has a finding of this name all over an agent's series, which its verdict hides."""
    for agent in review.everyone.values():
        if not agent.failing_scopes and next(filter(agent.off_throughout, _OFF_LEVELS), None) == kind:
            levels = agent.off_throughout(kind)
            lines = series_lines(one for level in levels for one in agent.at_fault(level))
            told, figures = hidden_misses(agent, levels[0], kind), [_figures(agent, one) for one in levels]
            yield _finding(agent, told, kind=kind, figures=figures, **review.owners.about(agent.name, lines))


def _finding(agent: AgentReview, told: Explanation, /, **fields: Any) -> Finding:
    summary = told.summary(agent.name, agent.month)
    details = [*told.lines, *judged_at(agent.at(told.scope), agent.figures.rules)]
    fields |= {"lead": told.scope.lead, "checksum": agent.figures.checksums.get(agent.name)}
    return Finding(month=agent.month, summary=summary, details=details, **fields)


def _figures(agent: AgentReview, result: Result, hot: Sequence[Coverage] = ()) -> dict[str, Any]:
    """`hot` are a hot spot's own series. Without them, the figures are of the whole level."""
    names = (_OF_A_LEVEL if isinstance(result, Level) else _OF_PROBABILITIES).split()
    figures = {"forecast": result.promise, **result.scope._asdict()} | {n: getattr(result, n) for n in names}
    if not isinstance(result, Level):
        return figures
    series = (hot or agent.at_fault(result))[:MOST_SERIES]
    figures |= {key: getattr(series[0], name) if series else None for key, name in _OF_THE_WORST.items()}
    return figures | {"series": [one.slice for one in series], "scored_share": agent.scored_share(result)}
