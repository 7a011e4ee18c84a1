"""How a month's tables are kept: every revision whole, as Parquet, and the current one also as SQL rows."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.metadata import version

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.errors import DamagedMonthError
from pipelines.store.parquet import as_frame, from_parquet, to_parquet
from pipelines.store.sql_tables import replace_sql_rows
from scoring.schema.columns import DERIVED_TABLES, NUMBER, SCOPE, columns_of
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import Tables, conform, without_categories

# The results whose SQL rows are those of each month's current revision.
SQL_TABLES = ("scorecards", "metrics", "probabilities", "trends", "slices", "leaderboard")
_SMALL_BYTES = 50_000

REVISIONS = sa.table(
    "revisions",
    sa.column("month"),
    sa.column("revision"),
    sa.column("scored_at", sa.DateTime(timezone=True)),
    *map(sa.column, ["fingerprint", "settings", "timezone", "code_version"]),
)
_TABLES = sa.table(
    "revision_tables", *map(sa.column, ["month", "revision", "name"]), sa.column("parquet", sa.LargeBinary)
)
_NEWEST = sa.select(REVISIONS.c.month, sa.func.max(REVISIONS.c.revision)).group_by(REVISIONS.c.month)
_CONTENTS = (
    sa.select(_TABLES.c.month, _TABLES.c.parquet)
    .where(_TABLES.c.name == sa.bindparam("name"))
    .where(sa.tuple_(_TABLES.c.month, _TABLES.c.revision).in_(sa.bindparam("revisions")))
    .order_by(_TABLES.c.month)
)
# Each month with its table as Parquet.
_Contents = tuple[tuple[str, bytes], ...]


class Revisions:
    """The stored months, in one transaction. A revision's own tables are written once and never replaced.

    Attributes:
        current: The number of each month's newest revision, oldest month first.
    """

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.current: dict[str, int] = dict(sorted(connection.execute(_NEWEST).all()))

    def fingerprint(self, month: str) -> str:
        return str(self.connection.scalar(sa.select(REVISIONS.c.fingerprint).filter_by(**self._key(month))))

    def rules(self, months: Collection[str]) -> dict[str, Rules]:
        """The `[scoring]` settings that each of the months was last scored with."""
        query = sa.select(REVISIONS.c.month, REVISIONS.c.settings).where(REVISIONS.c.month.in_(list(months)))
        newest = dict(self.connection.execute(query.order_by(REVISIONS.c.revision)).all())
        return {month: _parse_rules(month, newest[month]) for month in months}

    def rules_of(self, month: str) -> Rules:
        return self.rules([month])[month]

    def table_names(self, month: str) -> set[str]:
        return set(self.connection.scalars(sa.select(_TABLES.c.name).filter_by(**self._key(month))))

    def read(
        self,
        name: str,
        months: Collection[str],
        scope: Scope | None = None,
        agent: str | None = None,
        revision: int | None = None,
        keep_decoded: bool = False,
    ) -> pd.DataFrame:
        """A table's rows, by default in every scope. What a revision lacks is empty."""
        wanted = dict(zip(SCOPE, scope, strict=True)) if scope else {}
        if "lead" not in columns_of(name) or name == "scopes":
            wanted, months = {}, months if scope in (None, MAIN) else []
        if agent is not None:
            wanted["agent"] = agent
        contents = self._contents(name, months, revision)
        decode = _as_frame_cached if sum(len(each) for _, each in contents) < _SMALL_BYTES else _as_frame
        return decode(name, contents, tuple(wanted.items()), keep_decoded).copy(deep=False)

    def read_as_stored(self, name: str, month: str) -> pa.Table | None:
        return next((_decode(*content) for content in self._contents(name, [month])), None)

    def is_intact(self, month: str) -> bool:
        """Whether the month's settings and all its tables can be read."""
        with suppress(DamagedMonthError):
            self.rules_of(month)
            for name in self.table_names(month):
                self.read_as_stored(name, month)
            return True
        return False

    def has_tables(self, month: str, tables: Tables) -> bool:
        """Whether the month holds all of `tables`. It may have more, if an optional one has failed now."""
        # The events are no result: they follow from the rows, as the fingerprint does. Earlier releases
        # had no table of shifts, and an empty one adds nothing.
        return all(
            (rows := self.read_as_stored(name, month)) is not None and _same_rows(name, rows, frame)
            for name, frame in tables.items()
            if name != "events" and (name != "shifts" or len(frame))
        )

    def add(self, month: str, tables: Tables, fingerprint: str, rules: Rules, timezone: str) -> None:
        """Store the month's next revision."""
        self.current = dict(sorted((self.current | {month: self.current.get(month, 0) + 1}).items()))
        source = {"fingerprint": fingerprint, "settings": rules.model_dump_json(), "timezone": timezone}
        made = {"scored_at": clock.now(), "code_version": version("bandwatch")}
        self.connection.execute(sa.insert(REVISIONS), self._key(month) | source | made)
        # The new revision may lack a table that the last one had.
        for name in (name for name in SQL_TABLES if name not in tables):
            replace_sql_rows(self.connection, name, conform(name), self.current[month], month)
        self.write(month, tables)

    def write(self, month: str, tables: Tables) -> None:
        """Add tables to the month's current revision. Only a derived one may be there already."""
        self.delete_derived(month, tables)
        with ThreadPoolExecutor(1) as background:
            contents = background.map(to_parquet, tables, tables.values())
            for name in (name for name in tables if name in SQL_TABLES):
                replace_sql_rows(self.connection, name, tables[name], self.current[month], month)
            for name, content in zip(tables, contents, strict=True):
                row = self._key(month) | {"name": name, "parquet": content}
                self.connection.execute(sa.insert(_TABLES), row)

    def delete_derived(self, month: str, names: Collection[str]) -> None:
        is_named = _TABLES.c.name.in_([name for name in names if name in DERIVED_TABLES])
        self.connection.execute(sa.delete(_TABLES).filter_by(**self._key(month)).where(is_named))

    def _key(self, month: str) -> dict[str, object]:
        return {"month": month, "revision": self.current[month]}

    def _contents(self, name: str, months: Collection[str], revision: int | None = None) -> _Contents:
        chosen = [(month, revision or self.current[month]) for month in months if month in self.current]
        return tuple(map(tuple, self.connection.execute(_CONTENTS, {"name": name, "revisions": chosen})))


