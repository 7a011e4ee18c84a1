"""The daily watch's latest look at each month. It is kept apart from the revisions, which are the record."""

from datetime import date

import sqlalchemy as sa

from pipelines.store.parquet import as_frame, from_parquet, to_parquet, typed
from pipelines.store.store import ResultsStore
from scoring.schema.tables import Tables

_WATCHES = sa.table("watch_tables", *map(sa.column, ["month", "name", "parquet"]))
_WATCHES.append_column(sa.column("as_of", sa.Date))


def save_watch(store: ResultsStore, as_of: date, tables: Tables) -> None:
    """Replace the look at that day's month, all or nothing."""
    month = f"{as_of:%Y-%m}"
    store.migrate()
    with store.database.transaction("watch") as connection:
        connection.execute(sa.delete(_WATCHES).filter_by(month=month))
        for name, frame in tables.items():
            connection.execute(sa.insert(_WATCHES).values((month, name, to_parquet(name, frame), as_of)))


def watched_days(store: ResultsStore) -> dict[str, date]:
    """For each month that was watched, oldest first, the day that its look reaches."""
    return dict(sorted(store.fetch(sa.select(_WATCHES.c.month, _WATCHES.c.as_of).distinct())))


def read_watch(store: ResultsStore, month: str | None = None) -> tuple[date, Tables] | None:
    """The look at a month, by default the latest, and the day that it reaches. None if there is none."""
    latest = sa.select(sa.func.max(_WATCHES.c.month)).scalar_subquery()
    rows = store.fetch(sa.select(_WATCHES).where(_WATCHES.c.month == (month or latest)))
    tables = {row.name: as_frame(typed(row.name, from_parquet(row.parquet))) for row in rows}
    return (rows[0].as_of, tables) if rows else None
