"""What exactly is wrong with a row that is invalid, late or without an actual, and what mends it."""

import json
import re
from collections.abc import Sequence
from datetime import timedelta
from difflib import get_close_matches
from enum import IntEnum, auto
from functools import cache, cached_property
from typing import Any

import pandas as pd

from scoring.schema.periods import HOUR, length_name, parse_duration
from scoring.schema.rules import Rules


class Cause(IntEnum):
    """The `rows` table stores a cause's name in lower case. Of two with as many rows, it has the first."""

    NONE = 0
    # Bands and actuals are for periods of different lengths.
    PERIOD_LENGTH = auto()
    # Of invalid rows.
    FRACTION = auto()
    BAD_LEVEL = auto()
    UNNAMED = auto()
    LOW_ABOVE_HIGH = auto()
    EMPTY_BOUND = auto()
    BAD_PROBABILITY = auto()
    BAD_OUTCOME = auto()
    # Of conflicting rows.
    TWO_FORECASTS = auto()
    TWO_ACTUALS = auto()
    # Of late rows.
    NO_TIMELY_ISSUE = auto()
    NO_ISSUE_TIME = auto()
    # Of rows without an actual.
    UNKNOWN_SERIES = auto()
    EMPTY_ACTUAL = auto()
    MONTH_ENDS = auto()
    SHIFTED = auto()
    DEMAND_ENDS = auto()
    GAPS = auto()
    SPARSE = auto()
    UNKNOWN_LENGTH = auto()
    NO_OUTCOME = auto()
    # The period runs on past the month's end, and past the demand so far. Such a row is not lost.
    UNFINISHED = auto()
    # Of scored rows: the bands are many times above or below all their demand.
    WRONG_SCALE = auto()


NO_LOSS = [Cause.NONE, Cause.UNFINISHED, Cause.WRONG_SCALE]
_WRONG_PAIRING = [Cause.PERIOD_LENGTH, Cause.UNKNOWN_LENGTH, Cause.WRONG_SCALE]
# These get a note however few rows they have.
ALWAYS_NOTABLE = [*_WRONG_PAIRING, Cause.NO_ISSUE_TIME, Cause.FRACTION]
# Comparing spellings is slow, so a name is compared with this many others at most.
_MOST_COMPARED = 1000
_NOTES = {
    Cause.FRACTION: "target_pct is in percent: write 90, not 0.9.",
    Cause.BAD_LEVEL: "target_pct must be over 1, and at most 100 together with below_pct. Correct the level.",
    Cause.UNNAMED: "The agent, series or event has no name, or one with a NUL in it. Name it.",
    Cause.LOW_ABOVE_HIGH: "low is above high {where}. If P10 is the value exceeded a tenth of the time, "
    "swap them: --map low=P90 --map high=P10 --target-pct 80.",
    Cause.EMPTY_BOUND: "low or high is empty, as for {example}. For upper bounds alone, give --below-pct 0.",
    Cause.BAD_PROBABILITY: "probability is empty or not from 0 to 1, as for {example}. Write 90% as 0.9.",
    Cause.BAD_OUTCOME: "The outcome of {name} is neither 0 nor 1. Correct it.",
    Cause.TWO_FORECASTS: "Two forecasts for {example} differ. If a column tells them apart, make it part "
    "of the series (--map series=COLUMN), or the issue time (--map issued_at=COLUMN).",
    Cause.TWO_ACTUALS: "Two actuals for {example} differ. Keep one, give the newer a later recorded_at, or "
    "tell their series apart (--map series=COLUMN).",
    Cause.EMPTY_ACTUAL: "The demand rows are there, but actual is empty or not finite, as for {example}. "
    "Fill it in.",
    Cause.MONTH_ENDS: "The bands are dated by month {sides[0]} and the actuals by month {sides[1]}. "
    'Set period_length = "1mo" (--period-length 1mo) to pair them by month.',
    Cause.SHIFTED: "Actuals are stamped {offsets} the bands. Check that times without an offset are in "
    "{timezone} (timezone, --timezone), and that both sides stamp a period with its start.",
    Cause.DEMAND_ENDS: "Demand ends at {time}, before the bands do. Load the rest, or wait for it.",
    Cause.GAPS: "Demand has gaps: {name} has none for {time}. Give it a row for each series and period.",
    Cause.SPARSE: "Too many samples are missing to aggregate, as for {example}. Load them, or exclude an "
    "outage in [[scoring.exclusions]].",
    Cause.UNKNOWN_LENGTH: "The bands for {name} are too few or too uneven to tell how long a period is. "
    'Set period_length (--period-length), such as "1d" or "1mo", and aggregate (--aggregate) if a period '
    "has several actuals.",
    Cause.NO_ISSUE_TIME: "Forecasts without issued_at cannot be scored at a lead above zero. Give issued_at "
    "(--map issued_at=COLUMN), or take the lead out of min_lead or leads.",
    Cause.NO_OUTCOME: "{name} has no outcome. Load the outcomes, with events spelled exactly as forecast.",
    Cause.UNFINISHED: "The period of {time} runs on past the demand so far. It is scored once that is in.",
}


