import socket
from pathlib import Path

import pandas as pd
import pytest

from pipelines.inputs.warehouse import row_stream
from pipelines.runs.monitor import Monitor
from tests.inputs.warehouse.databases import BANDS_HEADER, Database

DAYS = pd.date_range("2025-03-05", periods=20, tz="UTC")
HOURS = pd.date_range("2025-03-05", periods=48, freq="h", tz="UTC")
PROBABILITIES = "agent,event,period,probability\na,x,2025-03-02,.2\na,y,2025-03-02,.9\n"


def bands(periods=DAYS, agent="a", series="cpu-eu", target=90):
    return "".join(f"{agent},{series},{period},{target},1,2\n" for period in periods)


def demand(periods=DAYS, series="cpu-eu", actual=1.5):
    return "".join(f"{series},{period},{actual}\n" for period in periods)


@pytest.fixture
def doctor(bandwatch):
    def examine(database, band_rows=None, demand_rows="", status=1, month="2025-03", settings=""):
        if band_rows:
            database.load(
                forecast_bands=BANDS_HEADER + band_rows,
                realised_demand="series,period,actual\n" + demand_rows,
            )
        database.configure(settings)
        return bandwatch("doctor", "--month", month, status=status).stdout

    return examine


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_healthy_set_up_is_described_and_left_untouched(database, doctor, bandwatch, monkeypatch):
    monkeypatch.setattr(row_stream, "CHUNK_ROWS", 7)
    report = doctor(database, bands() + bands(agent="b"), demand(DAYS[1:]), status=0)
    assert "ok       pairing: 38 of 40 (95%) bands find an actual." in report
    assert "The month so far is read each day at 08:00." in report
    assert "agent, series: text; period: time with offset; target_pct, low, high: number" in report
    assert "warning  channels: No channel is configured" in report
    assert "s3cret" not in report
    before = files()
    bandwatch("doctor", "--month", "2025-03")
    assert files() == before
    assert not Path(".bandwatch/results.db").exists()


def test_nothing_is_sent_to_a_channel(sqlite, doctor):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/hook-token"
        channel = f'[[channels]]\nname = "on-call"\nkind = "webhook"\nurl = "{url}"'
        report = doctor(sqlite, bands(), demand(), status=0, settings=channel)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "channels: on-call (webhook)" in report
    assert "hook-token" not in report


