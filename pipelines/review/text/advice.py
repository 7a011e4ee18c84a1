"""The one thing to change about a forecast. A change to a band is first tried on the month that failed."""

from collections.abc import Collection, Sequence

from pipelines.common.wording import command, number, percent, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Probabilities, Slice
from pipelines.review.figures.status import Status
from scoring.planning.remedy import Remedy, fit_remedy

# A remedy that falls this many points short of the promise is none.
_NEAR_ENOUGH = 3


def what_to_change(agent: AgentReview, level: Level, series: Sequence[Slice] = ()) -> str:
    """One sentence for a level that is off, or for some of its `series`."""
    again = command("run", month=agent.month)
    if level.has("period_length"):
        return f"Set `aggregate` or `period_length` to what the bands are for, and run `{again}`."
    if level.is_due_to_frozen_demand:
        return f"Mend the feed of demand that stands at one value, and run `{again}`."
    if agent.rows.off_scale and (advice := _mend_the_scale(agent, level, series)):
        return f"{advice} Then run `{again}`."
    # A run shows an agent's advice in four places, and trying a change is slow.
    if (key := (level.level, *(one.slice for one in series))) not in agent.tried_changes:
        agent.tried_changes[key] = _tried_change(agent, level, series)
    change, surge = agent.tried_changes[key], agent.misses.surge(agent.scope, level, series)
    if not (level.is_clear or level.top_exceeded or level.has("broken_within_tolerance") or series):
        return f"It needs no change unless it fails again; to be safe until then, {change}."
    if surge and surge.last_day:
        return (
            f"Find out what happened from {surge.first_day} to {surge.last_day}; if it may recur, {change}."
        )
    return f"{change[0].upper()}{change[1:]}."


def advice_for_series(agent: AgentReview, names: Collection[str]) -> str | None:
    """What to change for those of the named series that clearly fall short, at the worst level with any."""
    for level in agent.levels:
        own = [one for one in agent.series_at(level) if one.slice in names]
        if short := [one for one in own if one.clearly_short or one.hot_spot]:
            return what_to_change(agent, level, short)
    return None


def probability_advice(result: Probabilities) -> str:
    if result.status is Status.BIASED:
        change = f"{'lower' if result.mean_probability > result.base_rate else 'raise'} its probabilities"
    else:
        way = "towards" if result.status is Status.OVERCONFIDENT else "away from"
        change = f"move its probabilities {way} 50%"
        if (slope := result.calibration_slope) and slope > 0:
            change += f": multiply their log-odds by {slope:.2f}"
    return f"{change.capitalize()}." if result.is_clear else f"Change nothing yet; if this recurs, {change}."


def _mend_the_scale(agent: AgentReview, level: Level, series: Sequence[Slice]) -> str | None:
    """What to do if the series' bands are of another size, and so miss always or are far too wide."""
    every = agent.series_at(level)
    suspects = [one.slice for one in every if one.covered in (0, one.periods)]
    own = [one.slice for one in series or every if one.covered in (0, one.periods)]
    if (series or every) and not own:
        return None
    # The note names all of the agent's series that are off, and a team must read only of its own.
    if not agent.scope.group and {*suspects} <= {*own}:
        return agent.rows.off_scale[0].note
    return (
        f"Check the aggregate and the unit of {short_names(own) or 'its series'}, since some of this agent's "
        f"bands are many times off their demand: `{command('doctor', month=agent.month)}` says more."
    )


def _tried_change(agent: AgentReview, level: Level, series: Sequence[Slice]) -> str:
    """A clause that says how far to move the bounds, and what they would then have covered."""
    band = f"the {level.band}" + (f" of {short_names(one.slice for one in series)}" if series else "")
    rows = agent.misses.errors(agent.scope, level, series or agent.series_at(level))
    if len(rows):
        whole: Sequence[Coverage] = series or [level]
        remedy = fit_remedy(rows, *level.level)
        # Bands that are infinite or have no width stay as they are.
        gained = remedy.covered * rows["periods"].sum() - rows["covered"].sum()
        covered_pct = 100 * (sum(one.covered for one in whole) + gained) / sum(one.periods for one in whole)
        if (remedy.top or remedy.bottom) and covered_pct >= level.target_pct - _NEAR_ENOUGH:
            moves = _moves(remedy, band, level, rows["unit"].iloc[0] if len(rows) == 1 else None)
            about = "at most" if any(one.periods_at_capacity for one in whole) else "about"
            top = f" and left {remedy.above:.0%} above its top" if level.is_only_too_low else ""
            return f"{moves}, which would have covered {about} {percent(covered_pct)}{top}"
    less, more = ("lower", "raise") if level.below_pct == 0 < level.above_pct else ("narrow", "widen")
    if level.is_only_too_low:
        return f"raise the top of {band}"
    return f"{less if level.excess_misses < 0 and not series else more} {band}"


def _moves(remedy: Remedy, band: str, level: Level, unit: float | None) -> str:
    """`unit` is the mean width of the bands, if they are all of one series."""

    def move(what: str, amount: float, of: str) -> str:
        size = f"{abs(amount):.0%} of" if abs(amount) < 2 else f"{abs(amount):,g} times"
        in_units = f" (about {number(abs(amount) * unit)})" if unit else ""
        return f"{'raise' if amount > 0 else 'lower'} {what} by {size} its {of}{in_units}"

    if level.below_pct == 0 < level.above_pct:
        return move(band, remedy.top, "value")
    if remedy.top == -remedy.bottom:
        return f"{'widen' if remedy.top > 0 else 'narrow'} {band} to {1 + 2 * remedy.top:,g} times its width"
    (side, amount), *other = [pair for pair in (("top", remedy.top), ("bottom", remedy.bottom)) if pair[1]]
    first = move(f"the {side} of {band}", amount, "width")
    return " and ".join([first, *(move(f"its {end}", by, "width") for end, by in other)])
