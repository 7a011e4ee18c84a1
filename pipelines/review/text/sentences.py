"""Results in plain words: what happened, how sure it is, and where."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low

from pipelines.common.wording import (
    count,
    listed,
    month_name,
    number,
    percent,
    share,
    short_name,
    short_names,
)
from pipelines.review.agent import AgentReview
from pipelines.review.figures.gaps import gap_sentences
from pipelines.review.figures.leads import unscored_leads_sentences
from pipelines.review.figures.results import Coverage, Level, Probabilities, Result, Slice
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
    Status.OVERCONFIDENT: "were too extreme",
    Status.UNDERCONFIDENT: "were too timid",
    Status.BIASED: "were off on average",
    Status.CALIBRATED: "matched what happened",
    Status.INSUFFICIENT_DATA: "say too little",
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
    rules = rules.of(review.name) if isinstance(review, AgentReview) else rules
    is_one_lead = parse_duration(rules.min_lead) and not any(entry.min_lead for entry in rules.agents)
    least = review.scope.lead or (rules.min_lead if is_one_lead else None)
    which = "every band" if rules.forecasts == "all" else "the latest bands"
    yield f"Judged on {which}{f' issued at least {least} ahead' if least else ''}: typically {lead} ahead."


def place(spot: Slice) -> str:
    return _PLACES[spot.dimension].format(short_name(spot.slice))


def outcome(result: Coverage | Probabilities) -> str:
    """The promise against what came of it, as a clause."""
    if isinstance(result, Probabilities):
        return (
            f"its probabilities {_PROBABILITY_VERDICTS[result.status]} over {count(result.events, 'event')}"
        )
    return f"promised {result.promise}, covered {result.coverage_pct}%"


def misses(periods: int, above: int, below: int) -> str:
    over, under = (f"{many:,}" if many else "none" for many in (above, below))
    return f"Of {count(periods, 'period')}, demand was above the band in {over} and below it in {under}."


def probability_figures(result: Probabilities) -> Iterator[str]:
    if result.evidence:
        yield (
            f"It said {result.mean_probability:.0%} on average, and {result.base_rate:.0%} happened. "
            f"A probability was typically {100 * result.ece:.0f} points off."
        )


def series_line(series: Slice, lead: str | None = None) -> str:
    """How one series did. It names no other, so that its team may read it."""
    in_all = number(series.shortfall_sum)
    if not series.under_provisioned:
        short = "never above the band"
    elif series.periods_at_capacity:
        short = f"short by at least {in_all} in all, as capacity capped its demand"
    else:
        short = f"short by up to {number(series.shortfall_max)} ({in_all} in all)"
    name = short_name(series.slice) + in_scope(Scope(lead))
    return f"{name}: {outcome(series)} of {count(series.periods, 'period')}, {short}."


def series_lines(failing: Iterable[tuple[AgentReview | Coverage, Slice]]) -> dict[str, str]:
    """A line for each series, from where it is first named."""
    lines: dict[str, str] = {}
    for agent, one in failing:
        lines[one.slice] = lines.get(one.slice) or series_line(one, agent.scope.lead)
    return lines


def also_failed(failures: Sequence[tuple[Scope, str]]) -> Iterator[str]:
    """From each scope and band that failed: the leads, groups and bands that are not the first one's."""
    (first, band), *others = failures
    places = {
        "at": [one.lead or "the shortest lead" for one, _ in others if one.lead != first.lead],
        "for": [
            f"{one.label} {one.group}" if one.group else "all series"
            for one, _ in others
            if one.group != first.group
        ],
        "with its": [other for _, other in others if other != band],
    }
    if also := [f"{word} {short_names(names, 5)}" for word, names in places.items() if names]:
        yield f"It also failed {'; '.join(also)}."


def onset(agent: AgentReview, level: Level, series: Sequence[Slice] = ()) -> Iterator[str]:
    """The day on which a fault began, if that was within the month."""
    if surge := agent.misses.surge(agent.scope, level, series):
        end = f", and fell back after {surge.last_day}" if surge.last_day else ""
        yield f"The misses rose sharply on {surge.first_day}{end}."


def certainty(result: Result) -> list[str]:
    """One line on whether a verdict other than calibrated could be chance, and how long it has held."""
    if isinstance(result, Level) and result.is_only_too_low:
        months = "this month" if result.findings else f"the last {count(result.window_months, 'month')}"
        return [
            f"Over {months} that is too often to be chance, although the band covered {result.coverage_pct}%."
        ]
    if not result.evidence:
        return []
    streak = result.streak if isinstance(result, Level) else None
    lasting = f" It has been {result.status.label} for {streak} months." if streak and streak > 1 else ""
    return [_chance(result) + lasting]


def _chance(result: Result) -> str:
    if isinstance(result, Level):
        if result.has("period_length"):
            return (
                "Its bands met actuals for periods of another length, so this may be a fault in the set-up."
            )
        if result.is_due_to_frozen_demand:
            return "Most misses are where demand stood at one value, so this may be a fault in the feed."
        if result.is_due_to_ties:
            return f"Demand lay on a bound {count(result.tied_periods, 'time')}, which may be all of the gap."
        if result.is_clear and result.evidence != "strong":
            months, coverage = count(result.window_months, "month"), percent(result.window_coverage_pct)
            return (
                f"One month could be chance, but hardly the last {months} together, which covered {coverage}."
            )
    if not result.is_clear:
        return "The gap could still be chance."
    return f"The gap is {'too large' if result.severity == 'critical' else 'unlikely'} to be chance."


def asides(agent: AgentReview) -> Iterator[str]:
    """What a reader may want to know of an agent, and need not act on."""
    if places := listed([place(spot) for spot in agent.hot_spots if spot.local]):
        yield f"The promise fails more at {places} than elsewhere."
    if agent.worst_level and (empty := [level.promise for level in agent.levels if not level.periods]):
        yield f"Nothing could be scored at {listed(empty)}."
    yield from gap_sentences(gap for gap in agent.gaps if gap.is_ordinary)
    if agent.unscored_leads and not agent.lost_leads:
        yield from unscored_leads_sentences({agent.name: agent.unscored_leads})
