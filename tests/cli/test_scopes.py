"""Leads, labels and groups, from files and a warehouse to what is stored and shown."""

import json
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from pipelines.common.errors import UsageError
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import plan_month, publish_month, score_month, tally_month
from pipelines.runs.repair import diagnose
from pipelines.settings.file import load_settings
from scoring.schema.scope import Scope
from tests.support.environment import shared_data

SCOPES = '[scoring]\nleads = ["28d"]\ngroup_by = ["team"]\n'


def write_bands(*months):
    """Ten days a month. Four weeks ahead, `disk` is missed on six of them."""
    pd.DataFrame(
        {
            "agent": "a",
            "series": series,
            "period": (period := pd.Timestamp(f"{month}-{day:02d}")),
            "issued_at": period - pd.Timedelta(days=ahead),
            "high": 4 if day == 1 or (series == "disk" and ahead == 28 and day <= 6) else 9,
        }
        for month in months
        for series in ("cpu", "disk", "07")
        for day in range(1, 11)
        for ahead in (1, 28)
    ).assign(target_pct=90, low=0, actual=5).to_csv("bands.csv", index=False)
    Path("teams.csv").write_text("series,Team\ncpu,web\ndisk,storage\n")


def configured(text):
    Path("bandwatch.toml").write_text(text)
    return Monitor(load_settings())


def covered(result):
    return [(row["lead"], row["group"], row["covered"]) for row in json.loads(result.stdout)]


def teams(monitor, month):
    return dict(monitor.store.read("labels", [month])[["series", "value"]].to_numpy())


BY_TEAM = [("28d", "storage", 4), ("28d", "web", 9), ("28d", "(unlabelled)", 9)]


@pytest.mark.slow
def test_score_takes_any_lead_and_a_file_of_labels(bandwatch):
    write_bands("2026-03")
    assert (
        covered(bandwatch("score", "bands.csv", "teams.csv", "--lead=28d", "--by=Team", "--format=json"))
        == BY_TEAM
    )
    assert "do worse: a covered 73% of 90% promised at 4w+" in bandwatch("score", "bands.csv").stderr
    assert "no series has that label" in bandwatch("score", "bands.csv", "--by", "team", status=2).stderr


def test_a_month_without_forecasts_is_said_in_a_scope_too(bandwatch):
    write_bands("2026-01", "2026-03")
    assert "found for 2026-02, so nothing was checked" in bandwatch("score", "bands.csv", "--lead=28d").stderr


@pytest.mark.slow
def test_show_reads_a_stored_scope_and_explains_one_that_was_not_scored(bandwatch):
    write_bands("2026-03")
    monitor = configured(SCOPES)
    bandwatch("load", "bands.csv", "teams.csv")
    score_month(monitor, "2026-03")
    assert covered(bandwatch("show", "--lead=4w", "--by=team", "--format=json")) == BY_TEAM
    assert covered(bandwatch("show", "--lead=0h", "--format=json")) == [(None, None, 27)]
    assert bandwatch("show", "--lead=28d", "--by=team").stdout.split("\n")[2].split()[:4] == [
        "2026-03",
        "28d",
        "storage",
        "a",
    ]
    assert "Overconfident with --lead 28d: a." in bandwatch("show").stderr
    assert "'7d' was not scored: leads was 28d" in bandwatch("show", "--lead=7d", status=2).stderr
    assert "'site' was not scored: group_by was team" in bandwatch("show", "--by=site", status=2).stderr
    assert "Unlabelled: 07." in bandwatch("doctor", "--month=2026-03").stdout

    score_month(configured(""), "2026-03")
    with monitor.store.database.reading() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM scoped_scorecards")) == 0
    assert covered(bandwatch("show", "--month=2026-03", "--revision=1", "--lead=28d", "--format=json")) == [
        ("28d", None, 22)
    ]
    assert 'set leads = ["28d"]' in bandwatch("doctor", "--month=2026-03").stdout


