"""The DAG under a real Airflow. `make airflow` installs one apart from Bandwatch, and runs this file."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from pipelines.common.months import add_months
from tests.alerts.deployment import (
    BAD,
    BEFORE,
    LAST,
    Deployment,
    correct_actuals,
    heard,
    load,
    webhook,
    write_settings,
)
from tests.support.environment import PROJECT, free_port, wait_until

PROGRAMS = (PROJECT / os.environ.get("AIRFLOW_VENV", ".venv-airflow")).absolute() / "bin"
DAG = (PROJECT / "pipelines/orchestration/airflow_dag.py").read_text()
NOW = add_months(LAST, 1)
MONTHLY = ('"0 9 3 * *"', '"@monthly"')
PAGE = [("trigger", f"overconfident/{LAST}/cpu/1")]


def airflow(*arguments):
    done = subprocess.run([PROGRAMS / "airflow", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_dag(*changes):
    """As a user would edit their copy."""
    text = DAG
    for old, new in changes:
        assert text.count(old) == 1
        text = text.replace(old, new)
    Path(os.environ["AIRFLOW_HOME"], "dags", "bandwatch.py").write_text(text)


@contextmanager
def service(*arguments):
    command = [PROGRAMS / "airflow", *arguments]
    with (
        open(f"{arguments[0]}.log", "w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def site(bandwatch, hook, tmp_path, monkeypatch):
    """A warehouse with two overconfident months, and an Airflow that is set up as the docs say."""
    (tmp_path / "airflow/dags").mkdir(parents=True)
    variables = {
        "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
        "AIRFLOW_HOME": tmp_path / "airflow",
        "AIRFLOW__CORE__LOAD_EXAMPLES": False,
        "AIRFLOW__CORE__PARALLELISM": 1,
        "AIRFLOW_VAR_BANDWATCH_PROGRAM": Path(sys.executable).with_name("bandwatch"),
        "AIRFLOW_VAR_BANDWATCH_CONFIG": tmp_path / "bandwatch.toml",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    airflow("db", "migrate")
    site = write_settings(Deployment(channels=[webhook(hook)]))
    load(bandwatch, {BEFORE: BAD, LAST: BAD})
    return site


def test_each_timetable_scores_the_month_before_and_a_bad_verdict_fails_nothing(
    site, hook, bandwatch, monkeypatch
):
    install_dag()
    log = airflow("dags", "test", "bandwatch", f"{LAST}-03T09:00:00Z")
    assert (site.store.months(), heard(hook)) == ([BEFORE], [])
    assert "overconfident" in log

    # The interval ends at midnight in Tokyo, when by UTC its month is not over.
    monkeypatch.setenv("AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS", "True")
    install_dag(('"UTC"', '"Asia/Tokyo"'), MONTHLY)
    airflow("dags", "test", "bandwatch", f"{NOW}-01T00:00:00+09:00")
    cards = site.store.read("scorecards", [LAST])
    assert cards[["periods", "coverage_pct", "verdict"]].values.tolist() == [[100, 40, "overconfident"]]
    assert heard(hook) == PAGE

    correct_actuals(bandwatch, BEFORE)
    airflow("dags", "test", "bandwatch_catch_up")
    assert list(site.store.read("scorecards", [BEFORE])["verdict"]) == ["calibrated"]


def test_under_the_scheduler_a_backfill_is_retried_and_pages_nobody(site, hook, monkeypatch):
    port = free_port()
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", f"http://127.0.0.1:{port}")
    # The 1st is past on any day of the month, as a backfill's date must be.
    install_dag(MONTHLY, ("minutes=10", "seconds=1"))
    airflow("dags", "reserialize")
    airflow(
        "backfill", "create", "--dag-id", "bandwatch", "--from-date", f"{NOW}-01", "--to-date", f"{NOW}-01"
    )
    airflow("dags", "unpause", "bandwatch")
    warehouse = Path(".bandwatch/warehouse.db")
    hidden = warehouse.rename("hidden.db")

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/api/v2/version").is_success

    def has_logged(run_type, attempt, words):
        logs = Path("airflow/logs").glob(f"*/run_id={run_type}__*/*/attempt={attempt}.log")
        return any(words in log.read_text() for log in logs)

    with service("api-server", "--host", "127.0.0.1", "--port", str(port)):
        wait_until(is_up, "Airflow's API")
        with service("scheduler", "--skip-serve-logs"):
            wait_until(lambda: has_logged("backfill", 1, "does not exist"), "the first try")
            hidden.rename(warehouse)
            wait_until(lambda: has_logged("backfill", 2, "return code 0"), "the second try")
            assert has_logged("backfill", 2, "overconfident")
            assert (site.store.months(), heard(hook)) == ([LAST], [])

            airflow("dags", "trigger", "bandwatch")
            wait_until(lambda: has_logged("manual", 1, "return code 0"), "the run by hand")
            assert heard(hook) == PAGE
            runs = json.loads(airflow("dags", "list-runs", "bandwatch", "--output", "json").splitlines()[-1])
            assert "failed" not in [run["state"] for run in runs]
