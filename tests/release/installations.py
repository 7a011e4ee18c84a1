"""Writes a release's whole installation as a fixture, once in SQLite and once in PostgreSQL.

It is left as an upgrade might find it: with alerts that are open, muted and still pending.
`tests.release.stores` calls this. Earlier releases had fewer features, so their archives have other rows.
"""

import json
import os
import subprocess
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from pipelines.cli.main import main
from pipelines.common import clock
from tests.support.http import Answer, Receiver
from tests.support.postgres import Postgres

ARCHIVES = Path(__file__).absolute().with_name("installations")
WRITTEN_AT = datetime(2026, 12, 31, 13, tzinfo=UTC)
VIEWS = ["scorecards", "trends", "alerts", "revisions", "watch", "scorecards --lead 7d --by team"]
SETTINGS = """\
timezone = "Europe/Brussels"
deployment = "prod"
start_month = "2026-10"
warehouse.url = "${DATABASE}"
results.url = "${DATABASE}"
scoring = { leads = ["7d"], group_by = ["team"] }
watch.enabled = true
outlook.horizon = "7d"
series = [
    { name = "disk", labels = { team = "storage" } },
    { name = "web", labels = { team = "web" }, limit = 105 },
]
channels = [
    { name = "hook", kind = "webhook", url = "${HOOK}/hook" },
    { name = "storage", kind = "webhook", url = "${HOOK}/storage", labels = { team = "storage" } },
    { name = "alertmanager", kind = "alertmanager", url = "${HOOK}" },
    { name = "flaky", kind = "webhook", url = "${FLAKY}/hook", kinds = ["overconfident"] },
]
"""


def bandwatch(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def _write_rows():
    """Demand goes round from 100 to 109, so a band up to 108.5 covers nine days in ten.

    `narrow` always fails on `disk`, `muted` on `web`, `late` from November and `breaks` from mid-December.
    """
    days = pd.DataFrame({"period": pd.date_range("2026-07-03", "2027-01-07")})
    days = days.assign(actual=100 + days.index * 3 % 10, issued_at=days["period"] - pd.Timedelta(days=8))
    days["actual"] = days["actual"].where(days["period"] < "2026-12-31")
    breaks = {
        ("narrow", "disk"): "2026-10-01",
        ("narrow", "web"): "2028-01-01",
        ("muted", "web"): "2026-10-01",
        ("late", "web"): "2026-11-01",
        ("breaks", "disk"): "2026-12-15",
    }
    rows = pd.concat(
        days.assign(agent=agent, series=series, high=108.5 - 8 * (days["period"] >= since))
        for (agent, series), since in breaks.items()
    )
    rows.assign(target_pct=90, low=99).to_csv("rows.csv", index=False)
    return "rows.csv"


def _fill(database):
    """Returns what the release showed and sent. November's events stay pending on `flaky`."""
    Path("bandwatch.toml").write_text(SETTINGS)
    with Receiver() as hook, Receiver() as flaky:
        os.environ.update(DATABASE=database, HOOK=f"http://{hook.address}", FLAKY=f"http://{flaky.address}")
        bandwatch("alerts", "mute", "muted", "--until", "2099-01-01", "--reason", "retraining")
        bandwatch("alerts", "mute", "--series", "old", "--until", "2099-01-01", "--reason", "retired")
        bandwatch("load", _write_rows())
        bandwatch("run", "--month", "2026-10", "--notify")
        flaky.default = Answer(503, headers={"Retry-After": 0})
        bandwatch("run", "--month", "2026-11", "--notify", status=1)
        bandwatch("watch", status=1)
    shown = {view: bandwatch("show", *view.split(), "--all", "--format", "json").stdout for view in VIEWS}
    return {
        "shown": {view: json.loads(text) for view, text in shown.items()},
        "webhook": [request.json for request in hook.requests if request.path == "/hook"],
        "alertmanager": [
            alert["labels"] for request in hook.requests if "/api/" in request.path for alert in request.json
        ],
    }


def _write(name, database, dump=None):
    with tempfile.TemporaryDirectory() as folder, clock.reading(lambda: WRITTEN_AT):
        os.chdir(folder)
        seen = _fill(database)
        with zipfile.ZipFile(ARCHIVES / name, "x", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("seen.json", json.dumps(seen))
            archive.write("bandwatch.toml")
            if dump:
                lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
                # Without psql's own commands, any client can run it.
                archive.writestr("dump.sql", "".join(line for line in lines if not line.startswith("\\")))
            else:
                archive.write("bandwatch.db")
        os.chdir(ARCHIVES)


def write_installations(release):
    _write(f"{release}-sqlite.zip", "sqlite:///bandwatch.db")
    with Postgres() as server:
        url = server.new_database()
        _write(f"{release}-postgresql.zip", url, [server.binaries / "pg_dump", "--inserts", "-O", url])
