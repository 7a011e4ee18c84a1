"""Streams a query from PostgreSQL as Arrow, through ADBC's binary COPY."""

import logging
import re
from collections.abc import Generator
from contextlib import ExitStack

import adbc_driver_manager as adbc
import adbc_driver_postgresql
import pyarrow as pa
import sqlalchemy as sa
from psycopg import ProgrammingError, sql
from psycopg.conninfo import make_conninfo
from psycopg.postgres import types
from pydantic import SecretStr

from pipelines.common.background import interrupted_by, is_given_up
from pipelines.common.database import explain, parse_url
from pipelines.common.errors import TransientError
from pipelines.inputs.warehouse.queries import Query
from pipelines.inputs.warehouse.row_stream import stream_rows
from pipelines.inputs.warehouse.sessions import READING

_BATCH_BYTES = 16 << 20
_SENT_AS_THEY_ARE = {
    "text": ("text", "varchar"),
    "time": ("timestamptz", "timestamp", "date"),
    "number": ("float8", "float4", "int2", "int4", "int8", "bool"),
}
# Through ADBC, `infinity` would wrap round to the far past.
_FINITE = """CASE WHEN isfinite({0}) THEN {0}
WHEN {0} = 'infinity' THEN '2200-01-01' WHEN {0} = '-infinity' THEN '1970-01-01' END"""
_CONNECTION_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "60", "application_name": "bandwatch"}
# An error met in the middle of the stream reaches Python through Arrow.
_ERRORS = (adbc.Error, pa.ArrowException, OSError)
_DRIVER_PREAMBLE = re.compile(r"^.*?\b(ERROR|FATAL|failed):\s+")
_log = logging.getLogger(__name__)


def stream_postgres(connection: sa.Connection, query: Query, url: SecretStr) -> Generator[pa.RecordBatch]:
    """As `stream_rows`, which also takes over where ADBC cannot serve the URL or the server."""
    query = _with_plain_types(connection, query)
    with ExitStack() as stack:
        try:
            session = _connect(stack, url, query.dialect.set_up_at(query.start))
            if not query.file:
                # In a plain scan, parallel workers only add the cost of handing rows over.
                _execute(session, "SET LOCAL max_parallel_workers_per_gather = 0")
            statement = stack.enter_context(adbc.AdbcStatement(session))
            statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            # COPY takes no parameters, and given any, ADBC fetches the whole result at once.
            edges = {edge: sql.quote(at) for edge, at in query.bounds.items()}
            statement.set_sql_query(query.written_with(edges))
            with interrupted_by(statement.cancel):
                reader = stack.enter_context(pa.RecordBatchReader.from_stream(statement.execute_query()[0]))
        except (*_ERRORS, ProgrammingError) as error:
            if is_given_up():
                return
            if isinstance(problem := explain(READING, url, error), TransientError):
                raise problem from None
            stack.close()
            yield from stream_rows(connection, query)
            _log.warning("Read %s row by row, which is slower. With ADBC: %s", query.origin, problem)
            return
        # The first connection would only idle through a long read.
        connection.close()
        try:
            with interrupted_by(statement.cancel):
                # `yield from` would close the reader while it may be being cancelled.
                for batch in reader:  # noqa: UP028
                    yield batch
            # This fails if the connection or the transaction did, so no cut stream passes for a whole one.
            _execute(session, "SELECT 1")
        except _ERRORS as error:
            cause = _DRIVER_PREAMBLE.sub("", str(error))
            raise sa.exc.DBAPIError(None, None, OSError(cause)) from None


def _with_plain_types(connection: sa.Connection, query: Query) -> Query:
    """Select only the source's columns, and cast only those that Arrow has no like of."""
    selected = {}
    for name, (given, type_id) in query.describe(connection).items():
        kind = query.source.columns[name]
        cast = "::float8" if kind == "number" and type_id == types["numeric"].oid else "::text"
        if any(types[plain].oid == type_id for plain in _SENT_AS_THEY_ARE[kind]):
            cast = ""
        # An infinite period is in no month.
        may_be_infinite = kind == "time" and name != "period" and not cast
        selected[name] = _FINITE.format(given) if may_be_infinite else f"{given}{cast}"
    return query.selecting(selected)


def _connect(stack: ExitStack, url: SecretStr, set_up: list[str]) -> adbc.AdbcConnection:
    parsed = parse_url(url)
    _, given = parsed.get_dialect()().create_connect_args(parsed)
    address = make_conninfo(**{**_CONNECTION_DEFAULTS, **given, "client_encoding": "UTF8"})
    database = stack.enter_context(adbc_driver_postgresql.connect(address))
    session = stack.enter_context(adbc.AdbcConnection(database))
    session.set_autocommit(False)
    for statement in set_up:
        _execute(session, statement)
    return session


def _execute(session: adbc.AdbcConnection, text: str) -> None:
    with adbc.AdbcStatement(session) as statement:
        statement.set_sql_query(text)
        statement.execute_update()
