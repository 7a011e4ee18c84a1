"""One cause is one alert, and hides no agent that also fails by itself."""

import pandas as pd
import pytest

from pipelines.settings.model import Settings
from scoring.api import score_sources
from scoring.schema.rules import Rules
from tests.review.fleet import DECEMBER, NOVEMBER, OCTOBER, SERIES, bands, demand, play


def alerts_after(forecasts, actuals, *months):
    tables = score_sources(
        {"forecast_bands": pd.concat(forecasts), "realised_demand": actuals}, "UTC", Rules()
    )
    return play(tables, Settings(), *months)[1]


def grades(alerts):
    return {(one.kind, one.agent): one.severity for one in alerts if one.state == "open"}


def surged(actuals, series, first, last, by):
    during = actuals["series"].isin(series) & actuals["period"].between(f"{first}T00Z", f"{last}T00Z")
    return actuals.assign(actual=actuals["actual"] + by * during)


def agents(actuals, **missed):
    return [bands(actuals, name, share) for name, share in missed.items()]


def test_a_surge_pages_once_and_not_again_through_the_next_months_window():
    usual = pd.concat([demand(month, SERIES[:2]) for month in (OCTOBER, NOVEMBER)], ignore_index=True)
    forecasts = agents(usual, a=0.1, b=0.1, c=0.1, narrow=0.6)
    # Four more misses give `a` a weak verdict in November, at 83%.
    forecasts[0].loc[usual["period"].dt.strftime("%m-%d").isin(["11-02", "11-13"]), ["low", "high"]] += 15
    actuals = surged(usual, SERIES[:2], "2025-10-08", "2025-10-22", 50)
    tables = score_sources(
        {"forecast_bands": pd.concat(forecasts), "realised_demand": actuals}, "UTC", Rules()
    )
    _, alerts = play(tables, Settings(), OCTOBER)
    assert grades(alerts) == {
        ("demand_shift", None): "critical",
        ("overconfident", "narrow"): "critical",
        **{("overconfident", name): "warning" for name in "abc"},
    }
    assert {one.agent for one in alerts if "demand_shift" in one.details[0]} == set("abc")
    [shift] = [one for one in alerts if one.kind == "demand_shift"]
    assert {(*one["series"], one["since"], one["until"]) for one in shift.figures} == {
        ("s0", "2025-10-08", "2025-10-22"),
        # All agents also miss the day before, as one of their usual misses.
        ("s1", "2025-10-07", "2025-10-22"),
    }
    _, alerts = play(tables, Settings(), NOVEMBER, alerts=alerts)
    assert grades(alerts) == {("overconfident", "narrow"): "critical", ("overconfident", "a"): "warning"}


@pytest.mark.parametrize(("by", "is_told"), [(70, True), (20, False)], ids=["large", "small"])
def test_a_short_spike_is_named_if_it_is_large_though_no_verdict_is_bad(by, is_told):
    usual = demand(OCTOBER)
    alerts = alerts_after(
        agents(usual, a=0.1, b=0.1), surged(usual, ["s0"], "2025-10-02", "2025-10-03", by), OCTOBER
    )
    # On the 2nd, 101 + 70 meets a top of 111.
    told = "Demand for s0 shifted: up to 60 (54%) above the bands from 2025-10-02 to 2025-10-03"
    assert [(one.severity, one.summary) for one in alerts] == [("warning", told)] * is_told


def test_agents_that_are_wrong_alike_all_month_are_no_shift():
    usual = demand(OCTOBER, SERIES[:2])
    alerts = alerts_after(
        agents(usual, a=0.1, b=0.1), surged(usual, SERIES, "2025-10-03", "2025-10-31", 50), OCTOBER
    )
    assert grades(alerts) == {("overconfident", name): "critical" for name in "ab"}


def test_days_that_a_sound_agent_covered_are_no_shift():
    """Demand rises from 101 to 128. `fair` misses the last two days, and `low` the last twenty."""
    days = pd.date_range("2025-10-01", periods=28, tz="UTC")
    actuals = pd.DataFrame({"series": "web", "period": days, "actual": range(101, 129)})
    forecasts = [
        actuals.drop(columns="actual").assign(agent=name, target_pct=90, low=90, high=high)
        for name, high in {"fair": 126, "low": 108, "lower": 102}.items()
    ]
    assert grades(alerts_after(forecasts, actuals, OCTOBER)) == {
        ("overconfident", name): "critical" for name in ("low", "lower")
    }


def test_a_stopped_feed_is_one_alert_until_one_agent_stays_away():
    months = [OCTOBER, NOVEMBER, DECEMBER, "2026-01"]
    actuals = pd.concat([demand(month, SERIES[:2]) for month in months], ignore_index=True)
    a, b, c, early, other = agents(actuals, a=0.1, b=0.1, c=0.1, early=0.1, other=0.1)
    forecasts = [rows.query("not '2025-11-20T00Z' <= period < '2026-01-01T00Z'") for rows in (a, b)]
    forecasts += [c.query("period < '2025-11-20T00Z'"), early.query("period < '2025-11-05T00Z'"), other]
    tables = score_sources(
        {"forecast_bands": pd.concat(forecasts), "realised_demand": actuals}, "UTC", Rules()
    )

    def states(alerts):
        return [(one.agent, one.month, one.state) for one in alerts if one.kind == "agent_stopped"]

    _, alerts = play(tables, Settings(), NOVEMBER, DECEMBER)
    assert states(alerts) == [(None, NOVEMBER, "open"), ("early", NOVEMBER, "open")]
    assert "a, b and c" in alerts[0].details[0]
    _, alerts = play(tables, Settings(), "2026-01", "2026-01", alerts=alerts)
    assert states(alerts) == [
        (None, NOVEMBER, "resolved"),
        ("early", NOVEMBER, "open"),
        ("c", "2026-01", "open"),
    ]
