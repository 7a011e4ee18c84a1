"""Findings about promises that were broken: clearly, on a few series, or by less than the tolerance.

The same misses raise only one of the three.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pipelines.common.finding import Finding, group_part
from pipelines.common.wording import listed, number, short_name, short_names, which_series
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Level, Result, Slice
from pipelines.review.findings.recovery import MOST_SERIES
from pipelines.review.month import MonthReview
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice
from pipelines.review.text.sentences import in_scope, judged_at

_OTHERS_SHOWN, _SCOPES_SHOWN, _SERIES_SHOWN = 4, 24, 5
# An alert's public `figures`, which its recovery is later judged by.
_OF_A_LEVEL = (
    "target_pct below_pct periods covered coverage_pct coverage_lower coverage_upper evidence"
    " under_provisioned over_provisioned worst_series severity streak"
    " window_months window_coverage_pct window_evidence interval_score typical_lead_hours"
)
_OF_PROBABILITIES = "severity events evidence calibration_slope brier ece mean_probability base_rate"

# Series that fall short, each with the scope in which it does.
_Failing = Sequence[tuple[AgentReview, Slice]]


def find_overconfidence(review: MonthReview) -> Iterator[Finding]:
    """One finding for each agent, whatever it broke and wherever; and its part for each failing group."""
    for agent in review.everyone.values():
        by_group = defaultdict(list)
        for one in agent.failing_scopes:
            if one.scope.group:
                by_group[group_part(one.scope)].append(one)
        if agent.failing_scopes:
            # No hot spot is raised beside this, so its series are named here, for their teams.
            whole = _overconfidence(review, agent, agent.failing_scopes, advice(agent), agent.failing_series)
            yield whole if whole.group or not by_group else replace(whole, labels={})
        for part, scopes in by_group.items():
            yield _overconfidence(review, agent, scopes, advice(scopes[0]), [], part)


def _overconfidence(
    review: MonthReview,
    agent: AgentReview,
    scopes: Sequence[AgentReview],
    steps: list[str],
    hot: _Failing,
    part: str | None = None,
) -> Finding:
    first, worst = scopes[0], scopes[0].failed[0]
    details = [*_describe(first, worst), *judged_at(first, review.rules), *sentences.certainty(worst)]
    if others := first.failed[1:]:
        details.append(f"Also: {listed([*map(_headline, others)], _OTHERS_SHOWN, '; ')}.")
    if elsewhere := [_headline(one.failed[0]) + in_scope(one.scope) for one in scopes[1:]]:
        details.append(f"Elsewhere: {listed(elsewhere, _SCOPES_SHOWN, '; ')}.")
    failing = []
    for one in scopes:
        levels = {result.level for result in one.failed if isinstance(result, Level)}
        failing += [(one, series) for series in at_fault(each for each in one.series if each.level in levels)]
    whose = review.owners.about(agent.name, _series_lines([*failing, *hot]), series_first=bool(part))
    if first.scope.group:
        whose["labels"] = {first.scope.label: first.scope.group}
    return _finding(
        agent,
        first,
        "was overconfident",
        _headline(worst),
        kind="overconfident",
        severity=first.judgement.severity,
        details=[*details, *steps],
        figures=[_figures(one, result) for one in scopes for result in one.failed],
        part=part,
        group=first.scope.group,
        **whose,
    )


def find_hot_spots(review: MonthReview) -> Iterator[Finding]:
    """A few series clearly fail. One finding for each agent and owner, however many series."""
    for agent in review.everyone.values():
        if agent.failing_scopes or _broken_throughout(agent):
            continue
        hot, by_owner = agent.failing_series, defaultdict(list)
        owners = review.owners.of_series("owner", [series.slice for _, series in hot])
        for owner, pair in zip(owners, hot, strict=True):
            by_owner[owner].append(pair)
        yield from (_hot_spot(review, agent, owner, own) for owner, own in by_owner.items())


def _hot_spot(review: MonthReview, agent: AgentReview, owner: str | None, hot: _Failing) -> Finding:
    lines, (first, worst) = _series_lines(hot), hot[0]
    names = list(lines)
    others = [f"Also: {short_names(names[_SERIES_SHOWN:])}."] if names[_SERIES_SHOWN:] else []
    figures = [
        _figures(one, level, own)
        for one in agent.scopes
        for level in one.levels
        if (own := [series for there, series in hot if there is one and series.level == level.level])
    ]
    return _finding(
        agent,
        first,
        f"failed on {which_series(names)}",
        f"promised {worst.target_pct:g}%, covered {'as little as ' * (len(names) > 1)}{worst.coverage_pct}%",
        kind="hot_spot",
        severity="warning",
        details=[
            *list(lines.values())[:_SERIES_SHOWN],
            *others,
            *judged_at(first, review.rules),
            "That is too far under the promise to be chance, though the agent keeps it on the whole.",
            *advice(first, only=names),
        ],
        figures=figures,
        part=owner and f"owner={owner}",
        **review.owners.about(agent.name, lines, series_first=True),
    )


def find_breaks_within_tolerance(review: MonthReview) -> Iterator[Finding]:
    """A promise is clearly missed all over an agent's series, though by less than the tolerance."""
    for agent in review.everyone.values():
        if agent.failing_scopes or not (broken := _broken_throughout(agent)):
            continue
        first, level = broken[0]
        short = [(one, s) for one, at in broken for s in one.series_at(at) if s.excess_misses > 0]
        yield _finding(
            agent,
            first,
            "missed too often",
            _headline(level),
            kind="broken_within_tolerance",
            severity="warning",
            details=[*sentences.findings(level), *judged_at(first, review.rules), *advice(first)],
            figures=[_figures(*pair) for pair in broken],
            **review.owners.about(agent.name, _series_lines(short)),
        )


