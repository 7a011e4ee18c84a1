"""A session that cannot write, and that is given up if the warehouse takes too long."""

import hashlib
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import SecretStr

from pipelines.common.background import OutOfTimeError, fetch_within, interrupted_by
from pipelines.common.database import database_errors, describe_url, make_engine
from pipelines.common.errors import BandwatchError
from pipelines.inputs.warehouse.dialects import database_file
from pipelines.inputs.warehouse.queries import Query
from pipelines.settings.model import WarehouseSettings
from scoring.schema.periods import parse_duration

Item = TypeVar("Item")
READING = "read the warehouse"


def read_in_session(
    settings: WarehouseSettings, query: Query, read: Callable[[sa.Connection], Iterable[Item]]
) -> Iterator[Item]:
    """What `read` finds in a session for the query, which is given up after `warehouse.timeout`."""

    def items() -> Generator[Item, None, None]:
        with _read_only_session(settings.url, query) as connection, interrupted_by(_canceller(connection)):
            yield from read(connection)

    try:
        yield from fetch_within(parse_duration(settings.timeout).total_seconds(), items())
    except OutOfTimeError:
        # Not a TransientError: each further try would keep on-call waiting as long again.
        raise BandwatchError(
            f"The warehouse at {describe_url(settings.url)} did not finish answering within "
            f"{settings.timeout}. Look for a lock or a slow query there, or raise warehouse.timeout."
        ) from None


def _canceller(connection: sa.Connection) -> Callable[[], object]:
    """What stops the connection's query from another thread. Where nothing does, it is left to run."""
    driver: Any = connection.connection.driver_connection
    if not hasattr(driver, "thread_id"):
        return getattr(driver, "cancel_safe", None) or getattr(driver, "interrupt", lambda: None)

    def kill_on_mysql() -> None:
        with connection.engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {driver.thread_id():d}")

    return kill_on_mysql


@contextmanager
def _read_only_session(url: SecretStr, query: Query) -> Iterator[sa.Connection]:
    dialect, start, file = query.dialect, query.start, database_file(url)
    if file and not file.exists():
        fix = "Fill it with `bandwatch load FILE`, or set" if dialect.is_loadable else "Set"
        raise BandwatchError(f"The warehouse {file} does not exist. {fix} warehouse.url to your database.")
    arguments = dialect.connect_args | ((file and dialect.file_args) or {})
    arguments = {name: str(start.tzinfo) if value == "{zone}" else value for name, value in arguments.items()}
    with database_errors(READING, url), make_engine(url, connect_args=arguments).connect() as connection:
        if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
            driver.create_function("bandwatch_hash", -1, _hash_row, deterministic=True)
        for statement in dialect.set_up_at(start):
            connection.execute(sa.text(statement))
        yield connection


def _hash_row(*values: object) -> int:
    """SQLite has no hash function of its own."""
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=4).digest())
