"""Results in plain words: what happened, how sure it is, where, and what to change."""

from collections.abc import Iterator

from pipelines.common.wording import count, listed, month_name, percent, share, shorten
from pipelines.review.agent import Agent, Row
from pipelines.review.month import MonthView
from pipelines.review.status import Status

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
PROBABILITY_SCORES = {
    "brier": "Brier score",
    "brier_skill": "Skill against the base rate",
    "nll": "Log loss (NLL)",
    "ece": "Mean calibration error (ECE)",
    "mce": "Largest calibration error (MCE)",
    "calibration_slope": "Calibration slope (1 is honest)",
    "mean_probability": "Mean probability given",
    "base_rate": "Share that happened",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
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
_ONE_SIDED = 0.85
_ENOUGH_MISSES = 10
_NAME_WIDTH = 60


def headline(view: MonthView) -> str:
    """The month in one sentence."""
    if not view.rows and not any(agent.current for agent in view.agents):
        return f"No forecasts were found for {month_name(view.month)}, so nothing was checked."
    if not view.reasons["scored"]:
        return f"No forecast for {month_name(view.month)} could be scored, so nothing was checked."
    tally, agents = view.tally, count(len(view.agents), "agent")
    parts = [f"{tally[status]:,} {text}" for status, text in _TALLIES.items() if tally[status]]
    if looks := tally[Status.LOOK]:
        parts.append(f"{looks:,} {'needs' if looks == 1 else 'need'} a look")
    if broken := tally[Status.OVERCONFIDENT]:
        return f"{broken:,} of {agents} broke a promise{'; ' if parts else ''}{listed(parts, 4)}."
    if parts:
        return f"Of {agents}, {listed(parts, 4)}."
    kept = "The one agent kept its" if len(view.agents) == 1 else f"All {agents} kept their"
    cautious = tally[Status.UNDERCONFIDENT]
    return f"{kept} promises{f'; {cautious:,} with more caution than needed' if cautious else ''}."


def rows_scored(view: MonthView) -> str:
    """How much of what was read stands behind the verdicts."""
    total, scored = view.reasons.total(), view.reasons["scored"]
    if not total:
        return "Check that the agents are running and that their forecasts reach the warehouse."
    others = [f"{REASONS[name]} ({rows:,})" for name, rows in view.reasons.most_common() if name != "scored"]
    rest = f" Not scored: {'; '.join(others)}." if others else ""
    return f"{scored:,} of {count(total, 'forecast row')} scored ({share(scored, total)}).{rest}"


def story(agent: Agent) -> str:
    """What happened to an agent, starting with its worst result."""
    sentences = []
    if agent.stopped:
        sentences.append(
            f"Gave no {' or '.join(agent.stopped)} this month. Its last were for "
            f"{month_name(agent.previous_month or agent.month)}."
        )
    for result in sorted(filter(None, [agent.focus, agent.probabilities]), key=agent.current.index):
        sentences += _band_story(result) if result.kind == "bands" else _probability_story(result)
    return " ".join([*sentences, *_cautions(agent)])


def metric_name(metric: str) -> str:
    return metric.upper() if len(metric) <= 3 else metric.replace("_", " ").capitalize()


def place(spot: Row) -> str:
    return _PLACES.get(spot.dimension, "{}").format(shorten(spot.slice, _NAME_WIDTH))


def findings(level: Row) -> Iterator[str]:
    """A scorecard's findings."""
    if "broken_within_tolerance" in (level.findings or ""):
        times = f"{level.miss_ratio:.1f} times as often as" if level.miss_ratio else "more often than"
        yield f"Its {level.band} is within the tolerance, yet missed {times} promised."
    if "not_nested" in (level.findings or ""):
        yield f"At {level.promise}, {count(level.not_nested, 'band')} crossed another level's band."


def advice(agent: Agent) -> list[str]:
    """What to change, if anything."""
    steps = []
    if agent.stopped:
        steps.append("Find out why it stopped. Until it is back, nothing it used to forecast is checked.")
    if agent.shrunk_to_pct and not agent.lost_rows:
        steps.append("Check whether it stopped during the month, or dropped some of its series.")
    if agent.lost_rows:
        steps.append("Mend the rows that were not scored, listed below, and score the month again.")
    if local := [place(spot) for spot in agent.hot_spots if spot.local]:
        steps.append(f"Start with {listed(local)}: the promise fails there more than elsewhere.")
    if agent.focus and _is_clear(agent.focus) and (side := _missed_side(agent.focus)):
        steps.append(f"Nearly all misses are {side}. Retrain or re-centre the forecast before widening it.")
    steps += [step for level in agent.levels if (step := _resizing(level))]
    if unclear := [level.promise for level in agent.levels if level.evidence and not _is_clear(level)]:
        steps.append(f"At {listed(unclear)}, watch another month before changing anything.")
    if any(level.not_nested for level in agent.levels):
        steps.append("Sort each forecast's quantiles, so that a surer band contains a less sure one.")
    if agent.probabilities and (step := _probability_advice(agent.probabilities)):
        steps.append(step)
    return steps


def _band_story(level: Row) -> Iterator[str]:
    yield f"Promised {level.promise}, covered {level.coverage_pct}% of {count(level.periods, 'period')}."
    if level.status is Status.OVERCONFIDENT:
        below = f" and below it {count(level.over_provisioned, 'time')}" if level.over_provisioned else ""
        yield f"Demand was above the band {count(level.under_provisioned, 'time')}{below}."
    if level.status is Status.UNDERCONFIDENT and _is_clear(level):
        yield "The bands are wider than they need to be."
    if level.evidence:
        yield _evidence(level)
        if level.trend and (level.trend.streak or 0) > 1:
            yield f"It has been {level.status.label} for {level.trend.streak} months."


def _evidence(result: Row) -> str:
    if result.evidence == "strong":
        return "The gap is too large to be chance."
    if result.trend and result.trend.window_evidence == "strong":
        return (
            f"One month could be chance, but the last {count(result.trend.window_months, 'month')} "
            f"together ({percent(result.trend.window_coverage_pct)}) could not."
        )
    return "The gap could still be chance."


def _probability_story(result: Row) -> Iterator[str]:
    events = count(result.events, "event")
    if result.status is Status.INSUFFICIENT_DATA:
        yield f"With {events} scored, its probabilities cannot be judged."
        return
    yield f"Its probabilities for {events} {_PROBABILITY_VERDICTS[result.status]}."
    if result.status in (Status.OVERCONFIDENT, Status.UNDERCONFIDENT):
        yield f"They were {100 * result.ece:.0f} points off on average."
    if result.status is Status.BIASED:
        yield f"It said {result.mean_probability:.0%} on average, and {result.base_rate:.0%} happened."
    if result.evidence:
        yield _evidence(result)


def _cautions(agent: Agent) -> Iterator[str]:
    empty = [level.promise for level in agent.levels if not level.periods]
    if empty and agent.focus:
        yield f"Nothing could be scored at {listed(empty)}."
    elif empty and agent.lost_count < agent.rows_read:
        yield "No band was scored."
    yield from [finding for level in agent.levels for finding in findings(level)][:2]
    if spot := next((spot for spot in agent.hot_spots if spot.worse), None):
        other_level = agent.focus and agent.focus.target_pct != spot.target_pct
        promised = f" where {spot.target_pct:g}% was promised" if other_level else ""
        yield f"Worst at {place(spot)}: {spot.coverage_pct}% covered{promised}."
    elif agent.focus and agent.focus.status is Status.OVERCONFIDENT and agent.focus.worst_series:
        yield f"Worst at {shorten(agent.focus.worst_series, _NAME_WIDTH)}."
    if lost := agent.lost_rows:
        part = share(agent.lost_count, agent.rows_read)
        yield f"{part.capitalize()} of its rows could not be scored, mostly: {REASONS[lost[0].reason]}."
    if shrunk := agent.shrunk_to_pct:
        yield f"It has only {shrunk:.2g}% as many scored bands as the month before."


def _is_clear(level: Row) -> bool:
    return "strong" in (level.evidence, level.trend and level.trend.window_evidence)


def _missed_side(level: Row) -> str | None:
    """Where an evenly promised band misses, if that is nearly always on one side."""
    misses = level.periods - level.covered
    even = abs(2 * level.below_pct + level.target_pct - 100) < 1e-3
    if level.status is not Status.OVERCONFIDENT or misses < _ENOUGH_MISSES or not even:
        return None
    if level.under_provisioned >= _ONE_SIDED * misses:
        return "above the band, so it sits too low"
    return "below the band, so it sits too high" if level.over_provisioned >= _ONE_SIDED * misses else None


def _resizing(level: Row) -> str | None:
    too_wide = level.status is Status.UNDERCONFIDENT
    if not (_is_clear(level) or "broken_within_tolerance" in (level.findings or "")):
        return None
    trend = level.trend
    factor = trend.widening_factor if trend else None
    if factor is None or (factor < 1) != too_wide:
        change = "Narrow" if too_wide else "Raise" if level.below_pct == 0 else "Widen"
        return f"{change} the {level.band}; the last three months give no factor for it."
    step = f"{'Narrow' if too_wide else 'Widen'} the {level.band} to {factor:.2f} times its width."
    if level.below_pct == 0 and level.target_pct < 100:
        step = f"Multiply the {level.band} by {factor:.3f}."
    if trend.advised_coverage_pct is not None and trend.previous_factor is not None:
        step += (
            f" Last month's factor, {trend.previous_factor:.2f}, would have covered "
            f"{percent(trend.advised_coverage_pct)}."
        )
    return step


def _probability_advice(result: Row) -> str | None:
    if result.evidence != "strong":
        return "Watch its probabilities for another month before changing them." if result.evidence else None
    if result.status is Status.BIASED:
        return f"{'Lower' if result.mean_probability > result.base_rate else 'Raise'} its probabilities."
    direction = "towards" if result.status is Status.OVERCONFIDENT else "away from"
    slope = result.calibration_slope
    how = f": multiply their log-odds by {slope:.2f}" if slope and slope > 0 else ""
    return f"Move its probabilities {direction} 50%{how}."
