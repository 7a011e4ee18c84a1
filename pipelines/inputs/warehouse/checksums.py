"""The one small aggregate that tells which days of a month have changed, and the query for those days.

A day's checksum is its number of rows and the sum of their hashes. A hash takes in the whole row, so the
sum changes when a value is corrected, and also when two rows swap theirs.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from pipelines.inputs.snapshots.days import DAY, HASH, Checksum
from pipelines.inputs.warehouse.dialects import Dialect
from pipelines.inputs.warehouse.queries import Query

# Outcomes have no period, so all of them count as one day's.
_NO_PERIOD = "'1970-01-01'"


def add_hashes(connection: sa.Connection, dialect: Dialect, query: Query, bounds: Mapping[str, Any]) -> Query:
    """The query with two more columns: each row's day and its hash."""
    if not dialect.row_hash:
        raise ValueError(f"Bandwatch knows no hash function of {dialect.name}.")
    columns = {name: column.sql for name, column in query.describe(connection, bounds).items()}
    text = " || '|' || ".join(f"COALESCE(CAST({column} AS VARCHAR), '')" for column in columns.values())
    columns[HASH] = dialect.row_hash.format(columns=", ".join(columns.values()), text=text)
    columns[DAY] = dialect.day.format(columns.get("period", _NO_PERIOD))
    source = replace(query.source, columns={**query.source.columns, DAY: "text", HASH: "number"})
    return replace(query.selecting(columns), source=source)


def sum_days(connection: sa.Connection, hashed: Query, bounds: Mapping[str, Any]) -> dict[str, Checksum]:
    """Each day's checksum. Raises ValueError if a period does not begin with a date."""
    totals = hashed.wrapped(f"{DAY}, count(*), sum({HASH})", f"WHERE {DAY} IS NOT NULL GROUP BY {DAY}")
    found = {str(day): (rows, int(total)) for day, rows, total in connection.execute(totals.bound_to(bounds))}
    # A day goes into SQL and into a file's name.
    if not all(re.fullmatch(r"\d{4}-\d\d-\d\d", day) for day in found):
        raise ValueError("Not every period begins with a date such as 2026-03-01.")
    return dict(sorted(found.items()))


def select_days(dialect: Dialect, hashed: Query, days: Iterable[str]) -> Query:
    """:start and :end stay the month's, since a user's query may give other rows for a narrower range."""
    listed = ", ".join(dialect.day.format(f"'{day}'") for day in days)
    return hashed.wrapped("*", f"WHERE {DAY} IN ({listed})")
