"""The `gaps` table: what should be in a month and is not, going by each feed's own rhythm and its past.

Times are in hours since 1970 throughout. See `scoring.bands.tally.presence` for what a feed is.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Flags, Floats, Ints, code_rows, extremes, totals
from scoring.arrays.frames import Columns
from scoring.pairing.reasons import exclusion_edges
from scoring.schema.own_rules import matching
from scoring.schema.periods import HOUR
from scoring.schema.rules import Rules
from scoring.schema.tables import conform, stack

# This month and the three before.
PRESENCE_MONTHS = 4
# A silence is a gap when it is over twice the usual one, and over two days longer.
_SLACK_HOURS = 48
# Demand that changed every day is frozen after this long. Any other must stand still all month.
_FROZEN_HOURS, _EQUAL_PERIODS, _LIVELY_CHANGES = 120, 4, 20
# A feed with under half its rows is thin. With few rows, one more or less would decide that.
_THIN_SHARE, _ENOUGH_PERIODS = 0.5, 8
# Small counts repeat, so a run of equal values must also be less likely than this.
_BY_CHANCE = 1e-6
_TIMES, _SIZES = ("first", "last", "gap_start", "gap_end"), ("periods", "step_hours", "usual_gap_hours")

# For each feed, the hours from one time to another that no exclusion covers.
_OpenHours = Callable[[Any, Any], Floats]


def gaps_of_months(
    presence: pd.DataFrame, months: Sequence[str], timezone: str, rules: Rules
) -> pd.DataFrame:
    """The gaps of several months, as a run of each would find them."""
    recent = (presence[presence["month"] > str(np.datetime64(month) - PRESENCE_MONTHS)] for month in months)
    return stack("gaps", [find_gaps(*each, timezone, rules) for each in zip(recent, months, strict=True)])


@np.errstate(all="ignore")
def find_gaps(
    presence: pd.DataFrame, month: str, timezone: str, rules: Rules, until: datetime | None = None
) -> pd.DataFrame:
    """A row for each agent and series whose bands or demand fall short in the month.

    Args:
        presence: That of the month, and of up to three months before it.
        until: For a month under way: rows are due up to this instant, and a gap counts if it is still open.
    """
    presence = presence[presence["month"] <= month]
    of_rows, months = pd.factorize(presence["month"])
    # An empty month is one fault, unless it has only just begun.
    if presence.empty or not (until or month in months):
        return conform("gaps")
    firsts = np.array([*months, month], "M8[M]")
    ends, [start] = _month_starts(firsts + 1, timezone), _month_starts(firsts[-1:], timezone)
    due = min(ends[-1], until.timestamp() / 3600) if until else ends[-1]
    rows = Columns({name: _in_hours(presence[name]) for name in _TIMES}, end=ends[of_rows])
    rows |= {name: presence[name].to_numpy(float, na_value=np.nan) for name in _SIZES}
    feed = code_rows(presence, ["feed", "agent", "series"])
    names = feed.values
    feeds = _join_history(feed, rows, ends[-1]).assign(
        **{f"is_{kind}": (names["feed"] == kind).to_numpy() for kind in ("bands", "demand", "changes")},
        **{key: pd.factorize(names[key], sort=True)[0] + 1 for key in ("agent", "series")},
    )
    open_hours = partial(_open_hours, names["series"], timezone, rules)
    feeds = _longest_silence(feeds.assign(start=start, end=ends[-1], due=due), open_hours, bool(until))
    feeds["frozen"] = _is_frozen(feeds, rows, feed.codes)
    gaps = _list_gaps(feeds, open_hours)
    gaps["until"][gaps["until"] >= due] = np.nan
    times = {name: (gaps[name] * 3600).round().astype("M8[s]") for name in ("since", "until")}
    named = {key: names[key].array[gaps["feed"]] for key in ("agent", "series")}
    return conform("gaps", gaps.assign(month=month, **times, **named))


def unscored_series(
    presence: pd.DataFrame, slices: pd.DataFrame, rules: Rules, timezone: str
) -> pd.DataFrame:
    """Gaps for the series that have bands and demand all the same, and not one period scored.

    `presence` is that of one month's bands, and `slices` are that month's.
    """
    is_scored = (slices["dimension"] == "series") & (slices["periods"] > 0)
    scored = set(zip(*(slices[name][is_scored].tolist() for name in ("agent", "slice")), strict=True))
    pairs = zip(presence["agent"].tolist(), presence["series"].tolist(), strict=True)
    is_unscored = np.array([pair not in scored for pair in pairs], bool) & (presence["demand_periods"] > 0)
    if not is_unscored.any():
        return conform("gaps")
    feeds = presence[is_unscored]
    hours = _open_hours(feeds["series"], timezone, rules, _in_hours(feeds["first"]), _in_hours(feeds["last"]))
    return conform("gaps", feeds.assign(kind="unscored", since=feeds["first"])[hours > _SLACK_HOURS])


def _month_starts(months: Any, timezone: str) -> Floats:
    midnights = pd.DatetimeIndex(months.astype("M8[us]"))
    return _in_hours(midnights.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward"))


def _in_hours(times: pd.Series | pd.Index) -> Floats:
    return (times.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "h")


def _open_hours(series: pd.Series, timezone: str, rules: Rules, since: Floats, until: Floats) -> Floats:
    hours = until - since
    for exclusion in rules.exclusions:
        start, end = (edge / HOUR for edge in exclusion_edges(exclusion, timezone))
        overlap = np.maximum(np.minimum(until, end) - np.maximum(since, start), 0)
        if (overlap > 0).any():
            hours -= overlap * matching(exclusion.series, pd.Index(series))
    return hours


def _allowed_silence(usual_hours: Floats) -> Floats:
    """The longest silence that is no gap. NaN where a feed has too few rows to have a rhythm."""
    return np.maximum(2 * usual_hours, usual_hours + _SLACK_HOURS)


def _matches(rows: Columns, key: Ints, chosen: Flags, *names: str) -> Columns:
    """For each row, these columns of the chosen row that has its key, or NaN."""
    place = np.full(key.max() + 1, -1)
    place[key[chosen]] = np.flatnonzero(chosen)
    return Columns({name: np.append(rows[name], np.nan) for name in names}).take(place[key])


def _join_history(feed: Coded, rows: Columns, end: float) -> Columns:
    """Each feed's row of the month that has this `end`, or NaN, with what the months before show of it."""
    now, past = rows["end"] == end, rows["end"] < end
    latest = rows["end"] == rows["end"].max(where=past, initial=-np.inf)
    allowed = _allowed_silence(rows["usual_gap_hours"])
    ran_on = ~(rows["end"] - rows["last"] > allowed)

    def among(chosen: Flags, name: str, pick: np.ufunc = np.fmax) -> Floats:
        return extremes(pick, feed.take(chosen), rows[name][chosen])

    feeds = Columns({name: among(now, name) for name in (*_TIMES, *_SIZES)}).assign(
        months=totals(feed, past),
        was_whole=totals(feed, past & ran_on & ~(rows["gap_end"] - rows["gap_start"] > allowed)) > 0,
        ran_on=totals(feed, latest & ran_on) > 0,
        most_periods=among(past, "periods"),
        last_month=among(past, "end"),
        periods_before=among(latest, "periods"),
        last_before=among(latest, "last"),
    )
    usual = among(past, "usual_gap_hours", np.fmin)
    # One that is gone is expected if it ran to the end of last month. One row may be a quarterly series.
    is_regular = feeds["ran_on"] & ((feeds["periods_before"] > 1) | (feeds["months"] > 1))
    return feeds.assign(
        usual=np.where(np.isnan(usual), feeds["usual_gap_hours"], usual),
        is_expected=is_regular | (feeds["periods"] > 0),
    )


