"""A warehouse that hangs fails the run, and its query is stopped."""

import socket
import threading
import time

import pytest

from pipelines.common import background
from pipelines.common.errors import BandwatchError, TransientError
from scoring.schema.sources import DEMAND
from tests.alerts.deployment import BAD, LAST, Deployment, heard, load, webhook, write_settings
from tests.inputs.warehouse.databases import Database
from tests.support.environment import wait_until
from tests.support.http import Receiver

ENDLESS = {
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
    "postgresql": "SELECT length(pg_sleep(600)::text)",
    "duckdb": "SELECT sum(hash(range)) FROM range(100000000000000)",
    "mariadb": "SELECT sleep(600)",
}


def hanging(kind):
    return f"SELECT 'cpu' AS series, :start AS period, ({ENDLESS[kind]}) AS actual WHERE :start < :end"


def readers():
    return {thread for thread in threading.enumerate() if isinstance(thread, background._Fetcher)}


@pytest.mark.slow
def test_a_hung_query_is_given_up_and_stopped(any_database):
    any_database.run("CREATE TABLE other (n integer)")
    any_database.use(demand_query=hanging(any_database.kind))
    any_database.queries["timeout"] = "0.7s"
    before = readers()
    with pytest.raises(BandwatchError, match=r"within 0\.7s.*raise warehouse\.timeout") as caught:
        any_database.read(DEMAND)
    assert not isinstance(caught.value, TransientError)
    wait_until(lambda: readers() <= before, "the query to be stopped", seconds=20)


def test_a_server_that_never_speaks_is_left_behind(monkeypatch):
    monkeypatch.setattr(background, "_SECONDS_TO_WIND_UP", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        database = Database(f"mariadb://me@127.0.0.1:{mute.getsockname()[1]}/db")
        database.queries["timeout"] = "0.2s"
        with pytest.raises(BandwatchError, match="did not finish answering"):
            database.read(DEMAND)


def test_only_waiting_counts_and_it_adds_up():
    def drip():
        while True:
            time.sleep(0.02)
            yield

    with pytest.raises(background.OutOfTimeError):
        list(background.fetch_within(0.1, drip()))
    assert [time.sleep(0.25) or n for n in background.fetch_within(0.5, (n for n in range(3)))] == [0, 1, 2]


@pytest.mark.slow
def test_on_call_is_told_of_a_hung_query(bandwatch, events_in_memory, tmp_path):
    load(bandwatch, {LAST: BAD})
    (tmp_path / "demand.sql").write_text(hanging("sqlite"))
    with Receiver() as hook:
        warehouse = {"demand_query": "demand.sql", "timeout": "0.5s"}
        write_settings(Deployment(channels=[webhook(hook)], warehouse=warehouse))
        bandwatch("run", status=1)
    assert "did not finish answering within 0.5s" in hook.events[0]["details"][0]
    assert "warehouse.timeout" in hook.events[0]["details"][0] and hook.events[0]["severity"] == "critical"
    assert heard(hook) == [("trigger", f"run_failed/{LAST}/1")]


def test_a_read_is_stopped_when_the_work_around_it_runs_out_of_time(any_database):
    any_database.run("CREATE TABLE other (n integer)")
    any_database.use(demand_query=hanging(any_database.kind))
    before = readers()
    with pytest.raises(background.OutOfTimeError):
        background.call_within(0.5, lambda: any_database.read(DEMAND))
    wait_until(lambda: readers() <= before, "the query to be stopped", seconds=20)
