"""`load`, the monitor and `show` against figures that were computed elsewhere.

tests/inputs/files and tests/scoring check every month, without the databases.
"""

import json

import pandas as pd
import pytest

from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.file import load_settings
from tests.support.environment import shared_data

pytestmark = pytest.mark.slow


@pytest.fixture
def pipeline(bandwatch, database_url, monkeypatch):
    for store in ("WAREHOUSE", "RESULTS"):
        monkeypatch.setenv(f"BANDWATCH_{store}__URL", database_url)

    def run(name, months):
        expected = pd.read_csv(shared_data(f"{name}/expected.csv")).query("month in @months")
        for table in ("forecast_bands", "realised_demand"):
            rows = pd.read_csv(shared_data(f"{name}/{table}.csv.gz"), dtype=str)
            rows[rows["period"].str[:7].isin(months)].to_csv(f"{table}.csv", index=False)
        bandwatch("load", "forecast_bands.csv", "realised_demand.csv")
        for month in months:
            score_month(Monitor(load_settings()), month)
        return expected, show("scorecards")

    def show(what):
        return pd.DataFrame(json.loads(bandwatch("show", what, "--all", "--format", "json").stdout))

    run.show = show
    return run


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_grid_load_as_the_clocks_change(pipeline, monkeypatch):
    monkeypatch.setenv("BANDWATCH_TIMEZONE", "Europe/Brussels")
    expected, cards = pipeline("grid-load", ["2022-03", "2022-10"])
    assert len(expected) == 4
    assert cards[expected.columns].to_dict("records") == expected.to_dict("records")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_metrocast(pipeline, monkeypatch):
    monkeypatch.setenv("BANDWATCH_SCORING__FORECASTS", "all")
    expected, cards = pipeline("metrocast", ["2025-03"])
    key = ["month", "agent", "target_pct"]
    found = expected[key].merge(cards, on=key, how="left")
    assert len(expected) == 14
    assert found[["periods", "covered"]].to_dict("list") == expected[["periods", "covered"]].to_dict("list")
    wis = expected[key].merge(pipeline.show("metrics").query("metric == 'wis'"), on=["month", "agent"])
    assert list(wis["value"]) == pytest.approx(list(expected["wis"]), abs=1e-9, rel=0)
