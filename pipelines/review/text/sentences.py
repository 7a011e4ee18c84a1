"""Results in plain words: what happened, how sure it is, and where."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low

from pipelines.common.wording import count, listed, month_name, number, share, short_name, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Result, Row, Status
from pipelines.review.figures.tables import grouped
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


def headline(review: MonthReview) -> str:
    """The month in one sentence."""
    tally, agents, where = review.tally, count(len(review.agents), "agent"), in_scope(review.scope)
    if not review.rows.read:
        return f"No forecasts were found for {month_name(review.month)}, so nothing was checked{where}."
    if not review.rows.scored:
        return f"No forecast for {month_name(review.month)} could be scored, so nothing was checked{where}."
    parts = [f"{tally[status]:,} {text}" for status, text in _TALLIES.items() if tally[status]]
    if looks := tally[Status.LOOK]:
        parts.append(f"{looks:,} {'needs' if looks == 1 else 'need'} a look")
    if broken := tally[Status.OVERCONFIDENT]:
        return f"{broken:,} of {agents} broke a promise{'; ' if parts else ''}{listed(parts, 4)}{where}."
    if parts:
        return f"Of {agents}, {listed(parts, 4)}{where}."
    if review.data_problems:
        return f"No agent broke a promise in what was scored, but the data needs a look{where}."
    kept = "The one agent kept its" if len(review.agents) == 1 else f"All {agents} kept their"
    cautious = tally[Status.UNDERCONFIDENT]
    return f"{kept} promises{f'; {cautious:,} with more caution than needed' if cautious else ''}{where}."


def rows_scored(review: MonthReview) -> str:
    """How much of what was read stands behind the verdicts."""
    if not (rows := review.rows).read:
        return "Check that the agents are running and that their forecasts reach the warehouse."
    due = count(rows.due, "forecast row")
    text = f"{rows.scored:,} of {due} scored ({share(rows.scored, rows.due or 1)})."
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


def place(spot: Coverage) -> str:
    return _PLACES[spot.dimension].format(short_name(spot.slice))


def outcome(row: Coverage) -> str:
    """The promise against what came of it, as a clause."""
    return f"promised {row.promise}, covered {row.coverage_pct}%"


def misses(periods: int, above: int, below: int) -> str:
    over, under = (f"{many:,}" if many else "none" for many in (above, below))
    return f"Of {count(periods, 'period')}, demand was above the band in {over} and below it in {under}."


def series_line(series: Coverage, lead: str | None = None) -> str:
    """How one series did. It names no other, so that its team may read it."""
    if not series.under_provisioned:
        short = "never above the band"
    elif series.periods_at_capacity:
        short = f"short by at least {number(series.shortfall_sum)} in all, as capacity capped its demand"
    else:
        short = f"short by up to {number(series.shortfall_max)} ({number(series.shortfall_sum)} in all)"
    name = short_name(series.slice) + in_scope(Scope(lead))
    return f"{name}: {outcome(series)} of {count(series.periods, 'period')}, {short}."


def series_lines(failing: Iterable[Coverage]) -> dict[str, str]:
    """A line for each series, from where it is first named."""
    firsts = (rows[0] for rows in grouped(failing, lambda one: one.slice).values())
    return {one.slice: series_line(one, one.lead) for one in firsts}


def also_failed(failures: Sequence[Row]) -> Iterator[str]:
    """The leads, groups and bands that are not the first one's."""
    first, *others = failures
    leads = [one.lead or "the shortest lead" for one in others if one.lead != first.lead]
    elsewhere = [one for one in others if one.group != first.group]
    groups = [f"{one.label} {one.group}" if one.group else "all series" for one in elsewhere]
    places = {"at": leads, "for": groups, "with its": [one.band for one in others if one.band != first.band]}
    if also := [f"{word} {short_names(names, 5)}" for word, names in places.items() if names]:
        yield f"It also failed {'; '.join(also)}."


def onset(first_day: str | None, last_day: str | None) -> Iterator[str]:
    """The day on which a fault began, if that was within the month."""
    if first_day:
        end = f", and fell back after {last_day}" if last_day else ""
        yield f"The misses rose sharply on {first_day}{end}."


def certainty(result: Result) -> Iterator[str]:
    """One line on whether a verdict other than calibrated could be chance, and how long it has held."""
    if result.is_only_too_low:
        months = "this month" if result.findings else f"the last {count(result.window_months, 'month')}"
        yield f"Over {months} that is too often for chance, although the band covered {result.coverage_pct}%."
    elif result.evidence:
        lasting = f" It has been {result.status.label} for {result.streak} months."
        yield _chance(result) + (lasting if (result.streak or 0) > 1 else "")


def _chance(result: Result) -> str:
    if result.has("period_length"):
        return "Its bands met actuals for periods of another length, so this may be a fault in the set-up."
    if result.is_due_to_frozen_demand:
        return "Most misses are where demand stood at one value, so this may be a fault in the feed."
    if not result.is_clear:
        is_cautious = isinstance(result, Level) and result.status is Status.UNDERCONFIDENT
        if is_cautious and result.excess_misses + (result.tied_periods or 0) >= 0:
            return f"Demand lay on a bound {count(result.tied_periods, 'time')}, which may be all of the gap."
        return "The gap could still be chance."
    if result.evidence != "strong":
        months, coverage = count(result.window_months, "month"), f"{result.window_coverage_pct}%"
        return f"One month could be chance, but hardly the last {months} together, which covered {coverage}."
    return f"The gap is {'too large' if result.severity == 'critical' else 'unlikely'} to be chance."