def _broken_throughout(agent: AgentReview) -> list[tuple[AgentReview, Level]]:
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


def _finding(agent: AgentReview, worst_scope: AgentReview, did: str, headline: str, **fields: Any) -> Finding:
    summary = f"{short_name(agent.name)} {did} in {agent.month}{in_scope(worst_scope.scope)}: {headline}"
    lead, checksum = worst_scope.scope.lead, agent.checksum
    return Finding(
        month=agent.month, agent=agent.name, summary=summary, lead=lead, checksum=checksum, **fields
    )


def at_fault(series: Iterable[Slice]) -> list[Slice]:
    """Those that stand out, or where the fault is spread thin, all that fall short."""
    short = [one for one in series if one.excess_misses > 0]
    return [one for one in short if one.hot_spot] or short


def _figures(agent: AgentReview, result: Result, hot: Sequence[Slice] = ()) -> dict[str, Any]:
    """`hot` are a hot spot's own series. Without them, the figures are of the whole level."""
    names = (_OF_A_LEVEL if isinstance(result, Level) else _OF_PROBABILITIES).split()
    figures = {"forecast": result.promise, **agent.scope._asdict()} | {n: getattr(result, n) for n in names}
    if not isinstance(result, Level):
        return figures
    series = agent.series_at(result)
    if hot:
        figures["worst_series"] = hot[0].slice
    else:
        worst = next((one for one in series if one.slice == result.worst_series), None)
        figures |= {name: worst and getattr(worst, name) for name in ("shortfall_sum", "shortfall_max")}
    named = [one.slice for one in hot or at_fault(series)][:MOST_SERIES]
    return figures | {"series": named, "scored_share": agent.scored_share(result)}


def _headline(result: Result) -> str:
    if isinstance(result, Level):
        return f"promised {result.promise}, covered {result.coverage_pct}%"
    return f"its probabilities were too extreme over {result.events:,} events"


def _describe(agent: AgentReview, result: Result) -> Iterator[str]:
    if not isinstance(result, Level):
        yield f"Said {result.mean_probability:.0%} on average; {result.base_rate:.0%} happened."
        yield f"Brier score {result.brier:.3f}, calibration error {result.ece:.3f}."
        return
    lower, upper = result.coverage_lower, result.coverage_upper
    likely = "" if None in (lower, upper) else f"; true coverage is likely {lower:.1%} to {upper:.1%}"
    yield f"Covered {result.covered:,} of {result.periods:,} periods{likely}."
    yield f"Misses: {result.under_provisioned:,} above the band, {result.over_provisioned:,} below."
    if worst := agent.worst_series:
        yield f"Worst series: {short_name(worst.slice)}, {_shortfall(worst)}."


def _series_lines(failing: _Failing) -> dict[str, str]:
    """A line for each series, from where it is first named."""
    lines: dict[str, str] = {}
    for agent, one in failing:
        if one.slice not in lines:
            lead = in_scope(agent.scope._replace(label=None, group=None))
            lines[one.slice] = (
                f"{short_name(one.slice)}{lead}: promised {one.promise}, covered "
                f"{one.coverage_pct}% of {one.periods:,} periods, {_shortfall(one)}."
            )
    return lines


def _shortfall(series: Slice) -> str:
    if not series.under_provisioned:
        return "never above the band"
    if series.periods_at_capacity:
        return f"short by at least {number(series.shortfall_sum)} in all, as capacity capped its demand"
    return f"short by up to {number(series.shortfall_max)} ({number(series.shortfall_sum)} in all)"
