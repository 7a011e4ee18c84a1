import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from pipelines.common.errors import BandwatchError, TransientError, UsageError
from pipelines.settings.months import first_month
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from tests.inputs.warehouse.databases import BANDS_HEADER, Database, utc

FULL_HEADER = "agent,series,period,target_pct,below_pct,issued_at,low,high\n"
A = BANDS_HEADER + "a,cpu,2025-03-02,90,1,2\na,cpu,2025-03-03,90,3,4"
B = BANDS_HEADER + "a,cpu,2025-03-03,90,5,6\na,cpu,2025-03-03,90,5,7"


def test_later_loads_replace_rows_of_the_same_key(database):
    seen = []
    for csv in (A, A, B, A):
        database.load(forecast_bands=csv)
        seen.append(database.read(BANDS, "low high"))
    assert seen == [[(1, 2), (3, 4)], [(1, 2), (3, 4)], [(1, 2), (5, 6), (5, 7)], [(1, 2), (3, 4)]]


def test_every_part_of_the_key_counts(database):
    kept = [
        "b,cpu,2025-03-02,80,,,1,0",
        "a,mem,2025-03-02,80,,,2,0",
        "a,cpu,2025-03-02T00:00:00.000001,80,,,3,0",
        "a,cpu,2025-03-02,80.5,,,4,0",
        "a,cpu,2025-03-02,80,0,,5,0",
        "a,cpu,2025-03-02,80,,2025-03-01,6,0",
    ]
    replaced = ["a,cpu,2025-03-02,80,,,7,0", "a,cpu,2025-03-02T01:00+01:00,80.00000000000001,10,,8,0"]
    database.load(forecast_bands=FULL_HEADER + "\n".join(kept + replaced))
    database.load(forecast_bands=FULL_HEADER + "a,cpu,2025-03-02,80,10,,9,0")
    assert database.read(BANDS, "low") == [(low,) for low in (1, 2, 3, 4, 5, 6, 9)]


def test_the_keys_of_the_other_sources(database):
    for value, period in ((0, "2025-04-02"), (1, "2025-03-02")):
        database.load(
            realised_demand=f"series,period,recorded_at,actual\nx,2025-03-02,,{value}\nx,2025-03-02,{period},5",
            forecast_probabilities=f"agent,event,period,probability\na,x,{period},0.{value + 1}",
            realised_outcomes=f"event,outcome\nx,{value}",
        )
    assert database.read(DEMAND, "actual") == [(1,), (5,), (5,)]
    assert database.read(PROBABILITIES, "probability") == [(0.2,)]
    assert database.read(PROBABILITIES, month="2025-04") == []
    assert database.read(OUTCOMES) == [("x", 1)]


def test_odd_rows_are_stored_as_given_and_once(database):
    rows = ["a,06,2025-03-02,90,120,80"] * 2 + [",NA,2025-03-02,,,inf", "a,cpu,,90,1,2"]
    rows += ['"\'; DROP TABLE x; ""é""\n\\.\n",\\N,2025-03-02,0.9,0.30000000000000004,1e300']
    for _ in range(2):
        database.load(forecast_bands=BANDS_HEADER + "\n".join(rows))
    assert database.run("SELECT count(*) FROM forecast_bands") == [(5,)]
    assert database.read(BANDS, "agent series target_pct low high") == [
        ('\'; DROP TABLE x; "é"\n\\.\n', "\\N", 0.9, 0.30000000000000004, 1e300),
        ("a", "06", 90, 120, 80),
        ("a", "06", 90, 120, 80),
        (None, "NA", None, None, math.inf),
    ]


def test_bands_can_be_read_before_any_demand_is_loaded(database):
    database.load(forecast_bands=A)
    assert database.read(DEMAND) == database.read(PROBABILITIES) == database.read(OUTCOMES) == []


def test_an_interrupted_load_leaves_nothing(database):
    def interrupt_at_the_demand(rows):
        if rows == 1:
            raise KeyboardInterrupt

    database.load(forecast_bands=A)
    with pytest.raises(KeyboardInterrupt):
        database.load(interrupt_at_the_demand, forecast_bands=B, realised_outcomes="event,outcome\nx,1")
    assert database.read(BANDS, "low") == [(1,), (3,)]
    assert database.run("SELECT count(*) FROM bandwatch_tables") == [(2,)]
    database.load(realised_outcomes="event,outcome\nx,1")


