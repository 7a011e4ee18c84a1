"""Small model-written files in the shapes that real exports have, each with its right result.

`demand.csv` holds 100, 104 and 130, so a band from 90 to 110 covers two of three.
"""

import json
import shlex
from pathlib import Path

import pytest

from tests.inputs.files.helpers import read

CASES = Path(__file__).parent / "cases"
A = "--agent a --series web"
A80 = f"{A} --target-pct 80"
HIGHLOW = f"{A80} --map period=Date --map actual=Close"
EXCEL = (
    "--map period=Timeline --map actual=Values --map point=Forecast "
    "--map 'low=Lower Confidence Bound' --map 'high=Upper Confidence Bound'"
)
BIGQUERY = "demand.csv --agent bq --map series=service"
TWO_LEVELS = {("a", 80): (2, 3), ("a", 95): (3, 3)}

# By folder and arguments: how many periods each agent and level covered, and of how many.
SCORED = {
    "files": {
        f"highlow-prophet.csv highlow-actuals.csv {HIGHLOW}": {("a", 80): (0, 3)},
        f"highlow-actuals.csv highlow-prophet.csv {HIGHLOW}": {("a", 80): (0, 3)},
        "nixtla-quantiles.csv": {("ETS", 80): (2, 3), ("TimeGPT", 80): (1, 3)},
        "hub-mixed-levels.csv demand.csv": {("A", 80): (2, 3), ("B", 89): (3, 3)},
        f"excel-forecast-sheet.xlsx {A} --target-pct 95 {EXCEL}": {("a", 95): (0, 2)},
        f"excel-forecast-sheet.xlsx {A} --target-pct 95": {("a", 95): (0, 2)},
        f"statsmodels.csv demand.csv {A} --target-pct 95": {("a", 95): (2, 3)},
        "sktime-interval.csv demand.csv --agent a": TWO_LEVELS,
        f"r-forecast.csv demand.csv {A}": TWO_LEVELS,
        f"r-forecast-dated.csv demand.csv {A}": TWO_LEVELS,
        f"neuralprophet.csv {A}": {("a", 90): (2, 3)},
        f"q-columns.csv {A} --map period=dtm": {("a", 80): (2, 3), ("a", 40): (2, 3)},
        "darts.csv demand.csv --agent a": {("a", 90): (2, 3)},
        "legacy-hub.csv demand.csv --agent a": {("a", 80): (2, 3)},
        "fable.csv demand.csv --series web": {("ets", 80): (2, 3)},
        f"aws-cost.json demand.csv {A80}": {("a", 80): (2, 3)},
        "exceedance.csv --agent a --map low=P90 --map high=P10 --target-pct 80": {("a", 80): (2, 3)},
        "prophet-by-store.csv --agent a --target-pct 80 --map series=store": {("a", 80): (6, 6)},
    },
    "vendors": {
        "amazon_backtest --agent amz --map series=item_id+location": {("amz", 80): (4, 8)},
        "hub_two_truths --where 'target=inc hosp'": {("team-a", 90): (1, 1)},
        "hub_two_truths": {("team-a", 90): (1, 1)},
        "hub_no_target_date --horizon-unit days": {("team-a", 90): (2, 2)},
        "neuralforecast_mixed.csv": {("NHITS", 80): (4, 4), ("ETS", 80): (4, 4)},
        "neuralforecast_quantiles.csv": {("NHITS", 80): (4, 4)},
        f"bq_explain_forecast.csv {BIGQUERY}": {("bq", 90): (4, 4)},
        f"bq_ai_forecast_history.csv {BIGQUERY}": {("bq", 90): (4, 4)},
        f"bq_ai_forecast_failed_series.csv {BIGQUERY}": {("bq", 90): (4, 4)},
        "snowflake_array_series.csv snowflake_array_demand.csv --agent sf --target-pct 95 "
        "--map series=store+item": {("sf", 95): (4, 4)},
    },
}


@pytest.fixture
def score(bandwatch, monkeypatch):
    def run(folder, arguments, status=0):
        monkeypatch.chdir(CASES / folder)
        return bandwatch("score", *shlex.split(arguments), "--format=json", status=status)

    return run


@pytest.mark.parametrize(("folder", "arguments"), [(f, each) for f in SCORED for each in SCORED[f]])
@pytest.mark.slow
def test_each_file_is_scored_as_its_author_meant(score, folder, arguments):
    result = score(folder, arguments)
    cards = {(c["agent"], c["target_pct"]): (c["covered"], c["periods"]) for c in json.loads(result.stdout)}
    assert cards == SCORED[folder][arguments]
    assert "invalid" not in result.stderr


@pytest.mark.parametrize(
    ("spelling", "months"),
    [
        ("excel_mon", ["2026-03-01", "2026-04-01"]),
        ("isoweek", ["2026-03-02", "2026-03-09"]),
        ("mm_yyyy", ["2026-03-01", "2026-04-01"]),
        ("quarter", ["2026-01-01", "2026-04-01"]),
        ("year", ["2025-01-01", "2026-01-01"]),
    ],
)
@pytest.mark.slow
def test_a_label_means_its_periods_start(score, spelling, months):
    assert read(CASES / f"files/period-{spelling}.csv").bands("period") == [(day,) for day in months]
    assert sum(card["covered"] for card in json.loads(score("files", f"period-{spelling}.csv").stdout)) == 2


@pytest.mark.parametrize(
    ("folder", "arguments", "status", "said"),
    [
        (
            "files",
            f"r-forecast-dated.csv demand.csv {A80} --map 'low=Lo 80' --map 'low=Lo 95' --map 'high=Hi 80'",
            2,
            "--map low is given twice",
        ),
        (
            "files",
            f"monthend-bands.csv monthend-actuals.csv {A80}",
            0,
            "month ends and the actuals by month starts",
        ),
        ("files", "exceedance.csv --agent a", 0, "--map low=P90 --map high=P10 --target-pct 80"),
        ("files", f"prophet-by-store.csv {A80}", 2, "--map series=store,"),
        ("files", f"q-columns.csv {A}", 2, "period: give --map period=COLUMN"),
        (
            "files",
            f"highlow-prophet.csv highlow-actuals.csv {HIGHLOW}",
            0,
            "highlow-actuals.csv is not read as",
        ),
        ("vendors", "amazon_backtest --agent amz", 2, "--map series=item_id+location,"),
        ("vendors", "hub_two_truths", 0, "target-ed-visits-prop.csv is left out"),
        ("vendors", "hub_no_target_date", 2, "--horizon-unit"),
        (
            "vendors",
            f"bq_ai_forecast_failed_series.csv {BIGQUERY}",
            0,
            "no forecast for 'new: series too short'",
        ),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_scored_is_explained(score, folder, arguments, status, said):
    assert said in score(folder, arguments, status).stderr


def test_the_parts_of_a_snowflake_series_make_its_name():
    frames = read(CASES / "vendors/snowflake_array_series.csv", "--agent=sf", "--target-pct=95")
    assert set(frames.bands("series")) == {("7/web",)}
