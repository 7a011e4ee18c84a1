"""Finds the rows that a stored month scored, and that the source no longer has.

It holds two scorings under the same settings against each other. They are counted by series and again by
period, so that rows which have arrived in one place do not hide those which have gone from another.
"""

from collections.abc import Callable

import pandas as pd
import pyarrow as pa

from pipelines.common.wording import listed, printable
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.rules import Rules
from scoring.schema.selection import in_scope
from scoring.schema.sources import BANDS, PROBABILITIES

# Gives a table by its name, in every scope. One that was not stored is empty.
Read = Callable[[str], pd.DataFrame]
_MOST_NAMES = 5
_FEED = ["source", "agent", "lead"]
# Releases up to 1.1 scored rows that are now set aside for these causes.
_UNPAIRED = ["period_length", "unknown_length", "no_issue_time"]


def settled_events(probabilities: pa.Table, outcomes: pa.Table) -> pd.DataFrame:
    """The `events` table: each agent's events that have an outcome, which no table of results names."""
    stated, known = probabilities.to_pandas(), outcomes.to_pandas().dropna()
    stated = stated[stated["probability"].between(0, 1) & stated["event"].isin(known["event"].astype("str"))]
    return stated[["agent", "event"]].astype("str").dropna().drop_duplicates()


def describe_lost_rows(stored: Read, fresh: Read, rules: Rules, timezone: str) -> list[str]:
    """A phrase for each agent that has lost rows, or else for thinned feeds. Empty if nothing is gone."""
    by_name, by_period, by_agent = (_fewer(count(stored), count(fresh)) for count in _COUNTS)
    totals = [rows.groupby(_FEED)["count"].sum() for rows in (by_name, by_period, by_agent)]
    lost = pd.concat(totals).groupby(_FEED).max().reset_index()
    # Release 1.0 stored no presence, and without it thinned demand would pass for periods of another length.
    causes = _UNPAIRED if len(stored("presence")) else ["no_issue_time"]
    set_aside = _more(_count_set_aside(stored, causes), _count_set_aside(fresh, causes))
    unmet = _more(_count_unmet(stored), _count_unmet(fresh))
    phrases: dict[tuple[str, str], str] = {}
    for source, agent, lead, count in lost.itertuples(index=False):
        if (source, agent) in phrases or (count := count - set_aside.get((source, agent, lead), 0)) <= 0:
            continue
        what, actuals = ("bands", "demand") if source == BANDS.name else ("probabilities", "outcomes")
        phrase = f"{count:,} of {agent}'s {what}" + (f" at the lead {lead}" if lead else "")
        if without_actual := unmet.get((source, agent, lead), 0):
            phrase = f"the {actuals} for {phrase}" if without_actual >= count else f"{phrase} or {actuals}"
        if len(phrases) < _MOST_NAMES:
            names, periods = (
                rows[(rows[_FEED] == [source, agent, lead]).all(axis=1)] for rows in (by_name, by_period)
            )
            phrase += _say_where(names["name"], periods["period"], timezone)
        phrases[source, agent] = printable(phrase)
    # Rows that are set aside in one series must not excuse those that are gone from another.
    feeds = ["bands", "demand"] if len(lost) else ["demand"] * rules.has_spans
    return list(phrases.values()) or [phrase for feed in feeds for phrase in _thinned(feed, stored, fresh)]


def _say_where(names: pd.Series, periods: pd.Series, timezone: str) -> str:
    places = [listed(sorted(set(names)), _MOST_NAMES)] if len(names) else []
    if len(periods):
        days = (f"{edge.tz_convert(timezone):%Y-%m-%d}" for edge in (periods.min(), periods.max()))
        places.append(" to ".join(dict.fromkeys(days)))
    return f" ({', '.join(places)})" if places else ""


def _at_each_lead(read: Read, name: str) -> pd.DataFrame:
    """The main scope's lead is empty. Groups are left out, since labels may change."""
    rows = read(name)
    return rows[rows["label"].isna()].fillna({"lead": ""})


def _scored_bands(read: Read, name: str) -> pd.DataFrame:
    return _at_each_lead(read, name).rename(columns={"periods": "count"}).assign(source=BANDS.name)


def _count_by_name(read: Read) -> pd.DataFrame:
    series = _scored_bands(read, "slices").query("dimension == 'series'").rename(columns={"slice": "name"})
    events = read("events").rename(columns={"event": "name"})
    events = events.assign(source=PROBABILITIES.name, lead="", count=1)
    return pd.concat([series, events])[["source", "lead", *AGENT_LEVEL, "name", "count"]]


def _count_by_period(read: Read) -> pd.DataFrame:
    return _scored_bands(read, "hits")[["source", "lead", *AGENT_LEVEL, "period", "count"]]


def _count_issues(read: Read) -> pd.DataFrame:
    """An earlier issue would stand in for a lost one unseen, and corrections learn from them all."""
    rows = in_scope(read("rows")).assign(lead="")
    return rows.loc[rows["reason"].isin(["scored", "superseded"]), [*_FEED, "count"]]


_COUNTS = (_count_by_name, _count_by_period, _count_issues)


def _count_set_aside(read: Read, causes: list[str]) -> pd.DataFrame:
    """Such rows are still there, as is a value that was corrected to a bad one."""
    rows = _at_each_lead(read, "rows")
    is_unpaired = rows["cause"].isin(causes) & (rows["reason"] != "scored")
    return rows.loc[rows["reason"].isin(["invalid", "conflicting"]) | is_unpaired, [*_FEED, "count"]]


def _count_unmet(read: Read) -> pd.DataFrame:
    rows = _at_each_lead(read, "rows")
    return rows.loc[rows["reason"] == "no_actual", [*_FEED, "count"]]


def _more(before: pd.DataFrame, after: pd.DataFrame) -> dict[tuple[str, str, str], int]:
    return _fewer(after, before).set_index(_FEED)["count"].to_dict()


def _fewer(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Where `count` has fallen, and by how much. The other columns are the key."""
    both = pd.concat([before, after.assign(count=-after["count"])])
    change = both.groupby([name for name in both if name != "count"], dropna=False)["count"].sum()
    return change[change > 0].reset_index()


def _thinned(feed: str, stored: Read, fresh: Read) -> list[str]:
    """A period that has lost some of its demand still has an actual, but perhaps not its peak."""
    before, after = (read("presence").fillna({"agent": ""}) for read in (stored, fresh))
    before = before[(before["feed"] == feed) & before["series"].isin(_count_by_name(stored)["name"])]
    both = before.merge(after, "left", ["feed", "agent", "series"], suffixes=("", "_now"))
    is_thinner = (both["periods_now"].fillna(0) < both["periods"]) | (both["first_now"] > both["first"])
    names = sorted(set(both["series"][is_thinner]))
    return [printable(f"some of the {feed} for {listed(names, _MOST_NAMES)}")] if names else []
