"""The tables that people query. Only here are the main scope's rows kept apart from the others'."""

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from pipelines.common.database import insert_rows
from pipelines.store.parquet import filter_rows
from scoring.schema.columns import SCOPE

# The results whose SQL rows are those of each month's current revision.
SQL_TABLES = ("scorecards", "metrics", "probabilities", "trends", "slices", "leaderboard")
# For each result, the SQL table of its main scope and that of its other scopes. A dashboard that sums one of
# them must not count a band twice.
SQL_NAMES = {name: [name] for name in (*SQL_TABLES, "costs")} | {"cost_totals": ["scoped_cost_totals"]}
SQL_NAMES |= {name: [name, f"scoped_{name}"] for name in ("scorecards", "corrections")}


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
