"""`bandwatch catch-up` under cron, where there is no daemon."""

from pathlib import Path

import pytest

from pipelines.alerts import outbox
from pipelines.cli.commands.monitoring import catch_up_lock
from pipelines.common.errors import UndeliveredError
from pipelines.runs.month import score_month
from pipelines.runs.repair import diagnose
from tests.alerts.deployment import (
    BAD,
    BEFORE,
    FINE,
    LAST,
    Deployment,
    correct_actuals,
    heard,
    load,
    webhook,
    write_settings,
)
from tests.record.test_prometheus import answer
from tests.support.http import Answer
from tests.support.plain_runs import month_runner

SETTLED = {"day": 1, "hour": 0, "recheck_every": "0.001s"}
KEY = f"overconfident/{LAST}/cpu/1"


@pytest.fixture
def site(hook):
    return write_settings(Deployment(channels=[webhook(hook)], schedule=SETTLED, watch={"enabled": False}))


@pytest.mark.slow
def test_it_runs_missed_months_in_order_then_nothing_then_a_correction(
    site, hook, bandwatch, events_in_memory, monkeypatch
):
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    with monkeypatch.context() as patch:
        patch.setattr("pipelines.cli.dagster_runs.month_runner", month_runner)
        said = [line for line in bandwatch("catch-up").stderr.splitlines() if line.startswith("Running")]
    assert said == [f"Running {month}: it was never scored." for month in (BEFORE, LAST)]
    assert heard(hook) == [("trigger", KEY)]

    assert "Running" not in bandwatch("catch-up").stderr
    correct_actuals(bandwatch, LAST)
    assert f"Running {LAST}: its source rows changed." in bandwatch("catch-up").stderr
    assert list(site.store.read("scorecards")[["covered", "revision"]].itertuples(index=False)) == [
        (40, 1),
        (90, 2),
    ]
    assert heard(hook) == [("resolve", KEY)]


@pytest.mark.slow
def test_one_that_overlaps_another_only_sends_what_is_pending(site, hook, bandwatch, monkeypatch):
    monkeypatch.setattr(outbox, "ATTEMPTS", 1)
    hook.default = Answer(503)
    with pytest.raises(UndeliveredError):
        site.run(LAST, {"cpu": BAD})
    load(bandwatch, {BEFORE: BAD})
    hook.default = Answer()
    heard(hook)
    with catch_up_lock(site.settings):
        assert "Another catch-up is under way" in bandwatch("catch-up").stderr
    assert (site.store.months(), heard(hook)) == ([LAST], [("trigger", KEY)])


def test_a_deployment_that_has_no_recent_forecasts_yet_tells_nobody(hook, bandwatch):
    site = write_settings(Deployment(channels=[webhook(hook)], schedule=SETTLED))
    load(bandwatch, {"2020-01": FINE})
    assert f"{LAST} has no forecasts." in bandwatch("catch-up").stderr
    assert (site.store.months(), heard(hook)) == ([], [])


def test_in_one_that_is_in_use_the_settled_month_is_due_whatever_the_warehouse_holds(
    site, bandwatch, monkeypatch
):
    run = []
    monkeypatch.setattr(
        "pipelines.cli.launch.run_months", lambda _, months, *rest, **more: run.extend(months)
    )
    site.publish("2020-01", {"cpu": FINE})
    load(bandwatch, {"2020-01": FINE})
    bandwatch("catch-up")
    assert run == [LAST]


@pytest.mark.slow
@pytest.mark.parametrize("was_down", [False, True])
def test_a_month_that_expired_before_it_was_scored_fails_once(
    was_down, hook, other_hook, bandwatch, without_dagster
):
    load(bandwatch, {LAST: BAD})
    source = {"url": other_hook.url, "query": "max_over_time(cores[1d])", "step": "1d"}
    values = {"channels": [webhook(hook)], "schedule": SETTLED, "watch": {"enabled": False}}
    write_settings(Deployment(prometheus=source, **values))
    if was_down:
        other_hook.default = Answer(401)
        bandwatch("catch-up", status=1)
    other_hook.default = answer({"resultType": "matrix", "result": []})
    assert "past its retention" in bandwatch("catch-up", status=1).stderr
    assert f"{LAST} was never scored, and is past the retention" in bandwatch("catch-up").stderr
    assert heard(hook) == [("trigger", f"run_failed/{LAST}/1")]


@pytest.mark.slow
def test_with_repairs_turned_off_a_scored_month_is_left_alone(bandwatch):
    site = write_settings(Deployment(schedule={**SETTLED, "look_back_months": 0}, watch={"enabled": False}))
    site.publish(LAST, {"cpu": BAD})
    load(bandwatch, {BEFORE: BAD, LAST: FINE})
    assert bandwatch("catch-up").stderr.startswith(f"{LAST} is scored, and repairs are turned off.")


@pytest.mark.slow
def test_a_month_that_cannot_be_checked_is_a_warning_until_it_can(site, hook, bandwatch):
    load(bandwatch, {LAST: FINE})
    score_month(site.monitor, LAST)
    away = Path(".bandwatch/warehouse.db").rename("away.db")
    for _ in range(2):
        assert f"{LAST} could not be checked" in bandwatch("catch-up", status=1).stderr
    assert [(event["severity"], event["month"]) for event in hook.events] == [("warning", LAST)]
    away.rename(".bandwatch/warehouse.db")
    assert diagnose(site.monitor, LAST).outcome == "run"


def test_a_results_store_that_cannot_be_read_is_critical(hook, bandwatch):
    write_settings(Deployment(channels=[webhook(hook)], schedule=SETTLED))
    load(bandwatch, {LAST: FINE})
    Path(".bandwatch/results.db").write_text("garbage" * 600)
    assert len(bandwatch("catch-up", status=1).stderr.splitlines()) == 1
    assert [(event["severity"], event["month"]) for event in hook.events] == [("critical", LAST)]
