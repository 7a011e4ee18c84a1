"""Months in which a silence, a resolve or a page could mislead. No store: the review, and what it decides."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipelines.alerts.routing import as_seen_by, filter_for_channel
from pipelines.review.figures.results import Status
from pipelines.settings.labels import gather_labels
from pipelines.settings.model import Settings
from scoring.api import score_sources
from tests.review.fleet import DECEMBER, NOVEMBER, OCTOBER, SERIES, bands, before, demand, play

STORAGE = {"name": "storage", "kind": "webhook", "url": "http://127.0.0.1/unused"}
TEAMS = {
    "series": [{"name": "s0", "labels": {"team": "storage"}}, {"name": "*", "labels": {"team": "web"}}],
    "channels": [STORAGE | {"labels": {"team": "storage"}}],
}


def scored(forecasts, actuals, **values):
    settings = Settings.model_validate({"deployment": "prod", **values})
    sources = {"forecast_bands": pd.concat(forecasts), "realised_demand": pd.concat(actuals)}
    return score_sources(sources, "UTC", settings.scoring, gather_labels(settings, None)), settings


def states(alerts):
    return [(alert.kind, alert.month, alert.state) for alert in alerts]


@cache
def one_of_ten_stops():
    actuals = [demand(OCTOBER), demand(NOVEMBER)]
    return scored([bands(actuals[0]), bands(actuals[1]).query("series != 's0'")], actuals, **TEAMS)[0]


@pytest.mark.parametrize(
    "values",
    [TEAMS, {"channels": [STORAGE | {"series": ["s0"]}]}, {"series": [{"name": "s0", "owner": "Storage"}]}],
    ids=["label", "pattern", "owner"],
)
def test_a_few_series_are_not_retired_if_they_are_all_that_a_team_has(values):
    settings = Settings.model_validate(values)
    _, alerts = play(one_of_ten_stops(), settings, NOVEMBER)
    assert [alert.summary for alert in alerts] == [
        "cpu stopped forecasting: no bands since 2025-11-01 for s0"
    ]
    assert all(filter_for_channel(channel, alerts) for channel in settings.channels)


def test_a_team_hears_when_none_of_its_bands_can_be_scored():
    actuals = demand(NOVEMBER)
    forecasts = bands(actuals).assign(high=lambda rows: rows["high"].where(rows["series"] != "s0"))
    tables, settings = scored([forecasts], [actuals], **TEAMS)
    _, [alert] = play(tables, settings, NOVEMBER)
    seen = as_seen_by(settings.channels[0], alert)
    assert (seen.kind, seen.details[1]) == (
        "data_quality",
        "No band could be scored since 2025-11-01 for s0.",
    )


def test_a_month_without_demand_names_no_other_teams_series():
    tables, settings = scored([bands(demand(NOVEMBER))], [demand(OCTOBER)], **TEAMS)
    _, [alert] = play(tables, settings, NOVEMBER)
    assert alert.severity == "critical"
    assert "s1" in str(alert)
    assert "s1" not in str(as_seen_by(settings.channels[0], alert))


@pytest.mark.slow
def test_a_team_is_not_told_of_another_group():
    names = [f"s{number}" for number in range(60)]
    groups = [{"name": "s0", "labels": {"team": "storage"}}, {"name": "s59", "labels": {"team": "search"}}]
    values = {
        "series": [*groups, {"name": "s1*", "labels": {"team": "storage"}}],
        "channels": TEAMS["channels"],
        "scoring": {"group_by": ["team"]},
    }
    actuals = demand(NOVEMBER, names)
    tables, settings = scored([bands(actuals, failing=["s0", "s59"])], [actuals], **values)
    _, alerts = play(tables, settings, NOVEMBER)
    [alert] = filter_for_channel(settings.channels[0], alerts)
    assert "team search" in alert.summary
    seen = as_seen_by(settings.channels[0], alert)
    assert [note["name"] for note in seen.series] == ["s0"]
    assert "search" not in str(seen)


@pytest.mark.parametrize(
    ("kind", "november", "december"),
    [
        ("agent_stopped", "series < 's5'", "series < 's5'"),
        ("agent_stopped", "series == ''", "series == 's0'"),
        ("agent_stopped", "period.dt.day % 7 in (0, 1, 4)", "period.dt.day % 7 in (0, 1, 4)"),
        (
            "data_quality",
            "series != 's0' or period.dt.day % 7 in (0, 1, 4)",
            "series != 's0' or period.dt.day % 7 in (0, 1, 4)",
        ),
    ],
    ids=["half stay away", "one of ten is back", "bands stay thin", "demand stays thin"],
)
@pytest.mark.slow
def test_a_gap_that_lasts_is_no_recovery_and_the_review_says_so(kind, november, december):
    actuals = [demand(month) for month in (OCTOBER, NOVEMBER, DECEMBER)]
    forecasts = [bands(rows) for rows in actuals]
    other = bands(pd.concat(actuals).query("series == 's9'"), "other")
    cut = forecasts if kind == "agent_stopped" else actuals
    cut[1:] = cut[1].query(november), cut[2].query(december)
    review, alerts = play(*scored([*forecasts, other], actuals), NOVEMBER, DECEMBER)
    assert states(alerts) == [(kind, NOVEMBER, "open")]
    assert bool(review.data_problems) == (kind == "data_quality")
    assert review.everyone["cpu"].has_stopped == (kind == "agent_stopped")


@pytest.mark.slow
def test_an_exclusion_retracts_the_alert_that_advised_it_and_excuses_a_whole_agent():
    actuals = [demand(OCTOBER), demand(NOVEMBER).query("series != 's0'")]
    forecasts = [bands(demand(OCTOBER)), bands(demand(NOVEMBER)), bands(demand(OCTOBER, ["s0"]), "disk")]
    _, alerts = play(*scored(forecasts, actuals), NOVEMBER)
    assert states(alerts) == [("data_quality", NOVEMBER, "open"), ("agent_stopped", NOVEMBER, "open")]
    moved = {"series": "s0", "start": "2025-11-01", "end": "2025-12-01", "reason": "being moved"}
    review, alerts = play(
        *scored(forecasts, actuals, scoring={"exclusions": [moved]}), NOVEMBER, alerts=alerts
    )
    assert [alert.state for alert in alerts] == ["retracted"] * 2
    assert [agent.status for agent in review.agents] == [Status.CALIBRATED]


def test_a_stop_and_an_earlier_gap_in_demand_are_two_faults():
    actuals = [demand(OCTOBER, ["s0"]), demand(NOVEMBER, ["s0"])]
    forecasts = [bands(actuals[0]), before(bands(actuals[1]), 20)]
    actuals[1] = actuals[1].query("not 10 <= period.dt.day <= 12")
    review, _ = play(*scored(forecasts, actuals), NOVEMBER)
    assert {gap.what for gap in review.everyone["cpu"].gaps} == {
        "No bands since 2025-11-20",
        "No demand from 2025-11-10 to 2025-11-13",
    }


@pytest.mark.parametrize("hourly", [[], ["s1"]], ids=["alone", "beside a real mismatch"])
def test_a_series_that_stops_after_one_band_is_no_mismatch_and_hides_none(hourly):
    october, november = demand(OCTOBER), demand(NOVEMBER)
    forecasts = [bands(october), bands(november).query("series != 's0' or period.dt.day == 1")]
    actuals = [october, november.query("series not in @hourly"), demand(NOVEMBER, hourly, freq="h")]
    review, _ = play(*scored(forecasts, actuals), NOVEMBER)
    assert ("another length" in " ".join(review.data_problems)) == bool(hourly)


def test_small_counts_repeat_without_being_frozen():
    names = [f"s{number}" for number in range(100)]
    actuals = pd.concat([demand(month, names) for month in (OCTOBER, NOVEMBER)], ignore_index=True)
    rates = actuals["series"].map(dict(zip(names, np.geomspace(0.05, 3, 100), strict=True)))
    actuals["actual"] = np.random.default_rng(1).poisson(rates)
    review, _ = play(*scored([bands(actuals)], [actuals]), NOVEMBER)
    assert not review.data_problems


@pytest.mark.parametrize(
    ("stuck_at", "series", "expected"),
    [
        (0, SERIES, [("overconfident", "warning"), ("data_quality", "warning")]),
        (500, SERIES, [("overconfident", "critical"), ("data_quality", "warning")]),
        (0, ["s0"], [("data_quality", "warning")]),
    ],
)
@pytest.mark.slow
def test_a_dead_meter_does_not_page_and_a_full_system_does(stuck_at, series, expected):
    actuals = demand(NOVEMBER, [f"s{number}" for number in range(20)])
    forecasts = bands(actuals)
    actuals.loc[actuals["series"].isin(series) & (actuals["period"].dt.day > 10), "actual"] = stuck_at
    _, alerts = play(*scored([forecasts], [actuals]), NOVEMBER)
    assert [(alert.kind, alert.severity) for alert in alerts] == expected


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (lambda rows: bands(rows).query("series != 's0'"), "resolved"),
        (lambda rows: bands(rows).assign(low=rows["actual"], high=rows["actual"]), "open"),
    ],
    ids=["the worst of ten is retired", "bands copy the actuals"],
)
@pytest.mark.slow
def test_recovery_from_a_fault_in_every_series(change, state):
    actuals = [demand(OCTOBER), demand(NOVEMBER)]
    worst = bands(actuals[0].query("series == 's0'"), missed=0.7)
    forecasts = [worst, bands(actuals[0].query("series != 's0'"), missed=0.6), change(actuals[1])]
    _, alerts = play(*scored(forecasts, actuals), OCTOBER, NOVEMBER)
    assert states(alerts) == [("overconfident", OCTOBER, state)]


@pytest.mark.slow
def test_a_lead_that_stops_early_in_the_month_is_told():
    actuals = [demand(OCTOBER), demand(NOVEMBER)]
    whole = bands(pd.concat(actuals, ignore_index=True))
    far = bands(pd.concat([actuals[0], before(actuals[1], 4)], ignore_index=True))
    issues = [
        rows.assign(issued_at=rows["period"] - pd.Timedelta(days=n)) for rows, n in ((whole, 1), (far, 28))
    ]
    _, alerts = play(*scored(issues, actuals, scoring={"leads": ["28d"]}), NOVEMBER)
    assert [one.summary for one in alerts] == [
        "cpu stopped forecasting: no bands 28d ahead for most of 2025-11"
    ]
