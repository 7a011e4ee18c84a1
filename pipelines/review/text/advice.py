"""What to change about an agent. Alerts, pages and the UI all give these very sentences."""

from collections.abc import Collection

from pipelines.common.wording import listed, number, short_name, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Probabilities
from pipelines.review.figures.status import Status
from pipelines.review.text.sentences import in_scope, place

_ONE_SIDED = 0.85
_ENOUGH_MISSES = 10
_MOST_NAMED = 3
# Beside the other bound's, a move this small is not worth a mention.
_NEGLIGIBLE = 0.1


def advice(agent: AgentReview, only: Collection[str] | None = None) -> list[str]:
    """What to change in the agent's own scope, and in the worst of the others. `only` names some series."""
    if only is not None:
        changes = (
            _name_changes([c for c in _changes(level, False) if c.series in only]) for level in agent.levels
        )
        first_step = f"Retrain or re-centre the forecast for {short_names(only)} alone."
        return [first_step, *next(filter(None, changes), [])]
    worst = next(iter(agent.failing_scopes), agent)
    if worst is agent:
        return [*_about_its_data(agent), *_about_its_forecasts(agent)]
    return [*_about_its_data(agent), *_under_its_scope(worst), *_under_its_scope(agent)]


def _under_its_scope(agent: AgentReview) -> list[str]:
    """The first step says which scope the steps from there on are for."""
    where = in_scope(agent.scope).strip() or "at the shortest lead, over all series"
    steps = _about_its_forecasts(agent)
    return [f"{where[0].upper()}{where[1:]}: {first}" for first in steps[:1]] + steps[1:]


def _about_its_data(agent: AgentReview) -> list[str]:
    steps = []
    if agent.has_stopped:
        steps.append("Find out why it stopped. Until it is back, nothing it used to forecast is checked.")
    if agent.still_open:
        steps.append(
            "If what failed was retired on purpose, close its alert with `bandwatch alerts resolve`."
        )
    if agent.lost_too_many or any(gap.is_data_fault for gap in agent.gaps):
        steps.append("Mend the rows that are missing or were not scored, and score the month again.")
    if agent.rows.mismatched:
        steps.append(f"{agent.rows.mismatched[0].note} Then score the month again.")
    if any(level.has("capped") for level in agent.levels):
        steps.append(
            "To learn whether the band holds, keep capacity above it or count demand that is refused."
        )
    if any(level.ceiling_periods for level in agent.levels):
        steps.append("If capacity caps demand, give it in a `capacity` column beside `actual`.")
    return steps


def _about_its_forecasts(agent: AgentReview) -> list[str]:
    if any(level.has("period_length") or level.is_due_to_frozen_demand for level in agent.levels):
        return []
    steps = []
    worst = agent.worst_series and agent.worst_series.slice
    local = sorted((spot for spot in agent.hot_spots if spot.local), key=lambda spot: spot.slice != worst)
    if places := listed([*map(place, local)]):
        steps.append(f"Start with {places}: the promise fails there more than elsewhere.")
    to_change = [level for level in agent.levels if level.is_clear or level.has("broken_within_tolerance")]
    steps += _about_its_bands(agent, to_change)
    in_doubt = [level for level in agent.levels if level.evidence and not level.is_due_to_ties]
    if unclear := [level.promise for level in in_doubt if not level.is_clear]:
        steps.append(f"At {listed(unclear)}, watch another month before changing anything.")
    if any(level.has("ties") for level in agent.levels):
        steps.append("Widen the bands that have a width: the periods without one hide their misses.")
    if any(level.not_nested for level in agent.levels):
        steps.append("Sort each forecast's quantiles, so that a surer band contains a less sure one.")
    if agent.probabilities and agent.probabilities.evidence:
        steps.append(_probability_advice(agent.probabilities))
    return steps


