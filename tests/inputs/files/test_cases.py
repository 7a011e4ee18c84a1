"""Small model-written files in the shapes that real exports have, each with its right result.

In `files`, `demand.csv` holds 100, 104 and 130, so a band from 90 to 110 covers two of three. In `exports` it
holds 104, 120, 80, 99 and 70, so that band covers two of five.
"""

import shlex
from pathlib import Path

import pytest

from scoring.api import score_months
from scoring.schema.rules import Rules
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
    "exports": {
        f"side-and-quantile.csv demand.csv {A}": {("a", 80): (2, 5)},
        f"date-is-origin.csv demand.csv {A}": {("a", 80): (3, 4)},
        f"utc-bands.csv utc-demand.csv {A} --map period=HourUTC --map actual=Load": {("a", 80): (3, 3)},
        "named-twice.csv demand.csv": {("fm", 80): (2, 5)},
        f"lower-p50-upper.csv demand.csv {A80}": {("a", 80): (2, 5)},
        f"side-and-quantile-actuals.csv {A}": {("a", 80): (1, 3)},
        f"underscore-decimal.csv demand.csv {A}": {("a", 95): (2, 5)},
        f"overlapping-folds.csv demand.csv {A80}": {("a", 80): (3, 6)},
        "modeltime.csv --series web --target-pct 95 "
        "--map period=.index --map agent=.model_desc --map actual=.value": {("ETS", 95): (2, 3)},
        f"interval-cell.csv {A} --target-pct 95": {("a", 95): (2, 3)},
        "parallel-lists.jsonl demand.csv --agent a "
        "--map series=store --map quantile=predicted_sales.quantile_values "
        "--map value=predicted_sales.quantile_predictions": {("a", 80): (2, 5)},
        f"cloudwatch.json cloudwatch-bands.csv {A} --map period=Timestamps --map actual=Values": {
            ("a", 80): (1, 3)
        },
        "kibana.csv demand.csv --agent a --target-pct 95 --map series=partition_field_value": {
            ("a", 95): (2, 5)
        },
        f"splunk.csv {A} --map period=_time --map actual=hits": {("a", 95): (2, 3)},
        f"quantities.csv {A} --target-pct 90 --map actual=usage": {("a", 90): (2, 3)},
        f"sample-paths.csv demand.csv {A80}": {("a", 80): (2, 5)},
        f"mean-sd.csv demand.csv {A80}": {("a", 80): (2, 5)},
        "groups-metrics.csv groups-metrics-demand.csv --agent a --target-pct 95 "
        "--map series=region --map actual=cpu+disk": {("a", 95): (3, 4)},
        f"date-hour.csv {A} --map period=Date+Hour": {("a", 80): (2, 3)},
        "model-column.csv": {("ets", 80): (2, 3)},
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


def covered(frames):
    """How many bands of each agent and level hold their actual, and how many have one."""
    bands = frames["forecast_bands"]
    assert (bands["low"] <= bands["high"]).all() and bands[["agent", "series"]].notna().all(axis=None)
    rows = bands.merge(frames["realised_demand"], on=["series", "period"], validate="m:1")
    inside = rows["actual"].between(rows["low"], rows["high"]).groupby([rows["agent"], rows["target_pct"]])
    return {key: (each.sum(), len(each)) for key, each in inside}


@pytest.fixture
def score(bandwatch, monkeypatch):
    def run(folder, arguments, status=0):
        monkeypatch.chdir(CASES / folder)
        return bandwatch("score", *shlex.split(arguments), "--format=json", status=status)

    return run


@pytest.mark.parametrize(("folder", "arguments"), [(f, each) for f in SCORED for each in SCORED[f]])
def test_each_file_is_read_as_its_author_meant(folder, arguments, monkeypatch):
    monkeypatch.chdir(CASES / folder)
    # Only the case with a column in UTC depends on the zone, which must not be UTC.
    frames = read(*shlex.split(arguments), timezone="Europe/Copenhagen" if "UTC" in arguments else "UTC")
    assert covered(frames) == SCORED[folder][arguments]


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
def test_a_label_means_its_periods_start(spelling, months):
    frames = read(CASES / f"files/period-{spelling}.csv")
    assert frames.bands("period") == [(day,) for day in months]
    assert covered(frames) == {("a", 80): (2, 2)}


@pytest.mark.parametrize(("forecasts", "periods"), [("all", 6), ("latest", 4)])
def test_folds_are_scored_as_forecasts_of_their_own(forecasts, periods):
    frames = read(CASES / "exports/overlapping-folds.csv", CASES / "exports/demand.csv", *A80.split())
    cards = score_months(frames, "UTC", Rules(forecasts=forecasts))["scorecards"]
    assert cards["periods"].tolist() == [periods]


@pytest.mark.parametrize(
    ("folder", "arguments", "said"),
    [
        (
            "files",
            f"r-forecast-dated.csv demand.csv {A80} --map 'low=Lo 80' --map 'low=Lo 95' --map 'high=Hi 80'",
            "--map low is given twice",
        ),
        ("files", f"prophet-by-store.csv {A80}", "--map series=store,"),
        ("files", f"q-columns.csv {A}", "period: give --map period=COLUMN"),
        ("exports", f"fraction-bands.csv percent-demand.csv {A80} --map actual=cpu", "a % sign in 'cpu'"),
        ("vendors", "amazon_backtest --agent amz", "--map series=item_id+location,"),
        ("vendors", "hub_no_target_date", "--horizon-unit"),
    ],
)
def test_what_cannot_be_read_is_explained(score, folder, arguments, said):
    assert said in score(folder, arguments, status=2).stderr


@pytest.mark.parametrize(
    ("folder", "arguments", "said"),
    [
        ("files", f"highlow-prophet.csv highlow-actuals.csv {HIGHLOW}", "highlow-actuals.csv is not read as"),
        ("vendors", "hub_two_truths", "Left out hub_two_truths/target-data/target-ed-visits-prop.csv"),
        ("vendors", f"bq_ai_forecast_failed_series.csv {BIGQUERY}", "left out: 'new: series too short'"),
    ],
)
def test_what_is_left_out_is_named(folder, arguments, said, monkeypatch):
    monkeypatch.chdir(CASES / folder)
    assert said in read(*shlex.split(arguments)).said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (f"monthend-bands.csv monthend-actuals.csv {A80}", "month ends and the actuals by month starts"),
        ("exceedance.csv --agent a", "--map low=P90 --map high=P10 --target-pct 80"),
    ],
)
def test_what_cannot_be_scored_is_explained(score, arguments, said):
    assert said in score("files", arguments).stderr


def test_the_parts_of_a_snowflake_series_make_its_name():
    frames = read(CASES / "vendors/snowflake_array_series.csv", "--agent=sf", "--target-pct=95")
    assert set(frames.bands("series")) == {("7/web",)}
