"""The schedule, the sensors and the asset, in this process."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from pipelines.common.months import add_months
from pipelines.orchestration.assembly import build_definitions
from pipelines.orchestration.assets.watch import WATCH_SCHEDULE
from pipelines.orchestration.automation import self_repair
from pipelines.orchestration.automation.schedule import SCHEDULE
from pipelines.orchestration.execution.job import MONTHLY_JOB
from pipelines.runs.repair import current_fingerprint
from pipelines.settings.months import last_settled_month
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, correct_actuals, heard, load, webhook
from tests.alerts.test_early_warnings import Watched, rows
from tests.support.daemon import start_schedule_at
from tests.support.http import Answer

pytestmark = pytest.mark.slow

SETTLED = {"day": 1, "hour": 0}
MISSED = "it was never scored"


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as ephemeral:
        yield ephemeral


class Repairs:
    """Ticks the self-repair sensor. `instance` needs the storage of schedules."""

    def __init__(self, instance, **values):
        self.site = Deployment(**{"schedule": SETTLED, **values})
        self.instance, self.cursor = instance, None
        self.definitions = build_definitions(self.site.settings)

    def tick(self, hours_later=0):
        """(month, reason) of the run asked for, or the reason for none."""
        watches = json.loads(self.cursor or "{}")
        for watch in watches.values():
            watch["checked_at"] -= 3600 * hours_later
        context = dg.build_sensor_context(self.instance, json.dumps(watches), definitions=self.definitions)
        result = self.definitions.resolve_sensor_def("self_repair").evaluate_tick(context)
        self.cursor = result.cursor
        runs = [(run.partition_key, run.tags[self_repair.REASON_TAG]) for run in result.run_requests]
        return runs[0] if runs else result.skip_message

    def score(self, month, covered):
        """As a run would: with the warehouse's fingerprint."""
        fingerprint = current_fingerprint(self.site.monitor, month)
        self.site.publish(month, {"cpu": covered}, fingerprint=fingerprint)


@pytest.fixture(scope="module")
def _stored_instance():
    with dg.instance_for_test() as stored:
        yield stored


@pytest.fixture
def stored(_stored_instance):
    yield _stored_instance
    _stored_instance.wipe()
    for state in _stored_instance.all_instigator_state():
        _stored_instance.delete_instigator_state(state.instigator_origin_id, state.selector_id)


def test_the_schedule_is_on_and_scores_the_month_that_has_just_ended_in_its_zone():
    site = Deployment(timezone="Pacific/Auckland", start_month="2026-02", schedule={"day": 1, "hour": 6})
    definitions = build_definitions(site.settings)
    schedule = definitions.resolve_schedule_def(SCHEDULE)
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 6 1 * *", "Pacific/Auckland")
    assert {each.default_status.value for each in [schedule, *definitions.sensors]} == {"RUNNING"}

    def months_run(month):
        # Still the month before in UTC.
        at = datetime(2026, month, 1, 6, tzinfo=ZoneInfo("Pacific/Auckland"))
        context = dg.build_schedule_context(
            scheduled_execution_time=at, repository_def=definitions.get_repository_def()
        )
        return [run.partition_key for run in schedule.evaluate_tick(context).run_requests]

    assert (months_run(2), months_run(4)) == ([], ["2026-03"])


@pytest.mark.parametrize(("watch", "status"), [({}, "RUNNING"), ({"enabled": False}, "STOPPED")])
def test_an_installation_is_watched_unless_it_says_no(watch, status):
    schedule = build_definitions(Deployment(watch=watch).settings).resolve_schedule_def(WATCH_SCHEDULE)
    assert schedule.default_status.name == status


def test_the_daily_schedules_job_reaches_the_webhook(hook):
    days = [datetime.now(UTC).date() - timedelta(days=ago) for ago in range(65, 0, -1)]
    site = Watched(channels=[webhook(hook)])
    site.load(rows(days[0], days[-1], broken=days[-12:]))
    definitions = build_definitions(site.settings)
    definitions.resolve_job_def(
        definitions.resolve_schedule_def(WATCH_SCHEDULE).job_name
    ).execute_in_process()
    assert [(event["action"], event["kind"]) for event in hook.events] == [("trigger", "early_warning")]
    assert site.store.months() == []


def test_a_month_settles_at_the_schedules_day_and_hour():
    settings = Deployment(timezone="America/New_York").settings
    due = datetime(2026, 4, 3, 13, tzinfo=UTC)
    assert last_settled_month(settings, due - timedelta(seconds=1)) == "2026-02"
    assert last_settled_month(settings, due) == "2026-03"


def test_self_repair_leaves_alone_a_deployment_without_recent_data(stored, bandwatch):
    repairs = Repairs(stored)
    assert not isinstance(repairs.tick(), tuple)
    load(bandwatch, {"2020-01": FINE})
    repairs.score("2020-01", FINE)
    assert repairs.tick(hours_later=7).count("has no forecasts.") == 3


