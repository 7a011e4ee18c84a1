"""No verdict on a pairing that nobody meant or that cannot be checked, and no silence about it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomlkit

from scoring import relative_skill, score_bands, score_probabilities
from tests.scoring.made_up_bands import paired

DAYS = pd.date_range("2025-03-01", periods=31)
HOURS = pd.date_range("2025-03-01", periods=744, freq="h")


def bands(periods=DAYS, **columns):
    usual = {"agent": "planner", "series": "web", "target_pct": 90, "low": 90, "high": 110}
    return pd.DataFrame({**usual, "period": periods, **columns})


def demand(periods=DAYS, **columns):
    """Inside the usual band, and never the same twice."""
    actual = 95 + np.random.default_rng(0).random(len(periods))
    return pd.DataFrame({"series": "web", "period": periods, "actual": actual, **columns})


def issued(ahead, periods=DAYS, **columns):
    return bands(periods, issued_at=periods - pd.Timedelta(ahead), **columns)


def scored(forecasts, actuals, **rules):
    return score_bands(forecasts, actuals, **rules)["scorecards"]["periods"].tolist()


def write(forecasts, actuals):
    forecasts.to_csv("bands.csv", index=False)
    actuals.to_csv("demand.csv", index=False)
    return "bands.csv", "demand.csv"


@pytest.fixture
def run(bandwatch, hook, without_dagster):
    """Load the frames and run March. Returns what the run said, and the webhook's events by kind."""

    def load_and_run(forecasts, actuals, **scoring):
        channel = {"name": "hook", "kind": "webhook", "url": hook.url, "min_severity": "warning"}
        Path("bandwatch.toml").write_text(tomlkit.dumps({"scoring": scoring, "channels": [channel]}))
        bandwatch("load", *write(forecasts, actuals))
        said = bandwatch("run", "--month", "2025-03", "--notify").output
        return said, {event["kind"]: event for event in hook.events}

    return load_and_run


def test_two_daily_bands_are_not_scored_against_midnight(bandwatch):
    hourly = demand(HOURS[:48], actual=np.where(HOURS[:48].hour == 12, 100, 20))
    files = write(bands(DAYS[:2]), hourly)
    said = bandwatch("score", *files).output
    assert "insufficient_data" in said and "overconfident" not in said
    assert "bands come every 1d and actuals every 1h" in said and "--aggregate" in said
    assert "Nothing could be scored" in bandwatch("score", *files, "--fail-on", "critical", status=1).output
    assert score_bands(bands(DAYS[:2]), hourly, aggregate="max")["scorecards"]["covered"].tolist() == [2]


@pytest.mark.parametrize(
    ("periods", "samples"),
    [
        pytest.param(DAYS[[1, 3]], HOURS, id="two days apart"),
        pytest.param(DAYS[[1, 2, 6, 13]], HOURS, id="uneven days"),
        pytest.param(DAYS[[9]], HOURS, id="one day"),
        pytest.param(DAYS, HOURS[:36], id="as many hours as days so far"),
        pytest.param(HOURS[[6, 12]], HOURS, id="two quarters of a day"),
        pytest.param(DAYS[[2, 16]], DAYS, id="two weeks"),
        pytest.param(DAYS[:1], DAYS, id="a month"),
        pytest.param(HOURS, DAYS, id="hours against days"),
    ],
)
def test_any_other_rhythm_is_set_aside_with_the_setting_that_resolves_it(periods, samples):
    tables = paired(bands(periods), demand(samples))
    assert tables["actuals"] == []
    (row,) = tables["rows"].itertuples()
    assert row.lost == len(periods) and "aggregate" in row.note


def test_a_monthly_agent_is_set_aside_whoever_else_forecasts_the_series():
    assert scored(pd.concat([bands(agent="daily"), bands(DAYS[:1], agent="monthly")]), demand()) == [31, 0]


def test_no_period_ranks_a_daily_agent_by_midnight():
    both = pd.concat([bands(DAYS[:2], agent="daily"), bands(HOURS[23:26], agent="hourly")])
    assert set(relative_skill(both, demand(HOURS[:48]), by="period")["agent"]) == {"hourly"}


def test_each_series_ranks_its_own_bands_in_whatever_order_they_come():
    wide = [bands(agent="a", series="web", high=200), bands(agent="b", series="db", high=200)]
    rows = pd.concat([*wide, bands(agent="b", series="web"), bands(agent="a", series="db")])
    boards = relative_skill(rows.assign(actual=100), by="series").query("rank == 1")
    assert boards[["series", "agent"]].to_numpy().tolist() == [["db", "a"], ["web", "b"]]


def test_sparse_hourly_bands_are_scored_as_they_are_or_by_a_setting():
    assert scored(bands(HOURS[HOURS.hour.isin([17, 18])]), demand(HOURS)) == [62]
    evenings = bands(HOURS[HOURS.hour == 18])
    assert scored(evenings, demand(HOURS)) == [0]
    assert scored(evenings, demand(HOURS), aggregate="instant") == [31]
    assert scored(evenings, demand(HOURS), period_length="1h") == [31]


