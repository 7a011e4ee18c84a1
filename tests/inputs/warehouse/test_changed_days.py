"""On every tested database, only the days that changed are pulled again, and the rows are a full read's."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from pipelines.inputs.snapshots.days import DayFiles
from pipelines.inputs.warehouse import dialects
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES
from tests.inputs.warehouse.test_own_queries import IN_MONTH, fill

DAYS = ["2025-03-10", "2025-03-11", "2025-03-12"]
PLAN = "name varchar(20), ts date, lo double precision, hi double precision"


def test_each_kind_of_change_is_noticed_and_costs_its_day(any_database, caplog):
    database, rows = (
        any_database,
        [f"('{name}', '{day}', 1, {high})" for day in DAYS for name, high in ("a2", "b3")],
    )
    database.timezone = "America/New_York"
    database.create("plan", PLAN, rows)
    columns = "'m' AS agent, name AS series, ts AS period, 90 AS target_pct, lo AS low, hi AS high"
    database.use(bands_query=f"SELECT {columns} FROM plan {IN_MONTH}")
    assert [database.reread(BANDS)[1] for _ in range(2)] == [6, 0]
    for what, changes, pulled in [
        ("the last digit", {0: "('a', '2025-03-10', 1, 2.0000000000000004e0)"}, 2),
        ("two rows swap", {2: "('a', '2025-03-11', 1, 3)", 3: "('b', '2025-03-11', 1, 2)"}, 2),
        ("two columns swap", {4: "('a', '2025-03-12', 2, 1)"}, 2),
        ("a value goes", {4: "('a', '2025-03-12', 2, NULL)"}, 2),
        ("it moves into the gap", {4: "('a', '2025-03-12', NULL, 2)"}, 2),
        ("a letter's case", {5: "('B', '2025-03-12', 1, 3)"}, 2),
        ("a row moves a day", {5: "('B', '2025-03-11', 1, 3)"}, 4),
        ("a day goes", {4: "('a', '2025-05-12', NULL, 2)"}, 0),
    ]:
        rows = [changes.get(number, row) for number, row in enumerate(rows)]
        database.run("DROP TABLE plan")
        database.create("plan", PLAN, rows)
        assert database.reread(BANDS) == (database.read(BANDS), pulled), what
    assert "Pulled all" not in caplog.text


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_a_look_until_a_day_has_its_last_hour_and_leaves_the_future_there(duckdb, sqlite, zone):
    end = datetime(2025, 3, 11, tzinfo=ZoneInfo(zone))
    times = [datetime(2025, 3, day, hour, tzinfo=end.tzinfo) for day, hour in [(10, 23), (11, 0), (20, 0)]]
    for database, kind in [(duckdb, "timestamptz"), (sqlite, "text")]:
        database.timezone = zone
        fill(database, kind, [time.astimezone(ZoneInfo("Etc/GMT-14")).isoformat() for time in times])
        rows, pulled = database.reread(DEMAND, "actual", until=end)
        assert (rows, pulled) == ([(0,)], 1 if database is duckdb else 2)


def test_a_query_is_always_given_the_whole_month(duckdb):
    fill(duckdb, "date", DAYS)
    running = "sum(amount) OVER (ORDER BY ts)"
    duckdb.use(
        demand_query=f"SELECT name AS series, ts AS period, {running} AS actual FROM samples {IN_MONTH}"
    )
    duckdb.reread(DEMAND)
    duckdb.run("UPDATE samples SET amount = 7 WHERE amount = 2")
    assert duckdb.reread(DEMAND, "actual") == ([(0,), (1,), (8,)], 1)


def test_a_table_that_is_being_reloaded_leaves_no_wrong_day_behind(sqlite, monkeypatch):
    fill(sqlite, "date", DAYS)
    with monkeypatch.context() as patch:
        # After the checksums are taken, and before the rows are.
        patch.setattr(DayFiles, "read", lambda *_: sqlite.run("UPDATE samples SET amount = 9"))
        assert sqlite.reread(DEMAND, "actual") == ([(9,)] * 3, 3)
    sqlite.run("UPDATE samples SET amount = rowid - 1")
    assert sqlite.reread(DEMAND, "actual") == ([(0,), (1,), (2,)], 3)


def test_a_damaged_file_or_another_zone_is_pulled_again(sqlite):
    fill(sqlite, "date", DAYS)
    rows, _ = sqlite.reread(DEMAND)
    cut, flipped, _ = sorted(Path(".bandwatch/snapshots/bandwatch/days").iterdir())
    cut.write_bytes(cut.read_bytes()[:-30])
    flipped.write_bytes(flipped.read_bytes().replace(b"cpu", b"gpu"))
    assert sqlite.reread(DEMAND) == (rows, 2)
    sqlite.timezone = "Asia/Tokyo"
    assert sqlite.reread(DEMAND) == (sqlite.read(DEMAND), 3)


def test_outcomes_follow_the_months_events(database):
    stated = "agent,event,period,probability\na,x,2025-03-15,.2"
    database.load(forecast_probabilities=stated, realised_outcomes="event,outcome\nx,1\ny,0")
    assert [database.reread(OUTCOMES) for _ in range(2)] == [([("x", 1)], 3), ([("x", 1)], 0)]
    database.load(forecast_probabilities=f"{stated}\na,y,2025-03-16,.9")
    assert database.reread(OUTCOMES) == ([("x", 1), ("y", 0)], 1)


@pytest.mark.parametrize("row_hash", [None, "no_such_function({columns})"])
def test_a_database_that_cannot_hash_is_read_whole_with_a_warning(sqlite, monkeypatch, caplog, row_hash):
    monkeypatch.setattr(
        dialects, "_DIALECTS", [replace(one, row_hash=row_hash) for one in dialects._DIALECTS]
    )
    fill(sqlite, "date", DAYS)
    assert [sqlite.reread(DEMAND, "actual") for _ in range(2)] == [([(0,), (1,), (2,)], 3)] * 2
    assert "Pulled all of 2025-03" in caplog.text
