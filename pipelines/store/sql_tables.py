"""The tables that people query. Only here are the main scope's rows kept apart from the others'."""

import io

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pyarrow import csv

from pipelines.store.parquet import as_arrow
from scoring.schema.selection import in_other_scopes, in_scope, without_scope

# For each result, the SQL table of its main scope and that of its other scopes. A dashboard that sums
# one of them must not count a band twice.
SQL_NAMES = {
    "scorecards": ("scorecards", "scoped_scorecards"),
    "metrics": ("metrics", None),
    "probabilities": ("probabilities", None),
    "trends": ("trends", None),
    "slices": ("slices", None),
    "leaderboard": ("leaderboard", None),
    "corrections": ("corrections", "scoped_corrections"),
    "costs": ("costs", None),
    "cost_totals": (None, "scoped_cost_totals"),
}
_ROWS_PER_INSERT = 20_000


def replace_sql_rows(
    connection: sa.Connection, name: str, rows: pd.DataFrame, revision: int, month: str | None = None
) -> None:
    """Put `rows` in place of a result's SQL rows for the month, or of all its SQL rows."""
    main, others = SQL_NAMES[name]
    for table in filter(None, (main, others)):
        stale = sa.delete(sa.table(table, sa.column("month")))
        connection.execute(stale.filter_by(month=month) if month else stale)
        if len(rows):
            own = as_arrow(without_scope(in_scope(rows)) if table == main else in_other_scopes(rows))
            insert_rows(connection, table, own.append_column("revision", pa.repeat(revision, len(own))))


def insert_rows(connection: sa.Connection, table: str, rows: pa.Table) -> None:
    """There may be a row for each of 100,000 series, so they go in by each driver's fastest way."""
    target = f"{table} ({', '.join(map(connection.dialect.identifier_preparer.quote, rows.column_names))})"
    if connection.dialect.name == "sqlite":
        insert = f"INSERT INTO {target} VALUES ({', '.join('?' * rows.num_columns)})"
        for batch in filter(len, rows.to_batches(_ROWS_PER_INSERT)):
            connection.exec_driver_sql(insert, list(zip(*batch.to_pydict().values(), strict=True)))
        return
    csv.write_csv(rows, text := io.BytesIO())
    try:
        with connection.connection.cursor().copy(f"COPY {target} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text.getvalue())
    except connection.dialect.loaded_dbapi.Error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, connection.dialect.loaded_dbapi.Error) from None
