"""Streams a query from any database that SQLAlchemy reaches, as Arrow if its driver offers that."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat, takewhile
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from pipelines.common.errors import UsageError
from pipelines.inputs.warehouse.queries import Query

CHUNK_ROWS = 50_000


def stream_rows(connection: sa.Connection, query: Query) -> Generator[pa.RecordBatch]:
    """The source's columns under Bandwatch's names, in the database's own types."""
    with connection.execute(query.statement, execution_options={"yield_per": CHUNK_ROWS}) as result:
        if not result.returns_rows:
            raise UsageError(f"No rows can come from {query.origin}. Write one SELECT in it.")
        positions = query.find_columns(list(result.keys()))
        # From a server-side cursor, SQLAlchemy has taken the first row already.
        if not connection.dialect.supports_server_side_cursors and (tables := _arrow_tables(result.cursor)):
            with _as_database_errors(connection):
                for table in tables:
                    yield from _source_columns(table, positions).to_batches()
            return
        kinds = [str(column[1]) for column in result.cursor.description]
        for rows in _chunks(result):
            columns = list(zip(*rows, strict=True))
            yield pa.record_batch({name: _to_arrow(columns[at], kinds[at]) for name, at in positions.items()})


def stream_duckdb(connection: sa.Connection, query: Query) -> Generator[pa.RecordBatch]:
    """As `stream_rows`, but DuckDB hands over Arrow itself."""
    result: Any = connection.execute(query.statement, execution_options={"duckdb_arrow": True})
    with _as_database_errors(connection):
        with warnings.catch_warnings():
            # Advice to the dialect's authors, which a user cannot act on.
            warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
            stream = result.batches(CHUNK_ROWS)
        with stream as batches:
            positions = query.find_columns(batches.schema.names)
            for batch in batches:
                yield _source_columns(batch, positions)


def _arrow_tables(cursor: Any) -> Iterator[pa.Table] | None:
    """The result as Snowflake's or Databricks's driver hands it over, or None with any other."""
    if hasattr(cursor, "fetch_arrow_batches"):
        # In nanoseconds, times end in 2262.
        return cursor.fetch_arrow_batches(force_microsecond_precision=True)
    if hasattr(cursor, "fetchmany_arrow"):
        return takewhile(len, map(cursor.fetchmany_arrow, repeat(CHUNK_ROWS)))
    return None


def _source_columns(rows: Any, positions: dict[str, int]) -> Any:
    return rows.select(list(positions.values())).rename_columns(list(positions))


@contextmanager
def _as_database_errors(connection: sa.Connection) -> Iterator[None]:
    """SQLAlchemy does not see what fails while Arrow is fetched."""
    try:
        yield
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


def _to_arrow(values: Sequence[Any], kind: str) -> pa.Array:
    """`kind` is the driver's name for the column's type."""
    if kind.startswith("char("):
        # Trino pads it with spaces, and a padded name would match no other.
        values = [name and name.rstrip(" ") for name in values]
    try:
        # ClickHouse's driver widens a 32-bit 0.1, which would then miss an actual of 0.1.
        array = pa.array(values, pa.float32() if "Float32" in kind else None)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    # Such as UUIDs, or the mix of types that SQLite allows in a column.
    return pa.array([None if value is None else str(value) for value in values], pa.string())
