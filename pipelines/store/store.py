"""The results store: publishes a month whole, and reads results back."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.model import Settings
from pipelines.store.connection import Database
from pipelines.store.derived import DerivedStep
from pipelines.store.migrations import stored_version, upgrade
from pipelines.store.revisions import Revisions
from scoring.bands.optional import Warn
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables

_log = logging.getLogger(__name__)
_ZONES = "SELECT DISTINCT timezone FROM revisions"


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
