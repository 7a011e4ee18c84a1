"""Streams a query from any database that SQLAlchemy reaches, a chunk of rows at a time."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from pipelines.common.errors import UsageError
from pipelines.warehouse.conversion import match_columns
from pipelines.warehouse.queries import Query

CHUNK_ROWS = 50_000
_MYSQL_TIMESTAMP = 7


def stream_rows(
    connection: sa.Connection, query: Query, bounds: Mapping[str, Any]
) -> Iterator[pa.RecordBatch]:
    """The source's columns under their canonical names, in the database's own types."""
    with connection.execute(query.bound_to(bounds), execution_options={"yield_per": CHUNK_ROWS}) as result:
        if not result.returns_rows:
            raise UsageError(f"No rows can come from {query.origin}. Write one SELECT in it.")
        positions = match_columns(query, list(result.keys()))
        in_utc = _utc_columns(connection, result)
        for rows in _chunks(result):
            columns = list(zip(*rows, strict=True))
            yield pa.record_batch(
                {name: _to_arrow(columns[place], place in in_utc) for name, place in positions.items()}
            )


def stream_duckdb(
    connection: sa.Connection, query: Query, bounds: Mapping[str, Any]
) -> Iterator[pa.RecordBatch]:
    """As `stream_rows`, but DuckDB hands over Arrow itself."""
    result: Any = connection.execute(query.bound_to(bounds), execution_options={"duckdb_arrow": True})
    try:
        with warnings.catch_warnings():
            # Advice to the dialect's authors, which a user cannot act on.
            warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
            stream = result.batches(CHUNK_ROWS)
        with stream as batches:
            positions = match_columns(query, batches.schema.names)
            for batch in batches:
                yield batch.select(list(positions.values())).rename_columns(list(positions))
    except (pa.ArrowException, OSError, connection.dialect.loaded_dbapi.Error) as error:
        raise sa.exc.DBAPIError(None, None, error) from None


def _chunks(result: sa.CursorResult[Any]) -> Iterator[Sequence[sa.Row[Any]]]:
    cursor = result.cursor
    try:
        yield from result.partitions(CHUNK_ROWS)
    except sa.exc.DBAPIError:
        # PyMySQL would print a traceback later, on trying to drain the result from a dead connection.
        if unread := getattr(cursor, "_result", None):
            unread.unbuffered_active = False
        raise


def _utc_columns(connection: sa.Connection, result: sa.CursorResult[Any]) -> set[int]:
    """MySQL returns an instant as a plain time in the session's zone, which is UTC."""
    if connection.dialect.name not in ("mysql", "mariadb"):
        return set()
    return {place for place, column in enumerate(result.cursor.description) if column[1] == _MYSQL_TIMESTAMP}


def _to_arrow(values: Sequence[Any], in_utc: bool) -> pa.Array:
    try:
        array = pa.array(values, pa.timestamp("us", "UTC") if in_utc else None)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    # Such as UUIDs, or the mix of types that SQLite allows in a column.
    return pa.array([None if value is None else str(value) for value in values], pa.string())
