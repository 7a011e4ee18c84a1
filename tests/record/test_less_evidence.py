"""Less evidence never replaces more: a month whose scored rows are gone keeps its revision and its alerts."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pandas as pd
import pytest

from pipelines.inputs.reader import ExpiredError
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.orchestration.assembly import build_definitions
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import report_path, score_month, write_report
from tests.alerts.deployment import LAST, Deployment, begin_with, heard, webhook, write_settings
from tests.release import stores
from tests.support.http import Answer

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_dagster")]
KEY = f"overconfident/{LAST}/cpu/1"
SCHEDULE = {"day": 1, "hour": 0, "look_back_months": 1}
EARLY = f"period < '{LAST}-21'"


def rows(series="web", days=range(1, 29), agent="cpu", lead=1, high=15, month=LAST):
    """Four periods a day. Those of the first twenty days, at 20, miss the band."""
    periods = pd.DatetimeIndex([f"{month}-{day:02d} {6 * n:02d}:00Z" for day in days for n in range(4)])
    demand = pd.DataFrame({"series": series, "period": periods})
    bands = demand.assign(agent=agent, issued_at=periods - pd.Timedelta(days=lead), target_pct=90, low=5)
    actual = [(20 if period.day <= 20 else 10) + period.hour / 10 for period in periods]
    return {"forecast_bands": bands.assign(high=high), "realised_demand": demand.assign(actual=actual)}


def events(numbers):
    named = pd.DataFrame({"event": [f"e{number}" for number in numbers]})
    stated = named.assign(agent="seer", period=pd.Timestamp(f"{LAST}-05", tz="UTC"), probability=0.7)
    return {"forecast_probabilities": stated, "realised_outcomes": named.assign(outcome=1)}


def change(*statements, database=".bandwatch/warehouse.db"):
    with closing(sqlite3.connect(database)) as connection, connection:
        for statement in statements:
            assert connection.execute(statement).rowcount, statement


def deploy(hook, **values):
    values = {"channels": [webhook(hook)], "schedule": SCHEDULE, "watch": {"enabled": False}, **values}
    return write_settings(Deployment(**values))


def stored(hook, *loads, **values):
    site = deploy(hook, **values)

    def build():
        for frames in loads or [rows()]:
            load_frames(site.settings, frames)
        score_month(site.monitor, LAST)
        site.alert(LAST)
        assert ("trigger", KEY) in heard(hook)

    build() if loads or values else begin_with("twenty bad days", build)
    return site


def show(bandwatch, what="scorecards", *options):
    return json.loads(bandwatch("show", what, "--format", "json", *options).stdout)


def record(bandwatch):
    """Without the alerts' advice, which each release words in its own way."""
    shown = [show(bandwatch, what, "--all") for what in ("revisions", "scorecards", "alerts")]
    return [row | {"details": None} for table in shown for row in table]


def test_retention_keeps_the_month_its_alert_and_its_report_until_it_is_replaced(hook, bandwatch):
    site = stored(hook)
    before, report = record(bandwatch), write_report(site.monitor, LAST).read_text()
    change(f"DELETE FROM forecast_bands WHERE {EARLY}", f"DELETE FROM realised_demand WHERE {EARLY}")

    missing = f"gone from the source: 80 of cpu's bands (web, {LAST}-01 to {LAST}-20)."
    for command in (["run", "--dry-run"], ["catch-up"], ["run"]):
        assert missing in bandwatch(*command).stderr
    assert (record(bandwatch), heard(hook)) == (before, [])
    assert report_path(site.settings, LAST).read_text() == report

    assert "would store revision 2" in bandwatch("run", "--dry-run", "--replace").stderr
    bandwatch("run", "--replace")
    assert [(card["periods"], card["revision"]) for card in show(bandwatch)] == [(32, 2)]
    assert ("resolve", KEY) in heard(hook)


