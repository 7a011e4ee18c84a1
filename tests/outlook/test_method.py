import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.formulas.exceedance import Exceedance
from tests.outlook.made_up import AS_OF, day, made_up, outlook

BANDS, DEMAND = made_up()


@pytest.fixture(scope="module")
def plain():
    return outlook(BANDS, DEMAND, limit=112)


def test_plain_errors_give_the_conformal_quantile():
    errors = Exceedance(np.arange(19.0, 0, -1), np.ones(19), np.zeros(19, bool), overlap=1)
    assert errors.size_at(0.26) == 15
    # The upper half, 10 to 19, is on average 4.5 above its least.
    assert errors.size_at(0.05 / np.e) == pytest.approx(19 + 4.5)
    assert errors.chance_of(np.array([0, 15, 15.5, 23.5])) == pytest.approx([1, 0.3, 0.25, 0.05 / np.e])


def test_a_capped_error_may_have_been_any_larger_one():
    errors = Exceedance(np.array([1.0, 2, 3]), np.ones(3), np.array([False, True, False]), overlap=1)
    assert errors.chance_of(np.array([1.5, 2.5, 3.0001])) == pytest.approx([3 / 4, 3 / 4, 3 / 8], rel=1e-3)


def test_the_figures_agree_with_the_noise_and_each_other(plain):
    # The peak of 28 days passes 113.4 one time in ten, and 112 one time in five.
    assert plain["needed"].between(111, 118).all()
    assert plain["breach_pct"].between(5, 50).all()
    assert list(plain["published_top"]) == [108] * 3
    assert list(plain["status"] == "at_risk") == list(plain["needed"] > 112)
    assert list(plain["to_add"]) == pytest.approx(list((plain["needed"] - 112).clip(0)))
    assert plain["windows"].between(15, 28).all()
    assert 0 < plain["exceeded"].sum() < 0.25 * plain["windows"].sum()


@settings(max_examples=6)
@given(seed=st.integers(0, 99))
def test_no_row_from_after_the_as_of_day_changes_an_answer(plain, seed):
    random, end = np.random.default_rng(seed), day(1)

    def changed(rows, later, **columns):
        rows = rows.assign(**{name: rows.get(name, np.nan) for name in columns})
        for name, most in columns.items():
            rows.loc[later, name] = random.uniform(most / 2, most, later.sum())
        return rows[~later | (random.random(len(rows)) < 0.8)]

    reissued = BANDS.sample(300, random_state=seed).assign(
        issued_at=end, agent=random.choice(["a", "new"], 300)
    )
    corrected = DEMAND.sample(300, random_state=seed).assign(recorded_at=end)
    bands, demand = (
        pd.concat([BANDS, reissued], ignore_index=True),
        pd.concat([DEMAND, corrected], ignore_index=True),
    )
    bands = changed(bands, bands["issued_at"] >= end, high=900, low=90, target_pct=99)
    demand = changed(
        demand, (demand["period"] >= end) | demand["recorded_at"].notna(), actual=900, capacity=500
    )
    pd.testing.assert_frame_equal(outlook(bands, demand, limit=112), plain)


def test_the_top_is_of_each_periods_newest_band_and_a_planned_rise_gives_the_date():
    old = BANDS.assign(high=BANDS["high"].where(BANDS["period"] != day(3), 500))
    newer = old[old["period"] == day(3)].drop_duplicates("series").assign(issued_at=AS_OF, high=109)
    launch = newer[:1].assign(period=day(20), issued_at=day(0) + pd.Timedelta(hours=23), high=300)
    rows = outlook(pd.concat([old, newer, launch]), DEMAND, limit=140)
    assert rows["published_top"].to_dict() == {"web": 300, "cache": 109, "db": 109}
    assert list(rows["status"]) == ["at_risk", "within_limit", "within_limit"]
    assert rows.loc["web", "breach_date"] == "2026-07-05"


