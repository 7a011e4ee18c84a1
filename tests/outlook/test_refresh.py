"""The stored outlook, its alerts and its pages, over some days of a deployment."""

import csv
import io
import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, timedelta
from pathlib import Path

import pandas as pd
import pytest

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.review.figures.owners import Owners
from pipelines.review.findings.capacity import CapacityReview
from pipelines.runs import outlook
from pipelines.runs.monitor import Monitor
from pipelines.runs.outlook import is_outlook_due, refresh_or_alert, refresh_outlook, warehouse_outlook
from pipelines.runs.watch import watch
from pipelines.settings.file import load_settings
from pipelines.settings.model import Settings
from pipelines.store.outlook import read_outlook
from scoring.schema.conversion import source_table
from scoring.schema.sources import BANDS, DEMAND
from scoring.schema.tables import conform
from tests.outlook.made_up import day, made_up
from tests.support.pages import served

NAME = "<b>web</b>"
SETTINGS = f"""
[outlook]
risk_pct = 10
[[series]]
name = "{NAME}"
limit = 105
owner = "Web team"
labels = {{ team = "web" }}
[[series]]
name = "db"
limit = 200
[[series]]
name = "typo"
limit = 5
"""


def on(offset, hour=9):
    """The day whose as-of day is `day(offset)`."""
    return clock.reading(lambda: day(offset + 1).to_pydatetime().replace(tzinfo=UTC, hour=hour))


def deploy(more=""):
    Path("bandwatch.toml").write_text(SETTINGS + more)
    monitor = Monitor(load_settings(Path("bandwatch.toml")))
    bands, demand = made_up([NAME, "db", "cache"], days=170, after=32)
    bands.to_csv("bands.csv", index=False)
    demand.to_csv("demand.csv", index=False)
    frames = {"forecast_bands": bands, "realised_demand": demand}
    for rows in frames.values():
        rows[rows.select_dtypes("datetime").columns] = rows.select_dtypes("datetime").apply(
            lambda times: times.dt.tz_localize("UTC")
        )
    load_frames(monitor.settings, frames)
    return monitor


def change_warehouse(statement):
    with closing(sqlite3.connect(".bandwatch/warehouse.db")) as database, database:
        assert database.execute(statement).rowcount


def test_from_the_watch_to_the_owner_the_pages_and_the_buyer(bandwatch, hook, postgres):
    channel = f'[[channels]]\nname = "web"\nkind = "webhook"\nurl = "{hook.url}"\nlabels = {{ team = "web" }}'
    monitor = deploy(f'{channel}\n[results]\nurl = "{postgres.new_database()}"')
    with on(0), served(monitor.settings) as pages:
        assert "no outlook yet" in pages.get("/outlook").text
        said = bandwatch("watch").stderr
        assert "1 limit at risk, 1 limit that cannot be checked and 1 limit that should hold" in said
        [event] = hook.events
        assert (event["kind"], event["severity"], event["owner"]) == (
            "capacity_at_risk",
            "warning",
            "Web team",
        )
        assert "to the limit of 105 by" in event["details"][0]
        stored = read_outlook(monitor.store)
        assert list(stored["series"]) == [NAME, "typo", "db", "cache"]

        printed = json.loads(
            bandwatch(
                "outlook", "bands.csv", "demand.csv", "--as-of", "2026-06-15", "--format", "json"
            ).stdout
        )
        pd.testing.assert_frame_equal(conform("outlook", pd.DataFrame(printed)), stored)
        bought = csv.DictReader(io.StringIO(pages.get("/outlook?table=outlook&format=csv").text))
        assert float(next(bought)["to_add"]) == pytest.approx(stored["needed"][0] - 105)
        page, metrics = pages.get("/outlook").text, pages.get("/metrics").text
        assert page.count('class="chart"') == 3
        assert NAME not in page
        assert (
            page.index("Chance of passing the limit") < page.index(">Add<") < page.index("Hold fell short in")
        )
        assert "limit 105" in pages.get("/series", params={"name": NAME}).text
        assert 'bandwatch_outlook_limits{status="unknown"} 1.0' in metrics
        assert 'bandwatch_outlook_breach_ratio{series="db"}' in metrics
        assert 'bandwatch_outlook_breach_ratio{series="typo"}' not in metrics
        with on(2):
            assert "out of date" in pages.get("/outlook").text


def test_a_refresh_pulls_only_what_changed_and_misses_no_correction(monkeypatch):
    monitor, pulled = deploy(), []
    with on(0):
        refresh_outlook(monitor)
        assert not is_outlook_due(monitor)
    with on(1, hour=7):
        assert not is_outlook_due(monitor)
    read_month = monitor.read_month
    monkeypatch.setattr(
        monitor, "read_month", lambda source, month: pulled.append(month) or read_month(source, month)
    )
    change_warehouse("UPDATE realised_demand SET actual = 160 WHERE period LIKE '2026-05-30%'")
    # It is February's turn on the 16th. The source has forgotten that month's second half.
    change_warehouse("DELETE FROM realised_demand WHERE period BETWEEN '2026-02-15' AND '2026-02-29'")
    with on(1):
        assert is_outlook_due(monitor)
        before = read_outlook(monitor.store)
        rows = refresh_outlook(monitor).set_index("series")
        assert len(set(pulled)) <= 1
        assert rows.loc["db", "recent_peak"] == 160
        change_warehouse("UPDATE realised_demand SET actual = 300 WHERE period LIKE '2026-04-20%'")
        fresh = warehouse_outlook(monitor)
        assert fresh["windows"].max() == before["windows"].max()
        assert fresh["needed"].max() > rows["needed"].max()
        monkeypatch.setattr(monitor.store, "current_revisions", lambda: {"2026-04": 1})
        refresh_outlook(monitor)
        pd.testing.assert_frame_equal(read_outlook(monitor.store), fresh)