def _longest_silence(feeds: Columns, open_hours: _OpenHours, only_open: bool) -> Columns:
    """Add each feed's longest silence outside the exclusions, and whether it is `broken` or `thin`."""
    start, due, gone = feeds["start"], feeds["due"], np.isnan(feeds["periods"])
    silences = [
        # Where periods are weeks, a month's demand reaches past its edges.
        (np.fmax(feeds["last"], start), due),
        (np.maximum(feeds["gap_start"], start), np.minimum(feeds["gap_end"], due)),
        # A feed that is new, or back from a gap, may begin on any day.
        (np.where(feeds["ran_on"], start, np.nan), np.minimum(feeds["first"], due)),
    ]
    if only_open:
        silences = [(np.where(gone, feeds["last_before"], feeds["last"]), due)]
    hours = np.array([open_hours(*edges) for edges in silences])
    longest = np.nan_to_num(hours, nan=-1).argmax(axis=0)
    (begins, ends), silence = np.choose(longest, np.array(silences)), np.choose(longest, hours)
    elapsed = open_hours(start, due) / (feeds["end"] - start)
    # The first period that is missing follows the last that is there.
    step = np.where(np.isnan(feeds["step_hours"]), feeds["usual"], feeds["step_hours"])
    since = begins + np.where((gone & (begins == start)) | (longest == 2) | feeds["is_changes"], 0, step)
    broken = feeds["is_expected"] & ((silence > _allowed_silence(feeds["usual"])) | (gone & (elapsed == 1)))
    # The rows to expect outside the longest silence. With far fewer, that one is not the whole story.
    expected = feeds["periods_before"] * (elapsed - broken * silence / (feeds["end"] - start))
    thin = (expected >= _ENOUGH_PERIODS) & (feeds["periods"] < _THIN_SHARE * expected)
    thin &= feeds["ran_on"] & ~feeds["is_changes"] & (not only_open)
    since, until = np.where(thin, (start, due), (since, ends))
    return feeds.assign(silence=silence, since=since, until=until, broken=broken, thin=thin)


