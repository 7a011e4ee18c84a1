"""Whenever a run ends, and whoever else is running, the store holds one whole version of the month."""

import shutil

import pytest

from tests.faults.driver import (
    AFTER_COMMIT,
    BETWEEN_STEPS,
    MID_PUBLISH,
    MID_SCORING,
    MID_SNAPSHOT,
    Pause,
    no_dagster,
)
from tests.faults.site import ALERTED, MONTH, NEW, OLD, without_reads

pytestmark = pytest.mark.slow


@pytest.fixture
def way(database_url):
    """Dagster's share is the same whatever the store, so it is tried with one of them."""
    return [] if database_url.startswith("sqlite") else [no_dagster]


def test_a_kill_at_any_stage_leaves_a_whole_month_and_no_lock(site, database_url, way):
    site.configure(results={"url": database_url}).load(OLD).start(*way, AFTER_COMMIT).paused().kill()
    site.assert_holds(OLD, revisions=1)

    site.load(NEW)
    for stage in [MID_PUBLISH] if way else [MID_SNAPSHOT, BETWEEN_STEPS, MID_PUBLISH]:
        site.start(*way, stage).paused().kill()
    site.assert_holds(OLD, revisions=1)

    # It needs every lock that the killed ones held.
    assert f"{MONTH}: revision 2\n" in site.run(*way).stderr
    site.assert_holds(NEW, revisions=2)


def test_two_first_runs_at_once_store_one_revision(site, database_url, way):
    site.configure(results={"url": database_url}).load(OLD)
    shutil.rmtree(site.settings.state_folder / "dagster")
    runs = [site.start(*way, MID_SCORING), site.start(*way, MID_SCORING)]
    # They race to create Dagster's storage, and from here to create the store and to publish.
    for run in [run.paused() for run in runs]:
        run.resume()

    said = sorted(run.ended().stderr for run in runs)
    assert list(map(without_reads, said)) == [
        f"{MONTH}: revision 1\n{ALERTED}",
        f"{MONTH}: revision 1 (unchanged)\n{ALERTED}",
    ]
    site.assert_holds(OLD, revisions=1)


def test_a_run_waits_for_one_that_is_publishing_other_data(site, database_url, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_isolation=serializable")
    first = site.configure(results={"url": database_url}).load(OLD).start(no_dagster, MID_PUBLISH).paused()
    scored = Pause("pipelines.runs.month", "_result_tables")
    second = site.load(NEW).start(no_dagster, scored).paused().resume()
    second.process.join(0.5)
    assert second.process.is_alive()
    first.resume().ended()
    second.ended()
    site.assert_holds(NEW, revisions=2)
