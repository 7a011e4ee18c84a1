"""No command loses an input, or gives a verdict on a guess about one."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.inputs.files.helpers import read, write

ROWS = "agent,series,period,target_pct,low,high,actual\na,web,2026-03-02,90,1,9,5\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("correct in --out in/rows.csv", "would overwrite"),
        ("score in --report in/rows.csv", "would overwrite"),
        ("correct in --out in/v2/corrected.csv", "would replace the originals"),
    ],
)
def test_an_output_never_replaces_what_a_folder_holds(bandwatch, arguments, message):
    rows = write("in/rows.csv", ROWS)
    assert message in bandwatch(*arguments.split(), status=2).stderr
    assert (list(Path("in").iterdir()), rows.read_text()) == ([rows], ROWS)


def test_a_report_may_be_written_into_the_folder_that_is_read(bandwatch):
    write("in/rows.csv", ROWS)
    bandwatch("score", "in", "--report", "in/report.html")
    assert Path("in/report.html").exists()


def coverage(bandwatch, *arguments):
    (row,) = json.loads(bandwatch("score", *arguments, "--format", "json").stdout)
    return row["periods"], row["verdict"]


@pytest.mark.parametrize("columns", ["yhat,yhat_lower,yhat_upper", "yhat1,yhat1 10.0%,yhat1 90.0%"])
def test_a_fit_to_history_is_not_scored_as_a_forecast(bandwatch, columns):
    # The fit covers its 25 days, and the forecast misses all of its 5.
    days = "".join(f"2026-03-{day:02},5,5,1,9,{5 if day <= 25 else 50}\n" for day in range(1, 31))
    write("f.csv", f"ds,trend,{columns},y\n{days}")
    given = ["f.csv", "--agent=a", "--series=web", "--target-pct=80"]
    assert "--issued-at" in bandwatch("score", *given, status=2).stderr
    forecasts = read(*given, "--issued-at=2026-03-26").bands("period")
    assert forecasts == [(f"2026-03-{day}",) for day in range(26, 31)]


def test_a_forecast_made_in_hindsight_does_not_replace_the_timely_one(bandwatch):
    header = "agent,series,period,target_pct,low,high,actual,run_on"
    write("in/1.csv", f"{header}\na,web,2026-03-02,90,1,9,50,2026-03-01\n")
    write("in/2.csv", f"{header}\na,web,2026-03-02,90,45,55,50,2026-03-09\n")
    assert "--map issued_at=run_on" in bandwatch("score", "in", status=2).stderr
    assert coverage(bandwatch, "in", "--map=issued_at=run_on") == (1, "overconfident")


def test_an_older_export_does_not_replace_a_newer_one(bandwatch):
    write("bands.csv", "agent,series,period,target_pct,low,high\na,web,2026-03-02,90,1,9\n")
    for day, actual in ((9, 5), (10, 50)):
        write(f"in/{day}.csv", f"series,period,actual,exported\nweb,2026-03-02,{actual},2026-03-{day:02}\n")
    assert "--map recorded_at=exported" in bandwatch("score", "bands.csv", "in", status=2).stderr
    assert coverage(bandwatch, "bands.csv", "in", "--map=recorded_at=exported") == (1, "overconfident")
    assert read("in/9.csv", "in/10.csv").actuals() == [("web", "2026-03-02", 50)]


def test_forecasts_in_a_folder_are_not_passed_over_for_want_of_a_period(bandwatch):
    write("in/a.csv", ROWS)
    write("in/b.csv", "agent,series,when,target_pct,yhat_lower,yhat_upper\nb,web,2026-03-02,90,1,2\n")
    refused = bandwatch("score", "in", status=2).stderr
    assert "b.csv" in refused and "--map period=COLUMN" in refused
    assert read("in", "--map=period=when").bands("agent") == [("a",), ("b",)]


@pytest.mark.parametrize(("skipped", "status"), [([20, 21], 3), ([20], 0), (range(10), 0)])
def test_an_agent_does_not_pass_the_gate_by_skipping_days(bandwatch, skipped, status):
    """One day in 31 is under 5%, two are over, and days before its first forecast do not count."""
    days = pd.date_range("2026-03-01", "2026-03-31")
    rows = pd.DataFrame({"series": "web", "period": days, "target_pct": 90, "actual": 100 + days.day % 3})
    old = rows.assign(agent="old", low=50, high=150)
    new = rows.assign(agent="new", low=95, high=105).drop(skipped)
    pd.concat([old, new]).to_csv("rows.csv", index=False)
    result = bandwatch("compare", "old", "new", "rows.csv", "--fail-on", "undecided", status=status)
    assert ("skipped 2 of old's 31 forecasts" in result.stderr) == bool(status)
