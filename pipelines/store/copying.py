"""Copies a results store, for a trial that must leave it as it is."""

import sqlalchemy as sa

from pipelines.store.migrations import VERSION_TABLE, run_migrations, stored_version
from pipelines.store.revisions import Revisions
from pipelines.store.store import ResultsStore


def copy_store(source: ResultsStore, target: ResultsStore) -> None:
    """Fill an empty store with another's current results and its alerts. The source is not even migrated."""
    source.check_timezone()
    if version := stored_version(source.database):
        with source.database.reading() as reading, target.database.transaction() as writing:
            run_migrations(writing, target.database, version)
            _copy_rows(reading, writing)
    target.migrate()


def _copy_rows(reading: sa.Connection, writing: sa.Connection) -> None:
    (wanted := sa.MetaData()).reflect(writing)
    current = list(Revisions(reading).current.items())
    for table in wanted.sorted_tables:
        if table.name == VERSION_TABLE:
            continue
        stored = sa.Table(table.name, sa.MetaData(), autoload_with=reading)
        query = sa.select(*(column for column in stored.c if column.name in table.c))
        if table.name == "revision_tables":
            query = query.where(sa.tuple_(stored.c.month, stored.c.revision).in_(current))
        for rows in reading.execute(query).mappings().partitions(1000):
            writing.execute(sa.insert(table), list(map(dict, rows)))
