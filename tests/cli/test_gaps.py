"""A month with a hole must not read as a quiet one in the terminal."""

import json
from pathlib import Path

import pandas as pd
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.file import load_settings
from tests.review.fleet import NOVEMBER, OCTOBER, SERIES, bands, demand

SETTINGS = """
timezone = "Asia/Tokyo"
[scoring]
leads = ["1d"]
[[series]]
name = "*"
shortfall_cost = 40
idle_cost = 1
"""


@pytest.fixture
def files():
    """In March `paused` misses the 10th to the 19th, and `gone` has stopped. Each day leaves 7 idle."""
    Path("bandwatch.toml").write_text(SETTINGS)
    days = pd.date_range("2026-01-01", "2026-03-31")
    pd.DataFrame({"series": "web", "period": days, "actual": 103}).to_csv("demand.csv", index=False)
    forecast = {"paused": days.drop(pd.date_range("2026-03-10", "2026-03-19")), "gone": days[:31]}
    bands = pd.concat(pd.DataFrame({"agent": name, "period": some}) for name, some in forecast.items())
    bands["issued_at"] = bands["period"] - pd.Timedelta(days=2)
    bands.assign(series="web", target_pct=90, low=90, high=110).to_csv("bands.csv", index=False)
    return "bands.csv", "demand.csv"


@pytest.mark.slow
def test_gaps_and_stopped_agents_are_said_and_listed(files, bandwatch):
    bandwatch("load", *files)
    for month in ("2026-01", "2026-02", "2026-03"):
        score_month(Monitor(load_settings(None)), month)

    for command in (["show"], ["show", "--pooled", "--lead", "1d"], ["score", *files, "--report", "r.html"]):
        said = bandwatch(*command).stderr
        assert "From paused: No bands from 2026-03-10 to 2026-03-20 for web." in said
        assert "gone stopped forecasting: no bands for 2026-03. Check its job" in said
        assert "Without issued_at" not in said
    assert bandwatch("show", "--month", "2026-01").stderr == ""
    for command in (["show", "gaps"], ["score", *files, "--show", "gaps", "--month", "2026-03"]):
        (gap,) = json.loads(bandwatch(*command, "--format", "json").stdout)
        assert (gap["agent"], gap["kind"], gap["since"]) == (
            "paused",
            "no_bands",
            "2026-03-10T00:00:00+09:00",
        )


def test_a_retired_series_is_not_said_to_be_missing(bandwatch):
    actuals = pd.concat([demand(OCTOBER), demand(NOVEMBER, SERIES[1:])], ignore_index=True)
    bands(actuals).assign(actual=actuals["actual"]).to_csv("fleet.csv", index=False)
    assert "s0" not in bandwatch("score", "fleet.csv").stderr


@pytest.mark.slow
def test_a_file_of_bands_is_scored_against_the_warehouses_demand(files, bandwatch):
    bandwatch("load", "demand.csv")
    asked = ["--warehouse-demand", "--show", "costs", "--month", "2026-03", "--format", "json"]
    assert [row["cost"] for row in json.loads(bandwatch("score", "bands.csv", *asked).stdout)] == [21 * 7]
    assert "actuals of their own" in bandwatch("score", *files, *asked, status=2).stderr


def test_an_option_about_files_is_refused_without_one(bandwatch):
    refused = bandwatch("correct", "--month", "2026-03", "--series", "a", "--out", "out.csv", status=2)
    assert "--series says how to read a file" in refused.stderr


def test_the_watch_says_that_a_month_has_no_bands(files, bandwatch):
    bandwatch("load", "demand.csv")
    result = bandwatch("watch")
    assert result.stdout == ""
    assert result.stderr.startswith("There are no bands for ")
    assert "There is no outlook" in result.stderr
