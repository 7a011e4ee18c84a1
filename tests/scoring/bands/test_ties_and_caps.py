"""Actuals that say less than they seem to: on a bound, at capacity, or at a ceiling."""

import pandas as pd
import pytest

from scoring import score_bands
from scoring.bands.tally.series import ceiling_periods
from scoring.pairing.bands import BandsWithActuals
from scoring.schema.conversion import source_table
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND
from tests.scoring.made_up_bands import daily, hourly, metrics, only, score

VARIED = [50 + 1.5 * number for number in range(27)]


def test_hits_in_bands_without_width_can_hide_overconfidence():
    by_day = hourly([5, 5, 5, 50, 50] * 12, target_pct=80)
    at_night = hourly([0] * 60, start="2026-03-03 12:00", target_pct=80, high=0)
    card = only(score_bands(pd.concat([by_day, at_night]))["scorecards"])
    assert tuple(card[["coverage_pct", "verdict", "findings"]]) == (80, "calibrated", "ties")
    assert card["zero_width_periods"] == 60


@pytest.mark.parametrize(("hits", "ties", "evidence"), [([0, 10], 300, "weak"), ([1, 9], 0, "strong")])
def test_ties_are_no_evidence_of_underconfidence(hits, ties, evidence):
    tables = score_bands(hourly(hits * 150, target_pct=80))
    card = only(tables["scorecards"])
    assert tuple(card[["verdict", "tied_periods", "evidence"]]) == ("underconfident", ties, evidence)
    assert only(tables["trends"])["window_evidence"] == evidence


@pytest.mark.parametrize(
    ("actual", "capacity", "covered_under_over_capped"),
    [
        (20, 20, (0, 1, 0, 0)),  # pinned at the bound
        (25, 25, (0, 1, 0, 0)),
        (15, 15, (1, 0, 0, 1)),
        (16, 15, (1, 0, 0, 1)),
        (5, 5, (1, 0, 0, 1)),  # under the band, and yet demand may have been in it
        (5, 6, (0, 0, 1, 0)),
        (20, None, (1, 0, 0, 0)),
    ],
)
@pytest.mark.slow
def test_an_actual_at_capacity_is_a_lower_bound(actual, capacity, covered_under_over_capped):
    card = only(score([{"low": 10, "high": 20, "actual": actual, "capacity": capacity}])["scorecards"])
    columns = ["covered", "under_provisioned", "over_provisioned", "capped_periods"]
    assert tuple(card[columns]) == covered_under_over_capped


@pytest.mark.parametrize(("capped", "worst_case", "found"), [(4, 86, False), (5, 83, True)])
def test_capped_is_found_where_those_periods_could_hide_overconfidence(capped, worst_case, found):
    tables = score(daily([8] * capped + [5] * (30 - capped), capacity=8))
    card = only(tables["scorecards"])
    assert tuple(card[["covered", "worst_case_coverage_pct", "ceiling_periods"]]) == (30, worst_case, 0)
    assert (card["findings"] == "capped") is found


def test_a_band_above_the_cap_is_not_charged_for_the_distance():
    tables = score([{"low": 10, "high": 20, "point": 15, "actual": 5, "capacity": 5}])
    assert (only(tables["scorecards"])["interval_score"], metrics(tables)["wis"]) == (10, 0)


def test_a_period_is_at_capacity_if_any_of_its_samples_is():
    samples = hourly([1] * 47 + [2], capacity=2)
    card = only(score_bands(hourly([0] * 48, high=30)[::24], samples, aggregate="sum")["scorecards"])
    assert tuple(card[["covered", "capped_periods"]]) == (2, 1)


@pytest.mark.parametrize(
    ("actuals", "high", "expected"),
    [
        (VARIED + [95] * 3, 100, 3),
        ([80] * 27 + [100] * 3, 100, 3),
        ([0.3, 0.4, 0.5, 0.6, 1, 1, 1], 2, 3),
        (VARIED + [95] * 2, 100, 0),
        (VARIED + [95] * 3, 90, 0),  # misses already
        ([100] * 30, 100, 0),
        ([0, 1, 1] * 10, 1, 0),
        ([60, 70, 80, 90, 95] * 6, 100, 0),
    ],
    ids=range(8),
)
def test_a_ceiling_is_pointed_out_without_a_capacity(actuals, high, expected):
    rows = hourly(actuals, high=high)
    pairs = BandsWithActuals(
        source_table(BANDS, rows, "UTC"), source_table(DEMAND, rows, "UTC"), "UTC", Rules()
    ).at()[0]
    assert ceiling_periods(pairs).tolist() == [expected]
