"""With nobody watching, whatever is wrong is told once, and a month is run only while a run can help."""

import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from pipelines.common.months import add_months
from pipelines.orchestration.assembly import build_definitions
from pipelines.runs.month import score_month
from tests.alerts.deployment import (
    BAD,
    LAST,
    Deployment,
    begin_with,
    heard,
    load,
    webhook,
    write_settings,
)
from tests.support.http import Answer
from tests.support.sensors import Ticks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_dagster")]
# Only the last complete month is in reach, and the sensor looks at it on every tick.
SCHEDULE = {"day": 1, "hour": 0, "look_back_months": 1, "recheck_every": "0.001s"}


def deploy(hook, **values):
    values = {"channels": [webhook(hook)], "schedule": SCHEDULE, "watch": {"enabled": False}, **values}
    return write_settings(Deployment(**values))


@pytest.fixture
def instance():
    with dg.instance_for_test() as stored:
        yield stored


def write_meter(stuck_at):
    """A month of hours inside a band of 40 to 60, until the meter sticks on the 15th."""
    periods = pd.date_range(f"{LAST}-01", f"{add_months(LAST, 1)}-01", freq="h", inclusive="left")
    rows = pd.DataFrame({"agent": "cpu", "series": "web", "period": periods, "target_pct": 90})
    actual = [stuck_at if period.day >= 15 else 41 + hour * 7 % 19 for hour, period in enumerate(periods)]
    rows.assign(low=40, high=60, actual=actual).to_csv("rows.csv", index=False)


@pytest.mark.parametrize(("stuck_at", "severity"), [(3, "warning"), (99, "critical")])
def test_a_month_with_a_stuck_meter_is_run_once_and_its_trend_has_the_severity_of_the_alert(
    hook, bandwatch, stuck_at, severity
):
    site = deploy(hook, scoring={"group_by": ["team"]}, series=[{"name": "web", "labels": {"team": "shop"}}])
    write_meter(stuck_at)
    bandwatch("load", "rows.csv")
    assert f"Running {LAST}" in bandwatch("catch-up").stderr
    assert [event["severity"] for event in hook.events if event["kind"] == "overconfident"] == [severity]
    assert list(site.store.read("trends", scope=None)["severity"]) == [severity] * 2
    assert f"{LAST} is unchanged." in bandwatch("catch-up").stderr


@pytest.mark.parametrize("options", ["", "--by team", "--pooled --by team", "--pooled --lead 0h"])
def test_the_gate_takes_a_dead_meter_for_a_warning_and_a_full_system_for_critical(hook, bandwatch, options):
    deploy(hook, series=[{"name": "web", "labels": {"team": "shop"}}])
    for stuck_at, status in [(3, 0), (99, 3)]:
        write_meter(stuck_at)
        said = bandwatch("score", "rows.csv", *options.split(), "--fail-on", "critical", status=status)
        assert "overconfident" in said.stdout


def test_the_stricter_gate_fails_on_a_warning_too(bandwatch):
    write_meter(stuck_at=3)
    bandwatch("score", "rows.csv", "--fail-on", "overconfident", status=3)


def test_an_unexpected_error_in_the_watch_does_not_hold_back_pending_alerts(hook, bandwatch, monkeypatch):
    deploy(hook, watch={"enabled": True}, schedule={**SCHEDULE, "look_back_months": 0})
    load(bandwatch, {LAST: BAD})
    monkeypatch.setattr("pipelines.alerts.outbox.ATTEMPTS", 1)
    hook.default = Answer(503)
    bandwatch("run", status=1)
    hook.default = Answer()
    heard(hook)

    monkeypatch.setattr("pipelines.runs.watch.watch", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in bandwatch("catch-up", status=1).stderr
    assert ("trigger", f"overconfident/{LAST}/cpu/1") in [(e["action"], e["key"][5:]) for e in hook.events]
    assert any("watch failed" in event["summary"] for event in hook.events)


@pytest.mark.parametrize("warehouse", [{}, {"url": "sqlite:///elsewhere.db"}])
def test_a_missing_warehouse_is_told_once_before_any_month_and_resolved_when_it_is_there(
    hook, bandwatch, warehouse
):
    deploy(hook, warehouse=warehouse, schedule={**SCHEDULE, "look_back_months": 3})
    for _ in range(2):
        bandwatch("catch-up", status=1)
    assert "does not exist" in hook.events[0]["details"][0]
    assert heard(hook) == [("trigger", f"run_failed/{LAST}/1")]

    load(bandwatch, {"2020-01": BAD})
    bandwatch("catch-up")
    assert heard(hook) == [("resolve", f"run_failed/{LAST}/1")]


def test_the_sensor_tells_of_a_warehouse_that_cannot_be_read_before_any_month(
    hook, bandwatch, instance, tmp_path
):
    (tmp_path / "own.db").write_text("garbage" * 600)
    definitions = build_definitions(deploy(hook, warehouse={"url": "sqlite:///own.db"}).settings)
    repair = Ticks(definitions, instance, "self_repair")
    assert all("could not be checked" in repair() for _ in range(4))
    assert heard(hook) == [("trigger", f"run_failed/{LAST}/1")]

    (tmp_path / "own.db").unlink()
    load(bandwatch, {"2020-01": BAD})
    repair()
    Ticks(definitions, instance, "pending_alerts")()
    assert heard(hook) == [("resolve", f"run_failed/{LAST}/1")]


def two_series():
    """Of 28 days, `web` misses the first 23 and `db` none: 33 of 56 are covered."""
    days = pd.DataFrame({"period": pd.date_range(f"{LAST}-01", periods=28), "number": range(28)})
    web = days.assign(series="web", actual=41 + days["number"] * 7 % 19 + 30 * (days["number"] < 23))
    rows = pd.concat([web, days.assign(series="db", actual=41 + days["number"] * 5 % 19)])
    return rows.drop(columns="number").assign(agent="cpu", target_pct=90, low=40, high=60)


@pytest.fixture
def site(hook, bandwatch):
    """`catch-up` has scored the two series, and sent their alert."""

    def build():
        two_series().to_csv("rows.csv", index=False)
        bandwatch("load", "rows.csv")
        bandwatch("catch-up")
        assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]

    site = deploy(hook)
    begin_with("two series", build)
    return site


