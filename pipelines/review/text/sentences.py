"""Results in plain words: what happened, how sure it is, and where."""

from collections.abc import Iterator
from statistics import median_low

from pipelines.common.wording import count, listed, month_name, percent, share, short_name, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import gap_sentences
from pipelines.review.figures.leads import unscored_leads_sentences
from pipelines.review.figures.results import Level, Probabilities, Result, Slice
from pipelines.review.figures.status import Status
from pipelines.review.month import MonthReview
from scoring.schema.periods import parse_duration
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope

REASONS = {
    "excluded": "inside a configured exclusion",
    "invalid": "not a valid forecast",
    "duplicate": "the same row again",
    "conflicting": "contradicted by another row",
    "late": "issued too late",
    "superseded": "replaced by a later forecast",
    "no_actual": "no actual to compare with",
    "scored": "scored",
}
_TALLIES = {
    Status.STOPPED: "stopped forecasting",
    Status.INSUFFICIENT_DATA: "had too little to score",
    Status.BIASED: "leaned one way",
}
_PLACES = {"series": "{}", "lead_time": "lead time {}", "hour": "hour {}", "peak": "{} forecasts"}
_PROBABILITY_VERDICTS = {
    Status.OVERCONFIDENT: "were too extreme: what it called near certain was not",
    Status.UNDERCONFIDENT: "were too timid: it knew more than it claimed",
    Status.BIASED: "leaned one way",
    Status.CALIBRATED: "matched what happened, within chance",
}


def headline(review: MonthReview) -> str:
    """The month in one sentence."""
    return f"{_verdicts(review)}{in_scope(review.scope)}."


def _verdicts(review: MonthReview) -> str:
    if not review.rows.read:
        return f"No forecasts were found for {month_name(review.month)}, so nothing was checked"
    if not review.rows.scored:
        return f"No forecast for {month_name(review.month)} could be scored, so nothing was checked"
    tally, agents = review.tally, count(len(review.agents), "agent")
    parts = [f"{tally[status]:,} {text}" for status, text in _TALLIES.items() if tally[status]]
    if looks := tally[Status.LOOK]:
        parts.append(f"{looks:,} {'needs' if looks == 1 else 'need'} a look")
    if broken := tally[Status.OVERCONFIDENT]:
        return f"{broken:,} of {agents} broke a promise{'; ' if parts else ''}{listed(parts, 4)}"
    if parts:
        return f"Of {agents}, {listed(parts, 4)}"
    if review.data_problems:
        return "No agent broke a promise in what was scored, but the data needs a look"
    kept = "The one agent kept its" if len(review.agents) == 1 else f"All {agents} kept their"
    cautious = tally[Status.UNDERCONFIDENT]
    return f"{kept} promises{f'; {cautious:,} with more caution than needed' if cautious else ''}"


def rows_scored(review: MonthReview) -> str:
    """How much of what was read stands behind the verdicts."""
    rows = review.rows
    if not rows.read:
        return "Check that the agents are running and that their forecasts reach the warehouse."
    text = (
        f"{rows.scored:,} of {count(rows.due, 'forecast row')} scored ({share(rows.scored, rows.due or 1)})."
    )
    for label, reasons in (("Not scored", rows.lost_by_reason), ("Set aside", rows.set_aside_by_reason)):
        if parts := [f"{REASONS[name]} ({many:,})" for name, many in reasons.most_common()]:
            text += f" {label}: {'; '.join(parts)}."
    return text


def story(agent: AgentReview) -> str:
    """What happened to an agent, starting with its worst result."""
    sentences = []
    if agent.stopped:
        sentences.append(
            f"Gave no {' or '.join(sorted(agent.stopped))} this month. Its last were for "
            f"{month_name(max(agent.stopped.values()))}."
        )
    for result in agent.current:
        if isinstance(result, Probabilities):
            sentences += _probability_story(result)
        elif result is agent.worst_level:
            sentences += _band_story(result)
    return " ".join([*sentences, *_in_other_scopes(agent), *_cautions(agent), *agent.still_open])


def in_scope(scope: Scope) -> str:
    """To follow a clause, such as ` at 28d for team storage`. Empty for the main scope."""
    lead = f" at {scope.lead}" if scope.lead else ""
    return lead + (f" for {short_name(f'{scope.label} {scope.group}')}" if scope.group else "")


def judged_at(review: AgentReview | MonthReview, rules: Rules) -> Iterator[str]:
    """Which lead was asked for and which was typically scored. Nothing, if no band has an issue time."""
    if not (hours := review.typical_lead_hours):
        return
    typical = median_low(hours)
    lead = count(round(typical / 24), "day") if abs(typical) >= 48 else count(round(typical), "hour")
    least = review.scope.lead or (rules.min_lead if parse_duration(rules.min_lead) else None)
    which = "every band" if rules.forecasts == "all" else "the latest bands"
    yield f"Judged on {which}{f' issued at least {least} ahead' if least else ''}: typically {lead} ahead."


def place(spot: Slice) -> str:
    return _PLACES[spot.dimension].format(short_name(spot.slice))


