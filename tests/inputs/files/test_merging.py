"""Nothing is dropped, replaced or merged unseen, and history is not a forecast."""

import re
import shlex

import pytest

from pipelines.common.errors import UsageError
from tests.inputs.files.helpers import read, write

A = ("--agent=a", "--series=web", "--target-pct=80")
PROPHET = "ds,yhat_lower,yhat_upper"
BAND = "period,low,high"


@pytest.mark.parametrize(
    ("actuals", "options"),
    [
        ("Date,High,Low,Close", ["--map=actual=Close"]),
        ("period,high,low,load", ["--map=actual=load"]),
        ("Date,High,Low,actual", []),
        ("ds,high,low,y", []),
        ("date,cpu_p95,cpu_p05,actual", []),
        ("date,upper,lower,actual", []),
    ],
)
def test_what_describes_the_actuals_does_not_replace_the_bands(actuals, options):
    write("bands.csv", f"{PROPHET}\n2026-03-02,95,105\n")
    write("actuals.csv", f"{actuals}\n2026-03-02,125,115,120\n")
    for files in (["bands.csv", "actuals.csv"], ["actuals.csv", "bands.csv"]):
        frames = read(*files, *A, *options)
        assert (frames.bands("low high"), frames.actuals()) == ([(95, 105)], [("web", "2026-03-02", 120)])
        assert "actuals.csv is not read as forecasts" in frames.said
    assert read("actuals.csv", *A, *options).bands("low high") == [(115, 125)]


def test_a_file_without_the_mapped_sides_is_not_taken_for_forecasts():
    write("bands.csv", "period,floor,ceiling\n2026-03-02,95,105\n")
    write("actuals.csv", "period,high,low,actual\n2026-03-02,125,115,120\n")
    frames = read("bands.csv", "actuals.csv", *A, "--map=low=floor", "--map=high=ceiling")
    assert frames.bands("low high") == [(95, 105)]


def test_a_name_may_be_mapped_once_for_each_file():
    write("bands.csv", "from,low,high\n2026-03-02,1,2\n")
    write("actuals.csv", "on,actual\n2026-03-02,5\n")
    assert read(".", *A, "--map=period=from", "--map=period=on").actuals() == [("web", "2026-03-02", 5)]


@pytest.mark.parametrize(
    ("column", "values", "advice"),
    [
        ("zone", ("east", "west"), "--map series=zone"),
        ("store", (7, 8), "--map series=store"),
        ("model name", ("ets", "xgb"), "--map 'agent=model name'"),
    ],
)
@pytest.mark.parametrize("files", [("1.csv", "1.csv"), ("1.csv", "2.csv")])
def test_rows_that_differ_in_an_unused_column_are_not_the_same(column, values, advice, files):
    contents = dict.fromkeys(files, f"{BAND},{column}\n")
    for file, value, low in zip(files, values, (1, 5), strict=True):
        contents[file] += f"2026-03-02,{low},9,{value}\n"
        write(file, contents[file])
    with pytest.raises(UsageError, match=advice):
        read(".", *A)
    assert read(".", *A, f"--where={column}={values[0]}").bands("low") == [(1,)]
    assert read(".", *A, f"--ignore={column}").bands("low")[-1] == (5,)


@pytest.mark.parametrize(
    ("column", "rows", "expected"),
    [
        ("zone", ["02,east", "02,west"], [("a", "east", "03-02", None), ("a", "west", "03-02", None)]),
        ("model", ["02,ets", "02,xgb"], [("ets", "web", "03-02", None), ("xgb", "web", "03-02", None)]),
        ("Hour", ["02,1", "02,24"], [("a", "web", "03-02", None), ("a", "web", "03-02 23:00", None)]),
        (
            "window",
            ["01,0", "02,0", "02,1"],
            [("a", "web", "03-01", "03-01"), ("a", "web", "03-02", "03-01"), ("a", "web", "03-02", "03-02")],
        ),
    ],
)
def test_the_suggested_map_gives_the_right_rows(column, rows, expected):
    write("f.csv", f"low,high,period,{column}\n" + "".join(f"1,9,2026-03-{row}\n" for row in rows))
    with pytest.raises(UsageError) as refusal:
        read("f.csv", *A)
    advice = shlex.split(re.search(r"--map [^,]+", str(refusal.value))[0])
    found = read("f.csv", *A, *advice).bands("agent series period issued_at")
    assert [tuple(cell and cell.removeprefix("2026-") for cell in row) for row in found] == expected


def test_actuals_and_forecasts_that_share_a_column():
    write("f.csv", "date,type,load,lower,upper\n2026-03-02,Actual,120,,\n2026-03-02,Forecast,100,90,110\n")
    frames = read("f.csv", *A, "--map=actual=load")
    assert frames.bands("low high point") == [(90, 110, 100)]
    assert frames.actuals() == [("web", "2026-03-02", 120)]


