"""What differs between databases when reading: a session that cannot write, and the month's edges in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import SecretStr

from pipelines.common.database import database_errors, make_engine, parse_url
from pipelines.common.errors import BandwatchError
from pipelines.common.months import month_bounds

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


@contextmanager
def read_only_session(url: SecretStr, timezone: str) -> Iterator[sa.Connection]:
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


def query_bounds(dialect: str, month: str, timezone: str) -> dict[str, datetime | str]:
    """The values of :start and :end.

    They are the month's edges where the session is in the configured zone. Elsewhere they are wide enough
    for any kind of time column, and the reader trims the rows.
    """
    start, end = month_bounds(month, timezone)
    if dialect in ("postgresql", "duckdb"):
        return {"start": start.astimezone(UTC), "end": end.astimezone(UTC)}
    if dialect == "mysql":
        return {"start": min(_clock_readings(start)), "end": max(_clock_readings(end))}
    start, end = start.replace(tzinfo=None) - _MARGIN, end.replace(tzinfo=None) + _MARGIN
    if dialect == "sqlite":
        return {"start": start.date().isoformat(), "end": end.date().isoformat()}
    return {"start": start, "end": end}


def _clock_readings(instant: datetime) -> list[datetime]:
    return [time.replace(tzinfo=None) for time in (instant, instant.astimezone(UTC))]
