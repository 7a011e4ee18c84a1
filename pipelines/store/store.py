"""The results store: publishes a month whole, and reads results back."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import pandas as pd
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.errors import UsageError
from pipelines.settings.model import ResultsSettings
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
    rules_of,
    same_rules,
    write_tables,
)
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.scoped import scopes_in
from scoring.schema.tables import Tables, conform


class Published(NamedTuple):
    revision: int
    changed: bool


class ResultsStore:
    """Connects only when asked something. Reading never creates a store.

    Reading migrates one from an earlier release, unless it is to be read `as_found`.
    """

    def __init__(self, settings: ResultsSettings, timezone: str, as_found: bool = False) -> None:
        self.database = Database(settings)
        self.timezone = timezone
        self.as_found = as_found
        self._is_up_to_date = self._was_found = False

    def exists(self) -> bool:
        if self.as_found:
            # A reader lives long, and SQLite would create a file that has been removed meanwhile.
            still_there = self._was_found and (not self.database.file or self.database.file.exists())
            self._was_found = still_there or stored_version(self.database) is not None
            return self._was_found
        if not self._is_up_to_date and (stored := stored_version(self.database)):
            upgrade(self.database, stored)
            self._is_up_to_date = True
        return self._is_up_to_date

    def migrate(self) -> None:
        """Make the store ready for writing."""
        with self.database.one_connection():
            upgrade(self.database, stored_version(self.database))
            self.check_timezone()

    def check_timezone(self) -> None:
        """Refuse results that were scored in another zone. Needs no right to write."""
        if stored_version(self.database):
            with self.database.reading() as connection:
                self._check_timezone(connection)

    def describe(self) -> str:
        """The state of the store in words. Writes nothing."""
        self.database.check_writable(REVISIONS.name)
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

    def publish(self, month: str, tables: Tables, fingerprint: str, rules: Rules) -> Published:
        """Make `tables` the month's current revision, with the trends that follow, all or nothing.

        A revision never changes: other rows, settings or results make a new one.
        """
        # Reading results need not wait for SciPy.
        from pipelines.store.across_months import update_from

        self.migrate()
        source = {"fingerprint": fingerprint, "settings": rules.model_dump_json()}
        # One lock for all months, since a month's trends are made from its neighbours.
        with self.database.transaction(lock="publish") as connection:
            self._check_timezone(connection)
            current = current_revisions(connection)
            revision = current.get(month, 0)
            before = connection.execute(
                sa.select(REVISIONS).filter_by(month=month, revision=revision)
            ).first()
            if (
                before
                and before.fingerprint == fingerprint
                and is_intact(connection, month, revision)
                and same_rules(rules_of(connection, month, revision), rules)
                and has_results(connection, month, revision, tables)
            ):
                return Published(revision, changed=False)
            current[month] = revision + 1
            made = {
                "scored_at": clock.now(),
                "timezone": self.timezone,
                "code_version": version("bandwatch"),
            }
            connection.execute(
                sa.insert(REVISIONS).values(month=month, revision=revision + 1, **source, **made)
            )
            clear_sql_rows(connection, month, revision + 1)
            write_tables(connection, month, revision + 1, tables)
            update_from(connection, month, tables, current, self.timezone)
        return Published(revision + 1, changed=True)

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
