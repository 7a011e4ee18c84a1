"""Bands against demand of another step: finding it out, and aggregating."""

import numpy as np
import pandas as pd
import pytest

from scoring import relative_skill, score_bands
from scoring.api import score_months, score_sources
from scoring.bands.trends import trends_table
from scoring.planning.pooled import pooled_scorecards, pooled_slices
from scoring.schema.rules import Rules
from scoring.schema.tables import conform
from tests.scoring.made_up_bands import DEFAULTS, only, paired, reasons

pytestmark = pytest.mark.filterwarnings("error")


def times(start, count, step, zone=None):
    return pd.date_range(start, periods=count, freq=step, tz=zone)


def bands(periods, **columns):
    return pd.DataFrame({**DEFAULTS, "period": periods, **columns})


def demand(periods, actual=1, **columns):
    return pd.DataFrame({"series": "cpu", "period": periods, "actual": actual, **columns})


def actuals(periods, samples, **rules):
    """What the bands for these periods were scored against."""
    return paired(bands(periods), samples, **rules)["actuals"]


def traced(periods, samples, **rules):
    """The same by way of whole months, each of which takes the demand that it needs."""
    frames = {"forecast_bands": bands(periods), "realised_demand": samples}
    return score_sources(frames, "UTC", Rules(**rules))["traces"]["actual"].tolist()


def causes(tables):
    return (
        tables["rows"].query("reason != 'scored'").dropna(subset="cause").set_index("cause")["lost"].to_dict()
    )


DAYS, HOURS = times("2026-03-01", 31, "D"), times("2026-03-01", 744, "h")


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [("max", [23, 47]), ("sum", [276, 852]), ("mean", [11.5, 35.5]), ("instant", [0, 24])],
)
def test_each_aggregate_of_the_hours_0_to_47(aggregate, expected):
    tables = paired(bands(DAYS[:2]), demand(HOURS[:48], range(48)), aggregate=aggregate)
    assert (tables["actuals"], causes(tables)) == (expected, {})


@pytest.mark.parametrize(
    ("timezone", "first", "stamped_in", "hours"),
    [
        ("Europe/Brussels", "2026-03-28", None, [24, 23, 24]),
        ("Europe/Brussels", "2026-10-24", None, [24, 25, 24]),
        ("America/Santiago", "2026-09-05", None, [24, 23, 24]),
        ("Europe/Brussels", "2026-03-28 06:00", None, [23, 24, 24, 24]),
        ("Europe/Brussels", "2026-03-28", "UTC", [24, 24, 24, 24]),
    ],
)
def test_a_day_is_as_long_as_the_clocks_make_it(timezone, first, stamped_in, hours):
    samples = demand(times(pd.Timestamp(first[:10]) - pd.Timedelta("2D"), 240, "h", "UTC"))
    days = times(first, len(hours), "D", stamped_in)
    assert actuals(days, samples, timezone=timezone, aggregate="sum") == hours


# Each day's demand is its day of the month.
SPRING = demand(days := times("2026-02-15", 75, "D"), days.day)


@pytest.mark.parametrize("length", ["1w", None])
@pytest.mark.slow
def test_weeks_cross_the_edges_of_the_month(length):
    # Monday the 30th to Sunday 5 April is 30 + 31 + 1 + … + 5; 25 February to 3 March is 25 + … + 28 + 6.
    assert traced(["2026-03-23", "2026-03-30"], SPRING, aggregate="sum", period_length=length) == [182, 76]
    by_end = {"aggregate": "sum", "period_length": length, "period_label": "end"}
    assert traced(["2026-03-03", "2026-03-10"], SPRING, **by_end) == [112, 49]


def test_an_hour_labelled_by_its_end_does_not_include_it():
    quarters = demand(times("2026-02-28 23:00", 12, "15min"), range(12))
    assert actuals(HOURS[:2], quarters, aggregate="sum", period_length="1h", period_label="end") == [6, 22]


@pytest.mark.parametrize(
    ("label", "rules", "total"),
    [
        ("2026-03-01", {}, 496),
        ("2026-03-31", {}, 496),
        ("2026-03-15", {"period_length": "1mo"}, 496),
        ("2026-03-01", {"period_length": "2mo"}, 496 + 465),
        ("2026-04-30", {"period_length": "2mo", "period_label": "end"}, 496 + 465),
    ],
)
@pytest.mark.slow
def test_months(label, rules, total):
    assert (traced if "2mo" in rules.values() else actuals)([label], SPRING, aggregate="sum", **rules) == [
        total
    ]


@pytest.mark.parametrize(("aggregate", "enough"), [("max", 18), ("mean", 18), ("sum", 22)])
def test_a_day_whose_samples_are_largely_missing_has_no_actual(aggregate, enough):
    samples = pd.concat(
        [demand(HOURS[:enough]), demand(HOURS[24:48], [1] * (enough - 1) + [None] * (25 - enough))]
    )
    tables = paired(bands(DAYS[:2]), samples, aggregate=aggregate)
    assert reasons(tables) == {"no_actual": 1, "scored": 1}
    assert "Too many samples are missing" in tables["rows"]["note"].iloc[0]


def test_a_series_without_weekends_has_whole_weeks():
    weekdays = demand(pd.bdate_range("2026-03-02", "2026-03-18"))
    assert actuals(times("2026-03-02", 3, "7D"), weekdays, aggregate="sum") == [5, 5]