def _is_frozen(feeds: Columns, rows: Columns, feed: Ints) -> Flags:
    """The feeds of changes whose demand stands still. `feed` is that of each of the months' `rows`.

    Counts and quotas often do for days, so only lively series are judged on a part of a month.
    """
    demand = _matches(feeds, feeds["series"], feeds["is_demand"], *_SIZES, "last")
    step, has_one_value = demand["step_hours"], feeds["periods"] == 1
    # It must have gone on reporting, or it would be missing and not frozen.
    silence = feeds["silence"] - np.maximum(feeds["until"] - demand["last"], 0)
    changed_daily = feeds["usual"] <= np.fmax(step, 24) + 1
    is_known = np.fmax(feeds["most_periods"], feeds["periods"]) > 3
    is_lively = (changed_daily & is_known) | (has_one_value & (feeds["most_periods"] >= _LIVELY_CHANGES))
    too_long = silence >= np.fmax(2 * feeds["usual"], _FROZEN_HOURS)
    # Two or three equal weeks in a row happen by chance.
    too_long &= (silence >= _EQUAL_PERIODS * step) | (has_one_value & (demand["periods"] >= _EQUAL_PERIODS))
    if not (still := feeds["is_changes"] & feeds["is_expected"] & is_lively & too_long).any():
        return still
    # The share of periods that equal the one before, at the top of its likely range. Each month's longest
    # run is left out, so that a freeze does not excuse itself.
    month = Columns(series=feeds["series"][feed], end=rows["end"]).group("series", "end")
    whole = _matches(rows, month.codes, feeds["is_demand"][feed], *_SIZES, "last")
    run = np.fmax(whole["last"] - rows["last"], rows["gap_end"] - rows["gap_start"] - whole["step_hours"])
    repeats = np.maximum(whole["periods"] - rows["periods"] - np.round(run / whole["step_hours"]), 0)
    periods = np.bincount(feed, np.nan_to_num(repeats + rows["periods"]))
    share = np.bincount(feed, np.nan_to_num(repeats)) / periods
    share += 2 * (share * (1 - share) / periods) ** 0.5
    return still & ~(share ** (silence / step - 1) > _BY_CHANCE)