@pytest.mark.slow
def test_one_series_of_another_rhythm_raises_a_data_alert_and_moves_no_verdict(run):
    names = ["web", *(f"s{number}" for number in range(9))]
    actuals = [demand(HOURS).eval("actual = actual / 24"), *(demand(series=name) for name in names[1:])]
    said, events = run(pd.concat(bands(series=name) for name in names), pd.concat(actuals))
    assert list(events) == ["data_quality"]
    assert "aggregate" in str(events["data_quality"])
    assert "Not scored: 31 of 310 rows" in said and "overconfident" not in said


def test_the_watch_tells_of_another_rhythm_and_warns_of_no_misses(bandwatch, hook):
    channel = {"name": "hook", "kind": "webhook", "url": hook.url, "min_severity": "warning"}
    # Whatever today is, the last day that has settled is a 20th.
    today = pd.Timestamp.now("UTC").tz_localize(None).normalize()
    last = next(day for day in pd.date_range(end=today - pd.Timedelta("2D"), periods=31) if day.day == 20)
    settings = {"channels": [channel], "watch": {"settle": f"{(today - last).days - 1}d"}}
    Path("bandwatch.toml").write_text(tomlkit.dumps(settings))
    hours = pd.date_range(last.replace(day=1), periods=20 * 24, freq="h")
    bandwatch("load", *write(bands(hours[::24]), demand(hours).eval("actual = actual / 24")))
    bandwatch("watch")
    assert [event["kind"] for event in hook.events] == ["data_quality"]
    assert "aggregate" in str(hook.events)


@pytest.mark.parametrize("rules", [{"lead": "28d"}, {"lead": "1m"}, {"min_lead": "6h"}])
def test_bands_without_issue_times_have_no_verdict_at_a_lead(rules):
    tables = score_bands(bands(), demand(), **rules)
    assert tables["scorecards"]["verdict"].tolist() == ["insufficient_data"]
    assert "Give issued_at" in tables["rows"]["note"].item()
    assert scored(bands(), demand(), lead="0h") == [31]


def test_an_untimed_band_costs_nothing_beside_a_timely_one():
    rows = score_bands(pd.concat([bands(), issued("2D", DAYS[:20])]), demand(), min_lead="1d")["rows"]
    assert rows[["reason", "count", "lost"]].to_numpy().tolist() == [["late", 31, 11], ["scored", 20, 0]]


def test_probabilities_without_issue_times_have_no_verdict_at_a_lead():
    events = pd.DataFrame({"agent": "a", "event": list("abc"), "period": DAYS[:3], "outcome": [1, 0, 1]})
    tables = score_probabilities(events.assign(probability=0.6), min_lead="1d")
    assert tables["probabilities"]["verdict"].tolist() == ["insufficient_data"]


@pytest.mark.parametrize(
    ("forecasts", "rules", "periods"),
    [
        pytest.param(issued("27D 18h"), {"lead": "28d"}, 31, id="at 06:00"),
        pytest.param(issued("27D 1min"), {"min_lead": "4w"}, 31, id="at 23:59"),
        pytest.param(issued("27D"), {"lead": "28d"}, 0, id="a day late"),
        pytest.param(issued("27D 18h"), {"lead": "672h"}, 0, id="a lead in hours"),
        pytest.param(issued("-6h"), {"lead": "0d"}, 0, id="after the start"),
        pytest.param(issued("27D 18h", HOURS), {"lead": "28d"}, 0, id="hourly periods"),
        pytest.param(issued("27D 18h", DAYS[2::7]), {"lead": "28d"}, 5, id="weekly periods"),
        # In UTC, these are issued on their periods' own dates.
        pytest.param(issued("1h"), {"lead": "1d", "timezone": "America/New_York"}, 31, id="local dates"),
        pytest.param(
            issued("1h", DAYS[1:].tz_localize("UTC")),
            {"lead": "1d", "timezone": "America/New_York"},
            30,
            id="UTC days",
        ),
    ],
)
def test_a_lead_in_days_is_counted_by_the_calendar(forecasts, rules, periods):
    assert scored(forecasts, demand(forecasts["period"]), **rules) == [periods]


@pytest.mark.slow
def test_failing_bands_issued_at_six_are_paged_and_an_unchecked_agent_is_named_once(run, bandwatch):
    forecasts = [issued("18h"), issued("27D 18h", high=91), issued("6D 18h", agent="weekly")]
    said, events = run(pd.concat([*forecasts, bands(agent="untimed")]), demand(), leads=["14d", "28d"])
    assert list(events) == ["overconfident"] and events["overconfident"]["severity"] == "critical"
    assert "Overconfident with --lead 28d: planner" in said
    for output in (said, bandwatch("show").output):
        assert output.count("Nothing of weekly is checked at 14d or 28d. Its longest lead is 7d.") == 1
        assert output.count("Nothing of untimed is checked at 14d or 28d. Forecasts without issued_at") == 1


@pytest.mark.slow
def test_a_lead_that_checks_nobody_raises_a_data_alert(run):
    _, events = run(issued("27D 18h", HOURS), demand(HOURS), leads=["28d"])
    assert list(events) == ["data_quality"]
    assert "Its longest lead is 27d 18h" in str(events["data_quality"])
