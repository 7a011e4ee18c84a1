"""What happened to an agent and what to do about it. Alerts, pages, checks and the terminal all say this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pipelines.common.wording import command, count, listed, share, short_name, short_names, which_series
from pipelines.review.agent import AgentReview, Failing
from pipelines.review.figures.gaps import Gap, earliest_gap, gap_sentences
from pipelines.review.figures.results import Level, Probabilities, Result
from pipelines.review.figures.status import Status
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice_for_series, probability_advice, what_to_change
from pipelines.review.text.sentences import in_scope
from scoring.schema.scope import MAIN, Scope

_VERDICTS = {
    Status.OVERCONFIDENT: "was overconfident",
    Status.UNDERCONFIDENT: "was more cautious than needed",
    Status.BIASED: "leaned one way",
    Status.CALIBRATED: "kept its promise",
    Status.INSUFFICIENT_DATA: "could not be judged",
}
_SERIES_SHOWN = 3


@dataclass(frozen=True)
class Explanation:
    """One sentence of what happened, one of what to do, and the rest, most important first.

    Attributes:
        did: What the agent did, such as `was overconfident`.
        how: The figures that show it, as a clause.
    """

    did: str
    how: str
    to_do: str | None = None
    details: Sequence[str] = ()
    scope: Scope = MAIN

    def summary(self, agent: str, month: str | None = None) -> str:
        return (
            f"{short_name(agent)} {self.did}{f' in {month}' * bool(month)}{in_scope(self.scope)}: {self.how}"
        )

    @property
    def happened(self) -> str:
        return f"{self.summary('It')}."

    @property
    def lines(self) -> list[str]:
        """What follows the summary in an alert."""
        return [*filter(None, [self.to_do]), *self.details]


def explain(agent: AgentReview) -> Explanation:
    """The agent's worst problem, or else its verdict. All else that is worth saying is among the details."""
    found = [*_problems(agent), *_verdicts(agent)] or [
        Explanation("could not be judged", "nothing was scored")
    ]
    first, *others = found
    rest = [line for one in others for line in (one.happened, *one.details)]
    return replace(first, details=list(dict.fromkeys([*first.details, *rest, *sentences.asides(agent)])))


def broken_promise(scopes: Sequence[AgentReview]) -> Explanation:
    """From the scopes in which an agent broke a promise, worst first."""
    found = _verdict(scopes[0], scopes[0].failed[0])
    also = sentences.also_failed([(one.scope, result.band) for one in scopes for result in one.failed])
    return replace(found, details=[*found.details, *also])


def failing_series(hot: Failing) -> Explanation:
    """A few series clearly fail, within an agent that keeps its promise on the whole."""
    (agent, worst), lines = hot[0], sentences.series_lines(hot)
    level = next(level for level in agent.levels if level.level == worst.level)
    least = min(one.coverage_pct for _, one in hot if one.level == worst.level)
    covered = f"{'as little as ' * (len(lines) > 1)}{least}%"
    how = f"promised {worst.promise}, covered {covered} on {which_series(lines)}"
    others = [f"Also: {short_names(rest)}."] if (rest := list(lines)[_SERIES_SHOWN:]) else []
    own = [one for there, one in hot if there is agent and one.level == worst.level]
    details = [*sentences.onset(agent, level, own), *list(lines.values())[:_SERIES_SHOWN], *others]
    is_shift = all(
        there.explaining_shifts(at) for there, one in hot for at in there.levels if at.level == one.level
    )
    to_do = _point_to_shift(agent, level) if is_shift else advice_for_series(agent, lines)
    return Explanation("missed too often", how, to_do, details, agent.scope)


def broken_within_tolerance(agent: AgentReview, level: Level) -> Explanation:
    times = f"{level.miss_ratio:.1f} times as often as" if level.miss_ratio else "more often than"
    how = f"{sentences.outcome(level)}, so it missed {times} promised"
    return replace(_off_level(agent, level), did="missed too often", how=how)


def exceeded_top(agent: AgentReview, level: Level) -> Explanation:
    passed, promised = share(level.under_provisioned, level.periods), f"{level.above_pct:g}%"
    how = f"demand passed the top of its {level.band} in {passed} of periods, against {promised} promised"
    return replace(_off_level(agent, level), did="was too low", how=how)


def stop(agent: AgentReview) -> Explanation | None:
    """The agent no longer forecasts: at all, on many of its series, or at a lead."""
    if agent.stopped:
        how = f"no {' or '.join(sorted(agent.stopped))} for {agent.month}"
        return _stop(agent.name, how, [f"Its last were for {max(agent.stopped.values())}."])
    if gaps := [gap for gap in agent.gaps if gap.is_stop]:
        return stop_on_series(agent.name, gaps)
    if leads := agent.lost_leads:
        some_left = any(one.worst_level for one in agent.other_scopes if one.scope.lead in leads)
        how = f"no bands {listed(leads)} ahead for {'most of ' * some_left}{agent.month}"
        return _stop(agent.name, how, ["It still gives bands at shorter leads."])
    return None


def stop_on_series(agent: str, gaps: Sequence[Gap]) -> Explanation:
    return _stop(agent, earliest_gap(gaps), gap_sentences(gaps))


def _stop(agent: str, how: str, details: list[str]) -> Explanation:
    return Explanation("stopped forecasting", how, check_its_job(agent), details)


def check_its_job(agent: str) -> str:
    return (
        f"Check its job; if it was retired, run `{command('alerts resolve', agent, kind='agent_stopped')}`."
    )


