"""`load`, the monitor and `show` against figures that were computed elsewhere."""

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

    def run(name):
        expected = pd.read_csv(shared_data(f"{name}/expected.csv"))
        bandwatch("load", *sorted(shared_data(name).glob("*.csv.gz")))
        monitor = Monitor(load_settings())
        for month in sorted(set(expected["month"])):
            score_month(monitor, month)
        return expected, show("scorecards")

    def show(what):
        return pd.DataFrame(json.loads(bandwatch("show", what, "--all", "--format", "json").stdout))

    run.show = show
    return run


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_grid_load(pipeline, monkeypatch):
    monkeypatch.setenv("BANDWATCH_TIMEZONE", "Europe/Brussels")
    expected, cards = pipeline("grid-load")
    assert len(expected) == 24
    assert cards[expected.columns].to_dict("records") == expected.to_dict("records")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_metrocast(pipeline, monkeypatch):
    monkeypatch.setenv("BANDWATCH_SCORING__FORECASTS", "all")
    expected, cards = pipeline("metrocast")
    key = ["month", "agent", "target_pct"]
    found = expected[key].merge(cards, on=key, how="left")
    assert len(expected) == 58
    assert found[["periods", "covered"]].to_dict("list") == expected[["periods", "covered"]].to_dict("list")
    wis = expected[key].merge(pipeline.show("metrics").query("metric == 'wis'"), on=["month", "agent"])
    assert list(wis["value"]) == pytest.approx(list(expected["wis"]), abs=1e-9, rel=0)