def _list_gaps(feeds: Columns, open_hours: _OpenHours) -> Columns:
    """The `kind`, `since` and `until` of each gap, and the `feed` of bands that it is told of."""
    agent, first, last, start, due = feeds.pick("agent", "first", "last", "start", "due")
    has_bands, is_short = feeds["is_bands"] & (feeds["periods"] > 0), feeds["broken"] | feeds["thin"]
    is_demand, span = feeds["is_demand"] & feeds["is_expected"], ("since", "until")
    demand = _matches(feeds, feeds["series"], is_demand, *span, "periods", "broken", "thin")
    frozen = _matches(feeds, feeds["series"], feeds["frozen"], *span)
    is_thin, lacks_demand = demand["thin"] == 1, demand["broken"] + demand["thin"] > 0

    def any_of_agent(flags: Flags) -> Flags:
        return np.bincount(agent, flags)[agent] > 0

    def meets_bands(gap: Columns) -> Flags:
        """Demand counts as lost only where an agent goes on forecasting it."""
        since, until = np.maximum(first, gap["since"]), np.minimum(last + 1, gap["until"])
        return has_bands & (open_hours(since, until) > 0)

    # An agent without any bands has stopped, whatever became of the demand, unless exclusions cover the
    # month for all of its last series.
    has_stopped, hours = ~any_of_agent(has_bands), open_hours(start, due)
    last_month = extremes(np.fmax, Coded(agent, range(agent.max() + 1)), feeds["last_month"])[agent]
    is_last = feeds["is_bands"] & has_stopped & (feeds["last_month"] == last_month)
    excluded = is_last & ~any_of_agent(is_last & ~((hours <= _SLACK_HOURS) & (hours < due - start)))
    meanwhile = (demand["since"] < feeds["until"]) & (feeds["since"] < demand["until"])
    with_demand = ~np.isnan(demand["broken"]) & ~(lacks_demand & meanwhile)
    # Without a past, feeds that end together may be all that there is to load.
    lost = is_short & (feeds["was_whole"] | ((feeds["months"] == 0) & with_demand))
    lost &= feeds["is_bands"] & ~any_of_agent(excluded)
    overdue = (due == feeds["end"]) | (due - first > _allowed_silence(feeds["usual"]))
    stop = np.minimum(last + np.nan_to_num(feeds["step_hours"], nan=1), due)
    absent = has_bands & np.isnan(demand["periods"]) & overdue & (open_hours(first, stop) > 0)
    # A feed gets the first kind that holds.
    kinds = [
        ("excluded", excluded, {"since": start, "until": due}),
        ("few_bands", lost & feeds["thin"], feeds),
        ("no_bands", lost & ~feeds["thin"] & (with_demand | has_stopped), feeds),
        ("no_rows", lost & ~(with_demand | has_stopped), feeds),
        ("no_demand", absent, {"since": first, "until": due}),
        ("few_demand", is_thin & meets_bands(demand), demand),
        ("no_demand", lacks_demand & meets_bands(demand), demand),
        ("frozen", meets_bands(frozen), frozen),
    ]
    gaps = []
    for kind, holds, when in kinds:
        found = Columns.of(when, span).take(holds).assign(feed=np.flatnonzero(holds))
        # A stop is the agent's own fault, so it does not hide one in the demand.
        gaps.append(found.assign(kind=kind, goes_on=kind != "no_bands"))
    return Columns.stack(gaps).distinct("feed", "goes_on")
