"""Decides whether a stored month keeps its revision: less evidence never replaces more, nor older newer.

To find lost rows, it holds two scorings under the same settings against each other. They are counted by
series and again by period, so that rows which have arrived in one place do not hide those gone from another.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from pipelines.common import clock
from pipelines.common.errors import DamagedMonthError
from pipelines.common.wording import listed, printable
from pipelines.store.revisions import Revisions, same_rules
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.rules import Rules
from scoring.schema.scope import in_scope
from scoring.schema.sources import BANDS, PROBABILITIES
from scoring.schema.tables import Tables, conform, without_categories

# Gives a table by its name, in every scope. One that was not stored is empty.
Read = Callable[[str], pd.DataFrame]
_MOST_NAMES = 5
_FEED = ["source", "agent", "lead"]
# Releases up to 1.1 scored rows that are now set aside for these causes.
_UNPAIRED = ["period_length", "unknown_length", "no_issue_time"]
_LAST_READ = "SELECT * FROM month_reads WHERE month = :month"
_NOTE_READ = """
INSERT INTO month_reads VALUES (:month, :at, :refused, :why)
ON CONFLICT (month) DO UPDATE SET read_at = :at, refused_fingerprint = :refused, refused_because = :why
"""


class Kept(NamedTuple):
    """A month that a run left as it was. `fingerprint` is of the rows that were refused."""

    revision: int
    reason: str
    fingerprint: str


class Attempt(NamedTuple):
    """What a run wants to publish, but for its tables.

    `read_at` is when it began to read its rows, in seconds since 1970. It `has_options` if its rules are not
    the settings'. One that `replaces` may publish though rows are gone, or under options of its own.
    """

    month: str
    fingerprint: str
    rules: Rules
    timezone: str
    read_at: float
    has_options: bool
    replaces: bool


def why_keep_stored(
    store: Revisions, run: Attempt, tables: Tables, score_by: Callable[[Rules], tuple[str, Tables]]
) -> Kept | None:
    """None if the run's `tables` may be published. Call it in the transaction that would store them.

    `score_by` gives the fingerprint and the tables of the run's rows under other settings.
    """
    month, rules = run.month, run.rules
    read_at = next((row.read_at for row in store.fetch(_LAST_READ, month=month)), None)
    # A time that is yet to come was noted by a wrong clock.
    is_outdated = read_at is not None and run.read_at < read_at <= clock.now().timestamp()
    if stored := store.newest(month):
        keeps = f"{month} keeps revision {stored.revision}, because"
        if is_outdated and not store.holds(month, tables, run.fingerprint, run.rules):
            reason = f"{keeps} another run has read its rows since this one did."
            return Kept(stored.revision, reason, run.fingerprint)
        with suppress(DamagedMonthError):
            rules = store.rules([month])[month]
        is_alike = same_rules(rules, run.rules)
        if run.has_options and not (is_alike or run.replaces):
            return Kept(stored.revision, options_refusal(month), run.fingerprint)
        if run.fingerprint != stored.fingerprint and not run.replaces:
            # By the stored settings, so that a new exclusion neither looks like a loss nor hides one.
            fingerprint, alike = (run.fingerprint, tables) if is_alike else score_by(rules)
            if fingerprint != stored.fingerprint and (lost := _describe_loss(store, run, rules, alike)):
                why = (
                    f"{keeps} rows that it scored are gone from the source: {lost}. "
                    f"To publish what is left, use `bandwatch run --month {month} --replace`."
                )
                refusal = {"month": month, "at": read_at, "refused": fingerprint, "why": why}
                store.database.write(_NOTE_READ, refusal)
                return Kept(stored.revision, why, fingerprint)
    at = read_at if is_outdated else run.read_at
    store.database.write(_NOTE_READ, {"month": month, "at": at, "refused": None, "why": None})
    return None


def options_refusal(month: str) -> str:
    return (
        f"{month} is stored under other scoring settings than this run's options. To only look, add "
        "--dry-run. To replace its results, and have its alerts follow, add --replace."
    )


def last_kept(store: Revisions, month: str) -> Kept | None:
    """Why the month's last run left it as it was, if rows that it scored were gone."""
    for row in store.fetch(f"{_LAST_READ} AND refused_because IS NOT NULL", month=month):
        return Kept(store.current_revisions()[month], row.refused_because, row.refused_fingerprint)
    return None


def settled_events(probabilities: pa.Table, outcomes: pa.Table) -> pd.DataFrame:
    """The `events` table: each agent's events that have an outcome, which no table of results names."""
    if not len(probabilities):
        return conform("events")
    stated, known = probabilities.to_pandas(), outcomes.to_pandas().dropna()
    stated = stated[stated["probability"].between(0, 1) & stated["event"].isin(known["event"].astype("str"))]
    return stated[["agent", "event"]].astype("str").dropna().drop_duplicates()


def _describe_loss(store: Revisions, run: Attempt, rules: Rules, tables: Tables) -> str:
    """Say which agents have lost rows, or else which feeds are thinner. Empty if nothing is gone."""

    def stored(name: str) -> pd.DataFrame:
        # A damaged month is held to what can still be read of it.
        with suppress(DamagedMonthError):
            return store.read(name, [run.month], scope=None)
        return conform(name)

    def fresh(name: str) -> pd.DataFrame:
        return without_categories(name, tables.get(name, conform(name)))

    scored = _count_scored(stored)
    falls = [_fewer(*pair) for pair in zip(scored, _count_scored(fresh), strict=True)]
    if not any(map(len, falls)):
        return _thinned("demand", scored, stored, fresh) if rules.has_spans else ""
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
            phrase += _say_where(names["name"], periods["period"], run.timezone)
        phrases[source, agent] = printable(phrase)
    # Rows that are set aside in one series must not excuse those that are gone from another.
    said = list(phrases.values()) or [_thinned(feed, scored, stored, fresh) for feed in ("bands", "demand")]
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


def _thinned(feed: str, scored: list[pd.DataFrame], stored: Read, fresh: Read) -> str:
    """A period that has lost some of its demand still has an actual, but perhaps not its peak."""
    before, after = (read("presence").fillna({"agent": ""}) for read in (stored, fresh))
    before = before[(before["feed"] == feed) & before["series"].isin(scored[0]["name"])]
    both = before.merge(after, "left", ["feed", "agent", "series"], suffixes=("", "_now"))
    is_thinner = (both["periods_now"].fillna(0) < both["periods"]) | (both["first_now"] > both["first"])
    names = sorted(set(both["series"][is_thinner]))
    return printable(f"some of the {feed} for {listed(names, _MOST_NAMES)}") if names else ""
