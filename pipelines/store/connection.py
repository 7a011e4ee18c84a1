"""Transactions and locks on the results database, alike on PostgreSQL and SQLite."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from pipelines.common.database import database_errors, describe_url, make_engine, parse_url
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.model import ResultsSettings

_SQLITE_WAIT_SECONDS = 120
# By default the server takes two hours to notice a machine that vanished, and keeps its locks that long.
_KEEPALIVES = {"tcp_keepalives_idle": "60", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "6"}
# A transaction idles while it holds a lock for other work, such as sending alerts.
_SET_UP = """
SELECT set_config('idle_in_transaction_session_timeout', '0', true),
    set_config('search_path', coalesce(quote_ident(:schema), current_setting('search_path')), true)
"""

_MAY_WRITE = """
SELECT current_setting('transaction_read_only') = 'off' AND coalesce(
    has_table_privilege(to_regclass(:table), 'INSERT'),
    (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace
     WHERE nspname = coalesce(CAST(:schema AS text), current_schema())),
    has_database_privilege(current_database(), 'CREATE')
)
"""
# The connection that `one_connection` holds in this thread, and the database that it is to.
_held = threading.local()


class Database:
    """Holds no connection between calls. Every lock ends with the process that holds it."""

    def __init__(self, settings: ResultsSettings) -> None:
        self._url = settings.url
        self.schema = settings.schema_name

    def __str__(self) -> str:
        return describe_url(self._url)

    @cached_property
    def file(self) -> Path | None:
        """SQLite's file, or None on PostgreSQL."""
        url = parse_url(self._url)
        if url.get_backend_name() == "postgresql":
            return None
        if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            raise UsageError(f"results.url must name PostgreSQL or a SQLite file, not {self}.")
        if self.schema:
            raise UsageError("results.schema needs PostgreSQL. SQLite has no schemas, so leave it out.")
        return Path(str(url.database))

    @property
    def is_missing_file(self) -> bool:
        """Connecting would create SQLite's file, so a reader asks this first."""
        return bool(self.file and not self.file.exists())

    @cached_property
    def _engine(self) -> sa.Engine:
        if not self.file:
            # At a stricter level, a transaction that waited for a lock would not see what its holder wrote.
            return make_engine(self._url, isolation_level="READ COMMITTED")
        # The driver's own transactions leave out reads and changes to the schema, so they are begun by hand.
        return make_engine(self._url, connect_args={"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None})

    def _connect(self) -> AbstractContextManager[sa.Connection]:
        database, connection = getattr(_held, "to", (None, None))
        return nullcontext(connection) if database is self and connection else self._engine.connect()

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """For many short transactions in a row, which would spend most of their time connecting.

        One that is inside another becomes part of it, so take a `lock` before this.
        """
        if getattr(_held, "to", None):
            yield
            return
        with (
            database_errors("read the results store", self._url),
            nullcontext() if self.is_missing_file else self._engine.connect() as connection,
        ):
            _held.to = self, connection
            try:
                yield
            finally:
                del _held.to

    @contextmanager
    def _begin(self, what: str, on_sqlite: str) -> Iterator[sa.Connection]:
        with database_errors(what, self._url), self._connect() as connection:
            if connection.in_transaction():
                with connection.begin_nested():
                    yield connection
                return
            with connection.begin():
                if self.file:
                    connection.exec_driver_sql(on_sqlite)
                else:
                    connection.execute(sa.text(_SET_UP), {"schema": self.schema})
                yield connection

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self._begin("read the results store", "BEGIN")

    @contextmanager
    def transaction(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """Write all or nothing. Transactions that name the same `lock` take turns."""
        self._make_folder()
        with self._begin("write to the results store", "BEGIN IMMEDIATE") as connection:
            if lock and not self.file:
                connection.execute(
                    sa.select(*(sa.func.set_config(*one, True) for one in _KEEPALIVES.items()))
                )
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(self._lock_number(lock))))
            yield connection

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Take turns with other processes across several transactions."""
        if self.file:
            self._make_folder()
            with FileLock(f"{self.file}.{self._lock_number(name):x}.lock"):
                yield
        else:
            with self.transaction(name):
                yield

    def may_write(self, table: str) -> bool:
        """Whether this login may write to `table`, or create it if it is missing. Writes nothing."""
        if self.file:
            return os.access(next(path for path in (self.file, *self.file.parents) if path.exists()), os.W_OK)
        with self.reading() as connection:
            return bool(connection.scalar(sa.text(_MAY_WRITE), {"table": table, "schema": self.schema}))

    def _lock_number(self, name: str) -> int:
        return int(hashlib.sha256(f"bandwatch/{self.schema}/{name}".encode()).hexdigest()[:15], 16)

    def _make_folder(self) -> None:
        try:
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BandwatchError(f"Cannot create the results store at {self}: {error.strerror}.") from None
