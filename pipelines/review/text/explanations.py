"""What happened to an agent and what to do about it. Alerts, pages, checks and the terminal all say this."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipelines.common.wording import command, count, listed, share, short_name, short_names, which_series
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import earliest_gap, gap_sentences
from pipelines.review.figures.leads import unscored_leads_sentences
from pipelines.review.figures.results import Coverage, Level, Probabilities
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice_for_series, probability_advice, what_to_change
from scoring.schema.scope import MAIN, Scope

# What the agent did, and what its probabilities did.
_VERDICTS = {
    "overconfident": ("was overconfident", "were too extreme"),
    "underconfident": ("was more cautious than needed", "were too timid"),
    "biased": ("leaned one way", "were off on average"),
    "calibrated": ("kept its promise", "matched what happened"),
    "insufficient_data": ("could not be judged", "say too little"),
}
_SERIES_SHOWN = 3
_SHIFTED = "Leave the forecast alone, since demand shifted: act on the demand_shift alert of {}."


class Explanation(NamedTuple):
    """What the agent `did`, the figures that show `how`, what to do, and the rest, most important first."""

    did: str
    how: str
    to_do: str | None = None
    details: Sequence[str] = ()
    scope: Scope = MAIN

    def summary(self, agent: str, month: str | None = None) -> str:
        when = f" in {month}" if month else ""
        return f"{short_name(agent)} {self.did}{when}{sentences.in_scope(self.scope)}: {self.how}"

    @property
    def happened(self) -> str:
        return f"{self.summary('It')}."

    @property
    def lines(self) -> list[str]:
        """What follows the summary in an alert."""
        return [*filter(None, [self.to_do]), *self.details]


def explain(agent: AgentReview) -> Explanation:
    """The agent's worst problem, or else its verdict. All else that is worth saying is among the details."""
    found = list(_problems(agent))
    for result in agent.current:
        is_told = result.verdict in ("overconfident", "biased") or result.top_exceeded
        if not is_told and (result is agent.worst_level or result.kind == "probabilities"):
            found.append(_verdict(agent, result))
    first, *others = found or [Explanation("could not be judged", "nothing was scored")]
    rest = [line for one in others for line in (one.happened, *one.details)]
    return first._replace(details=list(dict.fromkeys([*first.details, *rest, *_asides(agent)])))


def broken_promise(scopes: Sequence[AgentReview]) -> Explanation:
    """From the scopes in which an agent broke a promise, worst first."""
    failed = [result for one in scopes for result in one.failed]
    found = _verdict(scopes[0], failed[0])
    return found._replace(details=[*found.details, *sentences.also_failed(failed)])


def failing_series(agent: AgentReview, hot: Sequence[Coverage]) -> Explanation:
    """A few series clearly fail, within an agent that keeps its promise on the whole."""
    worst, lines = hot[0], sentences.series_lines(hot)
    levels = {level.level_key: level for level in agent.every_level}
    least = min(one.coverage_pct for one in hot if one.level == worst.level)
    covered = f"as little as {least}%" if len(lines) > 1 else f"{least}%"
    how = f"promised {worst.promise}, covered {covered} on {which_series(lines)}"
    onset = sentences.onset(*agent.figures.surge(levels[worst.level_key], hot))
    others = [f"Also: {short_names(rest)}."] if (rest := list(lines)[_SERIES_SHOWN:]) else []
    is_shift = all(agent.explaining_shifts(levels[key]) for key in {one.level_key for one in hot})
    to_do = _SHIFTED.format(agent.month) if is_shift else advice_for_series(agent.at(worst.scope), lines)
    details = [*onset, *list(lines.values())[:_SERIES_SHOWN], *others]
    return Explanation("missed too often", how, to_do, details, worst.scope)


def hidden_misses(agent: AgentReview, level: Level, finding: str) -> Explanation:
    """The level is `broken_within_tolerance`, or has its `top_exceeded`."""
    if finding == "broken_within_tolerance":
        times = f"{level.miss_ratio:.1f} times as often as" if level.miss_ratio else "more often than"
        how = f"{sentences.outcome(level)}, so it missed {times} promised"
        return _off_level(agent, level, "missed too often", how)
    passed, promised = share(level.under_provisioned, level.periods), f"{level.above_pct:g}%"
    how = f"demand passed the top of its {level.band} in {passed} of periods, against {promised} promised"
    return _off_level(agent, level, "was too low", how)


def stop(agent: AgentReview) -> Explanation | None:
    """The agent no longer forecasts: at all, on many of its series, or at a lead."""
    if agent.stopped:
        how = f"no {' or '.join(sorted(agent.stopped))} for {agent.month}"
        return stopped(agent.name, how, [f"Its last were for {max(agent.stopped.values())}."])
    if gaps := [gap for gap in agent.gaps if gap.is_stop]:
        return stopped(agent.name, earliest_gap(gaps), gap_sentences(gaps))
    if leads := agent.lost_leads:
        some_left = any(level.periods for level in agent.every_level if level.lead in leads)
        how = f"no bands {listed(leads)} ahead for {'most of ' * some_left}{agent.month}"
        return stopped(agent.name, how, ["It still gives bands at shorter leads."])
    return None


def stopped(agent: str, how: str, details: Sequence[str] = ()) -> Explanation:
    close = command("alerts resolve", agent, kind="agent_stopped")
    to_do = f"Check its job; if it was retired, run `{close}`."
    return Explanation("stopped forecasting", how, to_do, details)


