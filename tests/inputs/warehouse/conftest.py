import os
import re
import socket
import uuid

import pytest

from tests.inputs.warehouse.databases import Database
from tests.inputs.warehouse.translated import ClickHouse, Snowflake, Trino
from tests.support.mariadb import MariaDB
from tests.support.trino import trino as trino_server


@pytest.fixture(scope="session")
def mariadb_server():
    with MariaDB("+09:00") as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_url(postgres):
    return postgres.new_database()


@pytest.fixture
def postgresql(postgresql_url):
    # Emptying one database is far quicker than creating one for each test.
    database = Database(postgresql_url)
    database.run(
        "DROP SCHEMA public CASCADE", "CREATE SCHEMA public", "GRANT USAGE ON SCHEMA public TO PUBLIC"
    )
    return database


@pytest.fixture
def mariadb(mariadb_server):
    return Database(mariadb_server.new_database())


@pytest.fixture
def closed_port():
    """A port that refuses connections. The test holds it, so that no other server can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path / 'their warehouse.db'}")


@pytest.fixture
def duckdb(tmp_path):
    return Database(f"duckdb:///{tmp_path / 'their warehouse.duckdb'}")


@pytest.fixture
def clickhousedb(tmp_path_factory):
    """ClickHouse's engine in this process, through the driver that users have."""
    url = f"clickhousedb:///{{}}?interface=chdb&path={tmp_path_factory.getbasetemp() / 'clickhouse'}"
    name = f"test_{uuid.uuid4().hex}"
    Database(url.format("default")).run(f"CREATE DATABASE {name}")
    return ClickHouse(url.format(name))


@pytest.fixture(scope="session")
def trino_address(tmp_path_factory):
    with trino_server(tmp_path_factory.mktemp("trino")) as address:
        yield address


@pytest.fixture
def trino(trino_address):
    name = f"test_{uuid.uuid4().hex}"
    database = Trino(f"trino://test@{trino_address}/memory/{name}")
    database.run(f"CREATE SCHEMA {name}")
    return database


@pytest.fixture
def snowflake(monkeypatch):
    """Snowflake's own dialect, over fakesnow in place of its connector."""
    import fakesnow
    from fakesnow.cursor import FakeSnowflakeCursor

    def with_zones(cursor, statement, *rest, execute=FakeSnowflakeCursor.execute, **options):
        """fakesnow has no session zone, but the DuckDB under it does."""
        if zone := re.fullmatch(r"ALTER SESSION SET TIMEZONE = ('.*')", statement):
            cursor._duck_conn.execute(f"SET TimeZone = {zone[1]}")
            statement = "SELECT 1"
        return execute(cursor, statement, *rest, **options)

    monkeypatch.setattr(FakeSnowflakeCursor, "execute", with_zones)
    with fakesnow.patch():
        yield Snowflake("snowflake://reader:fake-s3cret@nowhere/plans/public")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """An empty database of each kind that `load` writes to."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=os.environ.get("WAREHOUSES", "sqlite postgresql duckdb mariadb").split())
def any_database(request):
    """An empty database of each kind that is read."""
    return request.getfixturevalue(request.param)
