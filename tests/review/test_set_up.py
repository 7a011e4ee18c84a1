"""No page for a fault in the set-up, and no silence about what a verdict hides. Through a webhook."""

import numpy as np
import pandas as pd
import pytest

from pipelines.inputs.warehouse.loader import load_frames
from pipelines.review.text.advice import what_to_change
from pipelines.review.text.explanations import explain
from pipelines.runs.repair import diagnose
from tests.alerts.deployment import Deployment, webhook
from tests.review.fleet import story

pytestmark = pytest.mark.slow
MONTH = "2025-03"
DAYS = pd.date_range(MONTH, periods=31, tz="UTC")
HOURS = pd.date_range(MONTH, periods=744, freq="h", tz="UTC")
# Never the same twice, so that it is neither frozen nor at a ceiling.
WOBBLE = np.random.default_rng(0).random(744)


def bands(periods=DAYS, **columns):
    usual = {"agent": "a", "series": "web", "target_pct": 80, "low": 90, "high": 110}
    return pd.DataFrame({**usual, "period": periods, **columns})


def demand(periods, actual, **columns):
    return pd.DataFrame({"series": "web", "period": periods, "actual": actual, **columns})


def run(hook, forecasts=None, actuals=None, **rules):
    """The events of a run, as {kind: event}, and the agent's review."""
    site = Deployment(channels=[webhook(hook, min_severity="warning")], scoring=rules)
    frames = {} if forecasts is None else {"forecast_bands": forecasts, "realised_demand": actuals}
    hook.requests.clear()
    site.score(MONTH, True, **frames)
    return {event["kind"]: event for event in hook.events}, site.monitor.review(MONTH).everyone["a"]


def test_daily_bands_against_hourly_demand_have_no_verdict_until_it_is_said_what_is_meant(hook):
    both = pd.concat([bands(), bands(series="db")])
    hourly = pd.concat(demand(HOURS, 4 + WOBBLE / 9, series=name) for name in ("web", "db"))
    events, agent = run(hook, both, hourly)
    assert {kind: event["severity"] for kind, event in events.items()} == {"data_quality": "critical"}
    assert "bands come every 1d and actuals every 1h" in str(events["data_quality"])
    assert "aggregate" in explain(agent).to_do

    events, agent = run(hook, aggregate="sum")
    assert {kind: event["action"] for kind, event in events.items()} == {"data_quality": "resolve"}
    assert agent.levels[0].covered == 62


def test_a_wrong_aggregate_is_named_in_place_of_advice_to_move_the_band(hook):
    totals = bands(issued_at=DAYS - pd.Timedelta("2D"))
    events, agent = run(hook, totals, demand(HOURS, 4 + WOBBLE / 9), aggregate="max", leads=["1d"])
    advice, *details = events["overconfident"]["details"]
    assert "about 24 times above demand" in advice and 'aggregate = "sum"' in advice
    assert "lower" not in " ".join([advice, *details]).lower()
    assert {what_to_change(one, one.levels[0]) for one in agent.scopes} == {advice}


def test_late_issues_of_scored_periods_raise_nothing(hook):
    issues = pd.concat(bands(issued_at=DAYS - pd.Timedelta(days=lead)) for lead in (1, 7, 30))
    events, agent = run(hook, issues, demand(DAYS, 91 + 23 * WOBBLE[:31]), min_lead="30d")
    assert (events, agent.rows.by_reason["late"], agent.rows.lost) == ({}, 62, 0)
    events, _ = run(hook, min_lead="31d")
    assert "Have the agent forecast further" in str(events["data_quality"])


def test_the_last_week_is_awaited_quietly_and_repaired_when_its_demand_is_in(hook):
    days = pd.date_range("2025-03-03", "2025-04-20", tz="UTC")
    daily = demand(days, 14 + WOBBLE[: len(days)])
    events, agent = run(hook, bands(days[:29:7]), daily[:31], aggregate="sum", period_length="1w")
    assert (events, agent.levels[0].periods) == ({}, 4)

    # The month's own rules decide which rows it rests on, whatever the settings say now.
    site = Deployment()
    assert diagnose(site.monitor, MONTH).outcome == "leave"
    load_frames(site.settings, {"realised_demand": daily[40:]})
    assert diagnose(site.monitor, MONTH).outcome == "leave"
    load_frames(site.settings, {"realised_demand": daily})
    assert diagnose(site.monitor, MONTH).reason == "its source rows changed"
    events, agent = run(hook, aggregate="sum", period_length="1w")
    assert (events, agent.levels[0].covered) == ({}, 5)


def test_demand_pinned_at_the_bound_pages_only_once_the_capacity_is_known(hook):
    pinned = np.where(np.arange(31) % 2, 95 + WOBBLE[:31], 110)
    events, agent = run(hook, bands(), demand(DAYS, pinned))
    assert (events, agent.status.label) == ({}, "needs a look")
    assert "in 16 periods that its 80% band covered, demand sat at one ceiling" in story(agent)
    assert "`capacity` column" in explain(agent).to_do

    events, _ = run(hook, bands(), demand(DAYS, pinned, capacity=110))
    assert events["overconfident"]["severity"] == "critical"
    assert "short by at least 0" in str(events["overconfident"])


def test_demand_capped_inside_the_band_never_pages(hook):
    events, agent = run(
        hook, bands(), demand(DAYS, np.where(np.arange(31) % 2, 95 + WOBBLE[:31], 105), capacity=105)
    )
    assert (events, agent.status.label) == ({}, "needs a look")
    assert "if those were misses, it covered 48%" in story(agent)


def test_ties_are_explained_and_page_nobody(hook):
    night, error = HOURS.hour < 12, np.resize([50, -50, 0, 0, 0], 744)
    forecasts = bands(HOURS, low=np.where(night, 0, 90), high=np.where(night, 0, 110))
    events, agent = run(hook, forecasts, demand(HOURS, np.where(night, 0, 100 + error + WOBBLE)))
    assert (events, agent.status.label) == ({}, "needs a look")
    assert "holds only through 372 hits in bands without width" in story(agent)

    events, agent = run(hook, bands(HOURS, low=0, high=1), demand(HOURS, (WOBBLE > 0.5) * 1))
    assert (events, explain(agent).to_do) == ({}, None)
    assert "Demand lay on a bound 744 times" in story(agent)


def test_an_alert_on_weekly_bands_resolves_in_a_month_with_fewer_weeks(hook):
    days = pd.date_range("2025-03-03", "2025-05-10", tz="UTC")
    weeks, names = days[:57:7], [f"s{number}" for number in range(5)]
    # In April's four weeks, one band of twenty is missed: just what was promised.
    forecasts = pd.concat(
        bands(
            weeks, series=name, high=np.where((weeks.month == 3) | (name == "s0") & (weeks.day == 7), 91, 110)
        )
        for name in names
    )
    daily = pd.concat(demand(days, 14 + WOBBLE[: len(days)], series=name) for name in names)
    site = Deployment(scoring={"aggregate": "sum", "period_length": "1w"})
    site.score(MONTH, True, forecast_bands=forecasts.assign(target_pct=95), realised_demand=daily)
    assert site.states() == {f"{MONTH}/a/1": "open"}
    site.score("2025-04", True)
    assert site.states() == {f"{MONTH}/a/1": "resolved"}
