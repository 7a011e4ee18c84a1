"""Users' own tables and queries, on every tested database. No server is in the configured zone."""

import re
import subprocess

import pytest

from pipelines.common.bundled import bundled_path
from pipelines.common.errors import BandwatchError, UsageError
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from tests.inputs.warehouse.databases import utc
from tests.support.environment import require_program

NAIVE = {"sqlite": "text", "mariadb": "datetime(6)"}
ZONED = {"sqlite": "text", "mariadb": "timestamp(6)"}
IN_MONTH = "WHERE ts >= :start AND ts < :end"
# Half past two in Vienna, twice.
REPEATED = ["2025-10-26 00:30", "2025-10-26 01:30"]


def fill(database, column_type, times, *first):
    """A table `samples` in which `amount` numbers the times from 0, and a demand query over it."""
    values = ", ".join(f"('cpu', '{time}', {number})" for number, time in enumerate(times))
    database.run(
        *first,
        f"CREATE TABLE samples (name varchar(20), ts {column_type}, amount integer)",
        f"INSERT INTO samples VALUES {values}",
    )
    database.use(
        demand_query=f"SELECT name AS series, ts AS period, amount AS actual FROM samples {IN_MONTH}"
    )


@pytest.mark.parametrize(
    ("zone", "month", "instants"),
    [
        # Just before, the first instant, both halves of the repeated hour, the last second, just after.
        (
            "America/New_York",
            "2025-11",
            "11-01T03:59:59 11-01T04:00:00 11-02T05:30:00 11-02T06:30:00 12-01T04:59:59 12-01T05:00:00",
        ),
        (
            "Europe/Brussels",
            "2025-10",
            "09-30T21:59:59 09-30T22:00:00 10-26T00:30:00 10-26T01:30:00 10-31T22:59:59 10-31T23:00:00",
        ),
    ],
)
def test_zoned_times_fall_in_the_configured_month(any_database, zone, month, instants):
    times = [f"2025-{instant}" for instant in instants.split()]
    if any_database.kind == "mariadb":
        fill(any_database, ZONED["mariadb"], times, "SET time_zone = '+00:00'")
    else:
        fill(any_database, ZONED.get(any_database.kind, "timestamptz"), [f"{time}+00:00" for time in times])
    any_database.timezone = zone
    assert any_database.read(DEMAND, "period", month) == [(utc(time),) for time in times[1:-1]]


def test_naive_times_are_local_across_both_clock_changes(any_database):
    times = ["02-28 23:59:59", "03-01 00:00:00", "03-09 01:00:00", "03-09 02:30:00", "03-31 23:59:59"]
    times += ["04-01 00:00:00", "11-02 01:30:00"]
    fill(any_database, NAIVE.get(any_database.kind, "timestamp"), [f"2025-{time}" for time in times])
    any_database.timezone = "America/New_York"
    assert any_database.read(DEMAND, "actual period") == [
        (1, utc("2025-03-01 05:00")),
        (2, utc("2025-03-09 06:00")),
        (3, utc("2025-03-09 07:00")),
        (4, utc("2025-04-01 03:59:59")),
    ]
    assert any_database.read(DEMAND, "period", "2025-11") == [(utc("2025-11-02 05:30"),)]


def test_an_instant_is_cut_to_a_date_in_the_configured_zone(any_database):
    # The last second of the 9th in Brussels, and the first of the 10th.
    times, kind = ["2025-01-09 22:59:59", "2025-01-09 23:00:00"], any_database.kind
    if kind == "sqlite":
        pytest.skip("SQLite has no zones")
    elif kind == "mariadb":
        fill(any_database, "timestamp", times, "SET time_zone = '+00:00'")
    else:
        fill(any_database, "timestamptz", [f"{at}+00:00" for at in times])
    # These go by a value's or a column's own zone, unless it is put on the session's clock.
    local = {
        "clickhousedb": "toTimeZone(ts, timezone())",
        "snowflake": "ts::timestamp_ltz",
        "trino": "at_timezone(ts, current_timezone())",
    }.get(kind, "ts")
    columns = f"name AS series, CAST({local} AS date) AS period, amount AS actual"
    any_database.use(demand_query=f"SELECT {columns} FROM samples {IN_MONTH}")
    any_database.timezone = "Europe/Brussels"
    days = [(0, utc("2025-01-08 23:00")), (1, utc("2025-01-09 23:00"))]
    assert any_database.read(DEMAND, "actual period", "2025-01") == days


