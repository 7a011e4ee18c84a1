"""What the warehouse and the results store share: opening a database, filling it, and explaining failures."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv
from pydantic import SecretStr

from pipelines.common.errors import BandwatchError, TransientError, UsageError

_CONNECT_SECONDS = 10
_ROWS_PER_BATCH, _ROWS_PER_INSERT = 50_000, 100
# Drivers give no common type or code for these, so their words are matched.
_PASSING_TROUBLE = re.compile(
    r"connection (refused|reset|timeout|is (closed|lost|bad))|closed the connection|terminating connection"
    r"|system is (starting up|shutting down|in recovery|not yet accepting)|timed out|timeout expired"
    r"|lost connection|gone away|database is locked|deadlock|too many (clients|connections)"
    r"|consuming input failed|eof detected|no connection to the server|broken pipe"
    r"|conflict with recovery|temporary failure in name resolution"
    r"|no more connections allowed|query_wait_timeout|server conn crashed",
    re.IGNORECASE,
)
_UNREACHABLE = re.compile(
    r"connect|resolve host|host name|unable to open|access denied|not a (valid \w+ )?database", re.IGNORECASE
)
_EXTRAS = {"duckdb": "duckdb", "mysql": "mysql", "mariadb": "mysql"}


def parse_url(url: SecretStr) -> sa.URL:
    """The URL, with the driver that Bandwatch ships for its kind of database unless it names one."""
    try:
        parsed = sa.make_url(_with_password_escaped(url.get_secret_value()))
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError("A database URL cannot be read. Write it like postgresql://user@host/db.") from None
    drivers = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
    drivers |= {"mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
    return parsed.set(drivername=drivers.get(parsed.drivername, parsed.drivername))


def _with_password_escaped(url: str) -> str:
    """SQLAlchemy ends a password at its first @, and would show the rest as the host."""
    if not (login := re.fullmatch(r"([\w+]+://[^:/]*:)([^@]*(?:@[^/?]*)?)@(.*)", url, re.DOTALL)):
        return url
    start, password, place = login.groups()
    if "@" in re.sub(r"(/[^?]*)\?\w+=.*", r"\1", place) or re.search(r"/[^?]*\?\w+=", password):
        raise UsageError("It is unclear where a database URL's password ends. Write each other @ as %40.")
    return f"{start}{password.replace('@', '%40')}@{place}"


def describe_url(url: SecretStr) -> str:
    """Where a database is, without its password or parameters."""
    parsed = parse_url(url)
    place = sa.URL.create(parsed.get_backend_name(), parsed.username, None, parsed.host, parsed.port)
    return f"{place.render_as_string()}/{parsed.database or ''}"


def make_engine(url: SecretStr, **options: Any) -> sa.Engine:
    """An engine that keeps no idle connections, so that a restarted server leaves no stale ones."""
    parsed = parse_url(url)
    backend = parsed.get_backend_name()
    if backend == "postgresql" and "connect_timeout" not in parsed.query:
        parsed = parsed.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    if parsed.drivername == "postgresql+psycopg":
        # Behind a pooler such as PgBouncer, a prepared statement outlives its transaction's server session.
        options["connect_args"] = {"prepare_threshold": None, **options.get("connect_args", {})}
    try:
        return sa.create_engine(parsed, **{"poolclass": sa.NullPool, "hide_parameters": True, **options})
    except (sa.exc.NoSuchModuleError, ImportError):
        package = f"bandwatch[{_EXTRAS[backend]}]" if backend in _EXTRAS else "its SQLAlchemy dialect"
        raise UsageError(f"No driver for {parsed.drivername} is installed. Install {package}.") from None
    except AttributeError as error:
        raise UsageError(
            f"The dialect {parsed.drivername} does not work with SQLAlchemy {sa.__version__} ({error}). "
            "Install a newer release of it."
        ) from None


def insert_rows(connection: sa.Connection, table: str, rows: pa.Table) -> None:
    """Into PostgreSQL or SQLite, by each driver's fastest way."""
    target = f"{table} ({', '.join(map(connection.dialect.identifier_preparer.quote, rows.column_names))})"
    write = _copy if connection.dialect.name == "postgresql" else _insert
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        for batch in filter(len, rows.to_batches(_ROWS_PER_BATCH)):
            write(connection.connection.cursor(), target, batch)
    except driver_error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, driver_error) from None


def _copy(cursor: Any, target: str, rows: pa.RecordBatch) -> None:
    csv.write_csv(rows, text := io.BytesIO())
    with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv, HEADER, ENCODING 'UTF8')") as copy:
        copy.write(text.getvalue())


def _insert(cursor: Any, target: str, rows: pa.RecordBatch) -> None:
    """Many rows to a statement, which takes SQLite half the time of one each."""
    cells = np.column_stack([_as_objects(column) for column in rows])
    row, whole = f"({', '.join('?' * rows.num_columns)})", len(cells) - len(cells) % _ROWS_PER_INSERT
    for some, count in ((cells[:whole], _ROWS_PER_INSERT), (cells[whole:], 1)):
        if values := some.reshape(-1, count * rows.num_columns).tolist():
            cursor.executemany(f"INSERT INTO {target} VALUES {', '.join([row] * count)}", values)


def _as_objects(column: pa.Array) -> Any:
    """An empty cell goes as NaN, which SQLite stores as NULL, and the driver binds far quicker than None."""
    if pa.types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False).astype(object)
    coded = column.dictionary_encode()
    return np.array([*coded.dictionary.to_pylist(), np.nan], object)[coded.indices.fill_null(-1)]


def explain(what: str, url: SecretStr, error: BaseException) -> BandwatchError:
    """One message for a driver's error. `what` is such as `read the warehouse`."""
    cause = " ".join(str(getattr(error, "orig", None) or error).split("\n")[0].split())
    message = f"Cannot {what} at {describe_url(url)}: {cause.rstrip('.')}."
    if _UNREACHABLE.search(cause):
        message += " Check that the database is up and that its url in the settings is right."
    passing = getattr(error, "connection_invalidated", False) or _PASSING_TROUBLE.search(cause)
    return TransientError(message) if passing else BandwatchError(message)


@contextmanager
def database_errors(what: str, url: SecretStr) -> Iterator[None]:
    """Raise `explain`'s message in place of a database error, whose chain may hold the password."""
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        raise explain(what, url, error) from None
