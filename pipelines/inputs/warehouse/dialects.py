"""What differs between databases. To support one better, add a row to `_DIALECTS`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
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
    """BigQuery and ClickHouse compare this, and nothing else, with every kind of date and time."""
    return edge.date().isoformat()


def _for_any_zone(start: datetime, end: datetime) -> Edges:
    """Two zones' clocks differ by at most 26 hours."""
    return start - timedelta(days=2), end + timedelta(days=2)


def _for_a_fixed_offset(start: datetime, end: datetime) -> Edges:
    """The session's clock may keep the start's offset after the zone's has gone back."""
    return start, max(end, end.astimezone(timezone(start.utcoffset() or timedelta())), key=_on_the_clock)


@dataclass(frozen=True)
class Dialect:
    """How one kind of database is read.

    Attributes:
        set_up: Statements that make a session read-only and put it in the configured `{zone}`.
        row_hash: SQL for 32 well-mixed bits of a row's `{columns}`, or of their joined `{text}`. Without it,
            a month cannot be checked but by reading it.
        day: SQL for the date of a time, as a date or as ISO text.
        parameter: An edge of the month as the value of `:start` or `:end`.
        widen: Edges that hold the month in any kind of time column. None if the session's zone sees to that.
        connect_args: For its driver, with the `{zone}`. `file_args` join them where the database is a file.
    """

    name: str
    set_up: tuple[str, ...] = ()
    row_hash: str | None = None
    day: str = "CAST({} AS DATE)"
    parameter: Callable[[datetime], datetime | str] = _on_the_clock
    widen: Callable[[datetime, datetime], Edges] | None = _for_any_zone
    connect_args: dict[str, Any] = field(default_factory=dict)
    file_args: dict[str, Any] | None = None
    is_loadable: bool = False

    def last_day_before(self, end: datetime) -> str:
        """The latest `day` that a time before `end` can have."""
        return _as_date_text(end + timedelta(days=2 if self.widen else 0, microseconds=-1))

    def set_up_at(self, start: datetime) -> list[str]:
        """The statements that open a session for reading from `start` on, in its zone."""
        return [each.format(zone=start.tzinfo, offset=start.isoformat()[-6:]) for each in self.set_up]


_DIALECTS = (
    Dialect(
        "postgresql",
        (
            "SET TRANSACTION READ ONLY",
            # The session idles while its rows are written out. And with fewer digits, a small correction
            # would be hashed as the same text.
            "SELECT set_config('TimeZone', '{zone}', true), set_config('extra_float_digits', '3', true), "
            "set_config('idle_in_transaction_session_timeout', '0', true)",
        ),
        "hashtextextended(CAST(ROW({columns}) AS text), 0) >> 32",
        "to_char(CAST({} AS timestamptz), 'YYYY-MM-DD')",
        _in_utc,
        widen=None,
        is_loadable=True,
    ),
    Dialect(
        "duckdb",
        ("SET TimeZone = '{zone}'",),
        # The inner hash takes in its last column without mixing it.
        "hash(hash({columns})) >> 32",
        "CAST(CAST({} AS timestamptz) AS date)",
        _in_utc,
        widen=None,
        file_args={"read_only": True},
    ),
    Dialect(
        "mysql",
        (
            # Many servers have no zone names loaded.
            "SET time_zone = IF(CONVERT_TZ(NOW(), '+00:00', '{zone}') IS NULL, '{offset}', '{zone}')",
            "SET SESSION TRANSACTION READ ONLY",
        ),
        "CAST(CONV(LEFT(MD5(JSON_ARRAY({columns})), 8), 16, 10) AS SIGNED)",
        "LEFT({}, 10)",
        widen=_for_a_fixed_offset,
    ),
    Dialect(
        "sqlite",
        ("PRAGMA query_only = ON",),
        "bandwatch_hash({columns})",
        "substr({}, 1, 10)",
        _as_date_text,
        # It waits a minute for a load to end.
        connect_args={"timeout": 60},
        file_args={},
        is_loadable=True,
    ),
    Dialect(
        "clickhousedb",
        row_hash="toUInt32(sipHash64(toString(tuple({columns}))))",
        day="left(toString({}), 10)",
        parameter=_as_date_text,
        # The zone goes with each request, since they may reach different replicas. And by default the
        # driver hands over a time in UTC without saying so.
        connect_args={"ch_session_timezone": "{zone}", "tz_mode": "aware"},
    ),
    Dialect("trino", ("SET TIME ZONE '{zone}'",), "from_big_endian_32(substr(md5(to_utf8({text})), 1, 4))"),
    Dialect("snowflake", ("ALTER SESSION SET TIMEZONE = '{zone}'",), "HASH(HASH({columns})) % 4294967296"),
    Dialect("databricks", ("SET TIME ZONE '{zone}'",), "hash(to_json(struct({columns})))"),
    Dialect(
        "redshift",
        ("SET timezone TO '{zone}'", "SET extra_float_digits TO 2"),
        "STRTOL(LEFT(MD5({text}), 8), 16)",
    ),
    Dialect(
        "mssql",
        row_hash="CAST(SUBSTRING(HASHBYTES('MD5', (SELECT {columns} FOR JSON PATH)), 1, 4) AS bigint)",
    ),
    Dialect(
        "bigquery",
        row_hash="FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({columns}))) >> 32",
        parameter=_as_date_text,
    ),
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
