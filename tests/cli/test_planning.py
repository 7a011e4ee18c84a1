"""Costs, corrections, pooled months and comparisons, as a planner asks for them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs import monitor as monitoring
from pipelines.runs.month import score_month, send_alerts
from pipelines.settings.file import load_settings
from scoring import correct_bands, relative_skill
from tests.support.environment import PROJECT, shared_data

SETTINGS = """
[scoring]
leads = ["28d"]
group_by = ["team"]
[[series]]
name = "web"
labels = { team = "front" }
shortfall_cost = 9
idle_cost = 1
[[series]]
name = "*"
labels = { team = "back" }
"""
MONTHS = ["2026-01", "2026-02", "2026-03"]
FAR_BY_TEAM = ["--lead", "28d", "--by", "team"]


def rows_of(last="2026-03-31"):
    """Demand is 100. `low` is 4 short on web a day ahead and 30 at 28 days, and leaves 2 idle on db."""
    days = pd.DataFrame({"period": pd.date_range("2026-01-01", last, tz="UTC"), "target_pct": 90.0})
    swing = 6 * np.sin(np.arange(len(days)) / 3)
    highs = {("low", "web", 1): 96, ("low", "web", 28): 70, ("low", "db", 1): 102}
    highs |= {
        (agent, series, 1): 108 + sign * swing
        for agent, sign in (("up", 1), ("down", -1))
        for series in ("web", "db")
    }
    return pd.concat(
        days.assign(agent=agent, series=series, issued_at=days["period"] - pd.Timedelta(days=ahead)).assign(
            low=np.minimum(high - 10.0, 99), high=high + 0.0, actual=100.0
        )
        for (agent, series, ahead), high in highs.items()
    ).reset_index(drop=True)


def score(months, results=None, rows=None):
    Path("bandwatch.toml").write_text(SETTINGS + (f'[results]\nurl = "{results}"' if results else ""))
    monitor = monitoring.Monitor(load_settings(None))
    rows = rows_of("2026-04-30") if rows is None else rows
    demand = rows[["series", "period", "actual"]].drop_duplicates().query("period < '2026-04-01 00:00Z'")
    load_frames(monitor.settings, {"forecast_bands": rows.drop(columns="actual"), "realised_demand": demand})
    for month in months:
        score_month(monitor, month)
    return monitor


@pytest.fixture
def ask(bandwatch):
    return lambda *arguments: pd.DataFrame(json.loads(bandwatch(*arguments, "--format", "json").stdout))


@pytest.mark.slow
def test_a_planners_quarter(bandwatch, ask):
    monitor = score(["2026-03", "2026-01", "2026-02"])

    costs = ask("show", "costs", "--agent", "low").set_index("series")
    assert costs.loc["web", ["shortfall_sum", "idle_sum", "cost", "cheapest_quantile_pct"]].tolist() == [
        124,
        0,
        1116,
        90,
    ]
    assert costs.loc["db", "idle_sum"] == 62 and pd.isna(costs.loc["db", "cost"])
    far = ask("show", "costs", "--pooled", *FAR_BY_TEAM)
    assert far[["group", "series", "cost"]].to_numpy().tolist() == [["front", "web", 9 * 30 * 90]]
    assert "priced_series" in bandwatch("show", "costs", "--by", "team").stdout

    card = ask("show", "--pooled", "--agent", "low").iloc[0]
    assert card[["month", "months", "periods", "covered", "cost"]].tolist() == [
        "2026-01/2026-03",
        3,
        180,
        90,
        3240,
    ]
    assert card["shortfall_sum"] is None and card["worst_series"] == "web"
    assert card["typical_lead_hours"] == 24
    board = ask("show", "leaderboard", "--from", "2026-01", "--to", "2026-03", "--pooled").set_index("agent")
    assert board.loc[["up", "down", "low"], ["best_rank", "worst_rank"]].to_numpy().tolist() == [
        [1, 2],
        [1, 2],
        [3, 3],
    ]
    assert board.loc["low", "verdict"] == "overconfident"
    assert board["relative_skill"].to_dict() == pytest.approx(
        relative_skill(rows_of()).set_index("agent")["relative_skill"].to_dict()
    )

    rows_of().to_csv("rows.csv", index=False)
    for view, *scope in (["corrections"], ["corrections", *FAR_BY_TEAM], ["costs", *FAR_BY_TEAM]):
        stored, direct = ask("show", view, "--all", *scope), ask("score", "rows.csv", "--show", view, *scope)
        pd.testing.assert_frame_equal(stored, direct)
    assert ask("show", "corrections", "--lead", "28d")["headroom"].tolist() == pytest.approx([30], abs=0.1)

    before = monitor.store.revisions()
    assert "210 bands" in bandwatch("correct", "--month", "2026-04", "--out", "april.csv").stderr
    april = pd.read_csv("april.csv").query("agent == 'low' and series == 'web'")
    assert april["high"].tolist() == pytest.approx([100] * 60, abs=0.1)
    assert monitor.store.revisions().equals(before)
    assert ask("compare", "up", "low")[["outcome", "forecasts"]].to_numpy().tolist() == [["worse", 180]]


@pytest.mark.slow
def test_the_sql_tables_follow_an_old_month_that_is_scored_again(postgres):
    database_url = postgres.new_database()

    def select(query):
        with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
            return [tuple(row) for row in connection.execute(sa.text(query))]

    score(MONTHS[:2], database_url)
    query = "SELECT month, headroom, never_negative FROM corrections WHERE agent = 'low' AND series = 'web'"
    assert select(query) == [("2026-02", pytest.approx(4, abs=0.1), True)]
    rows = rows_of()
    band = rows.query("agent == 'low' and series == 'web'")[:1].assign(below_pct=np.nan)
    band.to_sql("forecast_bands", sa.create_engine(database_url, poolclass=sa.NullPool))
    *_, join = re.findall(r"```sql\n(.*?)```", (PROJECT / "docs/reference/tables.md").read_text(), re.DOTALL)
    assert select(join)[0][-1] == pytest.approx(100, abs=0.1)
    score(MONTHS[:1], database_url, rows.assign(actual=np.where(rows["period"].dt.month == 1, 120.0, 100)))
    assert select(query) == [("2026-02", pytest.approx(24, abs=0.1), True)]
    priced = "SELECT month, cost FROM costs WHERE agent = 'low' AND cost > 0 ORDER BY month"
    assert select(priced) == [("2026-01", 31 * 24 * 9), ("2026-02", 28 * 4 * 9)]
    far = (
        "SELECT cost FROM scoped_cost_totals WHERE month = '2026-02' AND lead = '28d' AND \"group\" = 'front'"
    )
    assert select(far) == [(28 * 30 * 9,)]


@pytest.mark.slow
def test_a_failure_to_learn_costs_the_month_no_verdict(monkeypatch, caplog):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("pipelines.store.results.corrections_table", fail)
    monitor = score(MONTHS[:1])
    send_alerts(monitor, MONTHS[0])
    assert "low" in monitor.ledger.alerts().query("kind == 'overconfident'")["agent"].tolist()
    assert "corrections of 2026-01 were not stored" in caplog.text


def test_correct_from_files_alone(bandwatch):
    rows = rows_of().replace({"series": {"db": "=db"}})
    rows.to_csv("rows.csv", index=False)
    bandwatch("correct", "rows.csv", "--out", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), correct_bands(rows), check_dtype=False)
    bandwatch("correct", "rows.csv", "--month", "2026-03", "--out", "march.csv")
    assert set(pd.read_csv("march.csv")["series"]) == {"web", "'=db"}
    assert [path.name for path in Path().iterdir() if path.is_dir()] == []

    rows.drop(columns="actual").to_csv("bands.csv", index=False)
    assert "Nothing was corrected" in bandwatch("correct", "bands.csv", "--out", "same.csv").stderr
    assert "would overwrite" in bandwatch("correct", "rows.csv", "--out", "rows.csv", status=2).stderr
    assert "--month" in bandwatch("correct", "--out", "none.csv", status=2).stderr


@pytest.mark.slow
def test_unequal_periods_give_no_pooled_verdict_and_no_correction(ask):
    rows_of("2026-02-28").query("agent == 'up'").drop(columns="actual").to_csv("bands.csv", index=False)
    hours = pd.date_range("2026-01-01", "2026-02-28 23:00", freq="h")
    pd.DataFrame({"series": "web", "period": hours, "actual": 50 + hours.hour}).to_csv(
        "demand.csv", index=False
    )
    assert ask("score", "bands.csv", "demand.csv", "--pooled")["verdict"].tolist() == ["insufficient_data"]
    assert ask("score", "bands.csv", "demand.csv", "--show", "corrections").empty


@pytest.mark.slow
def test_gates(bandwatch):
    rows = rows_of("2026-01-31")
    rows.to_csv("rows.csv", index=False)
    assert (
        "Failed: critical: low." in bandwatch("score", "rows.csv", "--fail-on", "critical", status=3).stderr
    )
    bandwatch("score", "rows.csv", "--where", "series=db", "--fail-on", "overconfident")
    too_late = bandwatch("score", "rows.csv", "--min-lead", "99d", "--fail-on", "critical", status=1)
    assert "Nothing could be scored" in too_late.stderr

    bandwatch("compare", "up", "low", "rows.csv", "--fail-on", "worse", status=3)
    bandwatch("compare", "up", "down", "rows.csv", "--fail-on", "worse")
    bandwatch("compare", "up", "down", "rows.csv", "--fail-on", "undecided", status=3)
    assert (
        "share no forecast" in bandwatch("compare", "up", "low", "rows.csv", "--lead", "28d", status=1).stderr
    )
    assert "There are down, low and up" in bandwatch("compare", "up", "lo", "rows.csv", status=2).stderr


@pytest.mark.slow
def test_real_vm_demand(ask):
    folder = shared_data("vm-demand")
    bands = pd.read_csv(folder / "forecast_bands.csv.gz")
    bands[bands["period"].between("2023-01", "2023-04")].to_csv("bands.csv", index=False)
    files = ["bands.csv", folder / "daily_peak.csv.gz"]
    expected = pd.read_csv(folder / "expected.csv").query("'2023-01' <= month <= '2023-03' and lead == '28d'")
    sums = ["periods", "under_provisioned", "shortfall_sum", "idle_sum"]
    for keys, options in ((["month", "agent", "series"], []), (["agent", "series"], ["--pooled"])):
        found = ask("score", *files, "--show", "costs", "--lead", "28d", *options).set_index(keys)
        pd.testing.assert_frame_equal(found[sums].sort_index(), expected.groupby(keys)[sums].sum())
    assert ask("compare", "monthly-mean", "fixed-margin", *files)["outcome"].tolist() == ["worse"]