@pytest.mark.slow
def test_a_reorganisation_changes_the_newest_month_and_leaves_the_past(bandwatch):
    write_bands("2026-02", "2026-03")
    monitor = configured('[scoring]\ngroup_by = ["team"]')
    bandwatch("load", "bands.csv", "teams.csv")
    for month in ("2026-02", "2026-03"):
        score_month(monitor, month)
    Path("teams.csv").write_text("series,team\ncpu,core\ndisk,\n")
    bandwatch("load", "teams.csv")
    assert diagnose(monitor, "2026-03").reason == "its labels changed"
    assert diagnose(monitor, "2026-02").reason != "its labels changed"
    for month in ("2026-02", "2026-03"):
        plan = plan_month(monitor, month, f"repair-{month}", is_repair=True)
        publish_month(monitor, plan, [tally_month(monitor, plan, plan.batches(1000))])
    assert monitor.store.current_revisions() == {"2026-02": 1, "2026-03": 2}
    assert (teams(monitor, "2026-02"), teams(monitor, "2026-03")) == (
        {"cpu": "web", "disk": "storage"},
        {"cpu": "core"},
    )
    assert diagnose(monitor, "2026-03").reason != "its labels changed"


def test_a_series_labelled_twice_is_refused_by_load_and_by_a_run(bandwatch):
    write_bands("2026-03")
    Path("teams.csv").write_text("series,team\ncpu,web\ncpu,db\n")
    assert "'cpu' is labelled twice" in bandwatch("load", "bands.csv", "teams.csv", status=2).stderr
    bandwatch("load", "bands.csv")
    Path("labels.sql").write_text("SELECT series, high AS tier FROM forecast_bands")
    with pytest.raises(UsageError, match="labelled twice: its tier is both '4' and '9'"):
        score_month(configured('[warehouse]\nlabels_query = "labels.sql"'), "2026-03")


@pytest.mark.slow
def test_months_scored_at_different_leads_are_not_pooled(bandwatch):
    write_bands("2026-01", "2026-02", "2026-03")
    bandwatch("load", "bands.csv")
    for month, lead in [("2026-01", "0h"), ("2026-02", "28d"), ("2026-03", "0d")]:
        score_month((monitor := configured(f'[scoring]\nmin_lead = "{lead}"')), month)
    trends = monitor.store.read("trends")[["window_periods", "window_coverage_pct"]]
    assert trends.to_numpy().tolist() == [[30, 90], [30, 73], [60, 90]]


def vm_demand():
    bands, demand, expected = (
        pd.read_csv(shared_data(f"vm-demand/{name}"))
        for name in ("forecast_bands.csv.gz", "daily_peak.csv.gz", "expected.csv")
    )
    team = expected["series"].map({"region-1": "east", "region-2": "east", "region-3": "west"})
    return bands, demand, expected.assign(group=team.fillna("(unlabelled)"))


def assert_counts_match(cards, expected):
    counts = ["periods", "covered", "under_provisioned"]
    for keys, rows in [([], cards["label"].isna()), (["group"], cards["label"].notna())]:
        ours, theirs = (
            frame.groupby(["month", "agent", "lead", *keys])[counts].sum().astype(int)
            for frame in (cards[rows], expected)
        )
        pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.slow
def test_counts_by_lead_and_group_are_those_of_real_demand(database_url):
    months = ["2022-01" if database_url.startswith("sqlite") else "2023-07"]
    bands, demand, expected = vm_demand()
    Path("labels.sql").write_text(
        "SELECT 'region-1' AS series, 'east' AS TEAM UNION SELECT 'region-2', 'east'"
    )
    monitor = configured(
        f'[warehouse]\nurl = "{database_url}"\nlabels_query = "labels.sql"\n'
        f'[results]\nurl = "{database_url}"\n'
        '[scoring]\nleads = ["1d", "7d", "28d"]\ngroup_by = ["team"]\n'
        '[[series]]\nname = "*-3"\nlabels = { team = "west" }'
    )
    frames = {"forecast_bands": bands, "realised_demand": demand}
    kept = {name: rows[rows["period"].str[:7].isin(months)] for name, rows in frames.items()}
    load_frames(
        monitor.settings,
        {name: rows.assign(period=pd.to_datetime(rows["period"], utc=True)) for name, rows in kept.items()},
    )
    for month in months:
        score_month(monitor, month)
    with monitor.store.database.reading() as connection:
        cards = pd.read_sql("SELECT * FROM scoped_scorecards", connection)
    assert_counts_match(cards, expected[expected["month"].isin(months)])
    assert set(monitor.store.read("scorecards", scope=Scope("28d"))["typical_lead_hours"]) == {28 * 24}
