"""A database that restarts is tried again; a full disk is not."""

from pathlib import Path

import psycopg
import pytest

from tests.faults.driver import MID_PUBLISH, no_dagster
from tests.faults.site import NEW, OLD

pytestmark = pytest.mark.slow

# Sends some rows, then waits for a lock that the test holds.
STALLING_QUERY = """
SELECT * FROM forecast_bands WHERE period >= :start AND period < :end
AND CASE WHEN agent = 'narrow' THEN CAST(pg_advisory_xact_lock_shared(8) AS text) = '' ELSE true END
"""


def restart(postgres):
    postgres.stop()
    postgres.start()


def test_postgresql_restarts_mid_read_and_mid_write(site, postgres):
    url = postgres.new_database()
    (site.folder / "bands.sql").write_text(STALLING_QUERY)
    site.configure(warehouse={"url": url, "bands_query": "bands.sql"}, results={"url": url}).load(OLD)

    holder = psycopg.connect(url, autocommit=True)
    holder.execute("SELECT pg_advisory_lock(8)")
    run = site.start(MID_PUBLISH)
    run.until(lambda: holder.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone(), "the read")
    restart(postgres)
    holder.close()

    run.paused()
    restart(postgres)
    assert site.store.months() == []

    run.resume().ended()
    assert {"forecast_bands", "scorecards.publish"} <= set(site.steps("STEP_UP_FOR_RETRY"))
    site.assert_holds(OLD, revisions=1)


def fill_the_disk(_):
    from fsspec.implementations import local

    def opened(path, mode):
        open(path, mode).close()
        return open("/dev/full", mode)

    local.open = opened


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_fails_once_and_leaves_nothing_behind(site):
    site.seed(OLD)
    error = site.load(NEW).start(fill_the_disk).error()
    assert "Cannot write a snapshot" in error and "No space left on device" in error
    assert site.steps("STEP_UP_FOR_RETRY") == []
    assert not list(site.settings.state_folder.glob("snapshots/*/*/*"))
    site.assert_holds(OLD, revisions=1)

    site.run(no_dagster)
    site.assert_holds(NEW, revisions=2)
