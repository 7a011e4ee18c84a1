"""MariaDB and MySQL hand over a TIMESTAMP, and anything computed from one, on the session's clock."""

from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from pipelines.common.errors import BandwatchError
from pipelines.inputs.warehouse.checksums import sum_days
from pipelines.inputs.warehouse.queries import Query

_TIMESTAMP = 7
# A local time would not tell the two halves of a repeated hour apart.
_IN_UTC = "CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({}) SECOND, 'Z')"


def select_instants(connection: sa.Connection, query: Query) -> Query:
    """The query with its TIMESTAMP columns as text in UTC."""
    columns = query.describe(connection).items()
    return query.selecting(
        {name: _IN_UTC.format(sql) if kind == _TIMESTAMP else sql for name, (sql, kind) in columns}
    )


def check_fixed_offset(connection: sa.Connection, query: Query) -> None:
    """Refuse a query whose rows depend on the session's clock, if that misses a change of the clocks."""
    start, end = query.start, query.end
    days = [start + timedelta(days=number) for number in range(-1, (end - start).days + 1)]
    other = next((day for day in days[1:] if day.utcoffset() != start.utcoffset()), None)
    if not other or connection.scalar(sa.text("SELECT @@time_zone")) == str(start.tzinfo):
        return
    # The offset decides which rows the edges take in, so they are moved away from the days that count.
    wider, answers = replace(query, start=start - timedelta(days=3), end=end + timedelta(days=3)), []
    for offset_of in (other, start):
        connection.execute(sa.text(query.dialect.set_up_at(offset_of)[0]))
        answers.append(sum_days(connection, wider).checksums.items())
    if {day for day, _ in answers[0] ^ answers[1]} & {f"{day:%Y-%m-%d}" for day in days}:
        raise BandwatchError(
            f"The clocks of {start.tzinfo} change in this month, and {query.origin} computes with a "
            "TIMESTAMP on a server that does not know that zone. Load the server's time zone tables with "
            "mariadb-tzinfo-to-sql, or select the column as it is and set scoring.aggregate."
        )
