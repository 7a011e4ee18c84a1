"""The results store: publishes a month whole, and reads results back.

Beside the revisions, which are the record, it keeps the daily watch's latest look at each month, and what
reading the sources has cost each task: a `run`, a `check` by self-repair, the `watch` or the `outlook`.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.model import Settings
from pipelines.store.connection import Database
from pipelines.store.derived import DerivedStep
from pipelines.store.migrations import stored_version, upgrade
from pipelines.store.parquet import as_frame, from_parquet, to_parquet, typed
from pipelines.store.revisions import Revisions
from scoring.bands.tally import Warn
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables

_log = logging.getLogger(__name__)
_ZONES = "SELECT DISTINCT timezone FROM revisions"
_WATCHES = sa.table("watch_tables", *map(sa.column, ["month", "name", "parquet"]))
_WATCHES.append_column(sa.column("as_of", sa.Date))
_ADD_READS = """
INSERT INTO source_reads VALUES (:task, :month, :queries, :rows, :checked_at)
ON CONFLICT (task, month) DO UPDATE SET
    queries = source_reads.queries + :queries, rows_pulled = source_reads.rows_pulled + :rows,
    checked_at = coalesce(:checked_at, source_reads.checked_at)
"""


class Published(NamedTuple):
    revision: int
    changed: bool


class ResultsStore(Revisions):
    """Connects only when asked. Reading never creates a store, but migrates an earlier release's."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(Database(settings.results))
        self._settings, self.prices, self._is_up_to_date = settings, settings.series, False

    def fetch(self, query: sa.Executable | str, **values: object) -> Sequence[sa.Row]:
        """The rows of a query, or none if there is no store yet."""
        return super().fetch(query, **values) if self.exists() else []

    def exists(self) -> bool:
        # A server lives long, and SQLite would create a file that has been removed meanwhile.
        if self.database.is_missing_file:
            self._is_up_to_date = False
        elif not self._is_up_to_date and stored_version(self.database):
            upgrade(self.database, self._derive_after_migration)
            self._is_up_to_date = True
        return self._is_up_to_date

    def migrate(self) -> None:
        """Make the store ready for writing."""
        with self.database.one_connection():
            upgrade(self.database, self._derive_after_migration)
            self.check_timezone()

    def _derive_after_migration(self) -> None:
        # A mistaken setting must not decide where the stored months begin.
        for (zone,) in self.database.fetch(_ZONES)[:1]:
            settings = self._settings.model_copy(update={"timezone": zone})
            DerivedStep(Revisions(self.database), settings).after_migration()

    def check_timezone(self) -> None:
        """Refuse results that were scored in another zone. Needs no right to write."""
        for (zone,) in self.database.fetch(_ZONES) if stored_version(self.database) else ():
            if zone != self._settings.timezone:
                raise UsageError(
                    f"The results at {self.database} were scored in the time zone {zone}, but the settings "
                    f"say {self._settings.timezone}, where months begin at other instants. Set it back, or "
                    "fill a new [results] database or schema with `bandwatch run --from M --to M`."
                )

    def describe(self) -> str:
        """The state of the store in words. Writes nothing."""
        if not self.database.may_write("revisions"):
            raise BandwatchError(
                f"Bandwatch may not write to the results store at {self.database}. Give results.url a login "
                "that owns its tables, or that may create them."
            )
        if not stored_version(self.database):
            return f"{self.database}: empty; the first run creates its tables"
        self.check_timezone()
        months = Revisions(self.database).months()
        return f"{self.database}: " + (f"scored up to {months[-1]}" if months else "no month scored yet")

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """One transaction, in which no one else changes results or alerts. An inner one joins it."""
        if self.database.in_transaction:
            yield
            return
        self.migrate()
        # One lock for all months, since a month's trends are made from its neighbours.
        with self.database.transaction("publish"):
            self.check_timezone()
            yield

    def publish(
        self, month: str, tables: Tables, fingerprint: str, rules: Rules, warn: Warn = _log.warning
    ) -> Published:
        """Make `tables` the month's current revision, with all that is derived from it, all or nothing.

        A revision never changes: other rows, settings or results make a new one.
        """
        with self.publishing():
            if is_changed := not self.holds(month, tables, fingerprint, rules):
                self.add(month, tables, fingerprint, rules, self._settings.timezone)
            DerivedStep(self, self._settings, warn, {month: tables}).after_publish(month, is_changed)
            return Published(self.current_revisions()[month], is_changed)

    def retry_corrections(self, month: str) -> None:
        """Store a scored month's corrections if publishing failed to. Raises if they fail again."""
        problems: list[str] = []
        with self.publishing():
            DerivedStep(self, self._settings, problems.append).learn_from(month)
        if problems:
            raise BandwatchError(problems[0])

    def revised_times(self) -> dict[str, float]:
        """When an earlier month last changed what each month shows. A copy from before then is stale."""
        return dict(sorted(self.fetch("SELECT month, revised_at FROM revised_months")))

    def latest_month(self) -> str:
        if not (months := self.months()):
            raise BandwatchError("No month has been scored yet. Run `bandwatch run` first.")
        return months[-1]

    def save_watch(self, as_of: date, tables: Tables) -> None:
        """Replace the look at that day's month, all or nothing."""
        month = f"{as_of:%Y-%m}"
        self.migrate()
        with self.database.transaction("watch") as connection:
            connection.execute(sa.delete(_WATCHES).filter_by(month=month))
            for name, frame in tables.items():
                connection.execute(sa.insert(_WATCHES).values((month, name, to_parquet(name, frame), as_of)))

    def watched_days(self) -> dict[str, date]:
        """For each month that was watched, oldest first, the day that its look reaches."""
        return dict(sorted(self.fetch(sa.select(_WATCHES.c.month, _WATCHES.c.as_of).distinct())))

    def read_watch(self, month: str | None = None) -> tuple[date, Tables] | None:
        """The look at a month, by default the latest, and the day that it reaches. None if there is none."""
        latest = sa.select(sa.func.max(_WATCHES.c.month)).scalar_subquery()
        rows = self.fetch(sa.select(_WATCHES).where(_WATCHES.c.month == (month or latest)))
        tables = {row.name: as_frame(typed(row.name, from_parquet(row.parquet))) for row in rows}
        return (rows[0].as_of, tables) if rows else None

    def note_reads(self, task: str, month: str, **news: float) -> bool:
        """Add `queries` and `rows`, or note `checked_at` in seconds since 1970. Says whether it could."""
        values = {"task": task, "month": month, "queries": 0, "rows": 0, "checked_at": None, **news}
        # No result depends on these, so a store that cannot take them is left for the work itself to report.
        with suppress(BandwatchError):
            if not self.exists():
                self.migrate()
            # Another run may be publishing to SQLite, and a count is not worth the wait.
            with self.database.transaction(wait="checked_at" in news):
                self.database.write(_ADD_READS, values)
            return True
        return False

    def last_checked(self, task: str, month: str) -> float:
        """In seconds since 1970, and 0 if that is not known."""
        with suppress(BandwatchError):
            rows = self.fetch("SELECT month, checked_at FROM source_reads WHERE task = :task", task=task)
            return dict(rows).get(month) or 0
        return 0

    def total_reads(self, months: Collection[str] | None = None) -> dict[str, Counter[str]]:
        """The `queries` and `rows` of each task."""
        totals: dict[str, Counter[str]] = {task: Counter() for task in ("run", "check", "watch", "outlook")}
        for row in self.fetch("SELECT * FROM source_reads"):
            if months is None or row.month in months:
                totals[row.task].update(queries=row.queries, rows=row.rows_pulled)
        return totals
