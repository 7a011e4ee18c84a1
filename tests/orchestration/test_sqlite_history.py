import sqlalchemy as sa

from pipelines.orchestration.execution.sqlite_history import syncing_at_the_end

NORMAL, FULL = 1, 2


def write_to(file):
    """Write as Dagster does, on a connection of its own. Returns how often that connection syncs."""
    with sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS events (name)")
        connection.exec_driver_sql("INSERT INTO events VALUES ('started')")
        return connection.exec_driver_sql("PRAGMA synchronous").scalar()


def test_the_history_is_synced_at_the_end_and_a_store_beside_it_at_each_commit(tmp_path):
    (history := tmp_path / "history").mkdir()
    with syncing_at_the_end(tmp_path):
        assert write_to(history / "runs.db") == NORMAL
        assert (history / "runs.db-wal").stat().st_size
        assert write_to(tmp_path / "results.db") == FULL
    assert [file.name for file in history.iterdir()] == ["runs.db"]
    assert write_to(history / "runs.db") == FULL
