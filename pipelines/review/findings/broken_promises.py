"""Findings about promises that were broken: clearly, on a few series, within the tolerance, or at the top.

The same misses raise only one of the four.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pipelines.common.finding import Finding, group_part
from pipelines.review.agent import AgentReview, Failing
from pipelines.review.figures.results import Level, Result, Slice
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.month import MonthReview
from pipelines.review.text import explanations
from pipelines.review.text.explanations import Explanation
from pipelines.review.text.sentences import judged_at, series_lines

# An alert's public `figures`, which its recovery is later judged by.
_OF_A_LEVEL = (
    "target_pct below_pct periods covered coverage_pct coverage_lower coverage_upper evidence"
    " under_provisioned over_provisioned severity streak"
    " window_months window_coverage_pct window_evidence interval_score typical_lead_hours"
)
_OF_PROBABILITIES = "severity events evidence calibration_slope brier ece mean_probability base_rate"
# Of these kinds, an agent gets the first that it has.
_OF_LEVELS = {
    "broken_within_tolerance": explanations.broken_within_tolerance,
    "top_exceeded": explanations.exceeded_top,
}


def find_overconfidence(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent, whatever it broke and wherever; and its part for each failing group."""
    for agent in review.everyone.values():
        by_group = defaultdict(list)
        for one in agent.failing_scopes:
            if one.scope.group:
                by_group[group_part(one.scope)].append(one)
        if agent.failing_scopes:
            # No hot spot is raised beside this, so its series are named here, for their teams.
            whole = _overconfidence(review, agent.failing_scopes, agent.failing_series)
            yield whole if whole.group or not by_group else replace(whole, labels={})
        for part, scopes in by_group.items():
            yield _overconfidence(review, scopes, [], part)


def _overconfidence(
    review: MonthReview, scopes: Sequence[AgentReview], hot: Failing, part: str | None = None
) -> Finding:
    first, failed = scopes[0], [(one, result) for one in scopes for result in one.failed]
    failing = _at_fault([(one, result) for one, result in failed if isinstance(result, Level)])
    whose = review.owners.about(first.name, series_lines([*failing, *hot]), series_first=bool(part))
    if first.scope.group:
        whose["labels"] = {first.scope.label: first.scope.group}
    return _finding(
        review,
        first,
        explanations.broken_promise(scopes),
        kind="overconfident",
        severity=first.judgement.severity,
        figures=[_figures(*pair) for pair in failed],
        part=part,
        group=first.scope.group,
        **whose,
    )


def find_hot_spots(review: MonthReview) -> Iterator[Finding]:
    """A few series clearly fail. One finding for each agent and owner, however many series."""
    for agent in review.everyone.values():
        if agent.failing_scopes or agent.off_throughout("broken_within_tolerance"):
            continue
        hot, by_owner = agent.failing_series, defaultdict(list)
        owners = review.owners.of_series("owner", [series.slice for _, series in hot])
        for owner, pair in zip(owners, hot, strict=True):
            by_owner[owner].append(pair)
        yield from (_hot_spot(review, agent, owner, own) for owner, own in by_owner.items())


def _hot_spot(review: MonthReview, agent: AgentReview, owner: str | None, hot: Failing) -> Finding:
    figures = [
        _figures(one, level, own)
        for one in agent.scopes
        for level in one.levels
        if (own := [series for there, series in hot if there is one and series.level == level.level])
    ]
    return _finding(
        review,
        hot[0][0],
        explanations.failing_series(hot),
        kind="hot_spot",
        figures=figures,
        part=owner and f"owner={owner}",
        **review.owners.about(agent.name, series_lines(hot), series_first=True),
    )


def find_off_levels(kind: str, review: MonthReview) -> Iterator[Finding]:
    """A level has a finding of this name all over an agent's series, which its verdict hides."""
    for agent in review.everyone.values():
        if not agent.failing_scopes and next(filter(agent.off_throughout, _OF_LEVELS), None) == kind:
            levels = agent.off_throughout(kind)
            whose = review.owners.about(agent.name, series_lines(_at_fault(levels)))
            told, figures = _OF_LEVELS[kind](*levels[0]), [_figures(*pair) for pair in levels]
            yield _finding(review, levels[0][0], told, kind=kind, figures=figures, **whose)


def _at_fault(levels: Sequence[tuple[AgentReview, Level]]) -> Failing:
    return [(one, series) for one, level in levels for series in one.at_fault(level)]


def _finding(review: MonthReview, worst_scope: AgentReview, told: Explanation, **fields: Any) -> Finding:
    name = worst_scope.name
    return Finding(
        month=review.month,
        agent=name,
        summary=told.summary(name, review.month),
        details=[*told.lines, *judged_at(worst_scope, review.rules)],
        lead=worst_scope.scope.lead,
        checksum=review.everyone[name].checksum,
        severity=fields.pop("severity", "warning"),
        **fields,
    )


def _figures(agent: AgentReview, result: Result, hot: Sequence[Slice] = ()) -> dict[str, Any]:
    """`hot` are a hot spot's own series. Without them, the figures are of the whole level."""
    names = (_OF_A_LEVEL if isinstance(result, Level) else _OF_PROBABILITIES).split()
    figures = {"forecast": result.promise, **agent.scope._asdict()} | {n: getattr(result, n) for n in names}
    if not isinstance(result, Level):
        return figures
    series = (hot or agent.at_fault(result))[:MOST_SERIES]
    of_the_worst = {
        "worst_series": "slice",
        "shortfall_sum": "shortfall_sum",
        "shortfall_max": "shortfall_max",
    }
    figures |= {key: getattr(series[0], name) if series else None for key, name in of_the_worst.items()}
    return figures | {"series": [one.slice for one in series], "scored_share": agent.scored_share(result)}
