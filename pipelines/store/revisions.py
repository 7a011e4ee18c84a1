"""How a month's tables are kept: every revision whole, as Parquet, and the current one also as SQL rows."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.bundled import RELEASE
from pipelines.common.errors import DamagedMonthError
from pipelines.store import parquet
from pipelines.store.connection import Database
from pipelines.store.results import Months, Results
from pipelines.store.sql_tables import SQL_TABLES, replace_sql_rows
from scoring.schema.columns import DERIVED_TABLES
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform

Revision = sa.Row
_SMALL_BYTES = 50_000
REVISIONS = sa.table(
    "revisions",
    *map(sa.column, ["month", "revision"]),
    sa.column("scored_at", sa.DateTime(timezone=True)),
    *map(sa.column, ["fingerprint", "settings", "timezone", "code_version"]),
)
_NEWEST = "SELECT month, max(revision) FROM revisions GROUP BY month"
IS_CURRENT = f"(month, revision) IN ({_NEWEST})"
_CONTENTS = sa.text("""
SELECT month, revision, parquet FROM revision_tables AS own WHERE name = :name AND month IN :months
AND revision = coalesce(:revision, (SELECT max(revision) FROM revisions WHERE month = own.month))
ORDER BY month
""").bindparams(sa.bindparam("months", type_=sa.Text, expanding=True))
_DELETE = "DELETE FROM revision_tables WHERE month = :month AND revision = :revision AND name = :name"
_INSERT = "INSERT INTO revision_tables VALUES (:month, :revision, :name, :parquet)"


class Revisions(Results):
    """The stored months. A revision's own tables are written once and never replaced.

    The rows that `read` gives have their `revision`, but for costs and corrections.
    """

    def __init__(self, database: Database) -> None:
        self.database = database

    def fetch(self, query: sa.Executable | str, **values: object) -> Sequence[sa.Row]:
        return self.database.fetch(query, values)

    def current_revisions(self) -> dict[str, int]:
        """Each scored month's newest revision, oldest month first."""
        return dict(sorted(self.fetch(_NEWEST)))

    def months(self) -> list[str]:
        return list(self.current_revisions())

    def newest(self, month: str) -> Revision | None:
        query = f"SELECT * FROM revisions WHERE month = :month AND {IS_CURRENT}"
        return next(iter(self.fetch(query, month=month)), None)

    def rules(self, months: Collection[str] | None = None) -> dict[str, Rules]:
        rules = {}
        for month, text in sorted(self.fetch(f"SELECT month, settings FROM revisions WHERE {IS_CURRENT}")):
            if months is None or month in months:
                with _reporting_damage(month):
                    rules[month] = Rules.model_validate_json(text)
        return rules

    def revisions(self, months: Months = None) -> pd.DataFrame:
        """Every revision, oldest first. `settings` is the `[scoring]` settings as JSON."""
        frame = pd.DataFrame(sorted(self.fetch(sa.select(REVISIONS))), columns=REVISIONS.c.keys())
        frame["scored_at"] = pd.to_datetime(frame["scored_at"], utc=True).dt.floor("s")
        frame.insert(2, "current", ~frame["month"].duplicated(keep="last"))
        return frame if months is None else frame[frame["month"].isin(months)].reset_index(drop=True)

    def table_names(self, month: str) -> set[str]:
        query = f"SELECT name FROM revision_tables WHERE month = :month AND {IS_CURRENT}"
        return {row.name for row in self.fetch(query, month=month)}

    def is_damaged(self, month: str) -> bool:
        """Whether a scored month's settings or tables cannot be read. Publishing it again mends that."""
        return not self._has_tables(month, {})

    def holds(self, month: str, tables: Tables, fingerprint: str, rules: Rules) -> bool:
        """Whether publishing these would add nothing to the month's current revision."""
        # The events are no result: they follow from the rows, as the fingerprint does. Earlier releases
        # had no table of shifts, and an empty one adds nothing.
        ignored = {"events"} if len(tables.get("shifts", ())) else {"events", "shifts"}
        return (
            (row := self.newest(month)) is not None
            and row.fingerprint == fingerprint
            and self._has_tables(month, {name: tables[name] for name in tables.keys() - ignored})
            and same_rules(self.rules([month])[month], rules)
        )

    def add(self, month: str, tables: Tables, fingerprint: str, rules: Rules, timezone: str) -> None:
        """Store the month's next revision."""
        number = self.current_revisions().get(month, 0) + 1
        row = month, number, clock.now(), fingerprint, rules.model_dump_json(), timezone, RELEASE
        self.database.write(sa.insert(REVISIONS).values(row))
        # The new revision may lack a table that the last one had.
        self.write_sql(month, {name: conform(name) for name in SQL_TABLES if name not in tables})
        self.write(month, tables)

    def write(self, month: str, tables: Tables) -> None:
        """Add tables to the month's current revision. Only a derived one may be there already."""
        self.delete_derived(month, tables)
        key = {"month": month, "revision": self.current_revisions()[month]}
        rows = {name: parquet.as_arrow(frame, name) for name, frame in tables.items()}
        contents = [key | {"name": name, "parquet": parquet.to_parquet(name, rows[name])} for name in rows]
        self.database.write(_INSERT, contents)
        self.write_sql(month, {name: rows[name] for name in SQL_TABLES if name in rows})

    def write_sql(self, month: str, tables: Tables) -> None:
        with self.database.transaction() as connection:
            number = self.current_revisions()[month]
            for name, rows in tables.items():
                replace_sql_rows(connection, name, parquet.as_arrow(rows, name), number, month)

    def delete_derived(self, month: str, names: Collection[str]) -> None:
        key = {"month": month, "revision": self.current_revisions()[month]}
        self.database.write(_DELETE, [key | {"name": name} for name in names if name in DERIVED_TABLES])

    def _has_tables(self, month: str, tables: Tables) -> bool:
        """Whether all of the month can be read, and has these. It has more if an optional one failed now."""
        with suppress(DamagedMonthError), _reporting_damage(month):
            self.rules([month])
            for name in (names := self.table_names(month)):
                [(_, _, content)] = self.fetch(_CONTENTS, name=name, months=[month], revision=None)
                rows = parquet.from_parquet(content)
                if name in tables and not parquet.same_rows(name, rows, tables[name]):
                    return False
            return names >= tables.keys()
        return False

    def _table(self, name: str, months: Months, where: parquet.Where, **options: Any) -> pd.DataFrame:
        months, revision = list(self.months() if months is None else months), options["revision"]
        contents = tuple(map(tuple, self.fetch(_CONTENTS, name=name, months=months, revision=revision)))
        read = _read_cached if sum(len(each) for *_, each in contents) < _SMALL_BYTES else _read
        wanted = {key: one if isinstance(one, str | None) else tuple(one) for key, one in where.items()}
        return read(name, contents, *options.get("columns", ()), **wanted).copy(deep=False)


def same_rules(one: Rules, other: Rules) -> bool:
    """Compares them as they would be stored, where a date comes back as its midnight."""
    first, second = (Rules.model_validate_json(each.model_dump_json()) for each in (one, other))
    return first == second


def _read(name: str, contents: tuple[Any, ...], /, *columns: str, **where: Any) -> pd.DataFrame:
    parts, kept = [], list(dict.fromkeys(["month", *columns]))
    for month, revision, content in contents:
        with _reporting_damage(month):
            rows = parquet.from_parquet(content, {*kept, *where} if columns else None)
        rows = parquet.typed(name, parquet.filter_rows(rows, where))
        rows = rows.select(kept) if columns else rows
        parts.append(rows.append_column("revision", pa.repeat(revision, len(rows))))
    if not any(parts):
        return conform(name).assign(revision=pd.array([], "Int64"))
    return parquet.as_frame(pa.concat_tables(parts))


# A run's stages read the same small tables in turn. The bytes are the key, so nothing cached can be stale.
_read_cached = lru_cache(128)(_read)


@contextmanager
def _reporting_damage(month: str) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError, ValueError, NotImplementedError):
        raise DamagedMonthError(month) from None
