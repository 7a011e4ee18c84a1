import numpy as np
import pandas as pd
import pytest

from scoring import score_bands
from scoring.api import score_sources
from scoring.schema.rules import Rules
from tests.scoring.made_up_bands import DEFAULTS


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


@pytest.mark.parametrize(("budget", "expected"), [(1, "warning"), (1000, "critical")])
def test_strong_evidence_pages_only_within_the_fleets_budget(budget, expected):
    # 21 of 28 or fewer has a chance of 1.8%. Among 100 agents, one page a year needs under 0.08%.
    rows = pd.DataFrame({**DEFAULTS, "period": days_of(1), "actual": [5, 5, 50, 5] * 7})
    others = [rows.assign(agent=f"a{n}", series="other", actual=5) for n in range(99)]
    rows = pd.concat([rows.assign(agent="short"), *others])
    tables = score_sources(
        {"forecast_bands": rows, "realised_demand": rows}, "UTC", Rules(), false_pages=budget
    )
    [short] = tables["scorecards"].merge(tables["trends"]).query("agent == 'short'").itertuples()
    assert (short.verdict, short.evidence, short.severity) == ("overconfident", "strong", expected)
