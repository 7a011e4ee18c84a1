"""However a run fails, a channel hears of it, and a good run then closes the alert."""

import logging
import resource
import shutil
import signal
import time
from datetime import UTC, datetime

import dagster as dg
import pytest
from dagster._core.test_utils import freeze_time
from dagster._daemon.monitoring.run_monitoring import monitor_started_run

from pipelines.common.errors import UsageError
from pipelines.guest import bandwatch_definitions
from pipelines.orchestration.assembly import build_definitions
from pipelines.runs.failed_runs import report_killed_runs
from pipelines.runs.month import send_alerts
from tests.alerts.deployment import webhook
from tests.faults.driver import MID_PUBLISH, MID_SCORING
from tests.faults.site import MONTH, OLD
from tests.support.sensors import Ticks

pytestmark = pytest.mark.slow


@pytest.fixture
def site(site, hook):
    return site.configure(channels=[webhook(hook, kinds=["run_failed"])]).load(OLD)


def told(hook):
    """The cause in the one critical alert that was sent."""
    [event] = hook.events
    assert (event["action"], event["severity"], event["month"]) == ("trigger", "critical", MONTH)
    hook.requests.clear()
    return event["details"][0]


def a_good_run_resolves_it(site, hook):
    send_alerts(site.seed(OLD).monitor, MONTH)
    return [event["action"] for event in hook.events] == ["resolve"]


def test_a_killed_command_is_told_of_on_its_machine_and_by_a_daemon_elsewhere(site, hook):
    with site.instance() as instance:
        failed_runs = Ticks(build_definitions(site.settings), instance, "failed_runs")
        failed_runs()
        run = site.start(MID_SCORING).paused()
        report_killed_runs(site.monitor)
        assert hook.events == []

        run.kill()
        report_killed_runs(site.monitor)
        assert "Its process was killed" in told(hook)
        assert a_good_run_resolves_it(site, hook)
        hook.requests.clear()
        report_killed_runs(site.monitor)
        assert hook.events == []

        for minutes, status in [(115, "STARTED"), (121, "FAILURE")]:
            with freeze_time(datetime.fromtimestamp(time.time() + minutes * 60, UTC)):
                monitor_started_run(instance, None, instance.get_run_records()[0], logging.getLogger())
            assert instance.get_runs()[0].status.value == status
        failed_runs()
    assert "killed or hangs" in told(hook)


def test_ctrl_c_stops_a_run_and_stores_nothing_and_only_sigterm_is_told_of(site, hook):
    stopped = f"The run for {MONTH} was stopped. Run it again to finish it."
    with site.instance() as instance:
        failed_runs = Ticks(build_definitions(site.settings), instance, "failed_runs")
        failed_runs()
        assert site.start(MID_PUBLISH).paused().signal(signal.SIGINT).error() == f"Error: {stopped}"
        assert (site.store.months(), site.steps("STEP_UP_FOR_RETRY")) == ([], [])
        failed_runs()
        report_killed_runs(site.monitor)
        assert instance.get_runs()[0].status == dg.DagsterRunStatus.FAILURE and hook.events == []

    site.start(MID_SCORING).paused().signal(signal.SIGTERM).error()
    assert told(hook) == stopped


def no_room_anywhere(_):
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def test_a_full_disk(site, hook):
    site.start(no_room_anywhere).process.join(60)
    assert "no resolve will follow" in hook.events[0]["details"][-1]
    assert ".bandwatch" in told(hook)


def test_a_state_folder_that_cannot_be_written(site, hook, bandwatch):
    # Permissions would not stop root.
    shutil.rmtree(site.settings.state_folder)
    site.settings.state_folder.write_text("in the way")
    assert "Traceback" not in bandwatch("run", status=1).stderr
    assert ".bandwatch" in told(hook)


@pytest.mark.parametrize("name", ["dagster/history/runs.db", "dagster/dagster.yaml", "results.db"])
def test_a_corrupt_state_folder(site, hook, bandwatch, name):
    (site.settings.state_folder / name).write_text("[garbage" * 600)
    error = bandwatch("run", status=1).stderr
    assert told(hook)[:60] in error


@pytest.mark.parametrize("lost", ["channel", "results"])
def test_an_unset_variable_is_told_to_the_channels_that_do_not_need_it(
    site, hook, bandwatch, monkeypatch, lost
):
    monkeypatch.setenv("HOOK_URL", hook.url)
    monkeypatch.setenv("RESULTS_FILE", "elsewhere.db")
    chat = {"name": "chat", "kind": "slack", "url": "${HOOK_URL}", "kinds": ["agent_stopped"]}
    site.configure(channels=[chat, *site.values["channels"]], results={"url": "sqlite:///${RESULTS_FILE}"})
    variable = "HOOK_URL" if lost == "channel" else "RESULTS_FILE"
    monkeypatch.delenv(variable)

    for quiet in (["--dry-run"], ["--no-notify"], ["--month", "2020-01"]):
        bandwatch("run", *quiet, status=2)
    assert hook.events == []
    for command in ("run", "catch-up"):
        bandwatch(command, status=2)
    assert f"{variable} is not set" in told(hook)
    assert not (site.settings.state_folder / "results.db").exists()
    assert a_good_run_resolves_it(site, hook)


def test_definitions_that_a_daemon_cannot_load_are_told_of(site, hook, monkeypatch):
    monkeypatch.setenv("BANDWATCH_UI_URL", "${NOT_SET}")
    with pytest.raises(UsageError):
        bandwatch_definitions()
    assert hook.events == []
    monkeypatch.setenv("DAGSTER_HOME", str(site.folder))
    with pytest.raises(UsageError):
        bandwatch_definitions()
    assert "NOT_SET is not set" in told(hook)


def test_a_mistyped_option_pages_nobody(site, hook, bandwatch):
    bandwatch("run", "--min-lead", "soon", status=2)
    bandwatch("run", "--month", "2199-01", "--notify", status=2)
    assert hook.events == []


def test_a_critical_alert_that_no_channel_takes_is_a_warning(site, hook, bandwatch):
    warning = bandwatch("run").stderr.splitlines()[-1]
    assert warning.startswith(
        f"Warning: No channel takes the critical alert bandwatch/overconfident/{MONTH}/narrow"
    )
    with site.instance() as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("alerts"))
    assert event.asset_materialization.metadata["warning"].value in warning

    for channels in ([], [webhook(hook)]):
        warnings = []
        send_alerts(site.configure(channels=channels).monitor, MONTH, warn=warnings.append)
        assert warnings == []
