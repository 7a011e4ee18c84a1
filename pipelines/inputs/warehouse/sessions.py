"""What differs between databases when reading: a session that cannot write, and the month's edges in it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import SecretStr

from pipelines.common.background import OutOfTimeError, fetch_within, interrupted_by
from pipelines.common.database import database_errors, describe_url, make_engine, parse_url
from pipelines.common.errors import BandwatchError
from pipelines.settings.model import WarehouseSettings
from scoring.schema.rules import parse_duration

Item = TypeVar("Item")
READING = "read the warehouse"
_WAIT_FOR_A_LOAD_SECONDS = 60
# Two zones' clocks differ by at most 26 hours.
_MARGIN = timedelta(days=2)


def dialect_of(url: SecretStr) -> str:
    name = parse_url(url).get_backend_name()
    return "mysql" if name == "mariadb" else name


def database_file(url: SecretStr) -> Path | None:
    """The file of a database that lives in one."""
    name = parse_url(url).database
    in_a_file = dialect_of(url) in ("sqlite", "duckdb")
    return Path(name) if in_a_file and name and not name.startswith((":memory:", "file:", "md:")) else None


def read_in_session(
    settings: WarehouseSettings, timezone: str, read: Callable[[sa.Connection], Iterable[Item]]
) -> Iterator[Item]:
    """What `read` finds in a session of its own, which is given up after `warehouse.timeout` of waiting."""

    def items() -> Generator[Item, None, None]:
        with _read_only_session(settings.url, timezone) as connection, interrupted_by(_canceller(connection)):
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
def _read_only_session(url: SecretStr, timezone: str) -> Iterator[sa.Connection]:
    dialect, file = dialect_of(url), database_file(url)
    if file and not file.exists():
        fix = "Fill it with `bandwatch load FILE`, or set" if dialect == "sqlite" else "Set"
        raise BandwatchError(f"The warehouse {file} does not exist. {fix} warehouse.url to your database.")
    arguments: dict[str, Any] = {}
    if dialect == "sqlite":
        arguments = {"timeout": _WAIT_FOR_A_LOAD_SECONDS}
    elif dialect == "duckdb" and file:
        arguments = {"read_only": True}
    with database_errors(READING, url), make_engine(url, connect_args=arguments).connect() as connection:
        for statement in _set_up(dialect, timezone):
            connection.execute(statement)
        yield connection


def _set_up(dialect: str, timezone: str) -> list[sa.TextClause]:
    match dialect:
        case "postgresql":
            zone = sa.text("SELECT set_config('TimeZone', :zone, true)").bindparams(zone=timezone)
            return [sa.text("SET TRANSACTION READ ONLY"), zone]
        case "duckdb":
            return [sa.text("SET TimeZone = :zone").bindparams(zone=timezone)]
        case "mysql":
            # Few servers have zone names loaded, and only UTC tells the two halves of a repeated hour apart.
            return [sa.text("SET time_zone = '+00:00'"), sa.text("SET SESSION TRANSACTION READ ONLY")]
        case "sqlite":
            return [sa.text("PRAGMA query_only = ON")]
    return []


def query_bounds(dialect: str, start: datetime, end: datetime) -> dict[str, datetime | str]:
    """The values of :start and :end, for edges in the configured zone.

    They are those edges where the session is in the configured zone. Elsewhere they are wide enough
    for any kind of time column, and the reader trims the rows.
    """
    if dialect in ("postgresql", "duckdb"):
        return {"start": start.astimezone(UTC), "end": end.astimezone(UTC)}
    if dialect == "mysql":
        return {"start": min(_clock_readings(start)), "end": max(_clock_readings(end))}
    return exact_bounds(dialect, start - _MARGIN, end + _MARGIN)


def exact_bounds(dialect: str, start: datetime, end: datetime) -> dict[str, datetime | str]:
    """For rows that cannot be trimmed, such as labels: the edges, on the clock of the configured zone."""
    if dialect in ("postgresql", "duckdb"):
        return query_bounds(dialect, start, end)
    start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    # BigQuery compares text with a TIMESTAMP, a DATETIME or a DATE, but no DATETIME with a TIMESTAMP.
    if dialect in ("sqlite", "bigquery"):
        return {"start": start.date().isoformat(), "end": end.date().isoformat()}
    return {"start": start, "end": end}


def _clock_readings(instant: datetime) -> list[datetime]:
    return [time.replace(tzinfo=None) for time in (instant, instant.astimezone(UTC))]
