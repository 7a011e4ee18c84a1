"""The tables that people query. Only here are the main scope's rows kept apart from the others'."""

import io

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pyarrow import csv

from pipelines.store.parquet import filter_rows
from scoring.schema.columns import SCOPE

# The results whose SQL rows are those of each month's current revision.
SQL_TABLES = ("scorecards", "metrics", "probabilities", "trends", "slices", "leaderboard")
# For each result, the SQL table of its main scope and that of its other scopes. A dashboard that sums one of
# them must not count a band twice.
SQL_NAMES = {name: [name] for name in (*SQL_TABLES, "costs")} | {"cost_totals": ["scoped_cost_totals"]}
SQL_NAMES |= {name: [name, f"scoped_{name}"] for name in ("scorecards", "corrections")}
_ROWS_PER_INSERT = 20_000


def replace_sql_rows(connection: sa.Connection, name: str, rows: pa.Table, revision: int, month: str) -> None:
    """Put `rows` in place of a result's SQL rows for the month. Only one month's corrections are kept."""
    for table in SQL_NAMES[name]:
        stale = f"DELETE FROM {table}" + ("" if name == "corrections" else " WHERE month = :month")
        connection.execute(sa.text(stale), {"month": month})
        if table == name:
            own = filter_rows(rows, dict.fromkeys(SCOPE)).drop_columns(list({*SCOPE} & {*rows.column_names}))
        else:
            own = rows.filter(pc.or_(rows["lead"].is_valid(), rows["label"].is_valid()))
        insert_rows(connection, table, own.append_column("revision", pa.repeat(revision, len(own))))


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
