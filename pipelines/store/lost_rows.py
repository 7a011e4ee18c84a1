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


def describe_lost_rows(stored: Read, fresh: Read, rules: Rules, timezone: str) -> str:
    """Say which agents have lost rows, or else which feeds are thinner. Empty if nothing is gone."""
    falls = [_fewer(*pair) for pair in zip(_count_scored(stored), _count_scored(fresh), strict=True)]
    if not any(map(len, falls)):
        return _thinned("demand", stored, fresh) if rules.has_spans else ""
    lost = pd.concat(rows.groupby(_FEED)["count"].sum() for rows in falls).groupby(_FEED).max()
    # Release 1.0 stored no presence, and without it thinned demand would pass for periods of another length.
    causes = _UNPAIRED if len(stored("presence")) else ["no_issue_time"]
    set_aside, unmet = (
        _fewer(now, then).set_index(_FEED)["count"].to_dict()
        for now, then in zip(_count_unscored(fresh, causes), _count_unscored(stored, causes), strict=True)
    )
    phrases: dict[tuple[str, str], str] = {}
    for feed, count in lost.to_dict().items():
        source, agent, lead = feed
        if (source, agent) in phrases or (count := count - set_aside.get(feed, 0)) <= 0:
            continue
        what, actuals = ("bands", "demand") if source == BANDS.name else ("probabilities", "outcomes")
        phrase = f"{count:,} of {agent}'s {what}" + (f" at the lead {lead}" if lead else "")
        if feed in unmet:
            phrase = f"the {actuals} for {phrase}" if unmet[feed] >= count else f"{phrase} or {actuals}"
        if len(phrases) < _MOST_NAMES:
            names, periods = (rows[(rows[_FEED] == list(feed)).all(axis=1)] for rows in falls[:2])
            phrase += _say_where(names["name"], periods["period"], timezone)
        phrases[source, agent] = printable(phrase)
    # Rows that are set aside in one series must not excuse those that are gone from another.
    said = list(phrases.values()) or [_thinned(feed, stored, fresh) for feed in ("bands", "demand")]
    if len(said) > _MOST_NAMES:
        said[_MOST_NAMES:] = [f"and rows of {len(said) - _MOST_NAMES:,} more agents"]
    return "; ".join(filter(None, said))


def _count_scored(read: Read) -> list[pd.DataFrame]:
    """What was scored: by series or event, by period, and by agent."""
    slices, hits = (
        _at_each_lead(read(name)).rename(columns={"periods": "count"}).assign(source=BANDS.name)
        for name in ("slices", "hits")
    )
    series = slices[slices["dimension"] == "series"].rename(columns={"slice": "name"})
    events = read("events").rename(columns={"event": "name"})
    named = pd.concat([series, events.assign(source=PROBABILITIES.name, lead="", count=1)])
    # An earlier issue would stand in for a lost one unseen, and corrections learn from them all.
    issues = in_scope(read("rows")).assign(lead="")
    return [
        named[["source", "lead", *AGENT_LEVEL, "name", "count"]],
        hits[["source", "lead", *AGENT_LEVEL, "period", "count"]],
        issues.loc[issues["reason"].isin(["scored", "superseded"]), [*_FEED, "count"]],
    ]


def _count_unscored(read: Read, causes: list[str]) -> list[pd.DataFrame]:
    """The rows that are still there but set aside, as after a bad correction, and those without an actual."""
    rows = _at_each_lead(read("rows"))
    is_unpaired = rows["cause"].isin(causes) & (rows["reason"] != "scored")
    is_set_aside = rows["reason"].isin(["invalid", "conflicting"]) | is_unpaired
    return [rows.loc[chosen, [*_FEED, "count"]] for chosen in (is_set_aside, rows["reason"] == "no_actual")]


def _at_each_lead(rows: pd.DataFrame) -> pd.DataFrame:
    """The main scope's lead is empty. Groups are left out, since labels may change."""
    return rows[rows["label"].isna()].fillna({"lead": ""})


def _fewer(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Where `count` has fallen, and by how much. The other columns are the key."""
    if before.equals(after):
        return before[:0]
    both = pd.concat([before, after.assign(count=-after["count"])])
    change = both.groupby([name for name in both if name != "count"], dropna=False)["count"].sum()
    return change[change > 0].reset_index()


def _say_where(names: pd.Series, periods: pd.Series, timezone: str) -> str:
    edges = (periods.min(), periods.max()) if len(periods) else ()
    days = " to ".join(dict.fromkeys(f"{edge.tz_convert(timezone):%Y-%m-%d}" for edge in edges))
    places = ", ".join(filter(None, [listed(sorted(set(names)), _MOST_NAMES), days]))
    return places and f" ({places})"


def _thinned(feed: str, stored: Read, fresh: Read) -> str:
    """A period that has lost some of its demand still has an actual, but perhaps not its peak."""
    before, after = (read("presence").fillna({"agent": ""}) for read in (stored, fresh))
    before = before[(before["feed"] == feed) & before["series"].isin(_count_scored(stored)[0]["name"])]
    both = before.merge(after, "left", ["feed", "agent", "series"], suffixes=("", "_now"))
    is_thinner = (both["periods_now"].fillna(0) < both["periods"]) | (both["first_now"] > both["first"])
    names = sorted(set(both["series"][is_thinner]))
    return printable(f"some of the {feed} for {listed(names, _MOST_NAMES)}") if names else ""