def findings(level: Level) -> Iterator[str]:
    """A scorecard's findings."""
    if level.has("broken_within_tolerance"):
        times = f"{level.miss_ratio:.1f} times as often as" if level.miss_ratio else "more often than"
        yield f"Its {level.band} is within the tolerance, yet missed {times} promised."
    if level.has("not_nested"):
        yield f"At {level.promise}, {count(level.not_nested, 'band')} crossed another level's band."
    if level.has("ties"):
        free = level.zero_width_periods
        yield (
            f"Its {level.band} holds only through {count(free, 'hit')} in bands without width. "
            f"The others covered {100 * (level.covered - free) // (level.periods - free)}%."
        )
    if level.has("capped"):
        yield (
            f"In {count(level.capped_periods or 0, 'period')} capacity capped demand below the top of its "
            f"{level.band}. If those were misses, it covered {level.worst_case_coverage_pct}%."
        )
    elif level.ceiling_periods:
        yield (
            f"In {count(level.ceiling_periods, 'period')} that its {level.band} covered, demand sat at one "
            "ceiling. If capacity capped it there, they may have been misses."
        )


def certainty(result: Result) -> Iterator[str]:
    """Whether a verdict other than calibrated could be chance, and how long it has held."""
    if not result.evidence:
        return
    level = result if isinstance(result, Level) else None
    if level and level.has("period_length"):
        yield "Its bands met actuals for periods of another length, so this may be a fault in the set-up."
        return
    if level and level.is_due_to_frozen_demand:
        yield "Most misses are where demand stood at one value, so this may be a fault in the feed."
        return
    if level and level.is_due_to_ties:
        yield f"Demand lay on a bound {count(level.tied_periods or 0, 'time')}, which may be all of the gap."
    elif not result.is_clear:
        among = ", with several promises judged at once" if result.evidence == "strong" else ""
        yield f"The gap could still be chance{among}."
    elif result.evidence == "strong":
        yield "The gap is too large to be chance."
    else:
        months, coverage = count(result.window_months, "month"), percent(result.window_coverage_pct)
        yield f"One month could be chance, but the last {months} together ({coverage}) could not."
    if level and (level.streak or 0) > 1:
        yield f"It has been {level.status.label} for {level.streak} months."


def _band_story(level: Level) -> Iterator[str]:
    yield f"Promised {level.promise}, covered {level.coverage_pct}% of {count(level.periods, 'period')}."
    if level.status is Status.OVERCONFIDENT:
        below = f" and below it {count(level.over_provisioned, 'time')}" if level.over_provisioned else ""
        yield f"Demand was above the band {count(level.under_provisioned, 'time')}{below}."
    if level.status is Status.UNDERCONFIDENT and level.is_clear:
        yield "The bands are wider than they need to be."
    yield from certainty(level)


def _probability_story(result: Probabilities) -> Iterator[str]:
    events = count(result.events, "event")
    if result.status is Status.INSUFFICIENT_DATA:
        yield f"With {events} scored, its probabilities cannot be judged."
        return
    yield f"Its probabilities for {events} {_PROBABILITY_VERDICTS[result.status]}."
    if result.status in (Status.OVERCONFIDENT, Status.UNDERCONFIDENT):
        yield f"They were {100 * result.ece:.0f} points off on average."
    if result.status is Status.BIASED:
        yield f"It said {result.mean_probability:.0%} on average, and {result.base_rate:.0%} happened."
    yield from certainty(result)


def _cautions(agent: AgentReview) -> Iterator[str]:
    empty, rows = [level.promise for level in agent.levels if not level.periods], agent.rows
    if empty and agent.worst_level:
        yield f"Nothing could be scored at {listed(empty)}."
    elif empty and rows.lost < rows.read:
        yield "No band was scored."
    yield from [finding for level in agent.levels for finding in findings(level)][:2]
    if spot := agent.worst_series or next((spot for spot in agent.hot_spots if spot.worse), None):
        level = agent.worst_level or spot
        promised = f" where {spot.target_pct:g}% was promised" if level.target_pct != spot.target_pct else ""
        # A large series can have most of the misses and yet cover more than the small ones.
        covers_more = not spot.worse and spot.coverage_pct > level.coverage_pct
        yield f"Worst at {place(spot)}{'' if covers_more else f': {spot.coverage_pct}% covered{promised}'}."
    if agent.lost_too_many:
        lost = share(rows.lost, rows.due).capitalize()
        yield f"{lost} of its rows could not be scored, mostly: {REASONS[rows.faults[0].reason]}."
    if "bands" not in agent.stopped:
        yield from gap_sentences(agent.gaps)
    if agent.lost_leads:
        yield f"It no longer gives bands {listed(agent.lost_leads)} ahead."
    elif agent.unscored_leads:
        yield from unscored_leads_sentences({agent.name: agent.unscored_leads})


def _in_other_scopes(agent: AgentReview) -> Iterator[str]:
    """What is wrong in other scopes."""
    broken = [
        f"{in_scope(one.scope).strip()} ({one.worst_level.coverage_pct}% for {one.worst_level.promise})"
        for one in agent.failing_scopes
        if one is not agent and one.worst_level
    ]
    if broken:
        yield f"It {'also ' * bool(agent.failed)}broke its promise {listed(broken, 6)}."
    for one in agent.other_scopes:
        hot = [series.slice for series in one.series if series.clear_failure]
        found = [finding for level in one.levels for finding in findings(level)]
        if not (one.failed or one.scope.group or agent.hot_spots) and (hot or found):
            what = f"It failed on {short_names(hot)}." if hot else found[0]
            yield f"{what.removesuffix('.')}{in_scope(one.scope)}."
