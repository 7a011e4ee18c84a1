"""The `gaps` table: what should be in a month and is not, going by each feed's own rhythm and its past.

Times are in hours since 1970 throughout. See `scoring.bands.tally.presence` for what a feed is.
"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from scoring.arrays.codes import MICROSECONDS_PER_HOUR
from scoring.pairing.exclusions import exclusion_edges
from scoring.schema.rules import Rules
from scoring.schema.series import first_matches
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
_FEED = ["feed", "agent", "series"]
_GAP = ["agent", "series", "kind", "since", "until"]
_EPOCH, _HOUR = pd.Timestamp(0, tz="UTC"), pd.Timedelta(hours=1)


def gaps_of_months(
    presence: pd.DataFrame, months: Sequence[str], timezone: str, rules: Rules
) -> pd.DataFrame:
    """The gaps of several months, as a run of each would find them."""
    forgotten = {month: str(np.datetime64(month) - PRESENCE_MONTHS) for month in months}
    return stack(
        "gaps", [find_gaps(presence[presence["month"] > forgotten[m]], m, timezone, rules) for m in months]
    )


def find_gaps(
    presence: pd.DataFrame, month: str, timezone: str, rules: Rules, until: datetime | None = None
) -> pd.DataFrame:
    """A row for each agent and series whose bands or demand fall short in the month.

    Args:
        presence: That of the month, and of up to three months before it.
        until: For a month under way: rows are due up to this instant, and a gap counts if it is still open.
    """
    feeds = _in_hours(presence[presence["month"] <= month], timezone)
    now, past = feeds[feeds["month"] == month], feeds[feeds["month"] < month]
    # An empty month is one fault, unless it has only just begun.
    if feeds.empty or (now.empty and not until):
        return conform("gaps")
    start, end = ((edge[0] - _EPOCH) / _HOUR for edge in _month_edges([month], timezone))
    due = min(end, (until - _EPOCH) / _HOUR) if until else end
    feeds = _join_history(now, past).assign(start=start, end=end, due=due)
    feeds = feeds.join(_longest_silence(feeds, timezone, rules, only_open=bool(until)))
    is_odd = (
        feeds["broken"] | feeds["thin"] | (feeds["silence"] >= _FROZEN_HOURS) | (feeds["demand_periods"] == 0)
    )
    if not (is_odd.any() or rules.exclusions):
        return conform("gaps")
    bands, demand, changes = (feeds[feeds["feed"] == name] for name in ("bands", "demand", "changes"))
    frozen = _frozen(changes, demand, pd.concat([past, now]))
    parts, expected = [], bands
    if rules.exclusions:
        parts.append(_excluded_agents(now, past.assign(since=start, until=due), timezone, rules))
        expected = bands[~bands["agent"].isin(parts[0]["agent"])]
    parts += [_lost_bands(expected, demand), _lost_demand(bands, demand, frozen, timezone, rules)]
    gaps = pd.concat([part[_GAP] for part in parts])
    # A stop is the agent's own fault, so it does not hide one in the demand.
    gaps = gaps.assign(is_stop=gaps["kind"] == "no_bands").drop_duplicates(["agent", "series", "is_stop"])
    gaps = gaps.sort_values(["agent", "series"])
    times = {name: _EPOCH + pd.to_timedelta((gaps[name] * 3600).round(), "s") for name in ("since", "until")}
    times["until"] = times["until"].where(gaps["until"] < due)
    return conform("gaps", gaps.assign(month=month, **times))


def unscored_series(
    presence: pd.DataFrame, slices: pd.DataFrame, rules: Rules, timezone: str
) -> pd.DataFrame:
    """Gaps for the series that have bands and demand all the same, and not one period scored.

    Args:
        presence: That of one month's bands.
        slices: That month's.
    """
    is_scored = (slices["dimension"] == "series") & (slices["periods"] > 0)
    scored = set(zip(*(slices[name][is_scored].tolist() for name in ("agent", "slice")), strict=True))
    pairs = zip(presence["agent"].tolist(), presence["series"].tolist(), strict=True)
    is_unscored = np.array([pair not in scored for pair in pairs], bool) & (presence["demand_periods"] > 0)
    if not is_unscored.any():
        return conform("gaps")
    feeds = presence[is_unscored]
    first, last = ((feeds[name] - _EPOCH) / _HOUR for name in ("first", "last"))
    feeds = feeds[_open_hours(feeds["series"], first, last, timezone, rules) > _SLACK_HOURS]
    return conform("gaps", feeds.assign(kind="unscored", since=feeds["first"]))


def _month_edges(months: Sequence[str], timezone: str) -> list[pd.DatetimeIndex]:
    firsts = pd.PeriodIndex(months, freq="M")
    return [
        edge.to_timestamp().tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
        for edge in (firsts, firsts + 1)
    ]


def _in_hours(presence: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """`presence` with its times in hours, and the `start` and `end` of each row's month."""
    codes, months = pd.factorize(presence["month"])
    start, end = _month_edges(months, timezone)
    times = {"start": start[codes], "end": end[codes]} | {
        name: presence[name] for name in ("first", "last", "gap_start", "gap_end")
    }
    return presence.assign(
        agent=presence["agent"].fillna(""),
        periods=presence["periods"].astype(float),
        **{name: np.asarray((time - _EPOCH) / _HOUR) for name, time in times.items()},
    )


