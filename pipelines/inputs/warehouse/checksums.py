"""The one small aggregate that tells which days of a month have changed, and the query for those days.

A day's checksum is its number of rows and the sum of their hashes. A hash takes in the whole row, so the
sum changes when a value is corrected, and also when two rows swap theirs.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from pipelines.inputs.snapshots.days import DAY, HASH, Checksum
from pipelines.inputs.warehouse.queries import Query

# Outcomes have no period, so all of them count as one day's.
_NO_PERIOD = "'1970-01-01'"


class Days(NamedTuple):
    """A query with two more columns, each row's day and its hash, and the checksum of each of its days."""

    hashed: Query
    checksums: dict[str, Checksum]


class NoChecksumsError(Exception):
    """The database cannot work out checksums for a query. Its rows may still be readable."""


def sum_days(connection: sa.Connection, query: Query) -> Days:
    """Raises ValueError if the database has no hash function, or a period does not begin with a date."""
    if not (dialect := query.dialect).row_hash:
        raise ValueError(f"Bandwatch knows no hash function of {dialect.name}.")
    columns = {name: column.sql for name, column in query.describe(connection).items()}
    text = " || '|' || ".join(f"COALESCE(CAST({column} AS VARCHAR), '')" for column in columns.values())
    columns[HASH] = dialect.row_hash.format(columns=", ".join(columns.values()), text=text)
    columns[DAY] = dialect.day.format(columns.get("period", _NO_PERIOD))
    source = replace(query.source, columns={**query.source.columns, DAY: "text", HASH: "number"})
    hashed = replace(query.selecting(columns), source=source)
    totals = hashed.wrapped(f"{DAY}, count(*), sum({HASH})", f"WHERE {DAY} IS NOT NULL GROUP BY {DAY}")
    found = {str(day): (rows, int(total)) for day, rows, total in connection.execute(totals.statement)}
    # A day goes into SQL and into a file's name.
    if not all(re.fullmatch(r"\d{4}-\d\d-\d\d", day) for day in found):
        raise ValueError("Not every period begins with a date such as 2026-03-01.")
    return Days(hashed, dict(sorted(found.items())))


def select_days(hashed: Query, days: Iterable[str]) -> Query:
    """:start and :end stay the month's, since a user's query may give other rows for a narrower range."""
    listed = ", ".join(hashed.dialect.day.format(f"'{day}'") for day in days)
    return hashed.wrapped("*", f"WHERE {DAY} IN ({listed})")
