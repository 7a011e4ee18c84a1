"""The one thing to change about a forecast. A change to a band is first tried on the month that failed."""

from collections.abc import Collection, Sequence

from pipelines.common.wording import command, number, percent, short_names
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Coverage, Level, Result
from scoring.planning.remedy import Remedy, fit_remedy

# A remedy that falls this many points short of the promise is none.
_NEAR_ENOUGH = 3


def what_to_change(agent: AgentReview, level: Level, series: Sequence[Coverage] = ()) -> str:
    """One sentence for a level that is off, or for some of its `series`."""
    again = command("run", month=agent.month)
    if level.has("period_length"):
        return f"Set `aggregate` or `period_length` to what the bands are for, and run `{again}`."
    if level.is_due_to_frozen_demand:
        return f"Mend the feed of demand that stands at one value, and run `{again}`."
    if agent.rows.off_scale and (advice := _mend_the_scale(agent, level, series)):
        return f"{advice} Then run `{again}`."
    change = _tried_change(agent, level, series)
    if not (level.is_clear or level.top_exceeded or level.has("broken_within_tolerance") or series):
        return f"It needs no change unless it fails again; to be safe until then, {change}."
    first_day, last_day = agent.figures.surge(level, series)
    if last_day:
        return f"Find out what happened from {first_day} to {last_day}; if it may recur, {change}."
    return f"{change[0].upper()}{change[1:]}."


def advice_for_series(agent: AgentReview, names: Collection[str]) -> str | None:
    """What to change for those of the named series that clearly fall short, at the worst level with any."""
    for level in agent.levels:
        own = [one for one in agent.series_at(level) if one.slice in names]
        if short := [one for one in own if one.clearly_short or one.hot_spot]:
            return what_to_change(agent, level, short)
    return None


def probability_advice(result: Result) -> str:
    change = f"move its probabilities {'towards' if result.is_broken else 'away from'} 50%"
    if result.verdict == "biased":
        change = f"{'lower' if result.mean_probability > result.base_rate else 'raise'} its probabilities"
    elif (result.calibration_slope or 0) > 0:
        change += f": multiply their log-odds by {result.calibration_slope:.2f}"
    return f"{change.capitalize()}." if result.is_clear else f"Change nothing yet; if this recurs, {change}."


def _mend_the_scale(agent: AgentReview, level: Level, series: Sequence[Coverage]) -> str | None:
    """What to do if the series' bands are of another size, and so miss always or are far too wide."""
    every = agent.series_at(level)
    suspects = [one for one in every if one.covered in (0, one.periods)]
    own = [one.slice for one in series or every if one.covered in (0, one.periods)]
    if every and not own:
        return None
    # The note names all of the agent's series that are off, and a team must read only of its own.
    if not level.group and len(own) == len(suspects):
        return agent.rows.off_scale[0].note
    check = f"Check the aggregate and the unit of {short_names(own) or 'its series'}"
    doctor = command("doctor", month=agent.month)
    return f"{check}, since some of this agent's bands are many times off their demand: `{doctor}` says more."


def _tried_change(agent: AgentReview, level: Level, series: Sequence[Coverage]) -> str:
    """A clause that says how far to move the bounds, and what they would then have covered."""
    band = f"the {level.band}" + (f" of {short_names(one.slice for one in series)}" if series else "")
    is_bound = level.below_pct == 0 < level.above_pct
    if len(rows := agent.figures.errors(level, series or (agent.series_at(level) if level.group else ()))):
        remedy, whole = fit_remedy(rows, *level.level), series or [level]
        # Bands that are infinite or have no width stay as they are.
        gained = remedy.covered * rows["periods"].sum() - rows["covered"].sum()
        covered_pct = 100 * (sum(one.covered for one in whole) + gained) / sum(one.periods for one in whole)
        if (remedy.top or remedy.bottom) and covered_pct >= level.target_pct - _NEAR_ENOUGH:
            moves = _moves(remedy, band, is_bound, rows["unit"][0] if len(rows) == 1 else None)
            about = "at most" if any(one.periods_at_capacity for one in whole) else "about"
            top = f" and left {remedy.above:.0%} above its top" if level.is_only_too_low else ""
            return f"{moves}, which would have covered {about} {percent(covered_pct)}{top}"
    if level.is_only_too_low:
        return f"raise the top of {band}"
    less, more = ("lower", "raise") if is_bound else ("narrow", "widen")
    return f"{less if level.excess_misses < 0 and not series else more} {band}"


def _moves(remedy: Remedy, band: str, is_bound: bool, unit: float | None) -> str:
    """`unit` is the mean width of the bands, if they are all of one series."""

    def move(what: str, amount: float) -> str:
        size = f"{abs(amount):.0%} of" if abs(amount) < 2 else f"{abs(amount):,g} times"
        size += " its value" if is_bound else " its width"
        in_units = f" (about {number(abs(amount) * unit)})" if unit else ""
        return f"{'raise' if amount > 0 else 'lower'} {what} by {size}{in_units}"

    if is_bound:
        return move(band, remedy.top)
    if remedy.top == -remedy.bottom:
        return f"{'widen' if remedy.top > 0 else 'narrow'} {band} to {1 + 2 * remedy.top:,g} times its width"
    if remedy.top and remedy.bottom:
        return f"{move(f'the top of {band}', remedy.top)} and {move('its bottom', remedy.bottom)}"
    return move(f"the {'top' if remedy.top else 'bottom'} of {band}", remedy.top or remedy.bottom)