def test_a_sample_counts_once_at_its_newest_recording():
    samples = pd.concat([demand(HOURS[:48])] * 2 + [demand(HOURS[:1], 7, recorded_at="2026-03-09")])
    assert actuals(DAYS[:2], samples, aggregate="sum") == [30, 24]


@pytest.mark.parametrize(
    ("until", "expected"),
    [
        ("2026-04-04", {"unfinished": 0}),
        ("2026-03-30", {"unfinished": 0}),
        ("2026-03-22", {"demand_ends": 2}),
    ],
)
def test_a_week_still_under_way_is_awaited_unless_demand_has_stopped(until, expected):
    tables = paired(bands(times("2026-03-02", 5, "7D")), SPRING[SPRING["period"] <= until], aggregate="max")
    assert causes(tables) == expected


def test_an_exclusion_takes_out_every_period_that_it_touches():
    outage = {"start": "2026-03-02T23:00", "end": "2026-03-04T00:00", "reason": "Telemetry"}
    tables = paired(bands(DAYS), demand(HOURS), aggregate="max", exclusions=[outage])
    assert reasons(tables) == {"excluded": 2, "scored": 29}


def test_each_agent_keeps_its_own_step():
    both = pd.concat(
        [bands(DAYS, agent="daily", low=24, high=24), bands(HOURS, agent="hourly", low=1, high=1)]
    )
    assert score_bands(both, demand(HOURS), aggregate="sum")["scorecards"]["covered"].tolist() == [31, 744]


def test_one_band_does_not_show_how_long_it_is():
    assert causes(paired(bands(DAYS[4:5]), demand(HOURS), aggregate="max")) == {"unknown_length": 1}


def test_skill_by_period_aggregates_too():
    both = pd.concat(
        [bands(DAYS[:2], agent=name, low=24 - half, high=24 + half) for name, half in (("a", 1), ("b", 3))]
    )
    board = relative_skill(both, demand(HOURS[:48]), by="period", aggregate="sum", baseline="a")
    assert board["relative_skill"].tolist() == pytest.approx([1, 3, 1, 3])


@pytest.mark.parametrize(
    ("periods", "samples", "steps"),
    [
        (DAYS, HOURS, "every 1d and actuals every 1h"),
        (DAYS[DAYS.day_of_week < 5], HOURS, "every 1d and actuals every 1h"),
        (DAYS[6::7], DAYS, "every 1w and actuals every 1d"),
        (HOURS, DAYS, "every 1h and actuals every 1d"),
        (DAYS, DAYS[::7], "every 1d and actuals every 1w"),
    ],
    ids=range(5),
)
def test_periods_of_different_lengths_are_found(periods, samples, steps):
    tables = paired(bands(periods), demand(samples, 99))
    row = only(tables["rows"])
    assert (row["reason"], row["cause"]) == ("no_actual", "period_length")
    assert steps in row["note"]


@pytest.mark.parametrize(
    ("periods", "samples", "rules"),
    [
        (DAYS[:9], DAYS, {}),
        (DAYS[DAYS.day_of_week < 5], DAYS, {}),
        (HOURS[np.random.default_rng(0).random(744) < 0.3], HOURS, {}),
        (HOURS, HOURS[np.random.default_rng(0).random(744) < 0.3], {}),
        (HOURS[(HOURS.hour >= 9) & (HOURS.hour < 17)], HOURS, {}),
        (DAYS, HOURS, {"aggregate": "instant"}),
        (DAYS[::3], DAYS, {"period_length": "1d"}),
    ],
    ids=range(7),
)
def test_gaps_are_not_another_length(periods, samples, rules):
    tables = paired(bands(periods), demand(samples, 99), **rules)
    assert "period_length" not in causes(tables)
    assert tables["actuals"]


def test_one_mismatched_series_does_not_hide_that_the_others_fail():
    forecasts = pd.concat(bands(DAYS, series=name) for name in ("cpu", "ram"))
    tables = score_bands(forecasts, pd.concat([demand(HOURS, 99), demand(DAYS, 99, series="ram")]))
    assert (only(tables["trends"])["severity"], causes(tables)) == ("critical", {"period_length": 31})


def test_a_mismatched_month_that_an_earlier_release_stored_is_no_evidence():
    days = DAYS.append(times("2026-04-01", 30, "D"))
    frames = {
        "forecast_bands": bands(days),
        "realised_demand": demand(days, [99] * 31 + [99, 5, 5, 5, 5, 5] * 5),
    }
    tables = score_months(frames, "UTC", Rules())
    tables["scorecards"].loc[0, "findings"] = "period_length"
    trends = trends_table(tables | {"gaps": conform("gaps")}, ["2026-03", "2026-04"])
    assert trends[["severity", "window_periods"]].to_numpy().tolist() == [["warning", 31], ["warning", 30]]
    slices = pooled_slices(tables["slices"])
    pooled = pooled_scorecards(tables["scorecards"], tables["hits"], slices, Rules())
    assert only(pooled)["findings"] == "period_length"


@pytest.mark.parametrize("length", ["0d", "1.5d", "13mo", "day", "-1d"])
def test_a_wrong_length_is_refused(length):
    with pytest.raises(ValueError, match="not a period's length"):
        Rules(period_length=length)