def _allowed_silence(usual_hours: pd.Series) -> pd.Series:
    """The longest silence that is no gap. NaN where a feed has too few rows to have a rhythm."""
    return np.maximum(2 * usual_hours, usual_hours + _SLACK_HOURS)


def _join_history(now: pd.DataFrame, past: pd.DataFrame) -> pd.DataFrame:
    """This month's feeds, and those that ran to the end of the month before and are gone."""
    if past.empty:
        unknown = dict.fromkeys(["months", "periods_before", "last_before", "most_periods"], np.nan)
        feeds = now.assign(**unknown, ran_on=False, was_whole=False, usual=now["usual_gap_hours"])
        return feeds.sort_values(_FEED, ignore_index=True)
    allowed = _allowed_silence(past["usual_gap_hours"])
    past = past.assign(ran_on=~(past["end"] - past["last"] > allowed))
    past["whole"] = past["ran_on"] & ~(past["gap_end"] - past["gap_start"] > allowed)
    is_latest = past["month"] == past["month"].max()
    latest = {
        f"latest_{name}": past[name].astype(float).where(is_latest) for name in ("ran_on", "periods", "last")
    }
    history = (
        past.assign(**latest)
        .groupby(_FEED, as_index=False)
        .agg(
            months=("whole", "size"),
            was_whole=("whole", "max"),
            usual_before=("usual_gap_hours", "min"),
            most_periods=("periods", "max"),
            ran_on=("latest_ran_on", "max"),
            periods_before=("latest_periods", "max"),
            last_before=("latest_last", "max"),
        )
    )
    feeds = now.merge(history, "outer", _FEED)
    flags = {name: feeds[name] == 1 for name in ("ran_on", "was_whole")}
    feeds = feeds.assign(**flags, usual=feeds["usual_before"].fillna(feeds["usual_gap_hours"]))
    # One row in one month may be a quarterly series.
    regular = feeds["ran_on"] & ((feeds["periods_before"] > 1) | (feeds["months"] > 1))
    return feeds[feeds["periods"].notna() | regular].reset_index(drop=True)