def test_missed_months_go_oldest_first_within_the_look_back_and_start_month(stored, bandwatch):
    load(bandwatch, {add_months(LAST, -back): FINE for back in range(4)})
    repairs = Repairs(stored)
    assert [repairs.tick() for _ in range(4)] == [
        *((month, MISSED) for month in (add_months(LAST, -2), BEFORE, LAST)),
        "Nothing to repair.",
    ]
    assert Repairs(stored, start_month=LAST).tick() == (LAST, MISSED)
    assert Repairs(stored, schedule={**SETTLED, "look_back_months": 0}).tick() == "Nothing to repair."


def test_an_empty_month_after_data_is_run_but_only_three_times(stored, bandwatch):
    load(bandwatch, {BEFORE: FINE})
    repairs = Repairs(stored, schedule={**SETTLED, "look_back_months": 1})
    repairs.score(BEFORE, FINE)
    ticks = [repairs.tick(hours) for hours in (0, 5, 2, 7, 7)]
    assert ticks[:4] == [(LAST, MISSED), "Nothing to repair.", (LAST, MISSED), (LAST, MISSED)]
    assert ticks[4].startswith(f"Gave up on {LAST} after 3 runs")


def test_a_scored_month_is_run_again_only_if_unfinished_or_changed(stored, bandwatch, tmp_path):
    load(bandwatch, {LAST: BAD})
    repairs = Repairs(stored, start_month=LAST)
    repairs.score(LAST, BAD)
    assert repairs.tick() == (LAST, "its alerts are behind its results")
    repairs.site.alert(LAST)
    assert repairs.tick(7) == f"{LAST} is unchanged."
    correct_actuals(bandwatch, LAST)
    assert [repairs.tick(1), repairs.tick(7)] == ["Nothing to repair.", (LAST, "its source rows changed")]

    (tmp_path / ".bandwatch/warehouse.db").unlink()
    load(bandwatch, {BEFORE: FINE})
    assert "its results are kept" in repairs.tick(7)


def test_self_repair_waits_for_the_schedule_and_for_runs_under_way(stored, bandwatch, monkeypatch):
    load(bandwatch, {LAST: FINE})
    repairs = Repairs(stored)
    state = start_schedule_at(stored, datetime.now(UTC) - timedelta(days=70), "0 0 1 * *")
    assert repairs.tick().startswith("Waiting")
    stored.delete_instigator_state(state.instigator_origin_id, state.selector_id)

    tags = {"dagster/partition": "2020-01", "bandwatch/monitor": "prod"}
    stored.add_run(dg.DagsterRun(MONTHLY_JOB, tags=tags, status=dg.DagsterRunStatus.STARTED))
    assert repairs.tick().startswith("Waiting")
    monkeypatch.setattr(self_repair, "_ABANDONED_AFTER", timedelta(0))
    assert repairs.tick() == (LAST, MISSED)


def test_a_dead_channel_fails_the_run_and_the_sensors_tell_and_mend_it(instance, bandwatch, hook, other_hook):
    hook.default = Answer(503, "down")
    site = Deployment(channels=[webhook(hook, "pager"), webhook(other_hook, "chat", kinds=["run_failed"])])
    load(bandwatch, {LAST: BAD})
    definitions = build_definitions(site.settings)
    job = definitions.resolve_job_def(MONTHLY_JOB)
    failed = job.execute_in_process(instance=instance, partition_key=LAST, raise_on_error=False)
    assert [event.step_key for event in failed.get_step_failure_events()] == ["alerts"]
    [seen] = (one.asset_observation for one in instance.fetch_observations(dg.AssetKey("alerts"), 9).records)
    assert seen.metadata["alerts"].records[0].data["delivery"] == "pager: pending (HTTP 503 down)"

    def notice_failure():
        context = dg.build_run_status_sensor_context(
            "failed_runs", failed.get_run_failure_event(), instance, failed.dagster_run
        )
        definitions.resolve_sensor_def("failed_runs")(context.for_run_failure())

    notice_failure()
    assert other_hook.events[0]["details"][0].startswith("Alerts were not delivered to pager: HTTP 503 down.")
    notice_failure()
    assert heard(other_hook) == [("trigger", f"run_failed/{LAST}/1")]
    assert site.ledger.unfinished_months() == {LAST}

    hook.default = Answer()
    heard(hook)
    definitions.resolve_sensor_def("pending_alerts")(dg.build_sensor_context(instance))
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]

    again = job.execute_in_process(
        instance=instance, partition_key=LAST, asset_selection=[dg.AssetKey("alerts")]
    )
    shown = again.asset_materializations_for_node("alerts")[0].metadata
    assert (shown["open_alerts"].value, shown["dagster/row_count"].value) == (1, 2)
    assert [record.data["state"] for record in shown["alerts"].records] == ["open", "resolved"]
    assert shown["summary"].value.startswith("This run left 1 alert open, of any month.")
    notice_failure()
    assert heard(other_hook) == [("resolve", f"run_failed/{LAST}/1")]
