"""A release's installation is taken over as it stands: its results, its alerts and what it still owes."""

import json
import os
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import run_month
from pipelines.runs.repair import diagnose
from pipelines.settings.file import load_settings
from tests.release.installations import ARCHIVES, MONTHS
from tests.release.test_stores import assert_same_values

pytestmark = pytest.mark.slow
HOW_TO_FILL = "`bandwatch run --from 2026-09 --to 2026-11` adds the rest"


@pytest.fixture
def seen(database_url, hook, other_hook, monkeypatch):
    """Puts release 1.0.0's installation in place, and returns what that release showed and sent."""
    is_sqlite = database_url.startswith("sqlite")
    with zipfile.ZipFile(ARCHIVES / f"1.0.0-{'sqlite' if is_sqlite else 'postgresql'}.zip") as files:
        files.extractall()
    if not is_sqlite:
        with psycopg.connect(database_url) as connection:
            connection.execute(Path("dump.sql").read_text())
    monkeypatch.setenv("DATABASE", "sqlite:///bandwatch.db" if is_sqlite else database_url)
    monkeypatch.setenv("HOOK", f"http://{hook.address}")
    monkeypatch.setenv("FLAKY", f"http://{other_hook.address}")
    return json.loads(Path("seen.json").read_text())


def give_issue_times():
    """The upgrade step for forecasts that have none."""
    url, earliest = os.environ["DATABASE"], "SELECT min(issued_at) FROM forecast_bands"
    connection = sqlite3.connect("bandwatch.db") if url.startswith("sqlite") else psycopg.connect(url)
    with closing(connection):
        for table in ("forecast_bands", "forecast_probabilities"):
            connection.execute(f"UPDATE {table} SET issued_at = ({earliest}) WHERE issued_at IS NULL")
        connection.commit()


def test_the_first_release_is_taken_over(seen, bandwatch, hook, other_hook):
    def show(what):
        return json.loads(bandwatch("show", what, "--all", "--format", "json").stdout)

    for what, released in seen["shown"].items():
        assert_same_values(show(what), released)
    assert HOW_TO_FILL in bandwatch("show", "corrections").stderr
    # It has a min_lead, and forecasts without issue times.
    report = bandwatch("doctor", "--month", MONTHS[-1], status=1).stdout
    assert HOW_TO_FILL in report and "Give issued_at" in report

    monitor = Monitor(load_settings(None))
    # The last month's run failed, on the channel that was down.
    assert [diagnose(monitor, month).outcome for month in MONTHS] == ["leave", "leave", "run"]
    give_issue_times()
    for month in MONTHS:
        run_month(monitor, month, notify=month == MONTHS[-1])
    stored = [row | {"current": False} for row in seen["shown"]["revisions"]]
    assert [row for row in show("revisions") if not row["current"]] == stored
    filled = bandwatch("show", "corrections")
    assert "narrow" in filled.stdout and "stored without" not in filled.stderr

    # The gap in the demand of `new` is a finding that the first release did not have.
    gap = "prod/data_quality/2026-11/1"
    events = [request.json for request in hook.requests if request.path == "/hook"]
    assert [(event["action"], event["key"]) for event in events] == [
        ("trigger", gap),
        ("resolve", "prod/run_failed/2026-11/1"),
    ]
    owed = [
        ("resolve" if "resolve pending" in alert["delivery"] else "trigger", alert["key"])
        for alert in seen["shown"]["alerts"]
        if "pending" in alert["delivery"]
    ]
    assert sorted((event["action"], event["key"]) for event in other_hook.events) == sorted(owed) != []
    assert all(event.keys() >= seen["webhook"][0].keys() for event in events + other_hook.events)
    renewed = [each["labels"] for sent in hook.requests if sent.path != "/hook" for each in sent.json]
    assert {labels["key"] for labels in renewed} >= {"prod/overconfident/2026-11/narrow/1"}
    assert [labels for labels in renewed if labels not in seen["alertmanager"] and labels["key"] != gap] == []


def test_the_first_releases_exam_is_still_labelled_the_same(bandwatch):
    def outcomes(name):
        return [(row["id"], row["passed"]) for row in map(json.loads, Path(name).read_text().splitlines())]

    with zipfile.ZipFile(ARCHIVES / "1.0.0-sqlite.zip") as files:
        files.extractall()
    bandwatch("exam", "label", "exam.jsonl", "--out", "again.jsonl")
    assert outcomes("again.jsonl") == outcomes("labels.jsonl")
