"""How a month's tables are kept: every revision whole, as Parquet, and the current one also as SQL rows."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, lru_cache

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
from scoring.schema.tables import Tables, conform, unpacked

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
# A revision's own tables are written once. Those derived from it are made again when other months change.
_OWN, _DERIVED = (
    sa.table(name, *map(sa.column, ["month", "revision", "name"]), sa.column("parquet", sa.LargeBinary))
    for name in ("revision_tables", "derived_tables")
)
_REVISED = sa.table("revised_months", sa.column("month"), sa.column("revised_at"))
_NEWEST = sa.select(REVISIONS.c.month, sa.func.max(REVISIONS.c.revision)).group_by(REVISIONS.c.month)
_CONTENTS = {
    place: sa.select(place.c.month, place.c.parquet)
    .where(place.c.name == sa.bindparam("name"))
    .where(sa.tuple_(place.c.month, place.c.revision).in_(sa.bindparam("revisions")))
    .order_by(place.c.month)
    for place in (_OWN, _DERIVED)
}
# Each month with its table as Parquet.
_Contents = tuple[tuple[str, bytes], ...]


def current_revisions(connection: sa.Connection) -> dict[str, int]:
    """Each scored month's newest revision, oldest month first."""
    return dict(sorted(connection.execute(_NEWEST).all()))


def current_rules(connection: sa.Connection, until: str | None = None) -> dict[str, Rules]:
    query = sa.select(REVISIONS.c.month, REVISIONS.c.settings).order_by(
        REVISIONS.c.month, REVISIONS.c.revision
    )
    rows = connection.execute(query.where(REVISIONS.c.month <= until) if until else query)
    return {month: _stored_rules(month, settings) for month, settings in dict(rows.all()).items()}


def rules_of(connection: sa.Connection, month: str, revision: int) -> Rules:
    settings = sa.select(REVISIONS.c.settings).filter_by(month=month, revision=revision)
    return _stored_rules(month, connection.scalar(settings))


def same_rules(one: Rules, other: Rules) -> bool:
    """As they would be stored, where a date comes back as its midnight."""
    first, second = (Rules.model_validate_json(each.model_dump_json()) for each in (one, other))
    return first == second


def read_events(connection: sa.Connection, month: str, revision: int) -> pd.DataFrame:
    """What `lost_rows.settled_events` found. Releases up to 1.1 did not store it."""
    rows = _stored(connection, "events", month, revision)
    return pd.DataFrame(columns=["agent", "event"], dtype="str") if rows is None else rows.to_pandas()


def read_table(
    connection: sa.Connection,
    name: str,
    revisions: dict[str, int],
    scope: Scope | None = MAIN,
    agent: str | None = None,
) -> pd.DataFrame:
    """A table's rows for the given revision of each given month. What a revision lacks is empty.

    `scope=None` gives every scope's rows.
    """
    wanted = dict(zip(SCOPE, scope, strict=True)) if scope else {}
    if "lead" not in columns_of(name) or name == "scopes":
        wanted, revisions = {}, revisions if scope in (None, MAIN) else {}
    if agent is not None:
        wanted["agent"] = agent
    contents = _contents(connection, name, revisions)
    is_small = sum(len(content) for _, content in contents) < _SMALL_BYTES
    return (_remembered if is_small else _as_frame)(name, contents, tuple(wanted.items())).copy(deep=False)


def _as_frame(name: str, contents: _Contents, wanted: tuple[tuple[str, str | None], ...]) -> pd.DataFrame:
    if not contents:
        return conform(name)
    parts = [_where(_decoded(*content), dict(wanted)) for content in contents]
    return as_frame(name, pa.concat_tables(parts, promote_options="permissive"))


# A run's stages and a month's pages read the same small tables in turn. The bytes are the key, so that
# nothing remembered can be stale.
_remembered = lru_cache(maxsize=128)(_as_frame)


def _place(name: str) -> sa.TableClause:
    return _DERIVED if name in DERIVED_TABLES else _OWN


def _contents(connection: sa.Connection, name: str, revisions: dict[str, int]) -> _Contents:
    found = connection.execute(_CONTENTS[_place(name)], {"name": name, "revisions": list(revisions.items())})
    return tuple(map(tuple, found))


def _stored(connection: sa.Connection, name: str, month: str, revision: int) -> pa.Table | None:
    return next((_decoded(*content) for content in _contents(connection, name, {month: revision})), None)


def _decoded(month: str, content: bytes) -> pa.Table:
    with _decoding(month):
        return from_parquet(content)


