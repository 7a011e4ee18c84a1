"""What a month of hourly `catch-up` calls costs the warehouse. It takes minutes: `make cost` runs it.

PostgreSQL's figures are from its own statistics. DuckDB has none, so its rows are counted as they leave the
driver, and each query for rows or checksums is taken to scan all that lies between its :start and :end.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from pydantic import SecretStr

from pipelines.common import clock
from pipelines.common.database import make_engine
from pipelines.inputs.warehouse import reader
from pipelines.runs.month import score_month
from tests.alerts.deployment import Deployment, write_settings
from tests.inputs.warehouse.databases import Database
from tests.support.postgres import Postgres

TABLES = ("forecast_bands", "realised_demand")
START, END = datetime(2026, 5, 1, tzinfo=UTC), datetime(2026, 6, 1, tzinfo=UTC)
HOURS = pd.date_range("2026-01-01", "2026-07-01", freq="h", inclusive="left", tz="UTC")
# May's bands and actuals, of one agent on two hourly series.
MONTH_ROWS = 2 * 2 * 31 * 24


def deliver(warehouse, start, end):
    """Insert the actuals from `start` up to `end`, and the bands that lie four weeks further on."""

    def keys(first, last):
        hours = HOURS[(first <= HOURS) & (last > HOURS)]
        return pd.concat([pd.DataFrame({"series": name, "period": hours}) for name in ("web", "db")])

    demand, ahead = keys(start, end), timedelta(days=28)
    bands = keys(start + ahead, end + ahead).assign(agent="cpu", target_pct=90.0, low=83.55, high=116.45)
    actual = np.random.default_rng(start.toordinal()).normal(100, 10, len(demand))
    with make_engine(SecretStr(warehouse.url)).begin() as connection:
        for name, rows in zip(TABLES, [bands, demand.assign(actual=actual)], strict=True):
            rows.to_sql(name, connection, if_exists="append", index=False, method="multi")


@pytest.fixture
def postgresql():
    with Postgres(shared_preload_libraries="pg_stat_statements", enable_seqscan="off") as server:
        warehouse = Database(server.new_database())
        warehouse.run("CREATE EXTENSION pg_stat_statements")

        def cost():
            sent = "SELECT sum(rows) FROM pg_stat_statements WHERE query LIKE 'COPY%'"
            scanned = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables"
            [(pulled, read)] = warehouse.run(f"SELECT ({sent}), ({scanned})")
            return Counter(pulled=int(pulled or 0), scanned=int(read))

        yield warehouse, cost


@pytest.fixture
def duckdb(monkeypatch):
    counts, stream, sum_days = Counter(), reader.stream_duckdb, reader.sum_days

    def scan(connection, query):
        within = f"SELECT count(*) FROM {query.source.name} WHERE period >= $1 AND period < $2"
        counts["scanned"] += connection.exec_driver_sql(within, (query.start, query.end)).scalar()

    def counted(*arguments):
        scan(*arguments)
        for batch in stream(*arguments):
            counts["pulled"] += len(batch)
            yield batch

    monkeypatch.setattr(reader, "stream_duckdb", counted)
    monkeypatch.setattr(reader, "sum_days", lambda *arguments: scan(*arguments) or sum_days(*arguments))
    return Database("duckdb:///warehouse.duckdb"), counts.copy


@pytest.mark.parametrize("kind", ["duckdb", "postgresql"])
def test_a_month_of_hourly_calls(kind, request, bandwatch, without_dagster):
    warehouse, cost = request.getfixturevalue(kind)
    deliver(warehouse, HOURS[0] - timedelta(days=28), START)
    if kind == "postgresql":
        warehouse.run(*(f"CREATE INDEX ON {name} (period)" for name in TABLES))
    site = write_settings(Deployment(warehouse={"url": warehouse.url}, start_month="2026-01"))

    def call_hourly(day, hours=range(24)):
        for hour in hours:
            with clock.reading(lambda hour=hour: day + timedelta(hours=hour, minutes=30)):
                bandwatch("catch-up")

    # A deployment that is in use: January to March are scored, and April is being watched.
    call_hourly(START, [-1])
    before, counted_before = cost(), sum(site.store.total_reads().values(), Counter())
    for day in pd.date_range(START, END, inclusive="left").to_pydatetime():
        if day > START:
            deliver(warehouse, day - timedelta(days=1), day)
        if day.day == 12:
            warehouse.run("UPDATE realised_demand SET actual = 500 WHERE period = '2026-04-07 09:00:00Z'")
        call_hourly(day)
    month = cost() - before
    assert (sum(site.store.total_reads().values(), Counter()) - counted_before)["rows"] == month["pulled"]

    # The dearest day without a change is a month's last, when the watch has the most to scan.
    before = cost()
    call_hourly(END)
    quiet_day = cost() - before
    for name, rows in [("the month", month), ("a quiet day", quiet_day)]:
        print(kind, name, {what: round(rows[what] / MONTH_ROWS, 2) for what in ("pulled", "scanned")})
    assert MONTH_ROWS * 0.9 < month["pulled"] <= 4 * MONTH_ROWS
    assert quiet_day["pulled"] == 0 and 0 < quiet_day["scanned"] <= 20 * MONTH_ROWS

    assert list(site.store.current_revisions().values()) == [1, 1, 1, 2]
    assert not any(score_month(site.monitor, scored).changed for scored in site.store.months())
    # The watch, from the kept days and from none.
    look = ["watch", "--as-of", "2026-05-29", "--format", "json"]
    from_kept_days = bandwatch(*look).stdout
    write_settings(Deployment(**site.values, execution={"snapshots": "empty"}))
    assert '"periods": 1392' in from_kept_days and bandwatch(*look).stdout == from_kept_days