def _about_its_bands(agent: AgentReview, to_change: list[Level]) -> list[str]:
    """The series to change and by how much, for the worst level that has any; and how that went before."""
    by_series: list[str] = []
    for_all, tried = list(to_change), []
    for level in agent.levels:
        if not (found := level.corrections):
            continue
        # A few series may clearly fail within a level that holds.
        is_hot = any(one.clear_failure for one in agent.series_at(level))
        changes = _changes(level, too_wide=level.status is Status.UNDERCONFIDENT and not is_hot)
        if changes and (is_hot or level in to_change):
            off = changes[0].series_off
            if not by_series:
                by_series = [*_name_changes(changes), _the_rest(off, found.series_count, agent.scope.lead)]
                tried = _earlier_corrections(found)
            # The corrections say by how much. Re-centring all series is advised only if all are off.
            if level in for_all and (off < found.series_count or not _recentring(level)):
                for_all.remove(level)
        elif found.harmed and not tried:
            tried = _earlier_corrections(found)
    return [*dict.fromkeys(_recentring(level) or _resizing(level) for level in for_all), *by_series, *tried]


def _changes(level: Level, too_wide: bool) -> list[Coverage]:
    """The corrections of the series that are off that way, the furthest first."""
    return [one for one in level.corrections.changes if one.too_wide == too_wide] if level.corrections else []


def _name_changes(changes: list[Coverage]) -> list[str]:
    return [
        f"For {short_name(one.series)}, {_moves(one)}{' where it has no width' * one.zero_width}."
        for one in changes[:_MOST_NAMED]
    ]


def _moves(change: Coverage) -> str:
    def move(amount: float, what: str) -> str:
        return f"{'raise' if amount > 0 else 'lower'} {what} by {number(abs(amount))}"

    if change.low_change is None:
        return move(change.headroom, f"the {change.band}")
    amounts = {"top": change.headroom, "bottom": change.low_change}
    least = _NEGLIGIBLE * max(map(abs, amounts.values()))
    (side, amount), *other = [pair for pair in amounts.items() if abs(pair[1]) >= least]
    return " and ".join(
        [move(amount, f"the {side} of the {change.band}"), *(move(by, f"its {end}") for end, by in other)]
    )


def _the_rest(off: int, series_count: int, lead: str | None) -> str:
    """What follows the few series that are named."""
    unnamed, healthy = off - _MOST_NAMED, series_count - off
    more = f"Correct {unnamed:,} more series likewise. " if unnamed > 0 else ""
    rest = f"The other {healthy:,} series {'is' if healthy == 1 else 'are'} not at fault. " if healthy else ""
    show = f"bandwatch show corrections{f' --lead {lead}' if lead else ''}"
    return f"{more}{rest}`{show}` has every amount, and `bandwatch correct` applies them."


def _earlier_corrections(found: Coverage) -> list[str]:
    if found.corrected_coverage_pct is None:
        return []
    figures = f"{found.corrected_coverage_pct}%, against {found.coverage_pct}% as published"
    if found.helped:
        return [f"With the earlier corrections, the {found.band} would have covered {figures}."]
    return [
        f"The earlier corrections did not help: the {found.band} would have covered {figures}. "
        "Its errors have changed, so do not count on them until they settle."
    ]


def _recentring(level: Level) -> str | None:
    """For an evenly promised band whose misses are nearly all on one side. A wider one would stand idle."""
    misses = level.periods - level.covered
    even = abs(2 * level.below_pct + level.target_pct - 100) < 1e-3
    if level.status is not Status.OVERCONFIDENT or misses < _ENOUGH_MISSES or not even:
        return None
    if level.under_provisioned >= _ONE_SIDED * misses:
        return "Nearly all misses are above the band, so it sits too low. Raise it: re-centre the forecast."
    if level.over_provisioned >= _ONE_SIDED * misses:
        return "Nearly all misses are below the band, so it sits too high. Lower it: re-centre the forecast."
    return None


def _resizing(level: Level) -> str:
    """Which way a band must move, where no correction says by how much."""
    less, more = ("Lower", "Raise") if level.below_pct == 0 else ("Narrow", "Widen")
    if level.status is Status.UNDERCONFIDENT:
        return f"{less} the {level.band}: it covers more than it promises."
    return f"{more} the {level.band}: it misses more often than it promises."


def _probability_advice(result: Probabilities) -> str:
    if not result.is_clear:
        return "Watch its probabilities for another month before changing them."
    if result.status is Status.BIASED:
        return f"{'Lower' if result.mean_probability > result.base_rate else 'Raise'} its probabilities."
    direction = "towards" if result.status is Status.OVERCONFIDENT else "away from"
    slope = result.calibration_slope
    how = f": multiply their log-odds by {slope:.2f}" if slope and slope > 0 else ""
    return f"Move its probabilities {direction} 50%{how}."
