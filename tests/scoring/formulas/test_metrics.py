"""Metrics and proper scores, against figures worked out by hand."""

import math

import numpy as np
import pytest

from scoring import score_bands
from tests.scoring.made_up_bands import daily, day, hourly, metrics, only, score

# The central half of these is 3 to 7, and the central 80% is 1.8 to 8.2.
ACTUALS = [1, 3, 5, 7, 9]


def two_levels():
    """The 50% band covers 3 of 5, and the 80% band 3 of 5 with widths 6, 6, 6, 6 and 16."""
    wide = daily(ACTUALS, target_pct=80, low=2, high=8)
    wide[4] |= {"low": -8}
    return daily(ACTUALS, target_pct=50, low=2, high=8) + wide


def test_the_eleven_metrics():
    sharpness = 1 / ((6 / 4 + 8 / 6.4) / 2)
    reliability = 1 - 4 * 0.15
    expected = {
        "average_coverage": (0.6, "not_applicable"),
        "average_coverage_gap": (-0.05, "fail"),
        "coverage_consistency": (0.7, "fail"),
        "ece": (0.15, "fail"),
        "mce": (0.2, "fail"),
        "brier": ((0.25 + (3 * 0.04 + 2 * 0.64) / 5) / 2, "not_applicable"),
        "average_width": (7, "not_applicable"),
        "width_variation": ((0 + 4 / 8) / 2, "pass"),
        "normalized_sharpness": (sharpness, "pass"),
        "uncertainty_score": (0.7 * reliability + 0.3 * sharpness, "fail"),
        "reliability_sharpness_balance": (2 * reliability * sharpness / (reliability + sharpness), "fail"),
    }
    tables = score(two_levels())
    values, statuses = metrics(tables).drop("wis"), metrics(tables, column="status")
    assert values.to_dict() == pytest.approx({name: value for name, (value, _) in expected.items()})
    assert statuses.drop("wis").to_dict() == {name: status for name, (_, status) in expected.items()}
    assert tables["metrics"][["acceptable", "description"]].notna().all(axis=None)


def test_ece_is_weighted_by_periods_and_the_gap_is_not():
    values = metrics(score(daily([5, 5, 5], target_pct=90) + daily([5], target_pct=50, high=1)))
    assert values["ece"] == pytest.approx((3 * 0.1 + 0.5) / 4)
    assert values["average_coverage_gap"] == pytest.approx((0.1 - 0.5) / 2)


def test_brier_has_a_status_where_a_perfect_agent_can_pass():
    assert metrics(score(daily([5] * 9 + [50])), column="status")["brier"] == "pass"
    assert metrics(score(daily([5] * 8 + [50] * 2)), column="status")["brier"] == "fail"


def test_ranges_are_settings():
    row = only(score(two_levels(), ranges={"mce": 0.25})["metrics"].query("metric == 'mce'"))
    assert (row["acceptable"], row["status"]) == ("< 0.25", "pass")


def test_the_unit_of_one_series_changes_only_the_width():
    def with_ram_in(unit):
        ram = [
            {**row, "series": "ram", **{name: row[name] * unit for name in ("low", "high", "actual")}}
            for row in daily([2, 8, 30, 4], target_pct=50, low=1, high=40)
        ]
        return metrics(score(two_levels() + ram))

    changed = ~np.isclose(with_ram_in(1), with_ram_in(1024))
    assert list(with_ram_in(1).index[changed]) == ["average_width", "wis"]


def test_wis_with_and_without_a_point():
    band = {"target_pct": 80, "low": 90, "high": 110, "actual": 105}
    assert metrics(score([{**band, "point": 100}]))["wis"] == pytest.approx(3.0)
    assert metrics(score([band]))["wis"] == pytest.approx(2.0)


def test_the_interval_score_and_its_parts():
    card = only(score(daily([5, 12, 17, -1], target_pct=80))["scorecards"])
    parts = card[["width_score", "below_score", "above_score", "interval_score"]]
    assert list(parts) == pytest.approx([10, 10 * 1 / 4, 10 * 9 / 4, 35])
    assert tuple(card[["under_provisioned", "over_provisioned", "miss_ratio"]]) == (2, 1, 3.75)


def test_an_uneven_band_is_charged_by_each_sides_own_share():
    tables = score(daily([-2, 13], target_pct=89, below_pct=10))
    card = only(tables["scorecards"])
    assert list(card[["below_score", "above_score"]]) == pytest.approx([2 / 0.1 / 2, 3 / 0.01 / 2])
    # Quantile losses: 0.9 × 2 + 0.01 × 12, and 0.1 × 13 + 0.99 × 3.
    assert metrics(tables)["wis"] == pytest.approx((1.92 + 4.27) / 2)


def test_an_upper_bound_is_scored_as_one_quantile():
    tables = score(daily([-500, 4, 12], target_pct=99, below_pct=0, low=None))
    card = only(tables["scorecards"])
    assert tuple(card[["covered", "under_provisioned", "below_score"]]) == (2, 1, 0)
    assert card["interval_score"] == pytest.approx((510 + 6 + 99 * 2) / 3)
    assert metrics(tables)["wis"] == pytest.approx(2 * (0.01 * 516 + 0.99 * 2) / 3)
    assert math.isnan(metrics(tables)["average_width"])


def test_bands_that_cross_are_flagged_at_both_levels():
    rows = (
        daily([5, 5], target_pct=50, low=2, high=8)
        + daily([5, 5], target_pct=90)
        + daily([5, 5], target_pct=99)
    )
    rows[2] |= {"high": 7}
    cards = score(rows)["scorecards"]
    assert cards["not_nested"].tolist() == [1, 1, 0]
    assert cards["findings"].fillna("").tolist() == ["not_nested", "not_nested", ""]


def test_a_promise_broken_within_the_tolerance_is_a_finding():
    actuals = np.where(np.arange(720) % 20 == 7, 50, 5)
    card = only(score_bands(hourly(actuals, target_pct=99))["scorecards"])
    assert tuple(card[["coverage_pct", "verdict", "findings"]]) == (
        95,
        "calibrated",
        "broken_within_tolerance",
    )
    assert card["miss_ratio"] == 5
    # At 95% the count of misses is as promised, but half of them were promised below the band.
    assert only(score_bands(hourly(actuals, target_pct=95))["scorecards"])["findings"] == "top_exceeded"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rows", "undefined"),
    [
        (daily([5] * 6), "normalized_sharpness"),
        (daily([50]), "uncertainty_score"),
        (daily([5, 6, 5], low=5, high=5), "width_variation"),
        (daily([0, 0], low=0, high=0), "width_variation"),
        (daily([5, 50, 6], target_pct=100), "coverage_consistency"),
        (daily([5, 6], low=-math.inf, high=math.inf), "average_width"),
        ([{"period": day(1), "actual": None}], "wis"),
    ],
    ids=["constant", "one period", "no width", "all zero", "100%", "infinite", "nothing scored"],
)
@pytest.mark.slow
def test_degenerate_months_give_a_value_or_null(rows, undefined):
    tables = score(rows + [{**row, "agent": "b"} for row in rows])
    assert math.isnan(metrics(tables)[undefined])
    assert metrics(tables, column="status")[undefined] == "not_applicable"
    assert tables["scorecards"]["verdict"].notna().all()
    for table in tables.values():
        assert not np.isinf(table.select_dtypes("float")).any(axis=None)
