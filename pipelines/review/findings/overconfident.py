"""An overconfident agent's month, in words that can be read on a phone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from pipelines.common.finding import Finding, Severity, group_part
from pipelines.common.wording import listed, short_name
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Level, Probabilities, Result, Slice
from pipelines.review.findings.contents import at_fault, result_figures, series_lines, shortfall
from pipelines.review.findings.kind import FindingKind
from pipelines.review.findings.recovery import PROMISE_KEPT
from pipelines.review.month import MonthReview
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice

_OTHERS_SHOWN = 4
_SCOPES_SHOWN = 24


def overconfident_agents(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent, whatever it broke and wherever; and its part for each failing group."""
    for agent in review.everyone.values():
        by_group = defaultdict(list)
        for one in agent.failing_scopes:
            if one.scope.group:
                by_group[group_part(one.scope)].append(one)
        if agent.failing_scopes:
            # No hot spot is raised beside this, so its series are named here, for their teams.
            whole = _finding(review, agent, agent.failing_scopes, advice(agent), agent.failing_series)
            yield whole if whole.group or not by_group else replace(whole, labels={})
        for part, scopes in by_group.items():
            yield _finding(review, agent, scopes, advice(scopes[0]), [], part)


def _finding(
    review: MonthReview,
    agent: AgentReview,
    scopes: Sequence[AgentReview],
    steps: list[str],
    hot: list[tuple[AgentReview, Slice]],
    part: str | None = None,
) -> Finding:
    first, worst = scopes[0], scopes[0].failed[0]
    details = _band_lines(first, worst) if isinstance(worst, Level) else _probability_lines(worst)
    details += [*sentences.judged_at(first, review.rules), *sentences.certainty(worst)]
    if others := first.failed[1:]:
        details.append(f"Also: {listed([*map(_headline, others)], _OTHERS_SHOWN, '; ')}.")
    if others_scopes := [_headline(one.failed[0]) + sentences.in_scope(one.scope) for one in scopes[1:]]:
        details.append(f"Elsewhere: {listed(others_scopes, _SCOPES_SHOWN, '; ')}.")
    failing = [(one, series) for one in scopes for series in _at_fault(one)]
    whose = review.owners.about(agent.name, series_lines([*failing, *hot]), series_first=bool(part))
    if first.scope.group:
        whose["labels"] = {first.scope.label: first.scope.group}
    where = review.month + sentences.in_scope(first.scope)
    return Finding(
        month=review.month,
        kind="overconfident",
        agent=agent.name,
        severity=cast(Severity, first.judgement.severity),
        summary=f"{short_name(agent.name)} was overconfident in {where}: {_headline(worst)}",
        details=[*details, *steps],
        figures=[result_figures(one, result) for one in scopes for result in one.failed],
        part=part,
        lead=first.scope.lead,
        group=first.scope.group,
        checksum=agent.checksum,
        **whose,
    )


def _at_fault(agent: AgentReview) -> list[Slice]:
    levels = {result.level for result in agent.failed if isinstance(result, Level)}
    return at_fault(one for one in agent.series if one.level in levels)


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
        lines.append(f"Worst series: {short_name(worst.slice)}, {shortfall(worst)}.")
    return lines


def _probability_lines(result: Probabilities) -> list[str]:
    return [
        f"Said {result.mean_probability:.0%} on average; {result.base_rate:.0%} happened.",
        f"Brier score {result.brier:.3f}, calibration error {result.ece:.3f}.",
    ]


KIND = FindingKind(find=overconfident_agents, closed_by=PROMISE_KEPT)