@pytest.mark.parametrize(
    ("reason", "bands", "demand"),
    [
        ("short_bands", BANDS[BANDS["issued_at"] < day(0)], DEMAND),
        ("no_bands", BANDS[BANDS["period"] <= day(0)], DEMAND),
        ("no_bands", BANDS.drop(columns="issued_at"), DEMAND),
        ("no_bands", BANDS[:0], DEMAND),
        ("no_demand", BANDS, DEMAND[DEMAND["period"] < day(-3)]),
        ("no_demand", BANDS, DEMAND[~DEMAND["period"].between(day(-20), day(-2))]),
        ("frozen_demand", BANDS, DEMAND.assign(actual=DEMAND["actual"].where(DEMAND["period"] < day(-4), 0))),
        ("too_little_history", BANDS, DEMAND[DEMAND["period"] > day(-80)]),
    ],
)
def test_what_cannot_be_checked_has_no_figure(reason, bands, demand):
    rows = outlook(bands, demand, limit=1000)
    assert rows[["status", "reason", "recommended"]].to_numpy().tolist() == [["unknown", reason, False]] * 3
    assert rows[["needed", "breach_pct", "to_add"]].isna().all(axis=None)


def test_a_risk_of_1_cannot_be_shown_on_one_series():
    assert list(outlook(*made_up(["web"], days=400), risk=1)["reason"]) == ["too_little_history"]


def test_capped_demand_is_a_lower_bound_and_the_newest_capacity_the_limit():
    capped = DEMAND.assign(actual=DEMAND["actual"].clip(upper=104), capacity=104.0)
    capped.loc[(capped["series"] == "db") & (capped["period"] >= day(0)), "capacity"] = 400
    rows = outlook(BANDS, capped)
    assert rows["capped"].all()
    assert rows.loc["web", ["status", "limit"]].tolist() == ["at_risk", 104]
    assert rows.loc["web", "breach_pct"] > 90
    assert rows.loc["db", ["status", "limit", "reason"]].tolist() == ["unknown", 400, "capped"]


@pytest.mark.parametrize("shift", [100, 300])
def test_series_near_zero_and_below_it(shift):
    bands = BANDS.assign(low=BANDS["low"] - shift, high=BANDS["high"] - shift)
    assert (
        (outlook(bands, DEMAND.assign(actual=DEMAND["actual"] - shift))["needed"] + shift)
        .between(110, 120)
        .all()
    )


def test_the_agent_that_knew_of_the_surges_is_recommended():
    demand = DEMAND.assign(actual=DEMAND["actual"] + 60 * (DEMAND["period"].dt.day_of_year % 70 == 0))
    wise = BANDS.assign(agent="wise", high=108 + 60 * (BANDS["period"].dt.day_of_year % 70 == 0))
    rows = outlook(pd.concat([BANDS, wise]), demand)
    assert list(rows.loc[rows["recommended"], "agent"]) == ["wise"] * 3


def test_a_weekly_total_is_not_held_against_the_limit_of_a_peak(plain):
    weekly = BANDS[BANDS["period"].dt.day_of_week == 0].assign(agent="weekly", low=680, high=720)
    rows = outlook(
        pd.concat([BANDS, weekly]), DEMAND, limit=112, agents=[{"name": "weekly", "aggregate": "sum"}]
    )
    pd.testing.assert_frame_equal(rows[rows["recommended"]], plain)
    totals = rows[rows["agent"] == "weekly"]
    # The highest of four weeks passes 726 one time in ten.
    assert totals["needed"].between(710, 750).all()
    assert set(totals["reason"]) == {"other_measure"}
    assert totals["breach_pct"].isna().all()


def test_weekdays_alone_in_another_zone_and_a_short_horizon():
    bands, demand = (rows[rows["period"].dt.day_of_week < 5] for rows in (BANDS, DEMAND))
    assert outlook(bands, demand, days=5, zone="America/New_York")["needed"].between(105, 118).all()