class Notes:
    """Writes one month's notes. `unforecast` names the series that have demand but no bands."""

    def __init__(self, timezone: str, rules: Rules, unforecast: Sequence[str] = ()) -> None:
        self._timezone, self._rules, self._unforecast = timezone, rules, sorted(unforecast)
        self._nearest_name = cache(self._find_nearest_name)

    def write(self, found: Any) -> str:
        """`found` is a row with an agent's `cause`, and the facts that `rows_table` gathers about it."""
        match found.cause:
            case Cause.WRONG_SCALE:
                return _wrong_scale(found)
            case Cause.PERIOD_LENGTH:
                return _period_length(found)
            case Cause.NO_TIMELY_ISSUE:
                return _lateness(found, self._rules.of(found.name).min_lead)
            case Cause.UNKNOWN_SERIES:
                return self._unknown_series(found.series, found.names)
        instant = int(found.most if found.cause == Cause.DEMAND_ENDS else found.period)
        time = f"{pd.Timestamp(instant, unit='us', tz=self._timezone):%Y-%m-%d %H:%M}"
        example = f"{found.series!r} at {time}"
        return _NOTES[found.cause].format(
            name=repr(found.series),
            time=time,
            example=example,
            where="in every row" if found.rows == found.all_rows else f"for {example}",
            sides=("ends", "starts") if found.least < 0 else ("starts", "ends"),
            offsets=_offsets(found.least, found.most),
            timezone=self._timezone,
        )

    def _unknown_series(self, name: str, count: int) -> str:
        others = f" or {count - 1:,} more series" if count > 1 else ""
        if not self._unforecast:
            return (
                f"The month has no demand at all for {name!r}{others}. Add the file of actuals, or correct "
                "warehouse.demand_query."
            )
        if near := self._nearest_name(name):
            return (
                f"Series may be spelled differently: bands have {name!r} and demand has {near!r}. "
                "Names must match exactly; rename one side."
            )
        return (
            f"Demand has no series {name!r}{others}; it has {self._unforecast[0]!r}, which has no bands. "
            "Add the demand, or rename one side (--series, --map series=COLUMN)."
        )

    @cached_property
    def _by_plain_name(self) -> dict[str, str]:
        return {_plain(name): name for name in self._unforecast}

    def _find_nearest_name(self, name: str) -> str | None:
        known, plain = self._by_plain_name, _plain(name)
        near = [plain] if plain in known else get_close_matches(plain, list(known)[:_MOST_COMPARED], 1, 0.7)
        return known[near[0]] if near else None


def _plain(name: str) -> str:
    """A name without letter case, punctuation and leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]+", "", name.casefold()))


def suggest_settings(found: Any) -> str | None:
    """The lines of TOML that would pair such bands rightly, where the rows show them."""
    if found.cause != Cause.MONTH_ENDS and (found.cause not in _WRONG_PAIRING or pd.isna(found.fit)):
        return None
    line = 'period_length = "1mo"' if found.cause == Cause.MONTH_ENDS else f'aggregate = "{found.fit}"'
    name = found.series if _table(found) == "series" else found.name
    return f"[[{_table(found)}]]\nname = {json.dumps(str(name), ensure_ascii=False)}\n{line}"


def _table(found: Any) -> str:
    """Where a rule belongs: with the series, if the agent's other series are right as they are."""
    return "series" if found.cause == Cause.WRONG_SCALE and found.names < found.all_series else "agents"


def _which_series(found: Any) -> str:
    return repr(found.series) + (f" and {found.names - 1:,} more series" if found.names > 1 else "")


def _wrong_scale(found: Any) -> str:
    side, times = ("above", found.ratio) if found.ratio > 1 else ("below", 1 / found.ratio)
    mend = "No aggregate would fit, so check that bands and demand have the same unit."
    if pd.notna(found.fit):
        mend = f'With aggregate = "{found.fit}" they would fit: set it under [[{_table(found)}]].'
    return (
        f"For {_which_series(found)}, the bands lie about {float(f'{times:.2g}'):,.10g} times {side} demand "
        f"throughout. That is more likely a wrong aggregate or unit than a bad forecast. {mend}"
    )


def _period_length(found: Any) -> str:
    bands, demand = length_name(found.band_step), length_name(found.demand_step)
    steps = f"For {_which_series(found)}, bands come every {bands} and actuals every {demand}"
    instant = '"instant" if the actual stamped with the period is meant.'
    if found.band_step < found.demand_step:
        return f"{steps}. Give demand for each period, or set aggregate (--aggregate) to {instant}"
    choices = f'"max", "sum" or "mean", or to {instant}'
    best = f' "{found.fit}" fits these bands best.' if pd.notna(found.fit) else ""
    return f"{steps}. Say what a band is for: set aggregate (--aggregate) to {choices}{best}"


def _lateness(found: Any, min_lead: str) -> str:
    days, hours = divmod(int(found.most // HOUR), 24)
    longest = f"{24 * days + hours}h" if days < 1 else f"{days}d {hours}h".removesuffix(" 0h")
    if pd.notna(found.lead):
        return f"Its longest lead is {longest}. Have it forecast further, or shorten leads."
    if parse_duration(min_lead).total_seconds() > 0:
        # The user asked for this lead, so lowering it is not the first advice.
        return (
            f'For {found.rows:,} forecasts, even the first issue came less than min_lead = "{min_lead}" '
            f"ahead; their longest lead is {longest}. Have the agent forecast further."
        )
    least, were = int(found.least // HOUR), "forecast was" if found.rows == 1 else "forecasts were"
    return (
        f"{found.rows:,} {were} issued too late. "
        f'min_lead = "{least}h" or allow_late = true (--min-lead, --allow-late) admits them.'
    )


def _offsets(least: float, most: float) -> str:
    sizes = sorted([abs(least) / HOUR, abs(most) / HOUR])
    near, far = (f"{hours:.4g} h" if hours >= 0.25 else str(timedelta(hours=hours)) for hours in sizes)
    if least < 0 < most:
        return f"up to {far} before or after"
    return f"{near if near == far else f'{near} to {far}'} {'after' if most > 0 else 'before'}"
