"""Parquet through DuckDB, and stand-ins for the drivers of warehouses that cannot be run here."""

import sqlite3
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.warehouse import row_stream
from pipelines.inputs.warehouse.reader import Warehouse
from pipelines.settings.file import load_settings
from scoring.schema.sources import DEMAND
from tests.inputs.warehouse.databases import Database, utc

IN_MONTH = "WHERE period >= :start AND period < :end"


class NoRows(sqlite3.Cursor):
    def fetchmany(self, *_):
        raise AssertionError("read row by row")

    def table(self, size):
        names = [column[0] for column in self.description]
        return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in super().fetchmany(size)])


class LikeDatabricks(NoRows):
    fetchmany_arrow = NoRows.table


class LikeSnowflake(NoRows):
    def fetch_arrow_batches(self, force_microsecond_precision=None):
        while table := self.table(2):
            yield table


@pytest.fixture
def pretend(sqlite, monkeypatch):
    """SQLite under another dialect's name, with another driver's cursor."""
    sqlite.run(
        "CREATE TABLE usage (n, actual, period)",
        "INSERT INTO usage VALUES (1, 1.5, '2025-03-01'), (2, 2.5, '2025-03-02'), "
        "(3, 4, '2025-03-31 23:00'), (4, 8, '2025-04-01')",
    )
    monkeypatch.setattr(row_stream, "CHUNK_ROWS", 2)

    def database(name, cursor=sqlite3.Cursor, actual="actual"):
        class Connection(sqlite3.Connection):
            def cursor(self):
                return super().cursor(cursor)

        class Dialect(SQLiteDialect_pysqlite):
            supports_statement_cache = False

            def connect(self, *arguments, **options):
                return sqlite3.connect(*arguments, factory=Connection, **options)

            def do_execute(self, cursor, statement, parameters, context=None):
                found.parameters = parameters
                if "SET TIME" in statement:
                    found.set_up = statement
                else:
                    cursor.execute(statement, parameters)

            def has_table(self, *_, **__):
                return False

        monkeypatch.setitem(sa.dialects.registry.impls, name, lambda: Dialect)
        found = Database(sqlite.url.replace("sqlite", name, 1))
        found.use(demand_query=f"SELECT n, {actual} AS ACTUAL, period, 'cpu' AS Series FROM usage {IN_MONTH}")
        return found

    return database


@pytest.mark.parametrize(("name", "cursor"), [("snowflake", LikeSnowflake), ("databricks", LikeDatabricks)])
def test_a_driver_that_offers_arrow_is_read_as_arrow(pretend, name, cursor):
    assert pretend(name, cursor).read(DEMAND, "series actual") == [("cpu", 1.5), ("cpu", 2.5), ("cpu", 4)]
    with pytest.raises(BandwatchError, match="integer overflow"):
        pretend(name, cursor, "iif(n < 4, 1, abs(-9223372036854775807 - (n - 3)))").read(DEMAND)


def test_databricks_is_told_the_zone(pretend):
    database = pretend("databricks", LikeDatabricks)
    database.timezone = "Asia/Tokyo"
    database.read(DEMAND)
    assert database.set_up == "SET TIME ZONE 'Asia/Tokyo'"


def test_bigquery_gets_the_edges_as_text_which_it_compares_with_any_kind_of_time(pretend):
    database = pretend("bigquery")
    assert database.read(DEMAND, "actual") == [(1.5,), (2.5,), (4,)]
    assert database.parameters == ("2025-02-27", "2025-04-03")


def test_a_dialect_that_crashes_on_import_is_named(monkeypatch):
    monkeypatch.setitem(sa.dialects.registry.impls, "snowflake", lambda: sa.ORMSelectCompileState)
    with pytest.raises(UsageError, match=r"dialect snowflake does not work.*newer release"):
        Database("snowflake://").read(DEMAND)


def test_parquet_files_beside_the_settings_are_read_from_any_folder():
    site = Path("the site")
    (site / "lake/2025").mkdir(parents=True)
    hours = pd.to_datetime(
        ["2025-02-28 22:00Z", "2025-02-28 23:00Z", "2025-03-31 21:00Z", "2025-03-31 22:00Z"]
    )
    rows = pd.DataFrame({"series": "cpu", "period": hours, "actual": [1, 2, 3, 4]})
    rows[:2].to_parquet(site / "lake/early.parquet")
    rows[2:].assign(recorded_at=hours[3]).to_parquet(site / "lake/2025/late.parquet")
    (site / "q.sql").write_text(f"FROM read_parquet('lake/**/*.parquet', union_by_name = true) {IN_MONTH}")
    (site / "b.toml").write_text('[warehouse]\nurl = "duckdb:///:memory:"\ndemand_query = "q.sql"')
    warehouse = Warehouse(load_settings(site / "b.toml").warehouse, "Europe/Brussels")

    found = pa.concat_tables(warehouse.read_month(DEMAND, "2025-03")).sort_by("period")
    assert found["actual"].to_pylist() == [2, 3]
    assert found["recorded_at"].to_pylist() == [None, utc("2025-03-31 22:00")]

    (site / "lake/half.parquet").write_bytes((site / "lake/early.parquet").read_bytes()[:300])
    with pytest.raises(BandwatchError, match=r"half\.parquet"):
        list(warehouse.read_month(DEMAND, "2025-03"))
