"""A release's installation is taken over as it stands: its results, its alerts and what it still owes."""

import json
import os
import sqlite3
import zipfile
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import dict_row

from pipelines.common import clock
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month, score_month
from pipelines.runs.repair import diagnose
from pipelines.settings.file import load_settings
from tests.release.installations import ARCHIVES, WRITTEN_AT
from tests.release.stores import THIS_RELEASE
from tests.release.test_stores import assert_same_values
from tests.release.test_surface import pinned
from tests.support.reports import skip_reports

pytestmark = pytest.mark.slow
RELEASES = sorted(file.name.removesuffix("-sqlite.zip") for file in ARCHIVES.glob("*-sqlite.zip"))
MONTHS = ["2026-09", "2026-10", "2026-11"]
HOW_TO_FILL = "`bandwatch run --from 2026-09 --to 2026-11` adds the rest"


@pytest.fixture
def install(database_url, hook, other_hook, monkeypatch):
    """Puts a release's installation in place, and returns what that release showed and sent."""
    is_sqlite = database_url.startswith("sqlite")
    monkeypatch.setenv("DATABASE", "sqlite:///bandwatch.db" if is_sqlite else database_url)
    monkeypatch.setenv("HOOK", f"http://{hook.address}")
    monkeypatch.setenv("FLAKY", f"http://{other_hook.address}")
    if not is_sqlite:
        skip_reports(monkeypatch)

    def unpack(release):
        with zipfile.ZipFile(ARCHIVES / f"{release}-{'sqlite' if is_sqlite else 'postgresql'}.zip") as files:
            files.extractall()
        if not is_sqlite:
            with psycopg.connect(database_url) as connection:
                connection.execute(Path("dump.sql").read_text())
        return json.loads(Path("seen.json").read_text())

    with clock.reading(lambda: WRITTEN_AT + timedelta(hours=1)):
        yield unpack


@contextmanager
def dashboard_reading(url):
    """On PostgreSQL, a login that could read the documented tables reads the same rows after the block."""
    if url.startswith("sqlite"):
        yield
        return
    login = f"dashboard_{url.rpartition('/')[2]}"
    with psycopg.connect(url, autocommit=True) as connection:
        stored = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        names = [name for (name,) in stored if name in pinned("table") and name != "trends"]
        connection.execute(f"CREATE ROLE {login}")
        connection.execute(f"GRANT SELECT ON trends, {', '.join(names)} TO {login}")
        connection.execute(f"SET ROLE {login}")
        connection.row_factory = dict_row
        queries = [f"SELECT * FROM {name} ORDER BY 1, 2" for name in names]
        # Trends are derived again, and their widening advice moves.
        queries.append("SELECT month, agent, target_pct, verdict, streak FROM trends ORDER BY 1, 2, 3")
        before = [connection.execute(query).fetchall() for query in queries]
        yield
        for query, rows in zip(queries, before, strict=True):
            assert_same_values(connection.execute(query).fetchall(), rows)
        assert {"alerts", "revisions", "scorecards"} <= {*names} and before[-1]
        for name in ("outlook", "widening_factors") * ("outlook" not in names):
            connection.execute(f"SELECT * FROM {name}")


def show(bandwatch, view):
    return json.loads(bandwatch("show", *view.split(), "--all", "--format", "json").stdout)


def sent(receiver, path="/hook"):
    return [(each.json["action"], each.json["key"]) for each in receiver.requests if each.path == path]


def still_owed(seen):
    """What the release could not deliver, since the channel `flaky` was down."""
    return sorted(
        ("resolve" if "resolve pending" in alert["delivery"] else "trigger", alert["key"])
        for alert in seen["shown"]["alerts"]
        if "pending" in alert["delivery"]
    )


