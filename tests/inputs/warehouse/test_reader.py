"""Streaming, connections and their failures."""

import re
import signal
import threading
import time
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, TransientError
from pipelines.inputs.warehouse import postgres_stream, row_stream
from pipelines.settings.model import ResultsSettings
from pipelines.store import connection
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from tests.inputs.warehouse.databases import BANDS_HEADER, Database
from tests.support.environment import wait_until
from tests.support.postgres import PASSWORD

ONE_BAND = BANDS_HEADER + "a,cpu,2025-03-02,90,1,2"
OTHER_SESSIONS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


def many_rows(count, actual="n"):
    return (
        f"SELECT 'cpu' AS series, :start AS period, {actual} AS actual "
        f"FROM (SELECT generate_series(1, {count}) AS n) AS numbers WHERE :start < :end"
    )


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(postgres_stream, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(row_stream, "CHUNK_ROWS", 1000)


@pytest.fixture
def without_adbc(monkeypatch):
    def refuse(_):
        raise postgres_stream.adbc.OperationalError("invalid connection option", status_code=10)

    monkeypatch.setattr(postgres_stream.adbc_driver_postgresql, "connect", refuse)


def test_postgresql_streams_through_copy_in_bounded_chunks(postgresql):
    postgresql.use(demand_query=many_rows(700_000))
    sizes = [len(chunk) for chunk in postgresql.chunks(DEMAND)]
    assert sum(sizes) == 700_000
    assert max(sizes) <= 300_000


def test_a_read_that_is_abandoned_ends_its_copy(postgresql, small_chunks):
    postgresql.use(demand_query=many_rows(2_000_000_000))
    chunks = postgresql.chunks(DEMAND)
    next(chunks)
    running = f"SELECT count(*) {OTHER_SESSIONS} AND query LIKE 'COPY%'"
    assert postgresql.run(running) == [(1,)]
    chunks.close()
    wait_until(lambda: postgresql.run(running) == [(0,)], "the COPY to end", seconds=20)


def test_ctrl_c_cancels_a_slow_query(postgresql, postgres, request):
    def interrupt():
        sleeping = f"SELECT 1 {OTHER_SESSIONS} AND wait_event = 'PgSleep'"
        wait_until(lambda: postgresql.run(sleeping), "the query to start")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    postgresql.use(demand_query=many_rows(1, "length(pg_sleep(60)::text)"))
    # A test run in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        postgresql.read(DEMAND)
    assert re.search(r"due to user request\n.*pg_sleep", (postgres.folder / "log").read_text())


def test_psycopg_takes_over_where_adbc_cannot(postgresql, without_adbc, small_chunks, caplog):
    postgresql.use(demand_query=many_rows(2500, "n::numeric % 7"))
    chunks = list(postgresql.chunks(DEMAND))
    assert [len(chunk) for chunk in chunks] == [1000, 1000, 500]
    assert chunks[0]["actual"].to_pylist()[5:8] == [6, 0, 1]
    assert "row by row" in caplog.text


@pytest.mark.parametrize("driver", ["adbc", "psycopg"])
def test_a_connection_dropped_mid_read_is_transient(postgresql, small_chunks, request, driver):
    if driver == "psycopg":
        request.getfixturevalue("without_adbc")
    postgresql.use(demand_query=many_rows(50_000_000))
    chunks = postgresql.chunks(DEMAND)
    next(chunks)
    postgresql.run(f"SELECT pg_terminate_backend(pid) {OTHER_SESSIONS}")
    with pytest.raises(TransientError) as caught:
        list(chunks)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("driver", ["adbc", "psycopg"])
def test_a_slow_reader_outlasts_the_limit_on_idle_transactions(postgresql, small_chunks, request, driver):
    if driver == "psycopg":
        request.getfixturevalue("without_adbc")
    impatient = Database(f"{postgresql.url}?options=-c%20idle_in_transaction_session_timeout%3D200")
    impatient.use(demand_query=many_rows(12_000))
    chunks = impatient.chunks(DEMAND)
    first = next(chunks)
    time.sleep(0.4)
    assert sum(map(len, [first, *chunks])) == 12_000


def test_a_lock_on_the_results_outlasts_that_limit_too(postgresql):
    url = f"{postgresql.url}?options=-c%20idle_in_transaction_session_timeout%3D200"
    with connection.Database(ResultsSettings(url=url)).lock("sending"):
        time.sleep(0.4)
        assert postgresql.run("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(1,)]


def test_a_mariadb_connection_dropped_mid_read_is_transient(mariadb, small_chunks):
    mariadb.use(
        demand_query="SELECT 'cpu' AS series, :start AS period, seq AS actual, repeat('x', 1000) "
        "FROM seq_1_to_50000000 WHERE :start < :end"
    )
    chunks = mariadb.chunks(DEMAND)
    next(chunks)
    others = "SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()"
    mariadb.run(*(f"KILL {number}" for (number,) in mariadb.run(others)))
    with pytest.raises(TransientError):
        list(chunks)


@pytest.mark.parametrize("any_database", ["postgresql", "duckdb"], indirect=True)
def test_a_query_that_fails_late_is_not_a_short_month(any_database):
    any_database.run("SELECT 'creates the file'")
    any_database.use(
        demand_query="SELECT 'cpu' AS series, :start AS period, "
        "(CASE n WHEN 700000 THEN 'oops' ELSE '1' END)::int AS actual "
        "FROM generate_series(1, 700000) AS numbers(n) WHERE :start < :end"
    )
    chunks = any_database.chunks(DEMAND)
    if any_database.url.startswith("postgresql"):
        next(chunks)
    # DuckDB may work ahead and fail before any row, and may report a thread that it stopped.
    with pytest.raises(
        BandwatchError, match=r"demand_query.*(oops|Interrupted).*Correct the query"
    ) as caught:
        list(chunks)
    assert not isinstance(caught.value, TransientError)


def test_a_read_only_login_is_enough(postgresql, caplog):
    postgresql.load(forecast_bands=ONE_BAND)
    role, password = f"reader_{uuid.uuid4().hex[:8]}", "p@ss w/rd+%"
    postgresql.run(
        f"CREATE ROLE {role} LOGIN PASSWORD '{password}'", f"GRANT SELECT ON forecast_bands TO {role}"
    )
    url = sa.make_url(postgresql.url).set(
        username=role, password=password, query={"options": "-c search_path=public"}
    )
    reader = Database(url.render_as_string(hide_password=False))
    assert reader.read(BANDS, "agent high") == [("a", 2)]
    assert "row by row" not in caplog.text
    with pytest.raises(BandwatchError, match=r"permission denied.*Grant SELECT"):
        reader.read(DEMAND)


def test_postgresql_types_that_arrow_lacks(postgresql):
    postgresql.run("CREATE TYPE model AS ENUM ('arima')")
    postgresql.use(
        bands_query="SELECT 'arima'::model AS agent, md5('')::uuid AS series, :start AS period, "
        "90::int2 AS target_pct, 'NaN'::numeric AS low, '2.5'::text AS high WHERE :start < :end"
    )
    [(agent, series, low, high)] = postgresql.read(BANDS, "agent series low high")
    assert (agent, series, str(low), high) == ("arima", "d41d8cd9-8f00-b204-e980-0998ecf8427e", "nan", 2.5)


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_postgresqls_infinite_times_keep_their_order(postgresql, kind):
    postgresql.use(
        demand_query=f"SELECT 'cpu' AS series, :start AS period, n AS actual, at::{kind} AS recorded_at FROM "
        "(VALUES (1, '-infinity'), (2, '2025-03-02'), (3, 'infinity'), (4, NULL)) AS t(n, at) "
        "WHERE :start < :end"
    )
    rows = postgresql.read(DEMAND, "actual recorded_at")
    assert [at and at.year for _, at in rows] == [1970, 2025, 2200, None]


@pytest.mark.parametrize("scheme", ["postgresql", "mariadb"])
def test_an_unreachable_server(scheme, closed_port):
    with pytest.raises(TransientError, match="Check that the database is up") as caught:
        Database(f"{scheme}://me:hunter2-word@127.0.0.1:{closed_port}/db").read(BANDS)
    assert "hunter2" not in str(caught.value)


def test_a_wrong_password_is_not_retried(postgresql):
    with pytest.raises(BandwatchError, match="password authentication failed") as caught:
        Database(postgresql.url.replace(PASSWORD, "hunter2-word")).read(BANDS)
    assert not isinstance(caught.value, TransientError)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(scheme):
    with pytest.raises(BandwatchError, match=r"absent\.db does not exist.*warehouse.url"):
        Database(f"{scheme}:///absent.db").read(BANDS)
    assert list(Path().iterdir()) == []


def test_a_missing_table(database):
    database.run("CREATE TABLE other (n integer)")
    with pytest.raises(BandwatchError, match=r"no table forecast_bands.*bandwatch load.*bands_query"):
        database.read(BANDS)


def test_half_a_pair_is_missed_even_beside_probabilities(sqlite):
    sqlite.load(forecast_bands=ONE_BAND, realised_outcomes="event,outcome\nx,1")
    sqlite.run("DROP TABLE forecast_bands")
    with pytest.raises(BandwatchError, match="no table forecast_bands"):
        sqlite.read(BANDS)


def test_outcomes_are_those_of_the_months_events(database):
    database.load(
        forecast_probabilities="agent,event,period,probability\na,x,2025-03-31,.2\nb,x,2025-03-31,.4\n"
        "a,y,2025-04-01,.9",
        realised_outcomes="event,outcome\nx,1\ny,0\nz,1",
    )
    assert database.read(PROBABILITIES, "agent probability") == [("a", 0.2), ("b", 0.4)]
    assert database.read(OUTCOMES) == [("x", 1)]
    assert database.read(OUTCOMES, month="2025-05") == database.read(BANDS) == []


def test_sqlite_columns_of_mixed_types(sqlite):
    sqlite.run(
        "CREATE TABLE realised_demand (series, period, actual, recorded_at)",
        "INSERT INTO realised_demand VALUES (6, '2025-03-02', 1, ''), ('06', '2025-03-02', ' 2.5', NULL), "
        "('NA', '2025-03-02', '', '')",
    )
    rows = [("06", 2.5, None), ("6", 1, None), ("NA", None, None)]
    assert sqlite.read(DEMAND, "series actual recorded_at") == rows


@pytest.mark.parametrize("period", ["03/02/2025", "17408790"])
def test_sqlite_periods_that_no_month_matches_are_not_an_empty_month(sqlite, period):
    sqlite.run(
        "CREATE TABLE realised_demand (series text, period numeric, actual real)",
        f"INSERT INTO realised_demand VALUES ('cpu', '{period}', 1)",
    )
    with pytest.raises(BandwatchError, match=f"column period .* holds '{period}', which is not a date"):
        sqlite.read(DEMAND)
