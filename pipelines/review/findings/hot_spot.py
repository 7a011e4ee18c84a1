"""Trouble inside an agent that is not overconfident: on a few series, or spread within the tolerance.

The same misses can show as both, and raise only one of the two.
"""

from collections import defaultdict
from collections.abc import Iterator

from pipelines.common.finding import Finding
from pipelines.common.wording import listed, short_name
from pipelines.review import sentences
from pipelines.review.advice import advice
from pipelines.review.agent import AgentReview
from pipelines.review.findings.figures import result_figures, series_lines
from pipelines.review.month import MonthReview
from pipelines.review.results import Level, Slice

_SERIES_SHOWN = 5
# A few series explain a broken promise if they have this share of its excess misses.
_EXPLAINED_SHARE = 2 / 3


def hot_spots(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent and owner, however many series."""
    for agent in review.everyone.values():
        if agent.failing_scopes or _broken_throughout(agent):
            continue
        hot = [(one, series) for one in agent.scopes for series in one.series if series.clear_failure]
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
    which = short_name(names[0]) if len(names) == 1 else f"{len(names):,} series"
    others = [f"Also: {listed([*map(short_name, names[_SERIES_SHOWN:])])}."] if names[_SERIES_SHOWN:] else []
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
        summary=f"{short_name(agent.name)} failed on {which} in {review.month}"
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


def broken_within_tolerance(review: MonthReview) -> Iterator[Finding]:
    for agent in review.everyone.values():
        if agent.failing_scopes or not (broken := _broken_throughout(agent)):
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


def _broken_throughout(agent: AgentReview) -> list[tuple[AgentReview, Level]]:
    """The levels, at any lead, that are broken within the tolerance and not just by a few series."""

    def is_local(one: AgentReview, level: Level) -> bool:
        series = one.series_at(level)
        hot = [each.excess_misses for each in series if each.clear_failure]
        return 0 < 2 * len(hot) <= len(series) and sum(hot) >= _EXPLAINED_SHARE * level.excess_misses

    return [
        (one, level)
        for one in agent.scopes
        for level in one.levels
        if not one.scope.group and level.has("broken_within_tolerance") and not is_local(one, level)
    ]