@pytest.mark.parametrize(
    ("band", "actual", "column"),
    [
        ("0.4,0.6", "52%", "actual"),
        ("40%,60%", "0.52", "p10"),
        ("40,60", "52%", None),
        ("0.4,0.6", "0.5%", None),
    ],
)
def test_a_percent_sign_is_refused_beside_shares(band, actual, column):
    write("bands.csv", f"date,p10,p90\n2026-03-02,{band}\n")
    write("demand.csv", f"date,actual\n2026-03-02,{actual}\n")
    if column:
        with pytest.raises(UsageError, match=f"a % sign in '{column}'.*under 1"):
            read(".", *A)
    else:
        assert read(".", *A).actuals() == [("web", "2026-03-02", float(actual[:-1]))]


def test_actuals_that_differ_in_a_partition_folder_are_not_the_same():
    for region in ("eu", "us"):
        write(f"in/region={region}/part.csv", "series,period,actual\nweb,2026-03-02,1\n")
    with pytest.raises(UsageError, match=r"--map series=series\+region"):
        read("in")


@pytest.mark.parametrize(
    ("column", "values"),
    [("trend", (1.5, 2.5)), ("note", ("", "corrected")), ("exported", ("2026-04-01", "2026-04-02"))],
)
def test_a_correction_still_replaces_and_names_both_files(column, values):
    for number, value in enumerate(values, 1):
        write(f"{number}.csv", f"{BAND},{column}\n2026-03-02,{number},9,{value}\n")
    frames = read(".", *A)
    assert frames.bands("low") == [(2,)]
    assert "Those of 1.csv by 2.csv" in frames.said


def test_a_few_rows_that_differ_are_kept_for_scoring_to_count():
    rows = "".join(f"2026-03-0{day},1,9,north\n" for day in range(1, 6))
    frames = read(write("f.csv", f"{BAND},store\n{rows}2026-03-01,2,9,south\n"), *A)
    assert len(frames.bands("low")) == 6
    assert "2 bands in f.csv differ from another in 'store'" in frames.said


def test_a_hubs_truths_of_unknown_targets_do_not_replace_each_other():
    for name, value in (("admissions-2026-03-14", 1), ("admissions-2026-03-21", 2)):
        write(f"hub/{name}.csv", f"date,location,value\n2026-03-14,06,{value}\n")
    assert read("hub").actuals() == [("06", "2026-03-14", 2)]
    write("hub/visits.csv", "date,location,value\n2026-03-14,06,0.02\n")
    with pytest.raises(UsageError, match=r"hub/visits\.csv .* which target"):
        read("hub")


def test_a_forecast_sheet_named_after_its_data_has_history_for_each_series():
    write(
        "f.csv",
        "Site,Date,Sales,Forecast(Sales),Lower Confidence Bound(Sales),Upper Confidence Bound(Sales)\n"
        "x,2026-03-01,7,,,\nx,2026-03-02,8,8,8,8\nx,2026-03-03,,9,5,12\nx,2026-03-04,6,,,\n"
        "z,2026-03-02,0,0,0,0\n",
    )
    frames = read("f.csv", "--agent=a", "--target-pct=95", "--map=series=Site")
    # A band that is missing later on stays, to be counted. So does one of no width that follows no history.
    assert frames.bands("series period low") == [
        ("x", "2026-03-03", 5),
        ("x", "2026-03-04", None),
        ("z", "2026-03-02", 0),
    ]
    assert [row[2] for row in frames.actuals()] == [7, 8, 6, 0]
    assert "rows of history, not scored: 2" in frames.said


def test_fitted_rows_are_pointed_out_and_an_issue_time_settles_them():
    write("f.csv", f"{PROPHET},y\n2026-03-01,1,9,5\n2026-03-02,2,9,6\n")
    assert "--issued-at" in read("f.csv", *A).said
    frames = read("f.csv", *A, "--issued-at=2 Mar 2026", timezone="Asia/Tokyo")
    assert frames.bands("period issued_at low") == [("2026-03-01 15:00", "2026-03-01 15:00", 2)]
    assert len(frames.actuals()) == 2
    assert "fitted" not in frames.said
    with pytest.raises(UsageError, match="--issued-at: 'soon'"):
        read("f.csv", *A, "--issued-at=soon")


def test_a_percentile_of_the_actuals_is_no_upper_bound():
    write("bands.csv", f"{PROPHET}\n2026-03-02,95,105\n")
    write("latency.csv", "date,p50,p95,p99\n2026-03-02,80,100,140\n")
    assert list(read("latency.csv", "--series=web", "--map=actual=p95")) == ["realised_demand"]
    frames = read(".", *A, "--map=actual=p95")
    assert (frames.bands("low high"), frames.actuals()) == ([(95, 105)], [("web", "2026-03-02", 100)])
