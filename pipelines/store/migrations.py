"""Brings a results store up to this release's format, with the Alembic scripts in `sql/migrations`."""

from collections.abc import Callable

import sqlalchemy as sa

from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError
from pipelines.store.connection import Database
from pipelines.store.revisions import IS_CURRENT

# Dagster may share the database, and has Alembic's default name.
VERSION_TABLE = "bandwatch_results_version"
# Scripts are named after their version. Listing them is far quicker than importing Alembic.
_VERSIONS = sorted(path.name[:4] for path in bundled_path("sql/migrations/versions").glob("[0-9]*.py"))


def stored_version(database: Database) -> str | None:
    """The store's format, or None if there is no store yet. Creates nothing."""
    if database.is_missing_file:
        return None
    with database.reading() as connection:
        exists = connection.dialect.has_table(connection, VERSION_TABLE)
        version = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) if exists else None
    if version not in (None, *_VERSIONS):
        raise BandwatchError(
            f"The results store at {database} was written by a newer release of Bandwatch (format {version}; "
            f"this one knows up to {_VERSIONS[-1]}). Upgrade Bandwatch to use it."
        )
    return version


def upgrade(database: Database, derive: Callable[[], None]) -> None:
    """Create or migrate the store in one transaction. `derive` then makes what an earlier format lacked."""
    if (version := stored_version(database)) == _VERSIONS[-1]:
        return
    if version and not database.may_write(VERSION_TABLE):
        raise BandwatchError(
            f"The results store at {database} is from an earlier release, and this login may not migrate it. "
            "Run `bandwatch show` once with the login that owns its tables."
        )
    with database.transaction("migrate"):
        # Another process may have been quicker.
        if stored_version(database) != _VERSIONS[-1]:
            run_migrations(database, "head")
            derive()


def run_migrations(database: Database, up_to: str) -> None:
    from alembic import command
    from alembic.config import Config

    with database.transaction() as connection:
        if database.schema and not sa.inspect(connection).has_schema(database.schema):
            connection.execute(sa.schema.CreateSchema(database.schema))
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(bundled_path("sql/migrations")).replace("%", "%%"))
        try:
            command.upgrade(config, up_to)
        except sa.exc.DBAPIError as error:
            if "already exists" not in str(error.orig):
                raise
            raise BandwatchError(
                f"Cannot create the results store at {database}: {str(error.orig).strip()}. "
                "Give it a database of its own, or on PostgreSQL set results.schema."
            ) from None


def copy_store(source: Database, target: Database) -> None:
    """Fill an empty store with another's current results and its alerts, in the format that one has."""
    if not (version := stored_version(source)):
        return
    run_migrations(target, version)
    with source.reading() as reading, target.transaction() as writing:
        (tables := sa.MetaData()).reflect(writing, only=lambda name, _: name != VERSION_TABLE)
        for table in tables.sorted_tables:
            query = sa.Table(table.name, sa.MetaData(), autoload_with=reading).select()
            if table.name == "revision_tables":
                query = query.where(sa.text(IS_CURRENT))
            for rows in reading.execute(query).mappings().partitions(1000):
                writing.execute(table.insert(), list(map(dict, rows)))
