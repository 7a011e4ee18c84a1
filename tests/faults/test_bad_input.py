"""`bandwatch run` answers bad input with one message, and leaves the results as they were."""

import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from pipelines.common.months import add_months
from tests.faults.driver import QUICK_RETRIES, QUICK_TICKS, no_dagster
from tests.faults.site import MONTH, NEW, OLD, Site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("seeded")).seed(OLD).load(NEW)
    return list(site.settings.state_folder.glob("*.db"))


@pytest.fixture(autouse=True)
def _results_stay_as_they_were(site, databases):
    for file in databases:
        shutil.copy(file, site.settings.state_folder)
    store = site.store
    before = store.read("scorecards")
    yield
    assert store.read("scorecards").equals(before)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def execute(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("section", "step"), [("warehouse", "forecast_bands"), ("results", "scorecards.publish")]
)
def test_an_unreachable_database(site, closed_port, section, step):
    site.configure(**{section: {"url": f"postgresql://me:s3cret-word@127.0.0.1:{closed_port}/db"}})
    error = site.start(QUICK_RETRIES).error()
    assert error.startswith("Error: Cannot read the " + section)
    assert f"me@127.0.0.1:{closed_port}/db" in error and "Check that the database is up" in error
    assert site.steps("STEP_UP_FOR_RETRY").count(step) == 3


def test_a_missing_table_is_not_retried(site, tmp_path):
    execute(tmp_path / "other.db", "CREATE TABLE other (x)")
    site.configure(warehouse={"url": f"sqlite:///{tmp_path}/other.db"})
    assert "has no table forecast_bands" in site.start().error()
    assert site.steps("STEP_UP_FOR_RETRY") == []


def test_a_missing_column(site):
    (site.folder / "bands.sql").write_text(
        "SELECT agent, series, period, target_pct, low FROM forecast_bands"
        " WHERE period >= :start AND period < :end"
    )
    error = site.configure(warehouse={"bands_query": "bands.sql"}).start(no_dagster).error()
    assert "bands.sql" in error and "high" in error


def test_a_store_from_a_newer_release(site):
    file, change = site.store.database.file, "UPDATE bandwatch_results_version SET version_num = "
    execute(file, change + "'9' || version_num")
    try:
        assert "Upgrade Bandwatch" in site.start(no_dagster).error()
    finally:
        execute(file, change + "substr(version_num, 2)")


def test_a_changed_time_zone(site):
    execute(
        site.settings.state_folder / "warehouse.db", "UPDATE bandwatch_tables SET timezone = 'Asia/Tokyo'"
    )
    run = site.configure(timezone="Asia/Tokyo").start(arguments=["run", "--month", add_months(MONTH, -1)])
    error = run.error(status=2)
    assert error.startswith("Error: The results at") and "UTC" in error and "Asia/Tokyo" in error


def test_a_month_before_the_first(site, bandwatch):
    site.configure(start_month="2020-01")
    assert "before start_month" in bandwatch("run", "--month", "2001-01", status=2).stderr


def test_an_unreachable_broker(site, closed_port):
    broker = f"redis://:s3cret-word@127.0.0.1:{closed_port}/0"
    site.configure(execution={"executor": "celery", "broker_url": broker})
    error = site.start(QUICK_RETRIES, QUICK_TICKS).error()
    assert error.startswith(f"Error: Cannot use the Celery broker at 127.0.0.1:{closed_port}/0")


@pytest.mark.parametrize(
    ("execution", "words"),
    [
        ({"executor": "multiprocess", "snapshots": "memory://x"}, "cannot read memory://"),
        ({"executor": "celery", "broker_url": "memory://"}, "must name Redis"),
        ({"snapshots": "nowhere://x"}, "Cannot use execution.snapshots"),
    ],
)
def test_wrong_execution_settings(site, execution, words):
    assert words in site.configure(execution=execution).start().error(status=2)