def test_a_connection_dropped_mid_load_is_one_message(postgresql):
    def drop_the_connection(_):
        postgresql.run(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )

    postgresql.load(forecast_bands=A)
    with pytest.raises(TransientError, match="Cannot load into the warehouse"):
        postgresql.load(
            drop_the_connection, realised_demand="series,period,actual\nx,2025-03-02,1", forecast_bands=B
        )
    assert (postgresql.read(BANDS, "low"), postgresql.read(DEMAND)) == ([(1,), (3,)], [])


def test_loads_at_once_do_not_double_rows(database):
    together = Barrier(4)

    def load(_):
        together.wait()
        database.load(forecast_bands=A)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(load, range(4)))
    assert database.read(BANDS, "low") == [(1,), (3,)]


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_users_table_is_never_written_to(database, was_ours):
    if was_ours:
        database.load(realised_demand="series,period,actual\nx,2025-03-02,1")
        database.run("DROP TABLE realised_demand")
    database.run("CREATE TABLE realised_demand (series text, period date, actual real)")
    with pytest.raises(BandwatchError, match="did not create the table realised_demand"):
        database.load(forecast_bands=B, realised_demand="series,period,actual\nx,2025-03-02,1")
    assert database.run("SELECT count(*) FROM realised_demand") == [(0,)]
    database.load(forecast_bands=A)
    assert database.read(BANDS, "low") == [(1,), (3,)]


def test_a_changed_zone_is_refused_with_a_migration_that_works(database):
    database.load(forecast_bands=A)
    database.timezone = "Asia/Tokyo"
    for attempt in (lambda: database.load(forecast_bands=B), lambda: database.read(BANDS)):
        with pytest.raises(UsageError, match="timezone UTC, but the setting is Asia/Tokyo") as caught:
            attempt()
    database.run(str(caught.value).rpartition(": ")[2])
    assert database.read(BANDS, "period") == [(utc("2025-03-02 00:00"),), (utc("2025-03-03 00:00"),)]


def test_tables_of_a_newer_release_are_refused(database):
    database.load(forecast_bands=A)
    database.run("UPDATE bandwatch_tables SET format_version = 3")
    for attempt in (lambda: database.load(forecast_bands=B), lambda: database.read(BANDS)):
        with pytest.raises(BandwatchError, match="newer release"):
            attempt()


def test_the_earliest_local_month_becomes_runnable(sqlite):
    sqlite.timezone = "America/New_York"
    sqlite.load(forecast_bands=A + "\na,cpu,2019-03-01T02:00Z,90,1,2\na,cpu,1025-03-01,90,1,2")
    assert first_month(sqlite.settings) == "2019-02"


def test_the_command_needs_no_set_up(bandwatch):
    Path("bands.csv").write_text(A + "\na,cpu,2025-04-02,90,5,6")
    Path("demand.csv").write_text("series,period,actual\ncpu,2024-12-02,1.5\n")
    result = bandwatch("load", "bands.csv", "demand.csv")
    assert result.stdout == "Loaded 3 rows into forecast_bands.\nLoaded 1 row into realised_demand.\n"
    assert "bandwatch run --from 2025-03 --to 2025-04" in result.stderr
    assert Database("sqlite:///.bandwatch/warehouse.db").read(BANDS, "high") == [(2,), (4,)]


def test_a_database_in_memory_is_refused():
    with pytest.raises(UsageError, match="names no file"):
        Database("sqlite:///:memory:").load(forecast_bands=A)


def test_the_command_refuses_other_databases(bandwatch):
    Path("bands.csv").write_text(A)
    Database("duckdb:///theirs.db").configure()
    assert "only to SQLite and PostgreSQL" in bandwatch("load", "bands.csv", status=2).stderr
    assert not Path("theirs.db").exists()


def test_demand_of_format_1_gains_capacity_when_a_load_first_brings_it(database):
    database.load(realised_demand="series,period,actual\ncpu,2025-03-02,1\ncpu,2025-03-03,2")
    database.run(
        "ALTER TABLE realised_demand DROP COLUMN capacity", "UPDATE bandwatch_tables SET format_version = 1"
    )
    version = "SELECT format_version FROM bandwatch_tables WHERE name = 'realised_demand'"
    database.load(realised_demand="series,period,actual\ncpu,2025-03-04,3")
    assert database.read(DEMAND, "actual capacity") == [(1, None), (2, None), (3, None)]
    assert database.run(version) == [(1,)]
    database.load(realised_demand="series,period,actual,capacity\ncpu,2025-03-03,2,2")
    assert database.read(DEMAND, "actual capacity") == [(1, None), (2, 2), (3, None)]
    assert database.run(version) == [(2,)]
    database.load(realised_demand="series,period,actual\ncpu,2025-03-03,2")
    assert database.read(DEMAND, "actual capacity") == [(1, None), (2, None), (3, None)]
