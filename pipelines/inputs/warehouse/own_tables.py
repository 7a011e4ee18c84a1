"""The source tables that Bandwatch created: the only ones it writes to, each with its format and zone."""

from collections.abc import Iterable

import sqlalchemy as sa

from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError, UsageError
from scoring.schema.sources import DEMAND

# Format 2 added `capacity` to realised_demand.
FORMAT_VERSION = 2
_RECORD = sa.table("bandwatch_tables", *map(sa.column, ("name", "format_version", "timezone")))
# The record outlives a dropped table. This constraint does not, so a user's table of that name is safe.
_MARK = "created_by_bandwatch"


def check_own_tables(connection: sa.Connection, names: Iterable[str], timezone: str) -> set[str]:
    """Those of `names` that Bandwatch created. Refuses any that is in another format or time zone."""
    inspector = sa.inspect(connection)
    names = list(names)
    if not names or not inspector.has_table(_RECORD.name):
        return set()
    records = connection.execute(sa.select(_RECORD).where(_RECORD.c.name.in_(names))).all()
    own = [record for record in records if _is_marked(inspector, record.name)]
    for name, version, zone in own:
        if version > FORMAT_VERSION:
            raise BandwatchError(f"A newer release of Bandwatch wrote the table {name}. Upgrade Bandwatch.")
        if zone != timezone:
            raise UsageError(
                f"The warehouse was loaded with timezone {zone}, but the setting is {timezone}. Set it back, "
                "or migrate: point warehouse.url at an empty database and load the files again. If every "
                "time in them had an offset, it is enough to run this in the warehouse: "
                f"UPDATE {_RECORD.name} SET timezone = '{timezone}'"
            )
    return {record.name for record in own}


def create_own_table(connection: sa.Connection, name: str, timezone: str) -> None:
    if not sa.inspect(connection).has_table(_RECORD.name):
        _create(connection, _RECORD.name)
        if connection.dialect.name == "postgresql":
            # Whoever may read a source table has to check its zone.
            connection.exec_driver_sql("GRANT SELECT ON bandwatch_tables TO PUBLIC")
    _create(connection, name)
    connection.execute(_RECORD.delete().where(_RECORD.c.name == name))
    connection.execute(_RECORD.insert().values(name=name, format_version=FORMAT_VERSION, timezone=timezone))


def add_capacity(connection: sa.Connection) -> None:
    """Bring realised_demand from format 1 to format 2. Its rows stay, with no capacity."""
    if "capacity" not in [column["name"] for column in sa.inspect(connection).get_columns(DEMAND.name)]:
        connection.exec_driver_sql(f"ALTER TABLE {DEMAND.name} ADD COLUMN capacity double precision")
        connection.execute(_RECORD.update().where(_RECORD.c.name == DEMAND.name).values(format_version=2))


def _is_marked(inspector: sa.Inspector, name: str) -> bool:
    checks = inspector.get_check_constraints(name) if inspector.has_table(name) else []
    return any(check["name"] == _MARK for check in checks)


def _create(connection: sa.Connection, name: str) -> None:
    for statement in bundled_path(f"sql/tables/{name}.sql").read_text("utf-8").split(";")[:-1]:
        connection.exec_driver_sql(statement)