@contextmanager
def _decoding(month: str) -> Iterator[None]:
    try:
        yield
    except (OSError, TypeError, ValueError, NotImplementedError):
        raise DamagedMonthError(month) from None


def is_intact(connection: sa.Connection, month: str, revision: int) -> bool:
    """Whether the revision's settings and all its tables can be read."""
    with suppress(DamagedMonthError):
        rules_of(connection, month, revision)
        for name in stored_names(connection, month, revision):
            _stored(connection, name, month, revision)
        return True
    return False


def _stored_rules(month: str, settings: str) -> Rules:
    with _decoding(month):
        return Rules.model_validate_json(settings)


@cache
def _empty_parquet(name: str) -> bytes:
    return to_parquet(name, conform(name))


def _where(rows: pa.Table, wanted: dict[str, str | None]) -> pa.Table:
    for column, value in wanted.items():
        # A table that was stored without the scope's columns is all of the main scope.
        values = rows[column] if column in rows.column_names else pa.nulls(len(rows), pa.string())
        if value is not None:
            rows = rows.filter(pc.equal(values, value))
        elif values.null_count < len(rows):
            rows = rows.filter(values.is_null())
    return rows


def clear_sql_rows(connection: sa.Connection, month: str, revision: int) -> None:
    """Before a new revision, which may have no rows for a table that the last one had."""
    for name in SQL_TABLES:
        replace_sql_rows(connection, name, conform(name), revision, month)


def write_tables(connection: sa.Connection, month: str, revision: int, tables: Tables) -> None:
    """Store some tables of the month's current revision. A derived one takes the place of any it had."""

    def encoded(name: str) -> bytes:
        is_empty = tables[name].empty and name != "events"
        return _empty_parquet(name) if is_empty else to_parquet(name, tables[name])

    key = {"month": month, "revision": revision}
    with ThreadPoolExecutor(1) as background:
        contents = background.map(encoded, tables)
        for name, frame in tables.items():
            if name in SQL_TABLES:
                replace_sql_rows(connection, name, frame, revision, month)
        connection.execute(sa.delete(_DERIVED).filter_by(**key).where(_DERIVED.c.name.in_(list(tables))))
        for name, content in zip(tables, contents, strict=True):
            connection.execute(sa.insert(_place(name)), key | {"name": name, "parquet": content})


def delete_derived(connection: sa.Connection, name: str, revisions: dict[str, int]) -> None:
    chosen = sa.tuple_(_DERIVED.c.month, _DERIVED.c.revision).in_(list(revisions.items()))
    connection.execute(sa.delete(_DERIVED).filter_by(name=name).where(chosen))


def note_revised(connection: sa.Connection, after: str) -> None:
    """Note that a month has changed, and with it the history that every later one shows."""
    connection.execute(sa.delete(_REVISED).where(_REVISED.c.month >= after))
    now = clock.now().timestamp()
    if later := [
        {"month": month, "revised_at": now} for month in current_revisions(connection) if month > after
    ]:
        connection.execute(sa.insert(_REVISED), later)


def revised_times(connection: sa.Connection) -> dict[str, float]:
    return dict(sorted(connection.execute(sa.select(_REVISED)).all()))


def stored_names(connection: sa.Connection, month: str, revision: int) -> set[str]:
    """The tables that a revision has, derived ones included."""
    names = (sa.select(place.c.name).filter_by(month=month, revision=revision) for place in (_OWN, _DERIVED))
    return set(connection.scalars(sa.union_all(*names)))


def has_results(connection: sa.Connection, month: str, revision: int, tables: Tables) -> bool:
    """Whether the revision holds all of `tables`. It may have more, if an optional one has failed now."""
    # The events are no result: they follow from the rows, as the fingerprint does.
    return all(
        (rows := _stored(connection, name, month, revision)) is not None and _same_rows(name, rows, frame)
        for name, frame in tables.items()
        if name != "events"
    )


def _same_rows(name: str, rows: pa.Table, frame: pd.DataFrame) -> bool:
    """Sums of floats may differ in their last digits, as when the batch size has changed."""
    stored, frame = conform(name, rows.to_pandas(use_threads=False)), unpacked(name, frame)
    # A note is advice, and rewording it changes no result.
    shared = {column: kind for column, kind in columns_of(name).items() if column != "note"}
    floats = [column for column, kind in shared.items() if kind == NUMBER]
    exact = [column for column in shared if column not in floats]
    return stored[exact].equals(frame[exact]) and np.allclose(
        stored[floats], frame[floats], rtol=1e-8, atol=0, equal_nan=True
    )