def _problems(agent: AgentReview) -> Iterator[Explanation]:
    """Worst first."""
    if agent.failing_scopes:
        yield broken_promise(agent.failing_scopes)
    yield from filter(None, [stop(agent)])
    yield from _unchecked(agent)
    if agent.probabilities and agent.probabilities.status is Status.BIASED:
        yield _verdict(agent, agent.probabilities)
    if agent.failing_series and not agent.failing_scopes:
        yield failing_series(agent.failing_series)
    for one in (one for one in agent.scopes if one is agent or not one.scope.group):
        for level in one.levels:
            yield from _hidden_by_the_verdict(one, level)
    for month, why in agent.still_open.items():
        close = command("alerts resolve", agent.name, month=month)
        to_do = f"Mend that; if what failed was retired on purpose, run `{close}`."
        yield Explanation(f"has an alert of {month} that stays open", why, to_do)
    if agent.hot_spots and not (agent.failed or agent.failing_series):
        spot = agent.hot_spots[0]
        to_do = (
            advice_for_series(agent, [spot.slice]) or f"Find out why it misses at {sentences.place(spot)}."
        )
        yield Explanation("missed too often", f"{sentences.outcome(spot)} at {sentences.place(spot)}", to_do)


def _unchecked(agent: AgentReview) -> Iterator[Explanation]:
    """What keeps the verdict from speaking for the whole month."""
    rows, gaps = agent.rows, [gap for gap in agent.gaps if gap.is_data_fault]
    did, again = "was not checked in full", f"run `{command('run', month=agent.month)}`"
    if rows.mismatched:
        yield Explanation(did, "its actuals are for periods of another length", rows.mismatched[0].note)
    if gaps:
        yield Explanation(did, earliest_gap(gaps), f"Mend the feed, and {again}.", gap_sentences(gaps))
    if agent.lost_too_many:
        lost, reason = share(rows.lost, rows.due), sentences.REASONS[rows.faults[0].reason]
        to_do = rows.faults[0].note or f"Mend those rows, and {again}."
        yield Explanation(did, f"{lost} of its rows could not be scored, most often this: {reason}", to_do)


def _hidden_by_the_verdict(agent: AgentReview, level: Level) -> Iterator[Explanation]:
    def doubt(how: str, to_do: str) -> Explanation:
        return Explanation("may cover less than it seems", how, to_do, scope=agent.scope)

    if level.has("broken_within_tolerance"):
        yield broken_within_tolerance(agent, level)
    elif level.is_only_too_low:
        yield exceeded_top(agent, level)
    if level.has("not_nested"):
        how = f"at {level.promise}, {count(level.not_nested, 'band')} crossed another level's band"
        to_do = "Sort each forecast's quantiles, so that a surer band contains a less sure one."
        yield Explanation("contradicted itself", how, to_do, scope=agent.scope)
    if level.has("ties"):
        free = level.zero_width_periods
        yield doubt(
            f"its {level.band} holds only through {count(free, 'hit')} in bands without width, and the "
            f"others covered {share(level.covered - free, level.periods - free)}",
            "Widen the bands that have a width: the periods without one hide their misses.",
        )
    if level.has("capped"):
        yield doubt(
            f"in {count(level.capped_periods, 'period')} capacity capped demand below the top of its "
            f"{level.band}, and if those were misses, it covered {level.worst_case_coverage_pct}%",
            "To learn whether the band holds, keep capacity above it or count demand that is refused.",
        )
    elif level.has("ceiling"):
        yield doubt(
            f"in {count(level.ceiling_periods, 'period')} that its {level.band} covered, "
            "demand sat at one ceiling",
            "If capacity caps demand, give it in a `capacity` column beside `actual`.",
        )


def _verdicts(agent: AgentReview) -> Iterator[Explanation]:
    """The worst level's and the probabilities', unless they are told as problems."""
    for result in agent.current:
        is_shown = result is agent.worst_level or result is agent.probabilities
        is_told = result.status in (Status.OVERCONFIDENT, Status.BIASED) or getattr(
            result, "top_exceeded", False
        )
        if is_shown and not is_told:
            yield _verdict(agent, result)


def _verdict(agent: AgentReview, result: Result) -> Explanation:
    did, how, certainty = _VERDICTS[result.status], sentences.outcome(result), sentences.certainty(result)
    if isinstance(result, Probabilities):
        to_do = probability_advice(result) if result.evidence else None
        return Explanation(did, how, to_do, [*sentences.probability_figures(result), *certainty])
    if result.status is Status.OVERCONFIDENT or result.is_clear:
        return _off_level(agent, result)
    return Explanation(did, how, None, certainty, agent.scope)


def _off_level(agent: AgentReview, level: Level) -> Explanation:
    """Where and when it missed, how sure that is, and what to change."""
    misses = sentences.misses(level.periods, level.under_provisioned, level.over_provisioned)
    local = agent.local_failures(level)
    details = [" ".join([misses, *sentences.onset(agent, level, local)])]
    details += [f"The worst series is {sentences.series_line(one)}" for one in agent.at_fault(level)[:1]]
    details += sentences.certainty(level)
    to_do = _point_to_shift(agent, level) or what_to_change(agent, level, local)
    return Explanation(_VERDICTS[level.status], sentences.outcome(level), to_do, details, agent.scope)


def _point_to_shift(agent: AgentReview, level: Level) -> str | None:
    to_do = f"Leave the forecast alone, since demand shifted: act on the demand_shift alert of {agent.month}."
    return to_do if agent.explaining_shifts(level) else None
