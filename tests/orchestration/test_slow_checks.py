"""Self-repair where looking at a month takes longer than a tick may, or keeps failing."""

import time
from pathlib import Path

import dagster as dg
import pytest

from pipelines.orchestration.assembly import build_definitions
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from tests.alerts.deployment import BAD, LAST, Deployment, correct_actuals, heard, load, webhook
from tests.support.sensors import Ticks

pytestmark = pytest.mark.slow


@pytest.fixture
def tick(site, hook, bandwatch):
    schedule = {"day": 1, "hour": 0, "recheck_every": "0.001s"}
    deployment = Deployment(
        channels=[webhook(hook, kinds=["run_failed"])], start_month=LAST, schedule=schedule
    )
    load(bandwatch, {LAST: BAD})
    score_month(deployment.monitor, LAST)
    deployment.alert(LAST)
    with site.instance() as instance:
        yield Ticks(build_definitions(deployment.settings), instance, "self_repair")


@pytest.fixture
def slow_warehouse(monkeypatch):
    reread = Monitor.reread_month
    monkeypatch.setenv("DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS", "0.3")
    monkeypatch.setattr(Monitor, "reread_month", lambda *arguments: time.sleep(0.1) or reread(*arguments))


def test_a_check_that_does_not_fit_in_a_tick_is_made_by_a_job(tick, slow_warehouse, bandwatch, hook):
    assert tick.run(tick()).dagster_run.job_name == "source_check"
    assert tick() == f"{LAST} is unchanged."

    correct_actuals(bandwatch, LAST)
    assert tick.run(tick()).dagster_run.job_name == "source_check"
    repair = tick()
    assert (repair.job_name, repair.partition_key) == ("monthly", LAST)
    assert heard(hook) == []


def test_checks_that_never_finish_are_told_of_at_the_third(tick, slow_warehouse, hook):
    for _ in range(3):
        assert hook.events == []
        assert isinstance(tick(), dg.RunRequest)
        assert tick().endswith("source_check did not finish.")
    assert [(event["severity"], event["summary"]) for event in hook.events] == [
        ("warning", f"Self-repair cannot check {LAST}")
    ]


def test_a_short_outage_is_not_told_of_and_a_long_one_is_until_it_ends(tick, hook):
    warehouse = Path(".bandwatch/warehouse.db")
    for checks, expected in [(2, []), (2, []), (4, [("trigger", f"run_failed/{LAST}/1")])]:
        warehouse.rename("away.db")
        assert all("could not be checked" in tick() for _ in range(checks))
        Path("away.db").rename(warehouse)
        assert heard(hook) == expected
        after = tick()
    assert tick.run(after).success
    assert heard(hook) == [("resolve", f"run_failed/{LAST}/1")]
