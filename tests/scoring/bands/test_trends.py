import numpy as np
import pandas as pd
import pytest

from scoring import score_bands
from tests.scoring.made_up_bands import DEFAULTS, daily, only, score


def trends(periods, actuals, **band):
    rows = pd.DataFrame({**DEFAULTS, "period": periods, "actual": actuals, **band})
    return score_bands(rows)["trends"].set_index("month")


def days_of(*months):
    return [f"2026-{month:02d}-{day:02d}" for month in months for day in range(1, 29)]


def test_three_weak_months_together_are_critical():
    table = trends(days_of(1, 2, 3), [5, 5, 50, 5, 5] * 16 + [5, 5, 50, 5])
    assert table["severity"].tolist() == ["warning", "warning", "critical"]
    assert table["streak"].tolist() == [1, 2, 3]
    assert tuple(table.loc["2026-03", ["window_months", "window_periods", "window_evidence"]]) == (
        3,
        84,
        "strong",
    )


@pytest.mark.slow
def test_a_streak_ends_with_another_verdict_or_a_missing_month():
    table = trends(days_of(1, 2, 3, 4, 6), [50] * 56 + [5] * 28 + [50] * 56)
    assert table["streak"].tolist() == [1, 2, 1, 1, 1]
    assert pd.isna(table.loc["2026-03", "severity"])


@pytest.mark.slow
def test_the_window_grows_for_sparse_data():
    steps = {step: pd.date_range("2025-12-28", "2026-12-31", freq=step) for step in ("1D", "3D", "7D")}
    agents = [step for step, periods in steps.items() for _ in periods]
    table = trends(np.concatenate(list(steps.values())), 5, agent=agents, series=agents).loc["2026-12"]
    assert table[["window_months", "window_periods"]].to_numpy().tolist() == [[3, 92], [9, 91], [12, 52]]


def test_the_widening_factor_is_the_conformal_quantile():
    # Stretches 0.1, 0.2 … 1.9. At 80% the ⌈20 × 0.8⌉ = 16th is taken.
    factor = only(score(daily([5 + step / 2 for step in range(1, 20)], target_pct=80))["trends"])[
        "widening_factor"
    ]
    assert 1.6 <= factor <= 1.6 * 1.005


def test_an_upper_bound_is_scaled_from_zero():
    rows = daily(list(range(1, 20)), target_pct=80, below_pct=0, low=None, high=8)
    assert 2 <= only(score(rows)["trends"])["widening_factor"] <= 2.01


def test_an_upper_bound_below_zero_is_not_told_to_shrink():
    rows = daily([-100] * 19, target_pct=80, below_pct=0, low=None, high=-98)
    assert only(score(rows)["trends"])["widening_factor"] == 1


@pytest.mark.parametrize(
    "rows",
    [daily([5, 6, 7]), daily([6] * 20, low=5, high=5), daily([6] * 20, target_pct=100)],
    ids=["too few periods", "no width", "100%"],
)
def test_there_is_no_factor_where_none_can_keep_the_promise(rows):
    assert pd.isna(only(score(rows)["trends"])["widening_factor"])


def test_last_months_advice_is_tried_on_this_month():
    # January's stretches are all 2; February has 7 of 3 and 21 of 1.5.
    table = trends(days_of(1, 2), [15] * 28 + [20] * 7 + [12.5] * 21)
    assert np.isnan(table.loc["2026-01", ["previous_factor", "advised_coverage_pct"]].to_numpy(float)).all()
    assert table.loc["2026-02", "previous_factor"] == table.loc["2026-01", "widening_factor"]
    assert table.loc["2026-02", "advised_coverage_pct"] == 75


@pytest.mark.slow
def test_the_factor_forgets_after_three_months():
    factors = trends(days_of(1, 2, 3, 4), [25] * 28 + [7.5] * 84)["widening_factor"]
    assert list(factors) == pytest.approx([4, 4, 4, 0.5], rel=0.006)
