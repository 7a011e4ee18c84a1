"""Transactions and locks on the results database, alike on PostgreSQL and SQLite."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from pipelines.common.database import database_errors, describe_url, make_engine, parse_url
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.settings.model import ResultsSettings

_SQLITE_WAIT_SECONDS = 120
# A transaction idles while it holds a lock for other work, such as sending alerts. By default the server
# takes two hours to notice a machine that vanished, and keeps its locks that long. A null lock is none.
_SET_UP = sa.text("""
SELECT set_config('search_path', coalesce(quote_ident(:schema), current_setting('search_path')), true),
    set_config('idle_in_transaction_session_timeout', '0', true),
    set_config('tcp_keepalives_idle', '60', true), set_config('tcp_keepalives_interval', '10', true),
    set_config('tcp_keepalives_count', '6', true), pg_advisory_xact_lock(CAST(:lock AS bigint))
""")
_MAY_WRITE = """
SELECT current_setting('transaction_read_only') = 'off' AND coalesce(
    has_table_privilege(to_regclass(:table), 'INSERT'),
    (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace
     WHERE nspname = coalesce(CAST(:schema AS text), current_schema())),
    has_database_privilege(current_database(), 'CREATE')
)
"""


class Database:
    """What a thread does inside a transaction is part of it. A lock ends with the process that holds it."""

    def __init__(self, settings: ResultsSettings) -> None:
        self._url, self.schema, self._thread = settings.url, settings.schema_name, threading.local()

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

    @property
    def in_transaction(self) -> bool:
        return bool((held := getattr(self._thread, "connection", None)) and held.in_transaction())

    def fetch(self, query: sa.Executable | str, values: Any = None) -> Sequence[sa.Row]:
        with self.reading() as connection:
            return connection.execute(sa.text(query) if isinstance(query, str) else query, values).all()

    def write(self, statement: sa.Executable | str, values: Any = None) -> None:
        """Run the statement once, or for each of a list of `values`, which may be empty."""
        if values != []:
            with self.transaction() as connection:
                connection.execute(sa.text(statement) if isinstance(statement, str) else statement, values)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self._begin("read", "BEGIN")

    @contextmanager
    def transaction(self, lock: str | None = None, wait: bool = True) -> Iterator[sa.Connection]:
        """Write all or nothing. Those that name the same `lock` take turns, and on SQLite all do."""
        # SQLite's own wait gives up after a while, and is deaf to Ctrl-C until then.
        turn = self.lock("write", wait) if self.file and not self.in_transaction else nullcontext()
        with turn, self._begin("write to", "BEGIN IMMEDIATE", lock) as connection:
            yield connection

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[None]:
        """Take turns with other processes across several transactions. Only on SQLite can it not `wait`."""
        if not self.file:
            with database_errors("lock the results store", self._url), self._engine.begin() as connection:
                connection.execute(_SET_UP, {"schema": self.schema, "lock": self._lock_number(name)})
                yield
            return
        try:
            held = FileLock(f"{self.file}.{self._lock_number(name):x}.lock").acquire(blocking=wait)
        except OSError as error:
            raise BandwatchError(f"Cannot write to the results store at {self}: {error.strerror}.") from None
        with held:
            yield

    def one_connection(self) -> AbstractContextManager[object]:
        """For many short transactions in a row, which would spend most of their time connecting."""
        return nullcontext() if self.is_missing_file else self._connect("read")

    def may_write(self, table: str) -> bool:
        """Whether this login may write to `table`, or create it if it is missing. Writes nothing."""
        if self.file:
            return os.access(next(path for path in (self.file, *self.file.parents) if path.exists()), os.W_OK)
        return bool(self.fetch(_MAY_WRITE, {"table": table, "schema": self.schema})[0][0])

    @cached_property
    def _engine(self) -> sa.Engine:
        if not self.file:
            # At a stricter level, a transaction that waited for a lock would not see what its holder wrote.
            return make_engine(self._url, isolation_level="READ COMMITTED")
        # The driver's own transactions leave out reads and changes to the schema, so they are begun by hand.
        return make_engine(self._url, connect_args={"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None})

    @contextmanager
    def _connect(self, verb: str) -> Iterator[sa.Connection]:
        held = getattr(self._thread, "connection", None)
        with database_errors(f"{verb} the results store", self._url):
            try:
                with nullcontext(held) if held else self._engine.connect() as connection:
                    self._thread.connection = connection
                    yield connection
            finally:
                self._thread.connection = held

    @contextmanager
    def _begin(self, verb: str, on_sqlite: str, lock: str | None = None) -> Iterator[sa.Connection]:
        is_inner = self.in_transaction
        with self._connect(verb) as connection, nullcontext() if is_inner else connection.begin():
            if self.file and not is_inner:
                connection.exec_driver_sql(on_sqlite)
            elif not is_inner:
                connection.execute(_SET_UP, {"schema": self.schema, "lock": self._lock_number(lock)})
            yield connection

    def _lock_number(self, name: str | None) -> int | None:
        digest = hashlib.sha256(f"bandwatch/{self.schema}/{name}".encode()).hexdigest()
        return int(digest[:15], 16) if name else None