@pytest.mark.parametrize("knows_the_zone", [False, True])
def test_mariadb_computes_with_a_timestamp_in_the_configured_zone(mariadb, knows_the_zone):
    # Just after local midnight: in winter, and before and after the clocks go forward.
    times = ["2025-01-09 23:30", "2025-03-09 23:30", "2025-03-30 22:30"]
    fill(mariadb, "timestamp", times, "SET time_zone = '+00:00'")
    mariadb.use(
        demand_query=f"SELECT name AS series, date(ts) AS period, 1 AS actual FROM samples {IN_MONTH}"
    )
    mariadb.timezone = "Europe/Vienna" if knows_the_zone else "Europe/Brussels"
    if knows_the_zone:
        teach_zone(mariadb)
        assert mariadb.read(DEMAND, "period") == [(utc("2025-03-09 23:00"),), (utc("2025-03-30 22:00"),)]
        fill(mariadb, "timestamp", REPEATED, "DROP TABLE samples", "SET time_zone = '+00:00'")
        assert mariadb.read(DEMAND, "period", "2025-10") == [(utc(time),) for time in REPEATED]
    else:
        assert mariadb.read(DEMAND, "period", "2025-01") == [(utc("2025-01-09 23:00"),)]
        with pytest.raises(BandwatchError, match=r"clocks of Europe/Brussels change.*time zone tables"):
            mariadb.read(DEMAND)


def teach_zone(mariadb):
    program = require_program("mariadb-tzinfo-to-sql")
    script = subprocess.check_output(
        [program, "/usr/share/zoneinfo/Europe/Vienna", "Europe/Vienna"], text=True
    )
    inserts = re.findall(r"^(?:INSERT INTO|SET @time_zone_id)[^;]*", script, re.MULTILINE)
    mariadb.run("USE mysql", *inserts)


def test_dates_start_at_local_midnight(any_database):
    fill(any_database, "date", ["2025-02-28", "2025-03-01", "2025-03-31", "2025-04-01"])
    for any_database.timezone, first, last in [
        ("Europe/Brussels", "2025-02-28 23:00", "2025-03-30 22:00"),
        ("America/Los_Angeles", "2025-03-01 08:00", "2025-03-31 07:00"),
    ]:
        assert any_database.read(DEMAND, "period") == [(utc(first),), (utc(last),)]


def test_sqlite_text_may_mix_spellings_and_offsets(sqlite):
    times = ["2025-02-28T01:00:00-10:00", "2025-02-28T00:59:00-10:00", "2025-03-05", "2025-03-06T01:02"]
    fill(sqlite, "text", [*times, "2025-03-07 08:00:00.5 UTC", "2025-04-01T00:30:00+14:00"])
    sqlite.timezone = "Pacific/Auckland"
    assert sqlite.read(DEMAND, "actual period") == [
        (0, utc("2025-02-28 11:00")),
        (2, utc("2025-03-04 11:00")),
        (3, utc("2025-03-05 12:02")),
        (4, utc("2025-03-07 08:00:00.5")),
        (5, utc("2025-03-31 10:30")),
    ]


