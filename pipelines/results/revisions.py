"""How a month's tables are kept: every revision whole, as Parquet, and the current one also as SQL rows."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from scoring.schema.tables import COLUMNS, NUMBER, Tables, conform

# The tables that people query.
SQL_TABLES = ("scorecards", "metrics", "probabilities", "trends")

REVISIONS = sa.table(
    "revisions",
    sa.column("month"),
    sa.column("revision"),
    sa.column("scored_at", sa.DateTime(timezone=True)),
    *map(sa.column, ["fingerprint", "settings", "timezone", "code_version"]),
)
_PARQUET = sa.table(
    "revision_tables", *map(sa.column, ["month", "revision", "name"]), sa.column("parquet", sa.LargeBinary)
)


def current_revisions(connection: sa.Connection) -> dict[str, int]:
    """Each scored month's newest revision, oldest month first."""
    newest = sa.select(REVISIONS.c.month, sa.func.max(REVISIONS.c.revision)).group_by(REVISIONS.c.month)
    return dict(sorted(connection.execute(newest).all()))


def read_table(connection: sa.Connection, name: str, revisions: dict[str, int]) -> pd.DataFrame:
    """A table's rows for the given revision of each given month."""
    wanted = sa.tuple_(_PARQUET.c.month, _PARQUET.c.revision).in_(list(revisions.items()))
    query = sa.select(_PARQUET.c.parquet).where(_PARQUET.c.name == name, wanted).order_by(_PARQUET.c.month)
    parts = [_from_parquet(content) for content in connection.scalars(query)]
    if not parts:
        return conform(name)
    return conform(name, pa.concat_tables(parts, promote_options="permissive").to_pandas(use_threads=False))


def _from_parquet(content: bytes) -> pa.Table:
    # Most tables are small, and starting threads would take longer than reading them.
    return pq.ParquetFile(pa.BufferReader(content), pre_buffer=False).read(use_threads=False)


def write_tables(connection: sa.Connection, month: str, revision: int, tables: Tables) -> None:
    """Store some tables of the month's current revision, in place of any it had."""
    for name, frame in tables.items():
        content = io.BytesIO()
        rows = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        pq.write_table(rows, content, compression="zstd", write_statistics=False)
        key = {"month": month, "revision": revision, "name": name}
        connection.execute(sa.delete(_PARQUET).filter_by(**key))
        connection.execute(sa.insert(_PARQUET).values(**key, parquet=content.getvalue()))
        if name in SQL_TABLES:
            table = sa.table(name, *map(sa.column, [*COLUMNS[name], "revision"]))
            connection.execute(sa.delete(table).filter_by(month=month))
            if len(rows):
                connection.execute(
                    sa.insert(table), [{**row, "revision": revision} for row in rows.to_pylist()]
                )


def same_results(connection: sa.Connection, month: str, revision: int, tables: Tables) -> bool:
    """Sums of floats may differ in their last digits, as when the batch size has changed."""
    for name, frame in tables.items():
        stored = read_table(connection, name, {month: revision})
        floats = [column for column, kind in COLUMNS[name].items() if kind == NUMBER]
        if not stored.drop(columns=floats).equals(frame.drop(columns=floats)):
            return False
        if not np.allclose(stored[floats], frame[floats], rtol=1e-8, atol=0, equal_nan=True):
            return False
    return True
