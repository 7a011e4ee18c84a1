from tests.inputs.warehouse.conftest import (
    any_database,
    closed_port,
    database,
    duckdb,
    mariadb,
    mariadb_server,
    postgresql,
    postgresql_url,
    sqlite,
)

__all__ = [
    "any_database",
    "closed_port",
    "database",
    "duckdb",
    "mariadb",
    "mariadb_server",
    "postgresql",
    "postgresql_url",
    "sqlite",
]