def alertmanager_labels(hook):
    return [each["labels"] for request in hook.requests if "/api/" in request.path for each in request.json]


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_release_is_taken_over(
    release, install, database_url, bandwatch, hook, other_hook, without_dagster
):
    seen = install(release)
    with dashboard_reading(database_url):
        for view, released in seen["shown"].items():
            assert_same_values(show(bandwatch, view), released)
    alerts = {alert["key"]: alert["state"] for alert in seen["shown"]["alerts"]}
    assert {"open", "muted"} <= {*alerts.values()} and still_owed(seen)
    if release == THIS_RELEASE:
        # Going on from its own store is what the rest of the suite tests.
        return

    bandwatch("catch-up")
    # November's run had failed, on the channel that was down. Nothing else is news.
    assert sent(hook) == sent(hook, "/storage") == [("resolve", "prod/run_failed/2026-11/1")]
    assert sorted(sent(other_hook)) == still_owed(seen) != []
    assert all(event.keys() >= seen["webhook"][0].keys() for event in other_hook.events)
    renewed = alertmanager_labels(hook)
    assert renewed and [labels for labels in renewed if labels not in seen["alertmanager"]] == []
    now = {alert["key"]: alert["state"] for alert in show(bandwatch, "alerts")}
    assert now == alerts | {"prod/run_failed/2026-11/1": "resolved"}

    hook.requests.clear()
    bandwatch("alerts", "unmute", "muted")
    [(action, key)] = sent(hook)
    assert (action, key.split("/")[1::2], alerts[key]) == ("trigger", ["overconfident", "muted"], "muted")


def give_issue_times():
    """The upgrade step for forecasts that have none."""
    url, earliest = os.environ["DATABASE"], "SELECT min(issued_at) FROM forecast_bands"
    connection = sqlite3.connect("bandwatch.db") if url.startswith("sqlite") else psycopg.connect(url)
    with closing(connection):
        for table in ("forecast_bands", "forecast_probabilities"):
            connection.execute(f"UPDATE {table} SET issued_at = ({earliest}) WHERE issued_at IS NULL")
        connection.commit()


def test_the_first_release_is_taken_over(install, database_url, bandwatch, hook, other_hook):
    seen = install("1.0.0")
    with dashboard_reading(database_url):
        for what, released in seen["shown"].items():
            assert_same_values(show(bandwatch, what), released)
    # The earlier months can wait, so one installation goes on without them. The other is told to fill them.
    is_filled = database_url.startswith("sqlite")
    if is_filled:
        assert HOW_TO_FILL in bandwatch("show", "corrections").stderr
        # It has a min_lead, and forecasts without issue times.
        report = bandwatch("doctor", "--month", MONTHS[-1], status=1).stdout
        assert HOW_TO_FILL in report and "Give issued_at" in report

    monitor = Monitor(load_settings(None))
    # The last month's run failed, on the channel that was down.
    assert [diagnose(monitor, month).outcome for month in MONTHS] == ["leave", "leave", "run"]
    give_issue_times()
    for month in MONTHS[:-1] if is_filled else ():
        score_month(monitor, month, notify=False)
    run_month(monitor, MONTHS[-1], notify=True)
    stored = [row | {"current": False} for row in seen["shown"]["revisions"]]
    kept = [
        row | {"current": False} for row in show(bandwatch, "revisions") if row["code_version"] == "1.0.0"
    ]
    assert kept == stored
    filled = bandwatch("show", "corrections")
    assert "narrow" in filled.stdout and ("stored without" not in filled.stderr) == is_filled

    # The first release looked neither for the gap in the demand of `new`, nor at the top of a band alone.
    # In SQLite, which scores the latest issues only, `fair` has an alert for being overconfident already.
    news = ["prod/data_quality/2026-11/1", *([] if is_filled else ["prod/top_exceeded/2026-11/fair/1"])]
    assert sent(hook) == [*(("trigger", key) for key in news), ("resolve", "prod/run_failed/2026-11/1")]
    assert sorted(sent(other_hook)) == still_owed(seen) != []
    events = [request.json for request in hook.requests if request.path == "/hook"]
    assert all(event.keys() >= seen["webhook"][0].keys() for event in events + other_hook.events)
    renewed = alertmanager_labels(hook)
    assert {labels["key"] for labels in renewed} >= {"prod/overconfident/2026-11/narrow/1"}
    assert [
        labels for labels in renewed if labels not in seen["alertmanager"] and labels["key"] not in news
    ] == []


def test_the_first_releases_exam_is_still_labelled_the_same(bandwatch):
    def outcomes(name):
        return [(row["id"], row["passed"]) for row in map(json.loads, Path(name).read_text().splitlines())]

    with zipfile.ZipFile(ARCHIVES / "1.0.0-sqlite.zip") as files:
        files.extractall()
    bandwatch("exam", "label", "exam.jsonl", "--out", "again.jsonl")
    assert outcomes("again.jsonl") == outcomes("labels.jsonl")
