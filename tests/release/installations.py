"""Writes a release's whole installation as a fixture, once in SQLite and once in PostgreSQL.

Run it as `PYTHONPATH=CHECKOUT python tests/release/installations.py`, with a checkout of that release, and
never rewrite an earlier release's archives.
"""

import json
import os
import subprocess
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

import pipelines
from pipelines.cli.main import main
from tests.support.http import Answer, Receiver
from tests.support.postgres import Postgres

ARCHIVES = Path(__file__).absolute().with_name("installations")
MONTHS = ["2026-09", "2026-10", "2026-11"]
SHOWN = "scorecards rows metrics slices leaderboard trends probabilities alerts revisions"
SETTINGS = """\
timezone = "Europe/Brussels"
deployment = "prod"
warehouse.url = "${DATABASE}"
results.url = "${DATABASE}"
agents = [{ name = "narrow", owner = "Storage", runbook = "https://wiki.example.com/narrow" }]
channels = [
    { name = "hook", kind = "webhook", url = "${HOOK}/hook" },
    { name = "alertmanager", kind = "alertmanager", url = "${HOOK}" },
    { name = "flaky", kind = "webhook", url = "${FLAKY}/hook", kinds = ["overconfident"] },
]

[scoring]
forecasts = "%s"
min_lead = "1d"
baseline = "fair"
exclusions = [{ series = "w*", start = 2026-10-05, end = 2026-10-07T12:00:00, reason = "Outage" }]
"""


def write_rows(month, narrow_reach):
    """Demand on `web` rises from 101 to 128. On `queue` it ties with the bounds, and on `idle` it is 0."""
    bands, demand, chances = [], [], []
    for day in range(1, 29):
        period = pd.Timestamp(f"{month}-{day:02d}")
        demand += [("web", period, 100 + day), ("queue", period, day % 4), ("idle", period, 0)]
        for days in (2, 30):
            issued = period - pd.Timedelta(days=days)
            bands += [
                ("narrow", "web", period, 90, issued, 100, 100 + narrow_reach - days / 10),
                ("fair", "web", period, 90, issued, 100, 126),
                ("fair", "web", period, 50, issued, 107.5, 121.5),
                ("muted", "web", period, 80, issued, 90, 103),
            ]
        bands += [
            ("tied", "queue", period, 80, None, 0, 3),
            ("tied", "idle", period, 80, None, 0, 0),
            ("fair", "queue", period, 90, period - pd.Timedelta(days=2 if day > 2 else 0), 0, 2.5),
        ]
        if month < MONTHS[-1]:
            bands.append(("gone", "web", period, 90, None, 102, 127))
        chances.append(("seer", f"{month}-{day}", period, 0.97 if day % 3 else 0.1, day % 2))
    # One row twice, one inverted, and one without an actual.
    bands += [bands[0], ("fair", "idle", period, 90, None, 2, 1), ("fair", "new", period, 90, None, 1, 2)]
    files = {
        "bands.csv": (bands, "agent series period target_pct issued_at low high"),
        "demand.csv": (demand, "series period actual"),
        "chances.csv": (chances, "agent event period probability outcome"),
    }
    for name, (rows, columns) in files.items():
        pd.DataFrame(rows, columns=columns.split()).to_csv(name, index=False)
    return list(files)


def _bandwatch(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def _fill(database, forecasts):
    """Returns what the release showed and sent. The last month's events stay pending on `flaky`."""
    Path("bandwatch.toml").write_text(SETTINGS % forecasts)
    with Receiver() as hook, Receiver() as flaky:
        os.environ.update(DATABASE=database, HOOK=f"http://{hook.address}", FLAKY=f"http://{flaky.address}")
        _bandwatch("alerts", "mute", "muted", "--until", "2099-01-01", "--reason", "retraining")
        for month, reach in [(MONTHS[0], 15), (MONTHS[0], 12), (MONTHS[1], 10), (MONTHS[2], 9)]:
            _bandwatch("load", *write_rows(month, reach))
            if month == MONTHS[-1]:
                flaky.default = Answer(503, headers={"Retry-After": 0})
            _bandwatch("run", "--month", month, "--notify", status=int(month == MONTHS[-1]))
    _bandwatch("exam", "generate", "--count", "22", "--seed", "1", "--out", "exam.jsonl")
    _bandwatch("exam", "label", "exam.jsonl", "--out", "labels.jsonl")
    shown = {what: _bandwatch("show", what, "--all", "--format", "json") for what in SHOWN.split()}
    return {
        "shown": {what: json.loads(text) for what, text in shown.items()},
        "webhook": [request.json for request in hook.requests if request.path == "/hook"],
        "alertmanager": [
            alert["labels"] for request in hook.requests if request.path != "/hook" for alert in request.json
        ],
    }


def _write(name, database, forecasts, dump=None):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        seen = _fill(database, forecasts)
        with zipfile.ZipFile(ARCHIVES / name, "x", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("seen.json", json.dumps(seen))
            for file in ("bandwatch.toml", "exam.jsonl", "labels.jsonl"):
                archive.write(file)
            if dump:
                lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
                # Without psql's own commands, any client can run it.
                archive.writestr("dump.sql", "".join(line for line in lines if not line.startswith("\\")))
            else:
                archive.write("bandwatch.db")


if __name__ == "__main__":
    checkout = Path(pipelines.__file__).parents[1]
    release = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["version"]
    print(f"Writing release {release} with the code in {checkout}")
    ARCHIVES.mkdir(exist_ok=True)
    _write(f"{release}-sqlite.zip", "sqlite:///bandwatch.db", "latest")
    with Postgres() as server:
        url = server.new_database()
        _write(f"{release}-postgresql.zip", url, "all", [server.binaries / "pg_dump", "--inserts", "-O", url])
