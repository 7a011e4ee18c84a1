from datetime import date, timedelta

import pandas as pd
import pytest

from pipelines.common.months import add_months, month_range
from pipelines.demo.story import demo_frames
from scoring.api import score_sources
from scoring.schema.rules import Rules
from scoring.schema.scope import in_other_scopes, in_scope
from scoring.watch.month_so_far import watch_tables

pytestmark = pytest.mark.slow


def frames_on(today, count):
    last = add_months(f"{today:%Y-%m}", -1)
    return last, demo_frames(month_range(add_months(last, 1 - count), last), today)


def test_the_story_holds_in_every_month():
    last, frames = frames_on(date(2028, 3, 15), 6)
    before_this_month = {
        name: rows[rows["period"] < "2028-03"] if "period" in rows else rows for name, rows in frames.items()
    }
    tables = score_sources(before_this_month, "UTC", Rules(leads=["28d"]))
    results = pd.concat([in_scope(tables["scorecards"]), tables["probabilities"]])
    verdicts = results.groupby(["agent", "month"])["verdict"].agg(lambda some: "/".join(set(some)))
    assert verdicts.groupby("agent").agg(list).to_dict() == {
        "honest": ["calibrated"] * 6,
        "short-sighted": ["calibrated"] * 6,
        "too-narrow": ["overconfident"] * 6,
        "too-wide": ["underconfident"] * 6,
        "never-retrained": ["calibrated"] * 4 + ["overconfident"] * 2,
        "goes-quiet": ["calibrated"] * 5,
        "just-broke": ["calibrated"] * 6,
        "honest-odds": ["calibrated"] * 6,
        "too-sure-odds": ["overconfident"] * 6,
    }
    assert last not in verdicts["goes-quiet"]
    ahead = in_other_scopes(tables["scorecards"]).query("periods > 0")
    assert set(ahead[["agent", "verdict"]].itertuples(index=False, name=None)) == {
        ("honest", "calibrated"),
        ("short-sighted", "overconfident"),
    }


@pytest.mark.parametrize("today", [date(2027, 3, 1), date(2031, 9, 2), date(2031, 12, 31)], ids=str)
def test_one_agent_has_just_broken_whatever_the_day(today):
    (last, frames), as_of = frames_on(today, 2), today - timedelta(days=1)
    bands = frames["forecast_bands"].query("agent in ('honest', 'just-broke') and period.dt.date < @today")
    tables = score_sources(
        {"forecast_bands": bands, "realised_demand": frames["realised_demand"]}, "UTC", Rules()
    )
    cards = tables["scorecards"]
    # An overconfident month would have its own alert in place of the early warning.
    assert set(cards.loc[cards["month"] == last, "verdict"]) == {"calibrated"}
    so_far = tables | {"scorecards": cards[cards["month"] == f"{as_of:%Y-%m}"]}
    assert set(watch_tables(so_far, as_of, Rules())["watch"].dropna(subset="warned_on")["agent"]) == {
        "just-broke"
    }