def delete(condition, tables=("forecast_bands", "realised_demand")):
    with closing(sqlite3.connect(".bandwatch/warehouse.db")) as warehouse, warehouse:
        assert all(warehouse.execute(f"DELETE FROM {table} WHERE {condition}").rowcount for table in tables)


def stored(site):
    [card] = site.store.read("scorecards").itertuples()
    return card.revision, card.covered, card.periods


LOSSES = {
    "the first 23 days": lambda: delete(f"period < '{LAST}-24'"),
    "only their demand": lambda: delete(f"period < '{LAST}-24'", ["realised_demand"]),
    "one series": lambda: delete("series = 'web'"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_catch_up_keeps_a_month_that_has_lost_rows_and_runs_it_only_once(site, hook, bandwatch, loss):
    LOSSES[loss]()
    first, second = (bandwatch("catch-up").stderr for _ in range(2))
    assert all(f"{LAST} keeps revision 1" in said and "gone" in said for said in (first, second))
    assert ("Running" in first, "Running" in second) == (True, False)
    assert (stored(site), heard(hook)) == ((1, 33, 56), [])


def test_the_sensor_keeps_a_month_that_has_lost_rows_until_they_are_back(site, hook, bandwatch, instance):
    repair = Ticks(build_definitions(site.settings), instance, "self_repair")

    def repair_without_the_job():
        assert repair().partition_key == LAST
        score_month(site.monitor, LAST, is_repair=True)
        site.alert(LAST)
        return repair()

    delete(f"period < '{LAST}-24'")
    assert repair.run(repair()).success
    assert f"{LAST} keeps revision 1" in repair()
    delete(f"period < '{LAST}-26'")
    assert f"{LAST} keeps revision 1" in repair_without_the_job()
    assert (stored(site), heard(hook)) == ((1, 33, 56), [])

    two_series().eval("actual = actual - 30 * (actual > 60)").to_csv("rows.csv", index=False)
    bandwatch("load", "rows.csv")
    assert repair_without_the_job() == f"{LAST} is unchanged."
    assert (stored(site), heard(hook)) == ((2, 56, 56), [("resolve", f"overconfident/{LAST}/cpu/1")])


def test_a_failure_is_resolved_even_if_the_month_has_left_the_warehouse_since(site, hook, bandwatch):
    away = Path(".bandwatch/warehouse.db").rename("away.db")
    bandwatch("catch-up", status=1)
    away.rename(".bandwatch/warehouse.db")
    delete("true")
    bandwatch("catch-up")
    assert heard(hook) == [(action, f"run_failed/{LAST}/1") for action in ("trigger", "resolve")]
    assert "Running" not in bandwatch("catch-up").stderr
    assert stored(site) == (1, 33, 56)


def test_a_damaged_month_that_has_lost_rows_is_not_run_for_ever(site, hook, bandwatch):
    LOSSES["one series"]()
    with closing(sqlite3.connect(".bandwatch/results.db")) as results, results:
        assert results.execute("UPDATE revision_tables SET parquet = x'00' WHERE name = 'metrics'").rowcount
    bandwatch("catch-up", status=1)
    assert "Running" not in bandwatch("catch-up", status=1).stderr
    assert heard(hook) == [("trigger", f"run_failed/{LAST}/1")]