BANDS, DEMAND = "DELETE FROM forecast_bands WHERE ", "DELETE FROM realised_demand WHERE "
LATER = range(25, 29)
# What is stored if not the usual rows, what is deleted, what then arrives, the settings, and what is missing.
LOSSES = {
    "all": ([], [BANDS + "1", DEMAND + "1"], [], {}, "112 of cpu's bands (web, "),
    "demand": ([], [DEMAND + EARLY], [], {}, "the demand for 80 of cpu's bands"),
    "agent": ([rows(), rows(agent="gpu")], [BANDS + "agent = 'gpu'"], [], {}, ": 112 of gpu's bands"),
    "series, beside a new one": ([rows(), rows("db")], [BANDS + "series = 'db'"], [rows("dns")], {}, "(db)"),
    "days, beside new ones": (
        [rows(days=range(1, 25))],
        [BANDS + f"period < '{LAST}-03'"],
        [rows(days=LATER)],
        {},
        f"8 of cpu's bands ({LAST}-01 to {LAST}-02)",
    ),
    "days, beside new invalid rows": (
        [],
        [BANDS + f"period < '{LAST}-03'"],
        [rows("db", high=1)],
        {},
        "some of the bands for web",
    ),
    "the scored issue": (
        [rows(), rows(lead=9, high=30)],
        [BANDS + "high = 15"],
        [],
        {},
        "112 of cpu's bands",
    ),
    "long leads, beside new short ones": (
        [rows(), rows(lead=9, high=14)],
        [BANDS + "high = 14"],
        [rows(lead=2)],
        {"leads": ["7d"]},
        "112 of cpu's bands at the lead 7d",
    ),
    "a day's peak": (
        [{**rows(), "forecast_bands": rows()["forecast_bands"][::4]}],
        [DEMAND + f"period LIKE '{LAST}-02 18%'"],
        [],
        {"aggregate": "max", "period_length": "1d"},
        "demand for",
    ),
    "probabilities": (
        [rows(), events(range(9))],
        ["DELETE FROM forecast_probabilities"],
        [],
        {},
        "9 of seer's probabilities",
    ),
    "an outcome, beside new ones": (
        [rows(), events(range(9))],
        ["DELETE FROM realised_outcomes WHERE event = 'e3'"],
        [events(range(9, 12))],
        {},
        "the outcomes for 1 of seer's probabilities (e3)",
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_each_kind_of_loss_is_named_and_changes_nothing(loss, hook):
    loads, deletions, arrivals, scoring, missing = LOSSES[loss]
    site = stored(hook, *loads, **({"scoring": scoring} if scoring else {}))
    alerts = site.ledger.open_alerts([LAST])
    change(*deletions)
    for frames in arrivals:
        load_frames(site.settings, frames)
    said = score_month(site.monitor, LAST).reason
    site.alert(LAST)
    assert f"{LAST} keeps revision 1" in said and missing in said
    assert (site.store.current_revisions(), site.ledger.open_alerts([LAST]), heard(hook)) == (
        {LAST: 1},
        alerts,
        [],
    )


def test_a_new_exclusion_and_corrections_publish_but_hide_no_loss(hook, bandwatch):
    stored(hook)
    outage = {"reason": "outage", "start": f"{LAST}-01T00:00:00", "end": f"{LAST}-11T00:00:00"}
    deploy(hook, scoring={"exclusions": [outage]})
    change(f"UPDATE realised_demand SET series = 'hidden' WHERE period LIKE '{LAST}-15%'")
    assert f"the demand for 4 of cpu's bands (web, {LAST}-15)" in bandwatch("run").stderr

    change(
        "UPDATE realised_demand SET series = 'web', actual = actual + 0.5",
        f"UPDATE forecast_bands SET low = 99 WHERE period LIKE '{LAST}-28 18%'",
    )
    bandwatch("run")
    assert [(card["periods"], card["covered"], card["revision"]) for card in show(bandwatch)] == [(71, 31, 2)]
    change(f"UPDATE forecast_bands SET low = 99 WHERE period LIKE '{LAST}-28 12%'")
    assert f"{LAST}: revision 3" in bandwatch("run").stderr


def test_a_kept_month_still_sends_what_is_pending(hook, bandwatch, monkeypatch):
    load_frames(deploy(hook).settings, rows())
    monkeypatch.setattr("pipelines.alerts.outbox.ATTEMPTS", 1)
    hook.default = Answer(503)
    bandwatch("run", status=1)
    hook.default = Answer()
    heard(hook)
    change(BANDS + "1")
    assert "keeps revision 1" in bandwatch("run").stderr
    assert heard(hook) == [("trigger", KEY)]


def test_materialize_keeps_a_month_that_has_left_unless_a_tag_replaces_it(hook, bandwatch):
    site = stored(hook)
    change(BANDS + "1", DEMAND + "1")
    job = build_definitions(site.settings).resolve_job_def("monthly")
    made = job.execute_in_process(partition_key=LAST).asset_materializations_for_node("scorecards")
    assert "112 of cpu's bands" in made[0].metadata["kept"].value
    assert (len(show(bandwatch, "revisions")), heard(hook)) == (1, [])
    job.execute_in_process(partition_key=LAST, tags={"bandwatch/replace": "true"})
    assert len(show(bandwatch, "revisions")) == 2


def test_a_month_past_the_retention_of_prometheus_is_kept(hook, bandwatch, monkeypatch):
    def read_month(monitor, source, month, read=Monitor.read_month):
        if source.name == "realised_demand":
            raise ExpiredError("The server holds nothing from the month's start.")
        return read(monitor, source, month)

    stored(hook)
    monkeypatch.setattr(Monitor, "read_month", read_month)
    assert "the demand for 112 of cpu's bands" in bandwatch("run").stderr
    assert heard(hook) == []


def test_options_replace_a_month_stored_under_other_settings_only_on_purpose(hook, bandwatch):
    load_frames(deploy(hook).settings, rows())
    assert "revision 1" in bandwatch("run", "--min-lead", "12h").stderr
    assert "unchanged" in bandwatch("run", "--min-lead", "12h").stderr
    before = record(bandwatch)
    heard(hook)
    refusal = bandwatch("run", "--min-lead", "30d", status=2).stderr
    assert "--dry-run" in refusal and "--replace" in refusal
    assert "would store revision 2" in bandwatch("run", "--min-lead", "30d", "--dry-run").stderr
    assert (record(bandwatch), heard(hook)) == (before, [])
    assert "revision 2" in bandwatch("run", "--min-lead", "30d", "--replace").stderr
    assert "revision 3" in bandwatch("run").stderr


@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
@pytest.mark.parametrize(
    ("deletion", "missing"),
    [
        (DEMAND + "period LIKE '2026-02-1%'", "the demand for 10 of narrow's bands (06, 2026-02-1"),
        ("DELETE FROM realised_outcomes WHERE event = 'a'", "the outcomes for 1 of seer's probabilities"),
    ],
)
def test_a_month_that_an_earlier_release_stored_is_kept(release, deletion, missing, hook, bandwatch):
    with zipfile.ZipFile(stores.ARCHIVES / f"{release}.zip") as files:
        files.extractall()
    stores.configure(hook)
    before = record(bandwatch)
    change(deletion)
    assert missing in bandwatch("run", "--month", "2026-02").stderr
    assert (record(bandwatch), hook.events) == (before, [])


def test_a_month_of_the_first_release_gains_its_tables_in_a_new_revision(hook, bandwatch):
    with zipfile.ZipFile(stores.ARCHIVES / "1.0.0.zip") as files:
        files.extractall()
    stores.configure(hook)
    tables, first = ("scorecards", "slices", "rows"), ("--month", "2026-02", "--revision", "1")
    before = [show(bandwatch, what, *first) for what in tables]
    assert "2026-02: revision 2" in bandwatch("run", "--month", "2026-02").stderr
    assert [show(bandwatch, what, *first) for what in tables] == before
