import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scoring import score_bands
from tests.benchmarks.evidence import Case, simulate
from tests.scoring.made_up_bands import daily, hourly, only, score


def test_scattered_misses_get_clopper_pearson_bounds_at_the_shrunk_size():
    card = only(score_bands(hourly(np.where(np.arange(720) % 4 == 1, 50, 5)))["scorecards"])
    size = 720 * (stats.norm.ppf(0.95) / stats.t.ppf(0.95, 16)) ** 2
    hits, misses = 0.75 * size, 0.25 * size
    assert card["coverage_lower"] == pytest.approx(stats.beta.ppf(0.05, hits, misses + 1))
    assert card["coverage_upper"] == pytest.approx(stats.beta.ppf(0.95, hits + 1, misses))
    assert card["evidence"] == "strong"


def test_the_same_misses_in_one_incident_are_weak_evidence():
    card = only(score_bands(hourly([5] * 300 + [50] * 120 + [5] * 300))["scorecards"])
    assert tuple(card[["coverage_pct", "verdict", "evidence"]]) == (83, "overconfident", "weak")


def test_copies_of_a_series_add_no_evidence():
    actuals = [5] * 10 + [50] * 6 + [5] * 14
    one = only(score(daily(actuals))["scorecards"])
    many = only(score([row for name in "abcdefgh" for row in daily(actuals, series=name)])["scorecards"])
    assert many["periods"] == 240
    assert many["coverage_upper"] == pytest.approx(one["coverage_upper"])


def test_without_a_miss_the_bound_is_the_exact_one():
    card = only(score(daily([5] * 30))["scorecards"])
    assert list(card[["coverage_lower", "coverage_upper"]]) == pytest.approx([0.05 ** (1 / 30), 1])
    assert tuple(card[["verdict", "evidence"]]) == ("underconfident", "strong")


def test_a_calibrated_verdict_has_no_evidence():
    assert pd.isna(only(score(daily([5] * 9 + [50]))["scorecards"])["evidence"])


@pytest.mark.parametrize("levels", [(90,), (50, 80, 90, 95)], ids=["one level", "four levels"])
@pytest.mark.slow
def test_honest_agents_are_rarely_critical(levels):
    shares = simulate(Case(30, 1, 0.6), levels, None, agents=1000, seed=1)
    assert shares["verdict"] > 0.15
    assert shares["critical"] <= 0.04


@pytest.mark.slow
def test_an_agent_that_covers_75_percent_is_mostly_caught():
    assert simulate(Case(30, 1, 0), (90,), 75, agents=1000, seed=1)["critical"] >= 0.84
