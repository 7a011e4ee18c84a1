"""Decides whether a stored month keeps its revision: less evidence never replaces more, nor older newer."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from pipelines.common import clock
from pipelines.common.errors import DamagedMonthError
from pipelines.store.lost_rows import describe_lost_rows
from pipelines.store.revisions import Revisions, same_rules
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform, without_categories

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

    Attributes:
        read_at: When it began to read its rows, in seconds since 1970.
        has_options: The rules are not those of the settings.
        replaces: It may publish though rows are gone, or its options differ from the stored settings.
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


def _describe_loss(store: Revisions, run: Attempt, rules: Rules, tables: Tables) -> str:
    def stored(name: str) -> pd.DataFrame:
        # A damaged month is held to what can still be read of it.
        with suppress(DamagedMonthError):
            return store.read(name, [run.month], scope=None)
        return conform(name)

    def fresh(name: str) -> pd.DataFrame:
        return without_categories(name, tables.get(name, conform(name)))

    return describe_lost_rows(stored, fresh, rules, run.timezone)
