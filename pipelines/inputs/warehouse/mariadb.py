"""MariaDB and MySQL hand over a TIMESTAMP, and anything computed from one, on the session's clock."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from pipelines.common.errors import BandwatchError
from pipelines.inputs.warehouse.checksums import add_hashes, sum_days
from pipelines.inputs.warehouse.dialects import Dialect
from pipelines.inputs.warehouse.queries import Query

_TIMESTAMP = 7
# A local time would not tell the two halves of a repeated hour apart.
_IN_UTC = "CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({}) SECOND, 'Z')"


def select_instants(connection: sa.Connection, query: Query, bounds: Mapping[str, Any]) -> Query:
    """The query with its TIMESTAMP columns as text in UTC."""
    columns = query.describe(connection, bounds).items()
    return query.selecting(
        {name: _IN_UTC.format(sql) if kind == _TIMESTAMP else sql for name, (sql, kind) in columns}
    )


def check_fixed_offset(
    connection: sa.Connection, dialect: Dialect, query: Query, start: datetime, end: datetime
) -> None:
    """Refuse a query whose rows depend on the session's clock, if that misses a change of the clocks."""
    days = [start + timedelta(days=number) for number in range(-1, (end - start).days + 1)]
    other = next((day for day in days[1:] if day.utcoffset() != start.utcoffset()), None)
    if not other or connection.scalar(sa.text("SELECT @@time_zone")) == str(start.tzinfo):
        return
    # The offset decides which rows the edges take in, so they are moved away from the days that count.
    bounds, answers = dialect.bounds(start - timedelta(days=3), end + timedelta(days=3)), []
    hashed = add_hashes(connection, dialect, query, bounds)
    for offset_of in (other, start):
        connection.execute(sa.text(dialect.set_up_at(offset_of)[0]))
        answers.append(sum_days(connection, hashed, bounds).items())
    if {day for day, _ in answers[0] ^ answers[1]} & {f"{day:%Y-%m-%d}" for day in days}:
        raise BandwatchError(
            f"The clocks of {start.tzinfo} change in this month, and {query.origin} computes with a "
            "TIMESTAMP on a server that does not know that zone. Load the server's time zone tables with "
            "mariadb-tzinfo-to-sql, or select the column as it is and set scoring.aggregate."
        )
