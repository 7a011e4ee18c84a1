"""The tables that people query. Only here are the main scope's rows kept apart from the others'."""

import io

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pyarrow import csv

from pipelines.store.parquet import as_arrow, filter_rows
from scoring.schema.columns import SCOPE

# The results whose SQL rows are those of each month's current revision.
SQL_TABLES = ("scorecards", "metrics", "probabilities", "trends", "slices", "leaderboard")
# A result's main scope has a table by its name, and its other scopes may have `scoped_NAME`. A dashboard
# that sums one of them must not count a band twice.
WITH_MAIN_SCOPE = (*SQL_TABLES, "corrections", "costs")
WITH_OTHER_SCOPES = ("scorecards", "corrections", "cost_totals")
_ROWS_PER_INSERT = 20_000


def replace_sql_rows(
    connection: sa.Connection, name: str, frame: pd.DataFrame, revision: int, month: str | None = None
) -> None:
    """Put the frame in place of a result's SQL rows for the month, or of all its SQL rows."""
    rows, tables = as_arrow(frame).append_column("revision", pa.repeat(revision, len(frame))), {}
    if name in WITH_MAIN_SCOPE:
        unscoped = [column for column in rows.column_names if column not in SCOPE]
        tables[name] = filter_rows(rows, dict.fromkeys(SCOPE)).select(unscoped)
    if name in WITH_OTHER_SCOPES:
        tables[f"scoped_{name}"] = rows.filter(pc.or_(rows["lead"].is_valid(), rows["label"].is_valid()))
    for table, own in tables.items():
        stale = f"DELETE FROM {table}" + (" WHERE month = :month" if month else "")
        connection.execute(sa.text(stale), {"month": month})
        insert_rows(connection, table, own)


def insert_rows(connection: sa.Connection, table: str, rows: pa.Table) -> None:
    """There may be a row for each of 100,000 series, so they go in by each driver's fastest way."""
    target = f"{table} ({', '.join(map(connection.dialect.identifier_preparer.quote, rows.column_names))})"
    if connection.dialect.name == "sqlite":
        insert = f"INSERT INTO {target} VALUES ({', '.join('?' * rows.num_columns)})"
        for batch in filter(len, rows.to_batches(_ROWS_PER_INSERT)):
            connection.exec_driver_sql(insert, list(zip(*batch.to_pydict().values(), strict=True)))
    elif len(rows):
        csv.write_csv(rows, text := io.BytesIO())
        cursor, driver_error = connection.connection.cursor(), connection.dialect.loaded_dbapi.Error
        try:
            with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text.getvalue())
        except driver_error as error:
            raise sa.exc.DBAPIError.instance(None, None, error, driver_error) from None
