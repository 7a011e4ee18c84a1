"""The results store: publishes a month whole, and reads results back."""

import logging
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.model import ResultsSettings, Settings
from pipelines.store.connection import Database
from pipelines.store.migrations import stored_version, upgrade
from pipelines.store.revisions import (
    REVISIONS,
    clear_sql_rows,
    current_revisions,
    current_rules,
    has_results,
    is_intact,
    read_table,
    revised_times,
    rules_of,
    same_rules,
    write_tables,
)
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.scoped import scopes_in
from scoring.schema.tables import Tables, conform

_log = logging.getLogger(__name__)


class Published(NamedTuple):
    revision: int
    changed: bool


class ResultsStore:
    """Connects only when asked something. Reading never creates a store.

    A store from an earlier release is migrated when it is first read. `judged_by` has the settings that
    months are judged and priced by; without it, they are the defaults.
    """

    def __init__(self, settings: ResultsSettings, timezone: str, judged_by: Settings | None = None) -> None:
        self.database = Database(settings)
        self.timezone = timezone
        self._judged_by = judged_by or Settings(timezone=timezone)
        self._is_up_to_date = False

    def exists(self) -> bool:
        # A server lives long, and SQLite would create a file that has been removed meanwhile.
        if self.database.file and not self.database.file.exists():
            self._is_up_to_date = False
        elif not self._is_up_to_date and (stored := stored_version(self.database)):
            upgrade(self.database, stored, self._derive_all)
            self._is_up_to_date = True
        return self._is_up_to_date

    def migrate(self) -> None:
        """Make the store ready for writing."""
        with self.database.one_connection():
            upgrade(self.database, stored_version(self.database), self._derive_all)
            self.check_timezone()

    def _derive_all(self, connection: sa.Connection) -> None:
        from pipelines.store.derived import derive_after_migration

        # A mistaken setting must not decide where the stored months begin.
        zone = connection.scalar(sa.select(REVISIONS.c.timezone)) or self.timezone
        derive_after_migration(
            connection, self._judged_by.model_copy(update={"timezone": zone}), _log.warning
        )

    def check_timezone(self) -> None:
        """Refuse results that were scored in another zone. Needs no right to write."""
        if stored_version(self.database):
            with self.database.reading() as connection:
                self._check_timezone(connection)

    def describe(self) -> str:
        """The state of the store in words. Writes nothing."""
        if not self.database.may_write(REVISIONS.name):
            raise BandwatchError(
                f"Bandwatch may not write to the results store at {self.database}. Give results.url a login "
                "that owns its tables, or that may create them."
            )
        if not stored_version(self.database):
            return f"{self.database}: empty; the first run creates its tables"
        with self.database.reading() as connection:
            self._check_timezone(connection)
            months = list(current_revisions(connection))
        return f"{self.database}: " + (f"scored up to {months[-1]}" if months else "no month scored yet")

    def _check_timezone(self, connection: sa.Connection) -> None:
        other = connection.scalar(
            sa.select(REVISIONS.c.timezone).where(REVISIONS.c.timezone != self.timezone)
        )
        if other:
            raise UsageError(
                f"The results at {self.database} were scored in the time zone {other}, but the settings say "
                f"{self.timezone}, where months begin at other instants. Set it back, or "
                "point [results] at a new database or schema and fill it: `bandwatch run --from M --to M`."
            )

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
        # Reading results need not wait for SciPy.
        from pipelines.store.derived import derive_after_publish

        self.migrate()
        source = {"fingerprint": fingerprint, "settings": rules.model_dump_json()}
        # One lock for all months, since a month's trends are made from its neighbours.
        with self.database.transaction(lock="publish") as connection:
            self._check_timezone(connection)
            revision = current_revisions(connection).get(month, 0)
            before = connection.execute(
                sa.select(REVISIONS).filter_by(month=month, revision=revision)
            ).first()
            is_changed = not (
                before
                and before.fingerprint == fingerprint
                and is_intact(connection, month, revision)
                and same_rules(rules_of(connection, month, revision), rules)
                and has_results(connection, month, revision, tables)
            )
            if is_changed:
                revision += 1
                made = {
                    "scored_at": clock.now(),
                    "timezone": self.timezone,
                    "code_version": version("bandwatch"),
                }
                connection.execute(
                    sa.insert(REVISIONS).values(month=month, revision=revision, **source, **made)
                )
                clear_sql_rows(connection, month, revision)
                write_tables(connection, month, revision, tables)
            derive_after_publish(connection, month, tables, is_changed, self._judged_by, warn)
        return Published(revision, is_changed)

    def retry_corrections(self, month: str) -> None:
        """Store a scored month's corrections if publishing failed to. Raises if they fail again."""
        from pipelines.store.derived import retry_corrections

        with self.database.transaction(lock="publish") as connection:
            retry_corrections(connection, month, self._judged_by)

    def revised_times(self) -> dict[str, float]:
        """When an earlier month last changed what each month shows. A copy from before then is stale."""
        if not self.exists():
            return {}
        with self.database.reading() as connection:
            return revised_times(connection)

    def current_revisions(self) -> dict[str, int]:
        """Each scored month's newest revision, oldest month first."""
        if not self.exists():
            return {}
        with self.database.reading() as connection:
            return current_revisions(connection)

    def current(self, month: str) -> tuple[int, Rules] | None:
        """The month's newest revision, with the `[scoring]` settings that it was scored with."""
        if not (revision := self.current_revisions().get(month)):
            return None
        with self.database.reading() as connection:
            return revision, rules_of(connection, month, revision)

    def months(self) -> list[str]:
        """The scored months, oldest first."""
        return list(self.current_revisions())

    def read(
        self,
        name: str,
        months: Sequence[str] | None = None,
        agent: str | None = None,
        revision: int | None = None,
        scope: Scope | None = MAIN,
    ) -> pd.DataFrame:
        """A table's rows, each with its `revision`: the month's current one, unless another is asked for.

        `scope=None` gives every scope's rows.
        """
        chosen: dict[str, int] = {}
        if not self.exists():
            frame = conform(name)
        else:
            with self.database.reading() as connection:
                current = current_revisions(connection)
                chosen = {
                    month: revision or current[month]
                    for month in current
                    if months is None or month in months
                }
                frame = read_table(connection, name, chosen, scope, agent)
        is_mixed = len(set(chosen.values())) > 1
        codes, found = pd.factorize(frame["month"]) if is_mixed else (np.zeros(len(frame), int), chosen)
        numbers = np.array([chosen[month] for month in found], np.int64)[codes]
        frame["revision"] = pd.arrays.IntegerArray(numbers, np.zeros(len(frame), bool))
        return frame

    def is_damaged(self, month: str) -> bool:
        """Whether a scored month cannot be read. Publishing it again mends that."""
        with self.database.reading() as connection:
            return not is_intact(connection, month, current_revisions(connection)[month])

    def rules(self) -> dict[str, Rules]:
        """The `[scoring]` settings that each month was last scored with."""
        if not self.exists():
            return {}
        with self.database.reading() as connection:
            return current_rules(connection)

    def scopes(self, month: str) -> list[Scope]:
        """The scopes that a month was scored in, the main one first."""
        return scopes_in(self.read("scopes", [month]))

    def revisions(self, months: Sequence[str] | None = None) -> pd.DataFrame:
        """Every revision, oldest first. `settings` is the `[scoring]` settings as JSON."""
        rows: Sequence[sa.Row] = []
        if self.exists():
            query = sa.select(REVISIONS).order_by(REVISIONS.c.month, REVISIONS.c.revision)
            with self.database.reading() as connection:
                rows = connection.execute(query).all()
        frame = pd.DataFrame(rows, columns=REVISIONS.c.keys())
        frame["scored_at"] = pd.to_datetime(frame["scored_at"], utc=True).dt.floor("s")
        frame.insert(2, "current", ~frame["month"].duplicated(keep="last"))
        return frame if months is None else frame[frame["month"].isin(months)].reset_index(drop=True)