def _longest_silence(feeds: pd.DataFrame, timezone: str, rules: Rules, only_open: bool) -> pd.DataFrame:
    """Each feed's longest silence outside the exclusions, and whether that makes it `broken` or `thin`."""
    start, due, gone = feeds["start"], feeds["due"], feeds["periods"].isna()
    silences = [
        # Where periods are weeks, a month's demand reaches past its edges.
        (np.fmax(feeds["last"], start), due),
        (np.maximum(feeds["gap_start"], start), np.minimum(feeds["gap_end"], due)),
        # A feed that is new, or back from a gap, may begin on any day.
        (start.where(feeds["ran_on"]), np.minimum(feeds["first"], due)),
    ]
    if only_open:
        silences = [(feeds["last"].fillna(feeds["last_before"]), due)]
    hours = np.column_stack([_open_hours(feeds["series"], *edges, timezone, rules) for edges in silences])
    longest = np.nan_to_num(hours, nan=-1).argmax(axis=1)
    begins, ends = (np.choose(longest, [edges[side] for edges in silences]) for side in (0, 1))
    silence = np.choose(longest, hours.T)
    elapsed = _open_hours(feeds["series"], start, due, timezone, rules) / (feeds["end"] - start)
    # The first period that is missing follows the last that is there.
    since = begins + np.where(
        (gone & (begins == start)) | (longest == 2), 0, feeds["step_hours"].fillna(feeds["usual"])
    )
    broken = (silence > _allowed_silence(feeds["usual"])) | (gone & (elapsed == 1))
    # The rows to expect outside the longest silence. With far fewer, that one is not the whole story.
    expected = feeds["periods_before"] * (elapsed - broken * silence / (feeds["end"] - start))
    thin = (expected >= _ENOUGH_PERIODS) & (feeds["periods"] < _THIN_SHARE * expected)
    thin &= feeds["ran_on"] & (feeds["feed"] != "changes") & (not only_open)
    return pd.DataFrame(
        {
            "silence": silence,
            "since": np.where(thin, start, np.where(feeds["feed"] == "changes", begins, since)),
            "until": np.where(thin, due, ends),
            "broken": broken,
            "thin": thin,
        }
    )


def _open_hours(
    series: pd.Series, since: pd.Series, until: pd.Series, timezone: str, rules: Rules
) -> pd.Series:
    """The hours from `since` to `until` that no exclusion covers."""
    hours = until - since
    for exclusion in rules.exclusions:
        start, end = (edge / MICROSECONDS_PER_HOUR for edge in exclusion_edges(exclusion, timezone))
        overlap = (np.minimum(until, end) - np.maximum(since, start)).clip(lower=0)
        if overlap.any():
            hours -= overlap * first_matches([(exclusion.series, True)], series).notna().to_numpy()
    return hours


def _excluded_agents(now: pd.DataFrame, past: pd.DataFrame, timezone: str, rules: Rules) -> pd.DataFrame:
    """The last series of each agent that has no bands, if exclusions cover the month for all of them."""
    gone = past[(past["feed"] == "bands") & ~past["agent"].isin(now["agent"])].reset_index(drop=True)
    gone = gone[gone["end"] == gone.groupby("agent")["end"].transform("max")]
    hours = _open_hours(gone["series"], gone["since"], gone["until"], timezone, rules)
    is_excluded = (hours <= _SLACK_HOURS) & (hours < gone["until"] - gone["since"])
    return gone[is_excluded.groupby(gone["agent"]).transform("all").astype(bool)].assign(kind="excluded")


def _lost_bands(bands: pd.DataFrame, demand: pd.DataFrame) -> pd.DataFrame:
    own = demand.set_index("series").reindex(bands["series"]).set_axis(bands.index)
    meanwhile = (own["since"] < bands["until"]) & (bands["since"] < own["until"])
    with_demand = own["feed"].notna() & ~((own["broken"].eq(True) | own["thin"].eq(True)) & meanwhile)
    # Without a past, feeds that end together may be all that there is to load.
    lost = (bands["broken"] | bands["thin"]) & (bands["was_whole"] | (bands["months"].isna() & with_demand))
    # An agent without any bands has stopped, whatever became of the demand.
    with_demand |= bands["periods"].isna().groupby(bands["agent"]).transform("all")
    kind = np.where(bands["thin"], "few_bands", np.where(with_demand, "no_bands", "no_rows"))
    return bands.assign(kind=kind)[lost]


