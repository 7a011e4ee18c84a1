"""A few series that clearly fail, inside an agent that is not overconfident."""

from collections import defaultdict
from collections.abc import Iterator

from pipelines.common.finding import Finding
from pipelines.common.wording import short_name, short_names, which_series
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Slice
from pipelines.review.findings.broken_within_tolerance import broken_throughout
from pipelines.review.findings.contents import result_figures, series_lines
from pipelines.review.findings.kind import FindingKind
from pipelines.review.findings.recovery import PROMISE_KEPT
from pipelines.review.month import MonthReview
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice

_SERIES_SHOWN = 5


def hot_spots(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent and owner, however many series."""
    for agent in review.everyone.values():
        # The same misses raise only one alert.
        if agent.failing_scopes or broken_throughout(agent):
            continue
        hot = agent.failing_series
        owners = review.owners.of_series("owner", [series.slice for _, series in hot])
        by_owner = defaultdict(list)
        for owner, pair in zip(owners, hot, strict=True):
            by_owner[owner].append(pair)
        yield from (_hot_spot(review, agent, owner, own) for owner, own in by_owner.items())


def _hot_spot(
    review: MonthReview, agent: AgentReview, owner: str | None, hot: list[tuple[AgentReview, Slice]]
) -> Finding:
    lines, (first, worst) = series_lines(hot), hot[0]
    names = list(lines)
    others = [f"Also: {short_names(names[_SERIES_SHOWN:])}."] if names[_SERIES_SHOWN:] else []
    figures = [
        result_figures(one, level, own) | {"worst_series": own[0].slice}
        for one in agent.scopes
        for level in one.levels
        if (own := [series for there, series in hot if there is one and series.level == level.level])
    ]
    return Finding(
        month=review.month,
        kind="hot_spot",
        agent=agent.name,
        severity="warning",
        summary=f"{short_name(agent.name)} failed on {which_series(names)} in {review.month}"
        f"{sentences.in_scope(first.scope)}: "
        f"promised {worst.target_pct:g}%, covered {'as little as ' * (len(names) > 1)}{worst.coverage_pct}%",
        details=[
            *list(lines.values())[:_SERIES_SHOWN],
            *others,
            *sentences.judged_at(first, review.rules),
            "That is too far under the promise to be chance, though the agent keeps it on the whole.",
            *advice(first, only=names),
        ],
        figures=[{k: v for k, v in each.items() if not k.startswith("shortfall")} for each in figures],
        part=owner and f"owner={owner}",
        lead=first.scope.lead,
        checksum=agent.checksum,
        **review.owners.about(agent.name, lines, series_first=True),
    )


KIND = FindingKind(find=hot_spots, closed_by=PROMISE_KEPT, names_only_its_series=True)
