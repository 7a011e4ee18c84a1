"""A killed run stays "started" in Dagster's storage. It must not keep the schedule's run from starting."""

import dagster as dg
import pytest
import yaml
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._core.test_utils import create_run_for_test
from dagster._daemon.run_coordinator.queued_run_coordinator_daemon import QueuedRunCoordinatorDaemon

from tests.faults.driver import MID_SCORING
from tests.faults.site import OLD
from tests.support.environment import PROJECT

pytestmark = pytest.mark.slow

ORIGIN = RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("code"), "all"), "monthly")


def add_run(instance, status, **tags):
    tags = {f"dagster/{name}": value for name, value in tags.items()}
    status = dg.DagsterRunStatus[status]
    return create_run_for_test(instance, "monthly", status=status, tags=tags, remote_job_origin=ORIGIN).run_id


def test_runs_that_seem_under_way_hold_back_backfills_only(site):
    with site.instance() as instance:
        for _ in range(12):
            add_run(instance, "STARTED")
        add_run(instance, "STARTED", backfill="year")
        second, _third = (add_run(instance, "QUEUED", backfill="year") for _ in range(2))
        scheduled = add_run(instance, "QUEUED", schedule_name="monthly_schedule")

        queue = QueuedRunCoordinatorDaemon(interval_seconds=1)
        starting = queue._get_runs_to_dequeue(instance, instance.get_concurrency_config(), None)
    assert [run.run_id for run in starting] == [second, scheduled]


def test_a_step_of_a_run_that_has_ended_publishes_nothing(site):
    run = site.load(OLD).start(MID_SCORING).paused()
    with site.instance() as instance:
        instance.report_run_failed(instance.get_runs()[0])
    assert "This run has ended" in run.resume().error()
    assert site.store.months() == []


def test_the_production_instance_differs_only_in_its_storage():
    local, production = (
        yaml.safe_load((PROJECT / name).read_text())
        for name in ("dagster.yaml", "docs/deployment/dagster.yaml")
    )
    assert production == {**local, "storage": production["storage"]}