def _problems(agent: AgentReview) -> Iterator[Explanation]:
    """Worst first."""
    broken, hot = agent.failing_scopes, agent.failing_series
    if broken:
        yield broken_promise(broken)
    yield from filter(None, [stop(agent)])
    yield from _unchecked(agent)
    if agent.probabilities and agent.probabilities.verdict == "biased":
        yield _verdict(agent, agent.probabilities)
    if hot and not broken:
        yield failing_series(agent, hot)
    for level in agent.every_level:
        if level.scope == agent.scope or not level.group:
            yield from (one._replace(scope=level.scope) for one in _hidden_by_the_verdict(agent, level))
    for month, why in agent.still_open.items():
        close = command("alerts resolve", agent.name, month=month)
        to_do = f"Mend that; if what failed was retired on purpose, run `{close}`."
        yield Explanation(f"has an alert of {month} that stays open", why, to_do)
    if agent.hot_spots and not (agent.failed or hot):
        spot, place = agent.hot_spots[0], sentences.place(agent.hot_spots[0])
        to_do = advice_for_series(agent, [spot.slice]) or f"Find out why it misses at {place}."
        yield Explanation("missed too often", f"{sentences.outcome(spot)} at {place}", to_do)


def _unchecked(agent: AgentReview) -> Iterator[Explanation]:
    """What keeps the verdict from speaking for the whole month."""
    rows, did, again = agent.rows, "was not checked in full", f"run `{command('run', month=agent.month)}`"
    if rows.mismatched:
        yield Explanation(did, "its actuals are for periods of another length", rows.mismatched[0].note)
    if gaps := [gap for gap in agent.gaps if gap.is_data_fault]:
        yield Explanation(did, earliest_gap(gaps), f"Mend the feed, and {again}.", gap_sentences(gaps))
    if agent.judgement.lost_too_many:
        lost, reason = share(rows.lost, rows.due), sentences.REASONS[rows.faults[0].reason]
        to_do = rows.faults[0].note or f"Mend those rows, and {again}."
        yield Explanation(did, f"{lost} of its rows could not be scored, most often this: {reason}", to_do)


def _hidden_by_the_verdict(agent: AgentReview, level: Level) -> Iterator[Explanation]:
    did, band = "may cover less than it seems", f"its {level.band}"
    if level.has("broken_within_tolerance"):
        yield hidden_misses(agent, level, "broken_within_tolerance")
    elif level.is_only_too_low:
        yield hidden_misses(agent, level, "top_exceeded")
    if level.has("not_nested"):
        how = f"at {level.promise}, {count(level.not_nested, 'band')} crossed another level's band"
        to_do = "Sort each forecast's quantiles, so that a surer band contains a less sure one."
        yield Explanation("contradicted itself", how, to_do)
    if level.has("ties"):
        free = level.zero_width_periods
        how = f"{band} holds only through {count(free, 'hit')} in bands without width"
        how += f", and the others covered {share(level.covered - free, level.periods - free)}"
        yield Explanation(did, how, "Widen the bands that have a width: the others hide their misses.")
    if level.has("capped"):
        how = f"in {count(level.capped_periods, 'period')} capacity capped demand below the top of {band}"
        how += f", and if those were misses, it covered {level.worst_case_coverage_pct}%"
        to_do = "To learn whether the band holds, keep capacity above it or count demand that is refused."
        yield Explanation(did, how, to_do)
    elif level.has("ceiling"):
        how = f"in {count(level.ceiling_periods, 'period')} that {band} covered, demand sat at one ceiling"
        yield Explanation(did, how, "If capacity caps demand, put it in a `capacity` column beside `actual`.")


def _verdict(agent: AgentReview, result: Level | Probabilities) -> Explanation:
    (did, they_did), certainty = _VERDICTS[result.verdict], list(sentences.certainty(result))
    if isinstance(result, Level):
        if result.is_broken or result.is_clear:
            return _off_level(agent, result, did, sentences.outcome(result))
        return Explanation(did, sentences.outcome(result), None, certainty, result.scope)
    how = f"its probabilities {they_did} over {count(result.events, 'event')}"
    if not result.evidence:
        return Explanation(did, how)
    figures = f"It said {result.mean_probability:.0%} on average, and {result.base_rate:.0%} happened. "
    figures += f"A probability was typically {100 * result.ece:.0f} points off."
    return Explanation(did, how, probability_advice(result), [figures, *certainty])


def _off_level(agent: AgentReview, level: Level, did: str, how: str) -> Explanation:
    """Where and when it missed, how sure that is, and what to change."""
    misses = sentences.misses(level.periods, level.under_provisioned, level.over_provisioned)
    local, is_shift = agent.local_failures(level), agent.explaining_shifts(level)
    details = [" ".join([misses, *sentences.onset(*agent.figures.surge(level, local))])]
    details += [f"The worst series is {sentences.series_line(one)}" for one in agent.at_fault(level)[:1]]
    to_do = _SHIFTED.format(agent.month) if is_shift else what_to_change(agent, level, local)
    return Explanation(did, how, to_do, [*details, *sentences.certainty(level)], level.scope)


def _asides(agent: AgentReview) -> Iterator[str]:
    """What a reader may want to know of an agent, and need not act on."""
    if places := listed([sentences.place(spot) for spot in agent.hot_spots if spot.local]):
        yield f"The promise fails more at {places} than elsewhere."
    if agent.worst_level and (empty := [level.promise for level in agent.levels if not level.periods]):
        yield f"Nothing could be scored at {listed(empty)}."
    yield from gap_sentences(gap for gap in agent.gaps if gap.is_ordinary)
    if agent.unscored_leads and not agent.lost_leads:
        yield from unscored_leads_sentences({agent.name: agent.unscored_leads})