@pytest.mark.parametrize("few_rows", [5, 15], ids=["many bands", "few bands and much demand"])
def test_a_large_month_comes_in_batches_of_whole_series(monkeypatch, few_rows):
    monkeypatch.setattr(outlook, "_FEW_ROWS", few_rows)
    bands, demand = made_up(days=10, after=0)
    tables = source_table(BANDS, bands[:30:3], "UTC"), source_table(DEMAND, demand, "UTC")
    pulls = [iter([rows[:8], rows[8:]]) for rows in tables]
    batches = outlook._in_batches(Settings(execution={"batch_rows": 20}), "2026-06", pulls)
    found = [[Counter(rows["series"].to_pylist()) for rows in batch] for batch in batches]
    assert sorted(found, key=lambda batch: list(batch[0])) == [
        [{name: count}, {name: 10}] for name, count in {"cache": 3, "db": 3, "web": 4}.items()
    ]


def test_a_failed_outlook_is_an_alert_that_the_watch_does_not_end():
    monitor = deploy()
    with on(0):
        monitor.store.migrate()
        change_warehouse("UPDATE forecast_bands SET high = 'many' WHERE period LIKE '2026-07-02%'")
        with pytest.raises(BandwatchError, match="many"):
            refresh_or_alert(monitor)
        watch(monitor)
    assert [alert.subject for alert in monitor.ledger.open_alerts()] == [("run_failed", None, "outlook")]


RISKY = {"status": "at_risk", "needed": 120, "breach_pct": 30, "breach_date": "2026-06-30", "to_add": 20}
NEAR = {"status": "within_limit", "needed": 99, "breach_pct": 4}
CLEAR = {"status": "within_limit", "needed": 90, "breach_pct": 1}
UNKNOWN = {"status": "unknown", "reason": "no_demand", "note": "Why."}
OPEN, OVER, LOST = "capacity_at_risk open", "capacity_at_risk resolved", "data_quality open"


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ({0: NEAR}, []),
        ({0: RISKY, 1: CLEAR, 2: RISKY, 20: NEAR, 33: CLEAR}, [OPEN]),
        ({0: RISKY, 14: CLEAR, 15: NEAR}, [OVER]),
        ({0: RISKY, 1: CLEAR | {"limit": 130}}, [OVER]),
        ({0: RISKY, 1: CLEAR | {"limit": 101}}, [OPEN]),
        ({0: RISKY, 1: {"status": "no_limit", "needed": 120, "limit": None}}, ["capacity_at_risk retracted"]),
        ({0: RISKY, 30: UNKNOWN, 31: {"series": "another"} | CLEAR}, [OPEN]),
        ({0: RISKY, 30: CLEAR | {"status": "unknown", "capped": True}}, [OPEN]),
        ({0: RISKY, 30: UNKNOWN | {"reason": "frozen_demand"}}, [OPEN, LOST]),
        ({0: CLEAR, 1: UNKNOWN | {"days_covered": 27}}, []),
        ({0: CLEAR, 8: UNKNOWN | {"days_covered": 20}, 40: UNKNOWN | {"recent_peak": None}}, [LOST]),
        ({0: UNKNOWN | {"days_covered": 20}, 1: CLEAR}, ["data_quality resolved"]),
        ({0: RISKY, 1: "by hand", 27: RISKY}, [OVER]),
        ({0: RISKY, 1: "by hand", 29: RISKY}, [OVER, OPEN]),
    ],
)
def test_an_alert_is_raised_once_and_ends_only_when_the_risk_has_clearly_gone(days, expected):
    Path("bandwatch.toml").write_text("")
    monitor = Monitor(load_settings(Path("bandwatch.toml")))
    monitor.store.migrate()
    usual = {"series": "web", "agent": "a", "limit": 100, "recent_peak": 80, "windows": 9, "exceeded": 1}
    usual |= {"horizon_days": 28, "days_covered": 28, "risk_pct": 5}
    for offset, row in days.items():
        with on(offset):
            if row == "by hand":
                monitor.alerting.resolve([alert.key for alert in monitor.ledger.open_alerts()])
                continue
            as_of = str(clock.now().date() - timedelta(days=1))
            rows = conform("outlook", pd.DataFrame([usual | row | {"as_of": as_of}]))
            review = CapacityReview(
                rows, Owners(monitor.settings, conform("labels")), monitor.ledger.open_alerts()
            )
            monitor.alerting.record_watch(as_of[:7], review.findings(), review.ending, outlook=True)
    alerts = monitor.ledger.open_alerts(["2026-06", "2026-07"])
    assert [f"{alert.kind} {alert.state}" for alert in alerts] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--risk 0.05", "risk"),
        ("--horizon 36h", "whole days"),
        ("--as-of 2999-01-01", "up to today"),
        ("bands.csv", "both bands and past demand"),
    ],
)
def test_mistakes_are_named(bandwatch, options, message):
    made_up(days=3)[0].to_csv("bands.csv", index=False)
    assert message in bandwatch("outlook", *options.split(), status=2).stderr
