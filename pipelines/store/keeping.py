"""Decides whether a stored month keeps its revision: less evidence never replaces more, nor older newer."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.errors import DamagedMonthError
from pipelines.store.lost_rows import describe_lost_rows
from pipelines.store.revisions import Revisions, same_rules
from pipelines.store.store import ResultsStore
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform, without_categories

_READS = sa.table(
    "month_reads", *map(sa.column, ["month", "read_at", "refused_fingerprint", "refused_because"])
)
_MOST_PHRASES = 5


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
    connection: sa.Connection,
    run: Attempt,
    tables: Tables,
    score_by: Callable[[Rules], tuple[str, Tables]],
) -> Kept | None:
    """None if the run's `tables` may be published. Call it in the transaction that would store them.

    `score_by` gives the fingerprint and the tables of the run's rows under other settings.
    """
    revisions, month = Revisions(connection), run.month
    read_at = connection.scalar(sa.select(_READS.c.read_at).filter_by(month=month))
    # A time that is yet to come was noted by a wrong clock.
    is_outdated = read_at is not None and run.read_at < read_at <= clock.now().timestamp()
    if revision := revisions.current.get(month):
        stored, rules, keeps = revisions.fingerprint(month), run.rules, f"{month} keeps revision {revision}"
        with suppress(DamagedMonthError):
            rules = revisions.rules_of(month)
        is_alike = same_rules(rules, run.rules)
        if is_outdated and not (
            is_alike and run.fingerprint == stored and revisions.has_tables(month, tables)
        ):
            reason = f"{keeps}, because another run has read its rows since this one did."
            return Kept(revision, reason, run.fingerprint)
        if run.has_options and not (is_alike or run.replaces):
            return Kept(revision, options_refusal(month), run.fingerprint)
        if run.fingerprint != stored and not run.replaces:
            # By the stored settings, so that a new exclusion neither looks like a loss nor hides one.
            fingerprint, alike = (run.fingerprint, tables) if is_alike else score_by(rules)
            if fingerprint != stored and (lost := _describe_loss(revisions, run, rules, alike)):
                reason = (
                    f"{keeps}, because rows that it scored are gone from the source: {lost}. "
                    f"To publish what is left, use `bandwatch run --month {month} --replace`."
                )
                _note_read(connection, month, read_at, fingerprint, reason)
                return Kept(revision, reason, fingerprint)
    _note_read(connection, month, read_at if is_outdated else run.read_at)
    return None


def options_refusal(month: str) -> str:
    return (
        f"{month} is stored under other scoring settings than this run's options. To only look, add "
        "--dry-run. To replace its results, and have its alerts follow, add --replace."
    )


def last_kept(store: ResultsStore, month: str) -> Kept | None:
    """Why the month's last run left it as it was, if rows that it scored were gone."""
    rows = store.fetch(sa.select(_READS).filter_by(month=month).where(_READS.c.refused_because.is_not(None)))
    if not rows:
        return None
    return Kept(store.current_revisions()[month], rows[0].refused_because, rows[0].refused_fingerprint)


def _describe_loss(revisions: Revisions, run: Attempt, rules: Rules, tables: Tables) -> str:
    def empty(name: str) -> pd.DataFrame:
        return tables[name][:0] if name == "events" else conform(name)

    def stored(name: str) -> pd.DataFrame:
        # A damaged month is held to what can still be read of it.
        with suppress(DamagedMonthError):
            if name != "events":
                return revisions.read(name, [run.month])
            if events := revisions.read_as_stored(name, run.month):
                return events.to_pandas()
        return empty(name)

    def fresh(name: str) -> pd.DataFrame:
        return without_categories(name, tables[name]) if name in tables else empty(name)

    lost = describe_lost_rows(stored, fresh, rules, run.timezone)
    more = [f"and rows of {len(lost) - _MOST_PHRASES:,} more agents"] if len(lost) > _MOST_PHRASES else []
    return "; ".join(lost[:_MOST_PHRASES] + more)


def _note_read(
    connection: sa.Connection,
    month: str,
    at: float | None,
    refused: str | None = None,
    why: str | None = None,
) -> None:
    connection.execute(sa.delete(_READS).filter_by(month=month))
    connection.execute(sa.insert(_READS).values((month, at, refused, why)))