def same_rules(one: Rules, other: Rules) -> bool:
    """Compares them as they would be stored, where a date comes back as its midnight."""
    first, second = (Rules.model_validate_json(each.model_dump_json()) for each in (one, other))
    return first == second


def _as_frame(
    name: str, contents: _Contents, wanted: tuple[tuple[str, str | None], ...], keep_decoded: bool
) -> pd.DataFrame:
    if not contents:
        return conform(name)
    decode = _decode_cached if keep_decoded else _decode
    months = [_filter(decode(*content), dict(wanted)) for content in contents]
    return as_frame(name, pa.concat_tables(months, promote_options="permissive"))


# A run's stages and a month's pages read the same small tables in turn. The bytes are the key, so that
# nothing cached can be stale.
_as_frame_cached = lru_cache(maxsize=128)(_as_frame)


def _decode(month: str, content: bytes) -> pa.Table:
    with _reporting_damage(month):
        return from_parquet(content)


# The pages pick a few rows at a time from the same large tables.
_decode_cached = lru_cache(maxsize=128)(_decode)


def _parse_rules(month: str, settings: str) -> Rules:
    with _reporting_damage(month):
        return Rules.model_validate_json(settings)


@contextmanager
def _reporting_damage(month: str) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError, ValueError, NotImplementedError):
        raise DamagedMonthError(month) from None


def _filter(rows: pa.Table, wanted: dict[str, str | None]) -> pa.Table:
    for column, value in wanted.items():
        # A table that was stored without the scope's columns is all of the main scope.
        values = rows[column] if column in rows.column_names else pa.nulls(len(rows), pa.string())
        if value is not None:
            rows = rows.filter(pc.equal(values, value))
        elif values.null_count < len(rows):
            rows = rows.filter(values.is_null())
    return rows


def _same_rows(name: str, rows: pa.Table, frame: pd.DataFrame) -> bool:
    """Sums of floats may differ in their last digits, as when the batch size has changed."""
    stored, frame = conform(name, rows.to_pandas(use_threads=False)), without_categories(name, frame)
    # A note is advice, and rewording it changes no result. Earlier releases kept no p-value.
    ignored = ("note", "suggested_settings", "p_value")
    shared = {column: kind for column, kind in columns_of(name).items() if column not in ignored}
    floats = [column for column, kind in shared.items() if kind == NUMBER]
    exact = [column for column in shared if column not in floats]
    return stored[exact].equals(frame[exact]) and np.allclose(
        stored[floats], frame[floats], rtol=1e-8, atol=0, equal_nan=True
    )