def test_an_empty_folder_stays_empty(bandwatch):
    assert "does not exist. Fill it with `bandwatch load FILE`" in bandwatch("doctor", status=1).stdout
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("band_rows", "demand_rows", "cause"),
    [
        (bands(), demand(DAYS + pd.Timedelta("5h")), "stamped 5 h after the bands"),
        (bands(), demand(DAYS - pd.Timedelta("1h")), "stamped 1 h before the bands"),
        (bands(HOURS), demand(HOURS + pd.Timedelta("7s")), "stamped 0:00:07 after the bands"),
        (bands(DAYS[::7]), demand(DAYS[::7] + pd.Timedelta("1D")), "stamped 24 h after the bands"),
        (bands(), demand(series="CPU_EU"), "bands have 'cpu-eu' and demand has 'CPU_EU'"),
        (bands(series="6"), demand(series="06") + demand(series="60"), "bands have '6' and demand has '06'"),
        (bands(), demand(series="disk"), "Demand has no series 'cpu-eu'; it has 'disk'"),
        (bands(), demand(actual=""), "actual is empty"),
        (bands(), demand(DAYS[:10]), "Demand ends at 2025-03-14 00:00"),
        (bands(HOURS), demand(HOURS[::2]), "bands come every 1h and actuals every 2h"),
        (bands(), demand(DAYS[:2]) + demand(DAYS[9:]), "'cpu-eu' has none for 2025-03-07 00:00"),
        (bands(), "", "no demand at all"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
@pytest.mark.slow
def test_the_likely_cause_of_few_matches_is_named_alone(sqlite, doctor, band_rows, demand_rows, cause):
    report = doctor(sqlite, band_rows, demand_rows)
    _, *causes = report.partition("problem  pairing")[2].partition("\nok ")[0].splitlines()
    assert len(causes) == 1
    assert cause in causes[0]


def test_one_small_agent_that_is_off_is_a_warning(sqlite, doctor):
    report = doctor(sqlite, bands() + bands(DAYS[:3] + pd.Timedelta("2h"), agent="b"), demand(), status=0)
    assert "warning  pairing: 20 of 23 (86.9%)" in report
    assert "Too few do for 'b'" in report
    assert "2 h before" in report


def test_a_level_given_as_a_fraction(sqlite, doctor):
    assert "target_pct is in percent: write 90" in doctor(sqlite, bands(target=0.9), demand())


def test_an_empty_month_is_a_problem_and_says_where_the_data_is(database, doctor):
    report = doctor(database, bands() + bands(["2025-01-09"]), demand(), month="2025-06")
    assert "Its periods run from 2025-01 to 2025-03" in report
    assert "problem  month: 2025-06 has no forecasts" in report


def test_periods_with_and_without_an_offset_get_a_warning(database, doctor):
    database.run(
        "CREATE TABLE realised_demand (series text, period timestamp, actual integer)",
        "INSERT INTO realised_demand VALUES ('cpu-eu', '2025-03-05 00:00:00', 1)",
    )
    database.load(forecast_bands=BANDS_HEADER + bands(DAYS[:1]))
    report = doctor(database, status=0)
    assert "warning  time zone: Only one side's periods have an offset" in report
    assert "recorded_at, capacity: absent" in report


def test_each_broken_part_is_reported_in_one_go(any_database, doctor, closed_port):
    any_database.run("CREATE TABLE realised_demand (series text, period date, value integer)")
    results = f'[results]\nurl = "postgresql://me:hunter2-word@127.0.0.1:{closed_port}/db"'
    report = doctor(any_database, settings=results)
    problems = [line.split()[1] for line in report.splitlines() if line.startswith("problem")]
    assert problems == ["forecast_bands:", "realised_demand:", "results:"]
    assert "No column actual" in report
    assert "hunter2" not in report


def test_an_unreachable_warehouse_is_one_problem(doctor, closed_port):
    report = doctor(Database(f"postgresql://me:hunter2-word@127.0.0.1:{closed_port}/db"))
    assert report.count("problem  ") == 1
    assert "hunter2" not in report


def test_probabilities_alone(sqlite, doctor):
    sqlite.load(forecast_probabilities=PROBABILITIES, realised_outcomes="event,outcome\nx,1\nY,0")
    report = doctor(sqlite)
    assert "1 of 2 (50%) probabilities find an outcome." in report
    assert "'y' has no outcome" in report
    sqlite.load(realised_outcomes="event,outcome\ny,0")
    assert "forecast_bands" not in doctor(sqlite, status=0)


def test_a_wrong_month_is_wrong_usage(bandwatch):
    assert "YYYY-MM" in bandwatch("doctor", "--month", "March", status=2).stderr


def test_an_outage_that_an_exclusion_covers_is_no_problem(sqlite, doctor):
    outage = '[[scoring.exclusions]]\nstart = 2025-03-15\nend = 2025-03-24\nreason = "Telemetry"'
    assert "10 of 20 (50%)" in doctor(sqlite, bands(), demand(DAYS[:10]))
    assert "ok       pairing: 10 of 11 (90.9%)" in doctor(sqlite, status=0, settings=outage)


def test_daily_bands_against_hourly_demand_are_a_problem_until_it_is_said_what_is_meant(sqlite, doctor):
    report = doctor(sqlite, bands(DAYS[:2]), demand(HOURS))
    assert "0 of 2 (0%)" in report
    assert "bands come every 1d and actuals every 1h. Say what a band is for" in report
    assert "unused" not in doctor(sqlite, status=0, settings='[scoring]\naggregate = "max"')


def test_a_reader_that_counts_its_queries_as_prometheus_does_creates_no_store(sqlite, doctor, monkeypatch):
    def read_month(monitor, source, month, read=Monitor.read_month):
        monitor.reads.update(queries=1)
        return read(monitor, source, month)

    monkeypatch.setattr(Monitor, "read_month", read_month)
    assert "20 of 20 (100%)" in doctor(sqlite, bands(), demand(), status=0)
    assert not Path(".bandwatch/results.db").exists()
