import numpy as np
import pandas as pd
import pytest

from scoring import correct_bands
from scoring.api import monthly_rows
from scoring.planning.comparison import Comparison
from scoring.schema.rules import Rules
from tests.benchmarks.comparisons import HALF_WIDTH, decided

DAYS = pd.date_range("2026-03-01", "2026-03-31")


def issued(agent, half_width, ahead="1D", **columns):
    """Bands that hold the actual in their middle, so the loss is in proportion to the width."""
    rows = pd.DataFrame({"period": DAYS, "issued_at": DAYS - pd.Timedelta(ahead), "agent": agent})
    usual = {
        "series": "cpu",
        "target_pct": 90,
        "actual": 100,
        "low": 100 - half_width,
        "high": 100 + half_width,
    }
    return rows.assign(**usual | columns)


def compare(*parts, **settings):
    rows, rules = pd.concat(parts), Rules(**settings)
    comparison = Comparison(("a", "b"), "UTC", rules)
    for _, month in monthly_rows({"forecast_bands": rows, "realised_demand": rows}, "UTC", rules):
        comparison.add_month([month["forecast_bands"]], [month["realised_demand"]])
    return comparison.result().iloc[0]


def test_a_level_past_p100_is_passed_through_as_invalid():
    bands = pd.concat(
        [issued("a", 5, below_pct=20), issued("b", 5, below_pct=10), issued("c", 5, below_pct=-1)]
    )
    marks = correct_bands(bands).groupby("agent")["correction"].first()
    assert marks.tolist() == ["invalid", "too_little_history", "invalid"]


def test_a_retired_agents_old_forecasts_face_ones_as_old():
    parts = issued("a", 20, "28D"), issued("b", 30, "28D"), issued("b", 5, "1D")
    found = compare(*parts)
    assert (found["outcome"], found["ratio"], found["forecasts"]) == ("worse", 1.5, 31)
    # Two bounds, each 20 away at a weight of 0.05, on a series whose size is 100.
    assert found["wis_a"] == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("settings", "ratio", "forecasts"),
    [({}, 0.5, 31), ({"min_lead": "7d"}, 1.5, 31), ({"forecasts": "all"}, 35 / 30, 62)],
)
def test_which_shared_leads_count(settings, ratio, forecasts):
    parts = issued("a", 20, "28D"), issued("a", 10, "18h"), issued("b", 30, "28D"), issued("b", 5, "17h40min")
    found = compare(*parts, **settings)
    assert (found["ratio"], found["forecasts"]) == (pytest.approx(ratio), forecasts)


def test_only_shared_series_levels_and_points_count():
    alone = issued("a", 900, series="disk"), issued("b", 900, target_pct=99)
    found = compare(issued("a", 10, point=500), issued("b", 8), *alone)
    assert found[["outcome", "ratio", "only_a", "only_b"]].tolist() == ["better", 0.8, 31, 0]


def test_a_large_series_does_not_outweigh_a_small_one():
    large = {"series": "bytes", "actual": 1e6, "low": 9e5}
    found = compare(
        issued("a", 10),
        issued("b", 20),
        issued("a", 0, **large, high=1.1e6),
        issued("b", 0, **large, high=1e6),
    )
    assert found["ratio"] == pytest.approx((2 + 0.5) / 2)


def test_an_infinite_band_is_worse_and_one_period_decides_nothing():
    endless = issued("b", 5, high=np.where(DAYS.day == 9, np.inf, 105))
    assert compare(issued("a", 10), endless)["outcome"] == "worse"
    assert compare(issued("a", 10)[:1], issued("b", 90)[:1])["outcome"] == "undecided"
    assert compare(issued("a", 10), issued("b", 10))[["outcome", "ratio"]].tolist() == ["undecided", 1]


@pytest.mark.parametrize(("autocorrelation", "half_width"), [(0.6, HALF_WIDTH), (0.9, HALF_WIDTH / 2)])
def test_equally_good_agents_are_rarely_told_apart(autocorrelation, half_width):
    assert (
        decided(np.random.default_rng(0), 90, autocorrelation, half_width=half_width, quarters=1000) <= 0.07
    )
