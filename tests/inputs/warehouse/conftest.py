import socket

import pytest

from tests.inputs.warehouse.databases import Database
from tests.support.mariadb import MariaDB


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


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """An empty database of each kind that `load` writes to."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgresql", "duckdb", "mariadb"])
def any_database(request):
    """An empty database of each kind that is read."""
    return request.getfixturevalue(request.param)
