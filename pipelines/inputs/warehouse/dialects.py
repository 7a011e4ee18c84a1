"""What differs between databases. To support one better, add a row to `_DIALECTS`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from pipelines.common.database import parse_url

Edges = tuple[datetime, datetime]


def _in_utc(edge: datetime) -> datetime:
    return edge.astimezone(UTC)


def _on_the_clock(edge: datetime) -> datetime:
    return edge.replace(tzinfo=None)


def _as_date_text(edge: datetime) -> str:
    return edge.date().isoformat()


def _for_any_zone(start: datetime, end: datetime) -> Edges:
    """Two zones' clocks differ by at most 26 hours."""
    return start - timedelta(days=2), end + timedelta(days=2)


def _for_local_or_utc(start: datetime, end: datetime) -> Edges:
    return min(start, _in_utc(start), key=_on_the_clock), max(end, _in_utc(end), key=_on_the_clock)


@dataclass(frozen=True)
class Dialect:
    """How one kind of database is read.

    Attributes:
        set_up: Statements that make a session read-only and set its zone. `:zone` is the configured one.
        parameter: An edge of the month as the value of `:start` or `:end`.
        widen: Edges that hold the month in any kind of time column. None if the session is in our zone.
        connect_args: For its driver. `file_args` join them where the database is a file, if it can be one.
    """

    name: str
    set_up: tuple[str, ...] = ()
    parameter: Callable[[datetime], datetime | str] = _on_the_clock
    widen: Callable[[datetime, datetime], Edges] | None = _for_any_zone
    connect_args: dict[str, Any] = field(default_factory=dict)
    file_args: dict[str, Any] | None = None
    is_loadable: bool = False

    def bounds(self, start: datetime, end: datetime, exact: bool = False) -> dict[str, datetime | str]:
        """The values of :start and :end. Unless `exact`, they may be wider, and the reader trims the rows."""
        if self.widen and not exact:
            start, end = self.widen(start, end)
        return {"start": self.parameter(start), "end": self.parameter(end)}


_DIALECTS = (
    Dialect(
        "postgresql",
        ("SET TRANSACTION READ ONLY", "SELECT set_config('TimeZone', :zone, true)"),
        _in_utc,
        widen=None,
        is_loadable=True,
    ),
    Dialect("duckdb", ("SET TimeZone = :zone",), _in_utc, widen=None, file_args={"read_only": True}),
    # Few servers have zone names loaded, and only UTC tells the two halves of a repeated hour apart.
    Dialect(
        "mysql", ("SET time_zone = '+00:00'", "SET SESSION TRANSACTION READ ONLY"), widen=_for_local_or_utc
    ),
    # It waits a minute for a load to end.
    Dialect(
        "sqlite",
        ("PRAGMA query_only = ON",),
        _as_date_text,
        connect_args={"timeout": 60},
        file_args={},
        is_loadable=True,
    ),
    # BigQuery compares text with a TIMESTAMP, a DATETIME or a DATE, but no DATETIME with a TIMESTAMP.
    Dialect("bigquery", parameter=_as_date_text),
)


def dialect_of(url: SecretStr) -> Dialect:
    name = parse_url(url).get_backend_name().replace("mariadb", "mysql")
    return next((dialect for dialect in _DIALECTS if dialect.name == name), Dialect(name))


def database_file(url: SecretStr) -> Path | None:
    """The file of a database that lives in one."""
    name = parse_url(url).database
    if dialect_of(url).file_args is None or not name or name.startswith((":memory:", "file:", "md:")):
        return None
    return Path(name)
