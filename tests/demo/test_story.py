from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from pipelines.common.months import add_months, month_range
from pipelines.demo.demand import SERVICES, TRAINING_DAYS, generate_demand
from pipelines.demo.forecasters import trained_once, updated_daily
from pipelines.demo.story import demo_frames
from scoring.api import score_sources
from scoring.schema.rules import Rules
from scoring.schema.selection import in_other_scopes, in_scope
from scoring.watch.month_so_far import watch_tables


@pytest.mark.parametrize("last", ["2028-02", "2031-08"])
@pytest.mark.slow
def test_the_story_holds_whatever_the_date(last):
    months = month_range(add_months(last, -11), last)
    kept = [months[0], *months[-2:]]
    frames = {
        name: frame[
            frame["period"].dt.tz_localize(None).dt.to_period("M").isin(pd.PeriodIndex(kept, freq="M"))
        ]
        if "period" in frame
        else frame
        for name, frame in demo_frames(months, date.fromisoformat(f"{add_months(last, 1)}-15")).items()
    }
    tables = score_sources(frames, "UTC", Rules(leads=["28d"]))
    results = pd.concat([in_scope(tables["scorecards"]), tables["probabilities"]])
    verdicts = results.groupby(["agent", "month"])["verdict"].agg(lambda some: "/".join(set(some)))
    assert verdicts.groupby("agent").agg(list).to_dict() == {
        "honest": ["calibrated"] * 3,
        "short-sighted": ["calibrated"] * 3,
        "too-narrow": ["overconfident"] * 3,
        "too-wide": ["underconfident"] * 3,
        "never-retrained": ["calibrated", "overconfident", "overconfident"],
        "goes-quiet": ["calibrated"] * 2,
        "just-broke": ["calibrated"] * 2,
        "honest-odds": ["calibrated"] * 3,
        "too-sure-odds": ["overconfident"] * 3,
    }
    assert last not in verdicts["goes-quiet"]
    ahead = in_other_scopes(tables["scorecards"]).query("periods > 0 and month == @last")
    assert set(ahead[["agent", "verdict"]].itertuples(index=False, name=None)) == {
        ("honest", "calibrated"),
        ("short-sighted", "overconfident"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("today", [date(2027, 3, 1), date(2031, 9, 2), date(2031, 12, 31)], ids=str)
def test_one_agent_has_just_broken_whatever_the_day(today):
    last, as_of = add_months(f"{today:%Y-%m}", -1), today - timedelta(days=1)
    frames = demo_frames(month_range(add_months(last, -2), last), today)
    bands = frames["forecast_bands"].query("agent in ('honest', 'just-broke') and period.dt.date < @today")
    tables = score_sources(
        {"forecast_bands": bands, "realised_demand": frames["realised_demand"]}, "UTC", Rules()
    )
    cards = tables["scorecards"]
    # An overconfident month would have its own alert in place of the early warning.
    assert set(cards.loc[cards["month"] == last, "verdict"]) == {"calibrated"}
    watch = watch_tables(tables | {"scorecards": cards[cards["month"] == f"{as_of:%Y-%m}"]}, as_of, Rules())[
        "watch"
    ]
    assert set(watch.dropna(subset="warned_on")["agent"]) == {"just-broke"}


@pytest.mark.parametrize("forecaster", [trained_once, updated_daily])
def test_a_forecast_does_not_see_its_own_day(forecaster):
    demand = generate_demand(SERVICES[0], pd.date_range("2025-01-01", periods=TRAINING_DAYS + 30))
    changed = demand.copy()
    changed[-10:] *= 2
    before, after = (np.array(forecaster(one).band(90)) for one in (demand, changed))
    np.testing.assert_array_equal(before[:, :-9], after[:, :-9])
    assert (after[:, -1] > before[:, -1]).all() == (forecaster is updated_daily)


@pytest.mark.parametrize("follows_trend", [False, True])
def test_a_forecast_for_four_weeks_ahead_does_not_see_those_weeks(follows_trend):
    demand = generate_demand(SERVICES[0], pd.date_range("2025-01-01", periods=TRAINING_DAYS + 30))
    changed = demand.copy()
    changed[-29:] *= 2
    before, after = (np.array(updated_daily(one, 28, follows_trend).band(90)) for one in (demand, changed))
    np.testing.assert_array_equal(before, after)
