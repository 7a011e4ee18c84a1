"""Brings the results store up to this release's format, with the Alembic scripts in `sql/migrations`."""

from collections.abc import Callable

import sqlalchemy as sa

from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError
from pipelines.store.connection import Database

# Dagster may share the database, and has Alembic's default name.
VERSION_TABLE = "bandwatch_results_version"


def _known_versions() -> list[str]:
    """Scripts are named after their version. Listing them is far quicker than importing Alembic."""
    return sorted(path.name[:4] for path in bundled_path("sql/migrations/versions").glob("[0-9]*.py"))


def _stored_version(connection: sa.Connection, database: Database) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    version = connection.scalar(sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE)))
    if version is not None and version not in _known_versions():
        raise BandwatchError(
            f"The results store at {database} was written by a newer release of Bandwatch (format {version}; "
            f"this one knows up to {_known_versions()[-1]}). Upgrade Bandwatch to use it."
        )
    return version


def stored_version(database: Database) -> str | None:
    """The store's format, or None if there is no store yet. Creates nothing."""
    if database.is_missing_file:
        return None
    with database.reading() as connection:
        return _stored_version(connection, database)


def upgrade(database: Database, derive: Callable[[sa.Connection], None]) -> None:
    """Create or migrate the store in one transaction, unless its format is the newest already.

    `derive` then makes the derived tables of a store that had an earlier format.
    """
    if (version := stored_version(database)) == _known_versions()[-1]:
        return
    if version and not database.may_write(VERSION_TABLE):
        raise BandwatchError(
            f"The results store at {database} is from an earlier release, and this login may not migrate it. "
            "Run `bandwatch show` once with the login that owns its tables."
        )
    with database.transaction(lock="migrate") as connection:
        # Another process may have been quicker.
        found = _stored_version(connection, database)
        run_migrations(connection, database, "head")
        if found not in (None, _known_versions()[-1]):
            derive(connection)


def run_migrations(connection: sa.Connection, database: Database, up_to: str) -> None:
    from alembic import command
    from alembic.config import Config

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