def test_upper_case_names_and_other_types_become_canonical(any_database):
    single = "float" if any_database.kind == "mariadb" else "real"
    any_database.run(
        f"CREATE TABLE f (model char(8), host integer, ts date, lo numeric(12, 3), hi {single}, note text)",
        "INSERT INTO f VALUES ('Zoë', 6, '2025-03-02', 1234.567, 0.1, 'x')",
        "INSERT INTO f VALUES ('b', 70, '2025-03-03', NULL, 2, '')",
    )
    any_database.use(
        bands_query='SELECT note, hi AS "HIGH", model AS "Agent", host AS "SERIES", ts AS "PERIOD", '
        f'99.5 AS "TARGET_PCT", lo AS "LOW", NULL AS issued_at FROM f {IN_MONTH}'
    )
    assert any_database.read(BANDS) == [
        ("Zoë", "6", utc("2025-03-02 00:00"), 99.5, None, None, 1234.567, 0.1, None),
        ("b", "70", utc("2025-03-03 00:00"), 99.5, None, None, None, 2, None),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_query_file_as_people_write_it(any_database, encoding):
    fill(any_database, "date", ["2025-03-02", "2025-04-09"])
    to_int, to_date = ("::int", "::date") if any_database.kind in ("postgresql", "duckdb") else ("", "")
    any_database.use(
        encoding,
        demand_query=f"""-- Zoë's query: 100% of :hosts; really?\r
            WITH kept AS (SELECT * FROM samples WHERE name LIKE 'c%' /* not :end; */)
            SELECT 'it''s :start; 5% at 12:30' AS series, ts AS period, (amount + 7) % 4{to_int} AS actual
            FROM kept WHERE ts >= :start{to_date} AND ts<:END AND ts >= :start
            ORDER BY ts -- oldest first
            ; -- done
        """,
    )
    assert any_database.read(DEMAND, "series actual") == [("it's :start; 5% at 12:30", 3)]


def test_tables_with_the_canonical_names_need_no_query(any_database):
    any_database.run(
        "CREATE TABLE realised_demand (SERIES text, PERIOD date, ACTUAL integer, comment text)",
        "INSERT INTO realised_demand VALUES ('06', '2025-03-02', 4, 'x'), ('NA', '2025-04-01', 5, 'y')",
    )
    assert any_database.read(DEMAND) == [("06", utc("2025-03-02 00:00"), None, 4, None)]
    assert any_database.read(PROBABILITIES) == any_database.read(OUTCOMES) == []


def test_only_probabilities_with_outcomes_that_ignore_the_month(any_database):
    any_database.run(
        "CREATE TABLE changes (id integer, ts date, p numeric(3, 2), passed boolean)",
        "INSERT INTO changes VALUES (1, '2025-03-02', 0.85, true), (2, '2025-03-03', 0.3, false), "
        "(3, '2025-04-01', 0.5, true)",
    )
    any_database.use(
        probabilities_query="SELECT 'ci' AS agent, id AS event, ts AS period, p AS probability "
        f"FROM changes {IN_MONTH}",
        outcomes_query="SELECT id AS event, passed AS outcome FROM changes",
    )
    assert any_database.read(PROBABILITIES, "event probability") == [("1", 0.85), ("2", 0.3)]
    assert any_database.read(OUTCOMES) == [("1", 1), ("2", 0)]
    assert any_database.read(BANDS) == any_database.read(DEMAND) == []


def test_each_mistake_in_a_query_names_its_cause_and_fix(any_database):
    fill(any_database, "date", ["2025-03-02"])
    for columns, table, message in [
        ("ts AS period, amount AS actual", "sampels", r"(?i)demand_query.*sampels.*Correct the query"),
        ("ts AS period, amount", "samples", r"No column actual in demand_query.*series, period, amount.*AS"),
        (
            "ts AS period, name AS actual",
            "samples",
            r"column actual .* holds 'cpu', which is not a number.*CAST",
        ),
        ("amount AS period, 1 AS actual", "samples", r"column period .* holds '?0'?, which is not a date"),
        ("ts AS period, ts AS actual", "samples", r"column actual .* not a number"),
    ]:
        any_database.use(demand_query=f"SELECT name AS series, {columns} FROM {table} {IN_MONTH}")
        with pytest.raises(BandwatchError, match=message) as caught:
            any_database.read(DEMAND)
        assert type(caught.value) is BandwatchError
        assert "s3cret" not in str(caught.value)


def test_a_missing_column_is_noticed_in_an_empty_month(any_database):
    any_database.run("CREATE TABLE realised_demand (series text, period date, value integer)")
    with pytest.raises(BandwatchError, match=r"No column actual in the table realised_demand.*demand_query"):
        any_database.read(DEMAND)


def test_a_query_cannot_write(any_database):
    fill(any_database, "date", ["2025-03-02"])
    any_database.use(demand_query=f"DELETE FROM samples {IN_MONTH} RETURNING name, ts, amount")
    with pytest.raises(BandwatchError, match=r"(?i)read.?only|syntax|Expecting"):
        any_database.read(DEMAND)
    assert any_database.run("SELECT count(*) FROM samples") == [(1,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT * FROM t", "does not use :start or :end"),
        ("SELECT * FROM t WHERE ts >= :start -- AND ts < :end", "does not use :end"),
        ("SELECT * FROM t WHERE ts >= ':start' AND ts < :end", "does not use :start.*without quotes"),
        (f"SELECT * FROM t {IN_MONTH}; SELECT 1", "more than one statement"),
        ("\n", "is empty"),
    ],
)
def test_an_unusable_query_file_is_a_wrong_setting(sqlite, text, message):
    sqlite.use(bands_query=text)
    with pytest.raises(UsageError, match=f"warehouse.bands_query.*{message}"):
        sqlite.read(BANDS)


def test_a_missing_query_file_is_a_wrong_setting(sqlite):
    sqlite.queries["bands_query"] = "absent.sql"
    with pytest.raises(UsageError, match=r"absent\.sql.*No such file"):
        sqlite.read(BANDS)


def test_the_quantiles_example(any_database):
    any_database.run(
        "CREATE TABLE capacity_forecasts (model text, cluster text, forecast_for date, created_at date, "
        "p10 integer, p50 integer, p90 integer, p99 integer)",
        "INSERT INTO capacity_forecasts VALUES ('m', 'eu', '2025-03-02', '2025-02-20', 3, 5, 8, 13)",
    )
    any_database.use(bands_query=bundled_path("sql/examples/bands_from_quantiles.sql").read_text())
    assert any_database.read(BANDS, "target_pct below_pct low high") == [(80, 10, 3, 8), (99, 0, None, 13)]


@pytest.mark.parametrize("any_database", ["postgresql", "duckdb"], indirect=True)
def test_the_daily_peak_example_uses_local_days(any_database):
    any_database.run(
        "CREATE TABLE usage_samples (cluster text, sampled_at timestamptz, cores_used integer)",
        "INSERT INTO usage_samples VALUES ('eu', '2025-02-28 22:30:00Z', 99), "
        "('eu', '2025-02-28 23:30:00Z', 7), ('eu', '2025-03-01 22:30:00Z', 5), "
        "('eu', '2025-03-01 23:30:00Z', 2)",
    )
    any_database.timezone = "Europe/Brussels"
    any_database.use(demand_query=bundled_path("sql/examples/demand_daily_peak.sql").read_text())
    days = [(utc("2025-02-28 23:00"), 7), (utc("2025-03-01 23:00"), 2)]
    assert any_database.read(DEMAND, "period actual") == days
