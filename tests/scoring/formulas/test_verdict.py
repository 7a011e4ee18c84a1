import doctest
import math

import pytest

import scoring
from scoring import api as frames
from scoring import score_band_calibration
from scoring.formulas import verdict


def lines(periods, covered, pct, under, word):
    return [
        f"periods={periods}",
        f"covered={covered}",
        f"coverage_pct={pct}",
        f"under_provisioned={under}",
        f"verdict={word}",
    ]


def test_a_kept_promise_is_calibrated():
    actual = [100, 95, 135, 148, 155, 131, 175, 189, 199, 240]
    low, high = list(range(80, 180, 10)), list(range(120, 220, 10))
    assert score_band_calibration(low, high, actual, 90) == lines(10, 9, 90, 1, "calibrated")


def test_narrow_bands_are_overconfident():
    actual = [100, 130, 99, 140, 101, 160, 96, 180, 104, 200]
    assert score_band_calibration([95] * 10, [105] * 10, actual, 90) == lines(10, 5, 50, 5, "overconfident")


def test_no_periods_is_insufficient_data():
    assert score_band_calibration([], [], [], 90) == lines(0, 0, 0, 0, "insufficient_data")
    assert score_band_calibration([1], [2], [], 90) == lines(0, 0, 0, 0, "insufficient_data")


def test_the_shortest_list_counts_and_bounds_are_inside():
    assert score_band_calibration([0, 0, 0], [9, 9, 9, 9], [0, 9], 80) == lines(
        2, 2, 100, 0, "underconfident"
    )


@pytest.mark.parametrize(
    ("covered", "target", "word"),
    [
        (84, 90, "overconfident"),
        (85, 90, "calibrated"),
        (95, 90, "calibrated"),
        (96, 90, "underconfident"),
        # In floats, 29 / 100 * 100 rounds down to 28.
        (29, 34, "calibrated"),
    ],
)
def test_the_edges_of_the_tolerance(covered, target, word):
    actual = [5] * covered + [-1] * (100 - covered)
    assert score_band_calibration([0] * 100, [9] * 100, actual, target) == lines(
        100, covered, covered, 0, word
    )


def test_odd_floats_are_taken_as_they_are():
    low, high = [120, 0, math.nan, -math.inf], [80, 10, 10, math.inf]
    assert score_band_calibration(low, high, [100, math.nan, 11, 7], 90) == lines(
        4, 1, 25, 2, "overconfident"
    )


@pytest.mark.parametrize("module", [verdict, frames])
def test_the_docstring_examples_hold(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_other_names_are_not_there():
    with pytest.raises(AttributeError, match="no attribute 'tally_batch'"):
        scoring.tally_batch  # noqa: B018
