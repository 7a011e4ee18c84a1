"""One deployment for a mixed fleet, as its user sets it up and asks about it."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.file import load_settings
from tests.scoring.test_mixed_fleet import DEMAND, forecast

pytestmark = pytest.mark.slow
MARCH = ["--month", "2023-03"]
TEAMS = '[[series]]\nname = "cpu"\nlabels = { team = "compute" }\n'
PEAKS = '[[agents]]\nname = "peak*"\naggregate = "max"\nmin_lead = "1d"\n'
TOTALS = '[[agents]]\nname = "total"\naggregate = "sum"\n'


def deploy(settings, *bands):
    Path("bandwatch.toml").write_text(settings)
    if bands:
        rows = pd.concat(bands).drop(columns=["truth", "ahead"])
        load_frames(load_settings(), {"forecast_bands": rows, "realised_demand": DEMAND})
    return Monitor(load_settings())


def test_doctor_prints_the_lines_that_mend_a_wrong_aggregate(bandwatch):
    wrong = '[scoring]\naggregate = "max"\n[[agents]]\nname = "totl"\naggregate = "sum"\n'
    deploy(wrong, forecast("peak"), forecast("total"))
    result = bandwatch("doctor", *MARCH, status=1)
    assert 'peak: Bands come every 1d, and demand every 1h. Rules: aggregate = "max".' in result.stdout
    assert "'totl' in [[agents]] matches no agent. The nearest is 'total'." in result.stdout
    assert "Found 1 problem and 3 warnings." in result.stderr
    deploy(wrong + re.search(r"\[\[agents\]\]\n.*\n.*", result.stdout)[0])
    mended = bandwatch("doctor", *MARCH).stdout
    assert 'total: Bands come every 1w, and demand every 1h. Rules: aggregate = "sum".' in mended
    assert mended.endswith("Found 2 warnings.\n")


def test_settings_without_rules_of_their_own_keep_the_revision():
    bands = forecast("peak"), forecast("peak-2")
    score_month(deploy('[scoring]\naggregate = "max"\n', *bands), "2023-03")
    monitor = deploy('[scoring]\naggregate = "max"\n[[agents]]\nname = "peak"\nowner = "Compute"\n')
    assert not score_month(monitor, "2023-03").changed
    assert score_month(monitor := deploy(PEAKS), "2023-03").revision == 2
    assert monitor.store.rules()["2023-03"].of("peak-2").aggregate == "max"


def test_compare_and_correct_follow_each_agents_rules(bandwatch):
    narrow_on_cpu = [
        forecast("peak-2", DEMAND[DEMAND["series"] == name], width=width)
        for name, width in (("cpu", 0.05), ("ram", 0.9))
    ]
    deploy(TEAMS + PEAKS + TOTALS, forecast("peak", width=0.4), *narrow_on_cpu, forecast("total"))
    by_team = bandwatch(
        "compare",
        "peak",
        "peak-2",
        *MARCH,
        "--by",
        "team",
        "--fail-on",
        "worse",
        "--format",
        "json",
        status=3,
    )
    assert [(row["group"], row["outcome"], row["forecasts"]) for row in json.loads(by_team.stdout)] == [
        ("compute", "better", 31),
        ("(unlabelled)", "worse", 31),
    ]
    assert "worse than peak for (unlabelled)" in by_team.stderr
    assert (
        "share no forecast"
        in bandwatch("compare", "peak", "peak-2", *MARCH, "--lead", "11d", status=1).stderr
    )
    unlike = bandwatch("compare", "peak", "total", *MARCH, "--aggregate", "mean", status=1).stderr
    assert "peak (daily peak) and total (weekly total) do not forecast the same thing" in unlike
    assert "--aggregate stands for [scoring], so it leaves out peak* and total" in unlike

    bandwatch("correct", *MARCH, "--agent", "total", "--lead", "7d", "--out", "out.csv")
    out = pd.read_csv("out.csv", parse_dates=["period", "issued_at"])
    assert (len(out), {*out["agent"]}, {*(out["period"] - out["issued_at"]).dt.days}) == (8, {"total"}, {10})
    assert (
        "no bands of nobody"
        in bandwatch("correct", *MARCH, "--agent", "nobody", "--out", "out.csv", status=1).stderr
    )
