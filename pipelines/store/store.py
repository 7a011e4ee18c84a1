"""The results store: publishes a month whole, and reads results back."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd
import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.model import Settings
from pipelines.store.connection import Database
from pipelines.store.derived import REVISED_MONTHS, DerivedStep
from pipelines.store.migrations import stored_version, upgrade
from pipelines.store.results import Months, Results
from pipelines.store.revisions import REVISIONS, Revisions, same_rules
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.selection import scopes_in
from scoring.schema.tables import Tables, conform

_log = logging.getLogger(__name__)


class Published(NamedTuple):
    revision: int
    changed: bool


class ResultsStore(Results):
    """Connects only when asked something. Reading never creates a store, but migrates an earlier release's.

    The rows that `read` gives have their `revision`, but for costs and corrections.
    """

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.results)
        self._settings, self.prices = settings, settings.series
        self._is_up_to_date = False
        # A server trades memory for time, which a run cannot afford.
        self.keeps_decoded = False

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

    def _derive_after_migration(self, connection: sa.Connection) -> None:
        # A mistaken setting must not decide where the stored months begin.
        zone = connection.scalar(sa.select(REVISIONS.c.timezone)) or self._settings.timezone
        settings = self._settings.model_copy(update={"timezone": zone})
        DerivedStep(Revisions(connection), settings, _log.warning).after_migration()

    def check_timezone(self) -> None:
        """Refuse results that were scored in another zone. Needs no right to write."""
        if not stored_version(self.database):
            return
        zone = self._settings.timezone
        with self.database.reading() as connection:
            other = connection.scalar(sa.select(REVISIONS.c.timezone).where(REVISIONS.c.timezone != zone))
        if other:
            raise UsageError(
                f"The results at {self.database} were scored in the time zone {other}, but the settings say "
                f"{zone}, where months begin at other instants. Set it back, or "
                "point [results] at a new database or schema and fill it: `bandwatch run --from M --to M`."
            )

    def describe(self) -> str:
        """The state of the store in words. Writes nothing."""
        if not self.database.may_write(REVISIONS.name):
            raise BandwatchError(
                f"Bandwatch may not write to the results store at {self.database}. Give results.url a login "
                "that owns its tables, or that may create them."
            )
        if not stored_version(self.database):
            return f"{self.database}: empty; the first run creates its tables"
        self.check_timezone()
        with self.database.reading() as connection:
            latest = max(Revisions(connection).current, default=None)
        return f"{self.database}: " + (f"scored up to {latest}" if latest else "no month scored yet")

    def publish(
        self,
        month: str,
        tables: Tables,
        fingerprint: str,
        rules: Rules,
        warn: Callable[[str], None] = _log.warning,
    ) -> Published:
        """Make `tables` the month's current revision, with all that is derived from it, all or nothing.

        A revision never changes: other rows, settings or results make a new one.
        """
        self.migrate()
        with self._publishing() as revisions:
            is_changed = not (
                month in revisions.current
                and revisions.fingerprint(month) == fingerprint
                and revisions.is_intact(month)
                and same_rules(revisions.rules_of(month), rules)
                and revisions.has_tables(month, tables)
            )
            if is_changed:
                revisions.add(month, tables, fingerprint, rules, self._settings.timezone)
            DerivedStep(revisions, self._settings, warn, {month: tables}).after_publish(month, is_changed)
        return Published(revisions.current[month], is_changed)

    def retry_corrections(self, month: str) -> None:
        """Store a scored month's corrections if publishing failed to. Raises if they fail again."""

        def fail(problem: str) -> None:
            raise BandwatchError(problem)

        with self._publishing() as revisions:
            DerivedStep(revisions, self._settings, fail).learn_from(month)

    @contextmanager
    def _publishing(self) -> Iterator[Revisions]:
        # One lock for all months, since a month's trends are made from its neighbours.
        with self.database.one_connection(), self.database.transaction(lock="publish") as connection:
            self.check_timezone()
            yield Revisions(connection)

    @contextmanager
    def reading(self) -> Iterator[Revisions]:
        """The revisions of a store that `exists`."""
        with self.database.reading() as connection:
            yield Revisions(connection)

    def fetch(self, query: sa.Select) -> Sequence[sa.Row]:
        """The rows of a query, or none if there is no store yet."""
        if not self.exists():
            return []
        with self.database.reading() as connection:
            return connection.execute(query).all()

    def _table(
        self, name: str, months: Months, agent: str | None, revision: int | None, scope: Scope | None
    ) -> pd.DataFrame:
        rows, current = conform(name), {}
        if self.exists():
            with self.reading() as revisions:
                current = revisions.current
                wanted = current if months is None else months
                rows = revisions.read(name, wanted, scope, agent, revision, self.keeps_decoded)
        codes, found = pd.factorize(rows["month"])
        rows["revision"] = pd.array([revision or current[month] for month in found], "Int64").take(codes)
        return rows

    def rules(self) -> dict[str, Rules]:
        if not self.exists():
            return {}
        with self.reading() as revisions:
            return revisions.rules(revisions.current)

    def current_revisions(self) -> dict[str, int]:
        """Each scored month's newest revision, oldest month first."""
        if not self.exists():
            return {}
        with self.reading() as revisions:
            return revisions.current

    def months(self) -> list[str]:
        """The scored months, oldest first."""
        return list(self.current_revisions())

    def current(self, month: str) -> tuple[int, Rules] | None:
        """The month's newest revision, with the `[scoring]` settings that it was scored with."""
        if not self.exists():
            return None
        with self.reading() as revisions:
            number = revisions.current.get(month)
            return (number, revisions.rules_of(month)) if number else None

    def is_damaged(self, month: str) -> bool:
        """Whether a scored month cannot be read. Publishing it again mends that."""
        with self.reading() as revisions:
            return not revisions.is_intact(month)

    def scopes(self, month: str) -> list[Scope]:
        """The scopes that a month was scored in, the main one first."""
        return scopes_in(self.read("scopes", [month]))

    def stamp(self) -> tuple[object, ...]:
        """Differs once any table or revision has been added."""
        tables = sa.select(sa.func.count()).select_from(sa.table("revision_tables")).scalar_subquery()
        return tuple(map(tuple, self.fetch(sa.select(tables, sa.func.max(REVISIONS.c.scored_at)))))

    def revised_times(self) -> dict[str, float]:
        """When an earlier month last changed what each month shows. A copy from before then is stale."""
        return {row.month: row.revised_at for row in sorted(self.fetch(sa.select(REVISED_MONTHS)))}

    def revisions(self, months: Months = None) -> pd.DataFrame:
        """Every revision, oldest first. `settings` is the `[scoring]` settings as JSON."""
        rows = self.fetch(sa.select(REVISIONS).order_by(REVISIONS.c.month, REVISIONS.c.revision))
        frame = pd.DataFrame(rows, columns=REVISIONS.c.keys())
        frame["scored_at"] = pd.to_datetime(frame["scored_at"], utc=True).dt.floor("s")
        frame.insert(2, "current", ~frame["month"].duplicated(keep="last"))
        return frame if months is None else frame[frame["month"].isin(months)].reset_index(drop=True)
