"""Hourly, daily, weekly and monthly agents on one hourly feed, each by its own rules."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring import relative_skill, score_bands
from scoring.api import score_months
from scoring.planning.pooled import pooled_leaderboard
from scoring.schema.own_rules import scored_alike
from scoring.schema.rules import Rules
from tests.scoring.made_up_bands import only, paired, reasons
from tests.support.environment import shared_data

# Each agent's pandas frequency, the aggregate that it forecasts, and the rules that say so.
KINDS = {
    "hourly": ("h", "max", {}),
    "peak": ("D", "max", {"aggregate": "max", "tolerance_pct": 20, "leads": ["7d"]}),
    "total": ("W-MON", "sum", {"aggregate": "sum", "min_lead": "2d"}),
    "budget": ("MS", "sum", {"aggregate": "sum"}),
}
FLEET = [{"name": f"{name}*", **rules} for name, (_, _, rules) in KINDS.items()]
OWN_TABLES = ("scorecards", "rows", "metrics", "slices", "errors", "days", "longer_leads")
HOURS = pd.date_range("2023-02-20", "2023-04-10", freq="h", tz="UTC")
WAVE = 100 + 30 * np.sin(np.arange(len(HOURS)) * np.pi / 12) + np.arange(len(HOURS)) % 11
# Capped, so that there are ceilings to count. They move after the month, where only the weeks reach.
DEMAND = pd.concat(
    pd.DataFrame(
        {"series": name, "period": HOURS, "actual": size * np.minimum(WAVE, 130 + (HOURS.month == 4))}
    )
    for name, size in (("cpu", 1), ("ram", 7))
)


def forecast(agent, demand=DEMAND, zones=None, width=0.05):
    """March's bands around a noisy truth, issued 3 and 10 days ahead. `truth` is pandas' own aggregate."""
    step, how, _ = KINDS[agent.partition("-")[0]]
    random, parts = np.random.default_rng(list(agent.encode())), []
    for series, rows in demand.groupby("series"):
        local = rows.set_index("period")["actual"].tz_convert((zones or {}).get(series, "UTC"))
        truth = (
            local.resample(step, label="left", closed="left").agg(how).tz_convert("UTC")["2023-03":"2023-03"]
        )
        for days in (3, 10):
            middle = truth * random.normal(1, 0.03, len(truth))
            columns = {"truth": truth, "low": middle * (1 - width), "high": middle * (1 + width)}
            parts.append(pd.DataFrame(columns).assign(series=series, ahead=pd.Timedelta(days=days)))
    bands = pd.concat(parts).reset_index()
    return bands.assign(agent=agent, target_pct=90, issued_at=bands["period"] - bands["ahead"])


def score(bands, demand=DEMAND, **rules):
    return score_months({"forecast_bands": bands, "realised_demand": demand}, "UTC", Rules(**rules))


def assert_same_figures(agent, tables, alone):
    for name in OWN_TABLES:
        own = tables[name][tables[name]["agent"] == agent].reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone[name], check_exact=True, obj=f"{agent}'s {name}")


@pytest.mark.slow
def test_each_agent_scores_as_it_would_alone_and_as_pandas_has_it():
    demand = pd.read_csv(shared_data("vm-demand/hourly_demand.csv.gz"))
    demand = demand[demand["period"].between("2023-02-20", "2023-04-10")]
    demand = demand.assign(period=pd.to_datetime(demand["period"], utc=True))
    # New York's clocks went forward on 12 March.
    zones = {"region-2": "America/New_York"}
    bands = {agent: forecast(agent, demand, None if agent == "budget" else zones) for agent in KINDS}
    fleet = score(pd.concat(bands.values()), demand, agents=FLEET)
    for agent, own in bands.items():
        assert_same_figures(agent, fleet, score(own, demand, **KINDS[agent][2]))
        latest = own[own["ahead"] == "3D"]
        expected = latest.assign(
            periods=1,
            covered=latest["truth"].between(latest["low"], latest["high"]),
            idle_sum=(latest["high"] - latest["truth"]).clip(lower=0),
        ).groupby("series")[["periods", "covered", "idle_sum"]]
        found = fleet["slices"].query("agent == @agent and dimension == 'series' and lead.isna()")
        np.testing.assert_allclose(found[["periods", "covered", "idle_sum"]].astype(float), expected.sum())
    assert fleet["scorecards"].query("lead == '7d'")["agent"].tolist() == ["peak"]
    assert set(fleet["leaderboard"]["completeness_pct"]) == {100}


@cache
def alone(agent):
    return score(forecast(agent), **KINDS[agent.partition("-")[0]][2])


@settings(max_examples=6)
@given(st.sets(st.sampled_from([*KINDS, "peak-2"]), min_size=2), st.sets(st.integers(0, 30), max_size=9))
@pytest.mark.slow
def test_no_figure_depends_on_the_other_agents(agents, days):
    stranger = forecast("peak-3").assign(agent="stranger")
    bands = [stranger[stranger["period"].dt.day.isin(days)], *map(forecast, agents)]
    fleet = score(
        pd.concat(bands), agents=[*FLEET, {"name": "stranger", "aggregate": "mean", "period_label": "end"}]
    )
    for agent in agents:
        assert_same_figures(agent, fleet, alone(agent))


def test_a_monthly_agent_is_known_beside_a_daily_one_under_one_aggregate():
    tables = paired(pd.concat([forecast("budget"), forecast("peak")]), DEMAND, aggregate="sum")
    assert reasons(tables) == {"scored": 64, "superseded": 64}


@pytest.mark.parametrize(
    ("label", "day", "hours"), [("start", "MON", [167, 168]), ("end", "SAT", [167, 168])]
)
def test_a_week_in_another_zone_is_as_long_as_its_clocks_make_it(label, day, hours):
    first = "2023-03-06" if label == "start" else "2023-03-11"
    weeks = pd.date_range(first, periods=3, freq=f"W-{day}", tz="America/New_York")
    bands = pd.DataFrame(
        {"agent": "a", "series": "cpu", "period": weeks, "target_pct": 90, "low": 0, "high": 300}
    )
    found = paired(bands, DEMAND.assign(actual=1), aggregate="sum", period_label=label)["actuals"]
    assert found[label == "end" :][:2] == hours


def test_only_agents_that_forecast_the_same_thing_are_ranked_together():
    parts = [forecast("hourly"), forecast("total"), forecast("total-wide", width=0.5)]
    for series in ("cpu", "ram"):
        own = DEMAND[DEMAND["series"] == series]
        parts += [forecast(f"peak-{series}", own), forecast(f"peak-{series}-wide", own, width=0.5)]
    tables = score(pd.concat(parts), agents=FLEET, baseline="total-wide")
    board, rivals, losses, cards = (
        tables[name].query("lead.isna()") for name in ("leaderboard", "rivals", "losses", "scorecards")
    )
    for found in (board, pooled_leaderboard(board, rivals, losses, cards, "total-wide")):
        assert found[["peer_group", "agent", "rank"]].to_numpy(object, na_value=None).tolist() == [
            ["as sampled", "hourly", None],
            ["daily peak (1)", "peak-cpu", 1],
            ["daily peak (1)", "peak-cpu-wide", 2],
            ["daily peak (2)", "peak-ram", 1],
            ["daily peak (2)", "peak-ram-wide", 2],
            ["weekly total", "total", 1],
            ["weekly total", "total-wide", 2],
        ]
        assert set(found["completeness_pct"]) == {100}
        skill = found.set_index("agent")["relative_skill"]
        assert (skill["total-wide"], skill["peak-cpu"] * skill["peak-cpu-wide"]) == pytest.approx((1, 1))
    assert found["worst_rank"].max() == 2


def test_weeks_meet_however_they_are_dated_and_leads_run_to_their_start():
    by_start = forecast("total").query("period < '2023-03-25 00:00Z'")
    by_end = by_start.assign(agent="ends", period=by_start["period"] + pd.Timedelta("6D"))
    rules = {"aggregate": "sum", "agents": [{"name": "ends", "period_label": "end"}]}
    board = relative_skill(pd.concat([by_start, by_end]), DEMAND, **rules)
    assert board[["rivals", "relative_skill"]].to_numpy().tolist() == [[1, 1], [1, 1]]
    assert only(score(by_end, **rules)["scorecards"])["typical_lead_hours"] == 72


@pytest.mark.parametrize(("rules", "step"), [({"aggregate": "sum"}, "D"), ({}, "7D")])
def test_a_forecast_issued_during_a_week_that_is_dated_by_its_end_is_late(rules, step):
    ends = pd.date_range("2023-03-11", periods=3, freq="7D")
    bands = pd.DataFrame({"period": ends, "issued_at": ends - pd.to_timedelta([7, 6, 5], "D")})
    bands = bands.assign(agent="a", series="cpu", target_pct=90, low=0, high=9)
    demand = pd.DataFrame(
        {"series": "cpu", "period": pd.date_range("2023-03-04", "2023-03-31", freq=step), "actual": 1}
    )
    assert reasons(paired(bands, demand, period_label="end", **rules)) == {"scored": 2, "late": 1}


@pytest.mark.parametrize(
    ("agent", "change", "aggregate", "said", "suggested"),
    [
        ("total", {}, "max", "about 140 times above", '[[agents]]\nname = "total"\naggregate = "sum"'),
        ("peak", {}, "sum", "about 19 times below", '[[agents]]\nname = "peak"\naggregate = "max"'),
        ("peak", {"times": 1000}, "max", "No aggregate would fit", None),
        (
            "peak",
            {"times": 19, "only": "ram"},
            "max",
            "[[series]]",
            '[[series]]\nname = "ram"\naggregate = "sum"',
        ),
        ("total", {}, None, '"sum" fits these bands best', '[[agents]]\nname = "total"\naggregate = "sum"'),
        ("peak", {"times": 2.5}, "max", None, None),
        ("peak", {"times": 8, "from_zero": True, "wide": 99}, "max", None, None),
    ],
    ids=range(7),
)
def test_bands_of_another_size_are_told_which_aggregate_fits(agent, change, aggregate, said, suggested):
    bands = forecast(agent).query("ahead == ahead.min()")
    factor = np.where(bands["series"] == change.get("only", bands["series"]), change.get("times", 1), 1)
    bands = bands.assign(
        low=bands["low"] * factor * ("from_zero" not in change),
        high=bands["high"] * factor * change.get("wide", 1),
    )
    row = only(paired(bands, DEMAND, aggregate=aggregate)["rows"]).fillna("")
    assert said in row["note"] if said else not row["note"]
    assert row["suggested_settings"] == (suggested or "")


def test_each_agent_is_judged_by_its_own_tolerance_and_lead():
    days = pd.date_range("2023-03-01", periods=10)
    one = pd.DataFrame({"period": days, "issued_at": days - pd.Timedelta("1D"), "actual": [5] * 8 + [11] * 2})
    bands = pd.concat(one.assign(agent=name, series="s", target_pct=90, low=0, high=10) for name in "abc")
    tables = score_bands(bands, agents=[{"name": "a", "tolerance_pct": 10}, {"name": "c", "min_lead": "2d"}])
    assert tables["scorecards"]["verdict"].tolist() == ["calibrated", "overconfident", "insufficient_data"]
    assert 'min_lead = "2d"' in only(tables["rows"].query("agent == 'c'"))["note"]


def test_an_agents_history_ends_only_when_its_own_lead_changes():
    rows = pd.DataFrame({"month": ["2023-01", "2023-01", "2023-02"], "agent": ["a", "b", "b"]})
    now = Rules(agents=[{"name": "b", "min_lead": "1w"}])
    assert scored_alike(rows, {"2023-01": Rules(), "2023-02": Rules(min_lead="7d")}, now).index.tolist() == [
        0,
        2,
    ]