def _lost_demand(
    bands: pd.DataFrame, demand: pd.DataFrame, frozen: pd.DataFrame, timezone: str, rules: Rules
) -> pd.DataFrame:
    """The gaps in demand. It counts as lost only where an agent goes on forecasting it."""
    bands = bands[bands["periods"].notna()]
    absent = bands[~bands["series"].isin(demand["series"][demand["periods"].notna()])]
    stop = np.minimum(absent["last"] + absent["step_hours"].fillna(1), absent["due"])
    overdue = (absent["due"] == absent["end"]) | (
        absent["due"] - absent["first"] > _allowed_silence(absent["usual"])
    )
    absent = absent[overdue & (_open_hours(absent["series"], absent["first"], stop, timezone, rules) > 0)]

    short = demand[demand["broken"] | demand["thin"]]
    short = short.assign(kind=np.where(short["thin"], "few_demand", "no_demand"))
    spans = pd.concat([short, frozen])[["series", "kind", "since", "until"]]
    met = bands[["agent", "series", "first", "last"]].merge(spans)
    start, stop = np.maximum(met["first"], met["since"]), np.minimum(met["last"] + 1, met["until"])
    met = met[_open_hours(met["series"], start, stop, timezone, rules) > 0]
    return pd.concat([absent.assign(kind="no_demand", since=absent["first"], until=absent["due"]), met])


def _frozen(changes: pd.DataFrame, demand: pd.DataFrame, months: pd.DataFrame) -> pd.DataFrame:
    """The series whose demand stands still.

    Counts and quotas often do for days, so only lively series are judged on a part of a month.
    """
    rows = demand.set_index("series").reindex(changes["series"]).set_axis(changes.index)
    # It must have gone on reporting, or it would be missing and not frozen.
    silence = changes["silence"] - (changes["until"] - rows["last"]).clip(lower=0)
    changed_daily = changes["usual"] <= np.fmax(rows["step_hours"], 24) + 1
    is_known = np.fmax(changes["most_periods"], changes["periods"]) > 3
    all_month = (changes["periods"] == 1) & (changes["most_periods"] >= _LIVELY_CHANGES)
    too_long = silence >= np.fmax(2 * changes["usual"], _FROZEN_HOURS)
    # Two or three equal weeks in a row happen by chance.
    too_long &= (silence >= _EQUAL_PERIODS * rows["step_hours"]) | (
        (changes["periods"] == 1) & (rows["periods"] >= _EQUAL_PERIODS)
    )
    still = changes[too_long & ((changed_daily & is_known) | all_month)]
    if still.empty:
        return still.assign(kind="frozen")
    repeats = (silence / rows["step_hours"] - 1)[still.index]
    share = _repeat_share(months[months["series"].isin(still["series"])]).reindex(still["series"])
    return still[~(share.to_numpy() ** repeats > _BY_CHANCE)].assign(kind="frozen")


def _repeat_share(months: pd.DataFrame) -> pd.Series:
    """By series, the share of periods that equal the one before, at the top of its likely range.

    Each month's longest run is left out, so that a freeze does not excuse itself.
    """
    demand, changes = (
        months[months["feed"] == name].set_index(["series", "month"]) for name in ("demand", "changes")
    )
    step = demand["step_hours"]
    run = np.fmax(demand["last"] - changes["last"], changes["gap_end"] - changes["gap_start"] - step) / step
    repeats = (demand["periods"] - changes["periods"] - run.round()).clip(lower=0)
    periods = (repeats + changes["periods"]).groupby("series").sum()
    share = repeats.groupby("series").sum() / periods
    return share + 2 * (share * (1 - share) / periods) ** 0.5
