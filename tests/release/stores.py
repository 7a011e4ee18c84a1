"""Writes this release's databases as a fixture: `python -m tests.release.stores`.

It writes a store in `stores` and two whole installations in `installations`. Run it once for each release
that changes a stored format. It overwrites nothing, since a released archive must never change.
"""

import json
import os
import tempfile
import tomllib
import zipfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from pipelines.cli.printing.tables import MAIN_COLUMNS
from tests.release.installations import bandwatch as _bandwatch
from tests.release.installations import write_installations
from tests.support.environment import PROJECT
from tests.support.http import Receiver

ARCHIVES = Path(__file__).absolute().with_name("stores")
THIS_RELEASE = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
VIEWS = [
    *(what for what in MAIN_COLUMNS if what != "watch"),
    "watch --month 2026-02",
    *(f"{what} --month 2025-06 --lead 1d --by team" for what in ("scorecards", "trends", "corrections")),
]


def configure(receiver):
    channel = f'[[channels]]\nname = "on-call"\nkind = "webhook"\nurl = "{receiver.url}"'
    Path("bandwatch.toml").write_text(f'timezone = "Europe/Brussels"\n{channel}')


def write_bands(month, narrow_reach):
    """Demand rises from 101 to 120, so `narrow` covers `narrow_reach` of the twenty days."""
    pd.DataFrame(
        {
            "agent": agent,
            "series": "06",
            "period": f"{month}-{day:02d}",
            "high": 100 + reach,
            "actual": 100 + day,
        }
        for agent, reach in {"narrow": narrow_reach, "fair ✓": 18}.items()
        for day in range(1, 21)
    ).assign(target_pct=90, low=100).to_csv("bands.csv", index=False)
    return "bands.csv"


def shown(bandwatch, view):
    """`view` is what follows `show`. A table's name alone means all its months."""
    arguments = view.split() if " " in view else [view, "--all"]
    return json.loads(bandwatch("show", *arguments, "--format", "json").stdout)


def _fill_a_month_with_scopes():
    """Long before the others, so that it bears on none of their alerts."""
    days = pd.DataFrame({"period": pd.date_range("2025-06-01", periods=30), "actual": range(101, 131)})
    rows = pd.concat(days.assign(series=name, team=name.upper()) for name in ("web", "db"))
    rows = rows.assign(agent="early", issued_at=rows["period"] - pd.Timedelta(days=2), target_pct=80)
    rows = rows.assign(low=100, high=112, capacity=129)
    rows[(rows["series"] == "web") | (rows["actual"] < 120)].to_csv("early.csv", index=False)
    with patch.dict(os.environ, BANDWATCH_SCORING__LEADS='["1d"]', BANDWATCH_SCORING__GROUP_BY='["team"]'):
        _bandwatch("load", "early.csv")
        _bandwatch("run", "--month", "2025-06")


def _fill():
    _fill_a_month_with_scopes()
    Path("chances.csv").write_text(
        "agent,event,period,probability,outcome\nseer,a,2026-02-03,0.8,1\nseer,b,2026-02-04,0.4,0\n"
    )
    _bandwatch("load", "chances.csv")
    for month, reach in [("2026-01", 12), ("2026-01", 9), ("2026-02", 7)]:
        _bandwatch("load", write_bands(month, reach))
        _bandwatch("run", "--month", month, "--notify")
    _bandwatch("watch", "--as-of", "2026-02-20")
    _bandwatch("alerts", "mute", "seer", "--until", "2099-01-01", "--reason", "retired")


if __name__ == "__main__":
    write_installations(THIS_RELEASE)
    with tempfile.TemporaryDirectory() as folder, Receiver() as receiver:
        os.chdir(folder)
        configure(receiver)
        _fill()
        with zipfile.ZipFile(ARCHIVES / f"{THIS_RELEASE}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("shown.json", json.dumps({view: shown(_bandwatch, view) for view in VIEWS}))
            for name in ("warehouse", "results"):
                archive.write(f".bandwatch/{name}.db")
