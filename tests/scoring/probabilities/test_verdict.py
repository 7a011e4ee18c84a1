import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring import score_probabilities
from scoring.bands.severity import probabilities_severity
from scoring.probabilities.verdict import judge
from tests.benchmarks.probability_verdicts import verdict_rates

pytestmark = pytest.mark.filterwarnings("error")


def judged(*groups):
    """Each group is (stated probability, events, how many of them happened)."""
    p = np.concatenate([np.full(events, float(stated)) for stated, events, _ in groups])
    y = np.concatenate([np.arange(events) < happened for _, events, happened in groups])
    return judge(p, y)


@pytest.mark.parametrize(
    ("groups", "verdict", "evidence"),
    [
        ([(0.2, 100, 20), (0.7, 100, 70)], "calibrated", None),
        ([(0.05, 100, 20), (0.9, 100, 70)], "overconfident", "strong"),
        ([(0.4, 100, 15), (0.6, 100, 90)], "underconfident", "strong"),
        ([(0.4, 200, 40), (0.8, 200, 120)], "biased", "strong"),  # both odds are 8/3 too high
        ([(0.9, 100, 60)], "overconfident", "strong"),
        ([(0.9, 100, 84)], "overconfident", "weak"),  # G = 3.45, one-sided p = 0.032
        ([(0.01, 300, 15)], "overconfident", "strong"),
        ([(0.5, 100, 80)], "biased", "strong"),
        ([(0, 20, 0), (1, 30, 30)], "calibrated", None),
        ([(0, 20, 2), (1, 30, 27)], "overconfident", "strong"),
        ([(0, 30, 2), (0.3, 60, 18), (0.8, 60, 48)], "calibrated", None),  # in tenths, 0 is under 0.05
        ([(0, 30, 2), (0.3001, 60, 18), (0.8, 60, 48)], "overconfident", "strong"),  # here, under 0.00005
        ([(0, 300, 12), (0.31, 60, 18), (0.8, 60, 48)], "overconfident", "strong"),  # 4% is not under 0.005
        ([(0, 700, 0), (0.1, 20, 2)], "calibrated", None),  # nor need it be as much as 0.05
        ([(0.3, 20, 0), (0.7, 30, 30)], "underconfident", "strong"),
        ([(0.3, 20, 20), (0.7, 30, 0)], "overconfident", "strong"),
        ([(0.02, 30, 0)], "calibrated", None),
        ([(0.06, 30, 0)], "calibrated", None),  # happens in 16% of months
        ([(0.7, 1, 0)], "calibrated", None),
        ([(0.2, 50_000, 10_500), (0.8, 50_000, 39_500)], "calibrated", None),  # proven, but a point off
    ],
)
def test_verdicts(groups, verdict, evidence):
    assert judged(*groups)[:2] == (verdict, evidence)


def test_the_slope_is_the_ratio_of_real_to_stated_log_odds():
    assert judged((0.5, 100, 50), (0.9, 100, 75)).calibration_slope == pytest.approx(0.5)  # ln 3 / ln 9


@pytest.mark.parametrize("groups", [[(0.8, 10, 7)], [(0.2, 5, 0), (0.8, 5, 3)], [(0.2, 5, 5), (0.8, 5, 5)]])
def test_a_slope_without_a_finite_estimate_is_undefined(groups):
    assert judged(*groups).calibration_slope is None


@given(st.lists(st.tuples(st.integers(0, 16), st.booleans()), min_size=1, max_size=12))
def test_asking_the_opposite_question_changes_nothing(rows):
    sixteenths, y = np.array(rows).T
    p = sixteenths / 16
    assert judge(p, y) == pytest.approx(judge(1 - p, 1 - y), abs=1e-3)


@pytest.mark.parametrize(
    ("agent", "events"), [("honest", 30), ("honest", 720), ("tenths", 30), ("tenths", 720)]
)
@pytest.mark.slow
def test_honest_agents_seldom_page(agent, events):
    assert verdict_rates("uniform", agent, events, months=300)["critical"] <= 0.04


@pytest.mark.parametrize(
    ("world", "agent", "finding"),
    [
        ("uniform", "doubled", "critical"),
        ("uniform", "doubled tenths", "critical"),
        ("uniform", "0 or 1", "critical"),
        ("rare", "doubled", "critical"),
        ("uniform", "halved", "underconfident"),
        ("uniform", "shifted", "biased"),
    ],
)
def test_each_fault_is_named_at_720_events(world, agent, finding):
    assert verdict_rates(world, agent, 720, months=60)[finding] >= 0.9


@pytest.mark.parametrize(("shared", "evidence"), [(None, "strong"), ("day", None), ("series", None)])
def test_events_that_fail_together_count_as_one(shared, evidence):
    # 80 of 400 near-certain events fail: scattered, or as 4 of 20 whole days or series, where 2 are expected.
    day, series = np.divmod(np.arange(400), 20)
    fails = {"day": day, "series": series, None: day + series}[shared] % 5 == 2
    names = [f"host-{one}-2026-03-{when + 1:02}" for one, when in zip(series, day, strict=True)]
    rows = pd.DataFrame({"agent": "a", "event": names, "period": [name[-10:] for name in names]})
    [card] = score_probabilities(rows.assign(probability=0.9, outcome=1 - fails))[
        "probabilities"
    ].itertuples()
    assert (card.verdict, card.p_value < 1e-6) == (
        ("overconfident", True) if evidence else ("calibrated", False)
    )


def test_a_large_fleet_needs_more_than_strong_evidence_of_one_month():
    months = pd.DataFrame({"month": ["2026-01", "2026-02", "2026-03"], "agent": "a", "p_value": 0.01})
    months = months.assign(verdict="overconfident", evidence="strong")
    # Stouffer: two such months give 0.0005 and three 0.00003, against 1 / 1,200 / 4 = 0.0002.
    graded = [probabilities_severity(months[:n], f"2026-0{n}", 1 / 1200).iloc[-1] for n in (1, 2, 3)]
    assert graded == ["warning", "warning", "critical"]
