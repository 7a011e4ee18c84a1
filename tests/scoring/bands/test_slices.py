import numpy as np
import pandas as pd

from scoring import score_bands
from tests.benchmarks.hot_spots import hot_series
from tests.scoring.made_up_bands import daily, day, hourly, only, score


def sliced(tables, dimension):
    return tables["slices"].query("dimension == @dimension").set_index("slice")


def test_shortfall_by_series():
    tables = score(daily([12, 5, 11, 14, 13, -3, 20]) + daily([11, 5], series="ram"))
    shortfall = ["under_provisioned", "shortfall_sum", "shortfall_max", "longest_shortfall_run"]
    assert sliced(tables, "series")[shortfall].to_numpy().tolist() == [[5, 20, 10, 3], [1, 1, 1, 1]]
    assert only(tables["scorecards"])["worst_series"] == "cpu"


def test_lead_times_come_in_their_natural_order():
    issues = {day(3): 4, day(9): 10, f"{day(9)} 23:30": 10, None: 4, day(12): 10}
    rows = [{"issued_at": issued, "high": high} for issued, high in issues.items()]
    covered = sliced(score(rows, [{}], forecasts="all", allow_late=True), "lead_time")["covered"]
    assert list(covered.items()) == [
        ("not given", 0),
        ("after the start", 1),
        ("0–1h", 1),
        ("1–2d", 1),
        ("1–2w", 0),
    ]


def test_a_failing_hour_is_a_hot_spot_in_local_time():
    rows = hourly(np.where(np.arange(700) % 24 == 9, 50, 5), start=pd.Timestamp("2026-03-01", tz="UTC"))
    tables = score_bands(rows, timezone="Asia/Tokyo")
    assert only(tables["slices"].query("hot_spot"))["slice"] == "18:00"
    assert tuple(sliced(tables, "hour").loc["18:00", ["periods", "covered"]]) == (29, 0)


def test_peaks_are_chosen_by_the_forecast_and_not_by_the_actual():
    level = np.arange(100.0)
    actual = level.copy()
    actual[:5] = 1000
    actual[97:] = 0
    peaks = sliced(score_bands(hourly(actual, low=level - 1, high=level + 1)), "peak")
    assert peaks[["periods", "covered"]].to_dict("index") == {
        "peak": {"periods": 10, "covered": 7},
        "off-peak": {"periods": 90, "covered": 85},
    }


def test_a_flat_forecast_has_no_peak():
    assert list(sliced(score(daily([5] * 20)), "peak").index) == ["off-peak"]


def test_500_honest_series_hide_no_failing_one_and_make_no_false_ones():
    random = np.random.default_rng(3)
    assert hot_series(random, periods=30, autocorrelation=0.6, failing=0) == set()
    assert hot_series(random, periods=720, autocorrelation=0.8, failing=3) == {0, 1, 2}


def test_an_agent_with_one_period_a_day_has_no_hour_slice():
    slices = score(daily([5] * 20 + [50] * 3))["slices"]
    assert set(slices["dimension"]) == {"series", "lead_time", "peak"}
