"""Corrected bands, through the frame functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scoring import correct_bands, learn_corrections
from tests.benchmarks.corrections import HALF_WIDTH, SHAPES, outcomes, real, simulated, summary
from tests.support.environment import shared_data


@pytest.fixture
def random():
    return np.random.default_rng(0)


def days(last, first="2025-01-01", **columns):
    rows = pd.DataFrame({"period": pd.date_range(first, last), "agent": "a", "series": "cpu"})
    return rows.assign(**{"target_pct": 90, "low": 90.0, "high": 110.0, **columns})


def covered(bands, corrected, since):
    inside = (corrected["low"].fillna(-np.inf) <= bands["actual"]) & (bands["actual"] <= corrected["high"])
    return 100 * inside[bands["period"] >= since].mean()


def test_headroom_is_in_the_series_own_unit():
    # Of 31 days, only the highest and the lowest may lie outside a 90% band: 150 and 120.
    row = learn_corrections(days("2025-01-31", actual=np.arange(120, 151))).iloc[0]
    assert (row["headroom"], row["high_shift"]) == pytest.approx((39, 39 / 20), abs=0.1)
    assert (row["evidence"], row["history_periods"], row["coverage_pct"]) == ("strong", 31, 0)
    assert pd.isna(row["corrected_coverage_pct"])


def test_bands_with_too_little_history_pass_through_marked():
    bands = days("2025-02-28", first="2025-01-15", actual=130)
    corrected = correct_bands(bands)
    assert set(corrected["correction"]) == {"too_little_history"}
    assert corrected[["low", "high"]].equals(bands[["low", "high"]])
    assert learn_corrections(bands)["headroom"].isna().tolist() == [True, False]


def test_a_new_series_leans_on_the_agents_others():
    old = [days("2025-02-28", series=name, actual=130) for name in "abc"]
    new = days("2025-02-28", first="2025-01-29", series="new", actual=130)
    unseen = days("2025-02-28", first="2025-02-01", series="unseen", actual=130)
    last = correct_bands(pd.concat([*old, new, unseen])).groupby("series").last()
    assert last.loc["new", "high"] == pytest.approx(130, abs=0.5)
    assert last.loc["unseen", "correction"] == "too_little_history"


def test_invalid_and_unbounded_bands_pass_through():
    bands = days("2025-02-04", actual=130)
    bands.loc[31:33, ["low", "high"]] = [[111, 110], [np.nan, 110], [90, np.inf]]
    corrected = correct_bands(bands)[31:]
    assert corrected["correction"].tolist() == ["invalid"] * 3 + ["corrected"]
    assert corrected[["low", "high"]][:3].equals(bands[["low", "high"]][31:34])


@pytest.mark.parametrize("issued_days_ahead", [None, 28, -40])
@pytest.mark.slow
def test_a_band_learns_only_from_months_that_had_ended_at_its_issue(random, issued_days_ahead):
    bands = simulated(random, SHAPES["twice the noise"], series=2, months=5)
    known_at = bands["period"] - pd.Timedelta(days=max(issued_days_ahead or 0, 0))
    if issued_days_ahead:
        bands["issued_at"] = bands["period"] - pd.Timedelta(days=issued_days_ahead)
    changed = bands.assign(actual=bands["actual"] + 50 * (bands["period"] >= "2025-03-01"))
    before, after = (correct_bands(rows, allow_late=True) for rows in (bands, changed))
    assert before[known_at < "2025-04-01"].equals(after[known_at < "2025-04-01"])
    assert (after["high"] > before["high"] + 10)[known_at >= "2025-04-01"].all()


def test_a_month_ends_in_the_time_zone():
    bands = days("2025-02-01", actual=130)
    bands = bands.assign(issued_at=bands["period"].dt.tz_localize("Asia/Tokyo"))
    assert correct_bands(bands, timezone="Asia/Tokyo")["correction"].iloc[-1] == "corrected"
    assert correct_bands(bands, timezone="UTC")["correction"].iloc[-1] == "too_little_history"


@pytest.mark.parametrize("settings", [{}, {"leads": ["7d", "28d"]}, {"forecasts": "all"}])
@pytest.mark.slow
def test_each_lead_has_its_own_correction(settings):
    def issued(ahead, off):
        rows = days("2025-03-31", low=90.0 - off, high=110.0 - off, actual=100)
        return rows.assign(issued_at=rows["period"] - pd.Timedelta(days=ahead))

    bands = pd.concat([issued(1, 0), issued(7, 30), issued(28, 80)], ignore_index=True)
    coming = bands.iloc[[-1]].assign(period=pd.Timestamp("2025-06-01"), actual=np.nan)
    last = correct_bands(pd.concat([bands, coming]), **settings).query("period >= '2025-03-31 00:00Z'")
    assert last["high"].tolist() == pytest.approx([110, 100, 100, 100], abs=0.1)
    assert last["correction"].tolist() == ["unchanged", "corrected", "corrected", "other_lead"]


@pytest.mark.slow
@pytest.mark.parametrize("autocorrelation", [0, 0.8])
def test_one_series_of_ten_shifts_and_the_others_are_left_alone(random, autocorrelation):
    def shifted(noise, month, _):
        return noise + 6 * HALF_WIDTH * np.outer(np.arange(10) == 0, month >= 3)

    bands = simulated(random, shifted, "h", 10, autocorrelation, months=9)
    rows = outcomes(bands, correct_bands(bands)).query("period >= '2025-04-01'")
    monthly = rows.groupby(["series", rows["period"].dt.month])[["covered_after", "width_after"]].mean()
    assert monthly.loc[0].loc[6:, "covered_after"].min() >= 0.8
    assert (monthly.loc[1:, "width_after"] / (2 * HALF_WIDTH) - 1).abs().max() < 0.1
    # It moves, rather than staying wide enough for both levels.
    assert monthly.loc[(0, 9), "width_after"] < 1.3 * 2 * HALF_WIDTH


@pytest.mark.parametrize(
    ("shape", "step", "most_score"),
    [
        ("honest", "D", 1.02),
        ("a trend", "D", 0.1),
        ("heavy tails", "D", 1),
        ("twice the noise", "7D", 0.8),
        ("an incident in month 4", "D", 1.1),
    ],
)
@pytest.mark.slow
def test_other_shapes_of_error(random, shape, step, most_score):
    bands = simulated(random, SHAPES[shape], step, months=9)
    found = summary(outcomes(bands, correct_bands(bands)).query("period >= '2025-06-01'"))
    assert 87 < found["after"] < 94
    assert found["score_ratio"] < most_score


@pytest.mark.slow
def test_upper_bounds_and_uneven_bands(random):
    bands = days("2025-12-31", actual=random.normal(120, 10, 365))
    upper = bands.assign(below_pct=0, low=np.nan)
    uneven = bands.assign(agent="b", target_pct=75, below_pct=20)
    last = correct_bands(pd.concat([upper, uneven])).groupby("agent").tail(1)
    assert last["high"].tolist() == pytest.approx(stats.norm.ppf([0.9, 0.95], 120, 10), abs=2.5)
    assert last["low"].tolist() == pytest.approx([np.nan, stats.norm.ppf(0.2, 120, 10)], abs=2, nan_ok=True)


def test_zero_width_bands_are_corrected_apart_from_the_others(random):
    noise = random.normal(size=181)
    closed = np.arange(181) % 2 == 0
    shop = days("2025-06-30", series="shop", actual=np.where(closed, 0, 100 + 20 * noise))
    shop.loc[closed, ["low", "high"]] = 0
    point = simulated(random, SHAPES["honest"], series=10, autocorrelation=0, months=6).assign(
        low=0.0, high=0.0
    )
    corrected = correct_bands(pd.concat([shop, point]))
    assert (corrected[:181][closed][["low", "high"]] == 0).all(axis=None)
    assert 82 < covered(shop[~closed], corrected[:181][~closed], "2025-03") < 97
    assert 87 < covered(point, corrected[181:].reset_index(), "2025-03") < 93


def test_counts_on_the_corrected_bound_are_covered_and_no_bound_is_negative():
    bands = days("2025-03-31", low=1.0, high=4.0, actual=np.resize([0, 2, 5], 90))
    corrected = correct_bands(bands)
    assert covered(bands, corrected, "2025-02") == 100
    assert corrected["low"].min() == 0
    assert correct_bands(bands.assign(actual=bands["actual"] - 2))["low"].min() < -1.9


def test_levels_stay_nested_and_the_point_moves_with_them(random):
    actual = random.normal(150, 5, 90)
    inner = days("2025-03-31", target_pct=50, low=96.0, high=104.0, point=100.0, actual=actual)
    outer = inner.assign(target_pct=99.9, low=70.0, high=130.0)
    corrected = correct_bands(pd.concat([inner, outer]))
    inner, outer = corrected[:90].reset_index(), corrected[90:].reset_index()
    assert ((outer["low"] <= inner["low"]) & (inner["high"] <= outer["high"])).all()
    assert inner["point"].iloc[-1] == outer["point"].iloc[-1] == pytest.approx(150, abs=2)


def test_capped_demand_lowers_no_bound():
    bands = days("2025-02-28", actual=60, capacity=60)
    assert correct_bands(bands)["high"].min() == 110


def test_each_month_says_how_the_corrections_before_it_did():
    actual = np.concatenate([np.arange(120, 151), np.arange(135, 163), np.full(31, 100)])
    table = learn_corrections(days("2025-03-31", actual=actual))
    # February had 135 to 149 inside the corrected band. By March the agent was right again.
    assert table["covered"].tolist() == [0, 0, 31]
    assert table["corrected_covered"].tolist()[1:] == pytest.approx([15, 0], abs=1)


@pytest.mark.slow
def test_real_vm_demand():
    found = real(shared_data("vm-demand"), "daily_peak.csv.gz", "2023")
    assert len(found) == 9
    assert found["after"].between(87, 93).all()
    assert found["worst_series"].min() >= 83
    assert found.loc["fixed-margin", "score_ratio"].max() <= 0.5
    assert found["score_ratio"].max() <= 1.02


@pytest.mark.slow
def test_real_grid_load():
    found = real(shared_data("grid-load"), "realised_demand.csv.gz", "2022-04", "Europe/Brussels")
    assert found["after"].tolist() == pytest.approx([80, 80], abs=2)
