"""A promise that is clearly missed all over an agent's series, though by less than the tolerance."""

from collections.abc import Iterator

from pipelines.common.finding import Finding
from pipelines.common.wording import short_name
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Level
from pipelines.review.findings.contents import result_figures, series_lines
from pipelines.review.findings.kind import FindingKind
from pipelines.review.findings.recovery import PROMISE_KEPT
from pipelines.review.month import MonthReview
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice


def broken_within_tolerance(review: MonthReview) -> Iterator[Finding]:
    for agent in review.everyone.values():
        if agent.failing_scopes or not (broken := broken_throughout(agent)):
            continue
        first, level = broken[0]
        short = [(one, s) for one, at in broken for s in one.series_at(at) if s.excess_misses > 0]
        yield Finding(
            month=review.month,
            kind="broken_within_tolerance",
            agent=agent.name,
            severity="warning",
            summary=f"{short_name(agent.name)} missed too often in {review.month}"
            f"{sentences.in_scope(first.scope)}: promised {level.promise}, covered {level.coverage_pct}%",
            details=[*sentences.findings(level), *sentences.judged_at(first, review.rules), *advice(first)],
            figures=[result_figures(*pair) for pair in broken],
            lead=first.scope.lead,
            checksum=agent.checksum,
            **review.owners.about(agent.name, series_lines(short)),
        )


def broken_throughout(agent: AgentReview) -> list[tuple[AgentReview, Level]]:
    """The levels, at any lead, that are broken within the tolerance and not just by a few series."""

    def is_local(one: AgentReview, level: Level) -> bool:
        series = one.series_at(level)
        hot = [each for each in series if each.clear_failure]
        return 0 < 2 * len(hot) <= len(series) and level.is_explained_by(hot)

    return [
        (one, level)
        for one in agent.scopes
        for level in one.levels
        if not one.scope.group and level.has("broken_within_tolerance") and not is_local(one, level)
    ]


KIND = FindingKind(find=broken_within_tolerance, closed_by=PROMISE_KEPT)
