"""The daily watch's latest look at each month. It is kept apart from the revisions, which are the record."""

from datetime import date

import sqlalchemy as sa

from pipelines.store.parquet import from_parquet, to_parquet
from pipelines.store.store import ResultsStore
from scoring.schema.tables import Tables, conform

_WATCHES = sa.table(
    "watch_tables",
    *map(sa.column, ["month", "name"]),
    sa.column("as_of", sa.Date),
    sa.column("parquet", sa.LargeBinary),
)


def save_watch(store: ResultsStore, as_of: date, tables: Tables) -> None:
    """Replace the look at that day's month, all or nothing."""
    key = {"month": f"{as_of:%Y-%m}"}
    rows = [
        key | {"name": name, "as_of": as_of, "parquet": to_parquet(name, frame)}
        for name, frame in tables.items()
    ]
    store.migrate()
    with store.database.transaction(lock="watch") as connection:
        connection.execute(sa.delete(_WATCHES).filter_by(**key))
        connection.execute(sa.insert(_WATCHES), rows)


def watched_days(store: ResultsStore) -> dict[str, date]:
    """For each month that was watched, oldest first, the day that its look reaches."""
    query = sa.select(_WATCHES.c.month, _WATCHES.c.as_of).distinct().order_by(_WATCHES.c.month)
    return {row.month: row.as_of for row in store.fetch(query)}


def read_watch(store: ResultsStore, month: str | None = None) -> tuple[date, Tables] | None:
    """The look at a month, by default the latest, and the day that it reaches. None if there is none."""
    latest = sa.select(sa.func.max(_WATCHES.c.month)).scalar_subquery()
    rows = store.fetch(sa.select(_WATCHES).where(_WATCHES.c.month == (month or latest)))
    tables = {row.name: conform(row.name, from_parquet(row.parquet).to_pandas()) for row in rows}
    return (rows[0].as_of, tables) if rows else None
