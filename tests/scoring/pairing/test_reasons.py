"""Which rows are scored: every row is counted under exactly one reason."""

import math

import pandas as pd
import pytest

from scoring import score_bands, score_probabilities
from scoring.api import bands_at_lead
from scoring.schema.conversion import source_table
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS
from tests.scoring.made_up_bands import DEFAULTS, daily, day, frame, hourly, only, paired, reasons, score


def pair(bands, demand, **rules):
    """As `score`, but without the cost of the tables other than `rows`."""
    actuals = frame(demand, {"series": "cpu", "period": day(10), "actual": 5})
    return paired(frame(bands, DEFAULTS), actuals, **rules)


def counts(tables):
    return tuple(only(tables["scorecards"])[["periods", "covered"]])


def test_bands_meet_demand_by_series_and_period_not_by_position():
    bands = [{"period": day(1)}, {"period": day(2), "low": 20, "high": 30}, {"series": "ram", "high": 1}]
    demand = [{"series": "ram", "actual": 2}, {"period": day(2), "actual": 25}, {"period": day(1)}]
    assert counts(score(bands, demand)) == (3, 2)


def test_an_outage_counts_against_nobody():
    outage = {"series": "c*", "start": day(2), "end": day(4), "reason": "telemetry"}
    rows = daily([5, 0, 0, 0], low=1) + daily([5, 5], series="ram")
    tables = score(rows, exclusions=[outage])
    assert reasons(tables) == {"excluded": 2, "scored": 4}
    assert counts(tables) == (4, 3)


def test_an_exclusion_is_in_local_time_and_comes_before_invalid():
    outage = {"start": "2026-03-10T00:00:00", "end": "2026-03-10T01:00:00", "reason": "x"}
    rows = [{"period": "2026-03-09T15:00Z", "low": 99}, {"period": "2026-03-10T00:00Z"}]
    assert reasons(pair(rows, [], timezone="Asia/Tokyo", exclusions=[outage])) == {
        "excluded": 1,
        "no_actual": 1,
    }


@pytest.mark.parametrize(
    "fault",
    [
        {"low": 120, "high": 80},
        {"low": None},
        {"high": math.nan},
        {"target_pct": 1},
        {"target_pct": 100.5},
        {"target_pct": None},
        {"below_pct": 11},
        {"below_pct": -1},
        {"series": None},
    ],
    ids=str,
)
@pytest.mark.slow
def test_an_invalid_row_is_not_mended(fault):
    tables = score([fault], [{"actual": 100}])
    assert reasons(tables) == {"invalid": 1}
    assert only(tables["scorecards"])["verdict"] == "insufficient_data"


@pytest.mark.parametrize("nobody", [None, "", "(no agent)"])
@pytest.mark.slow
def test_a_row_without_an_agent_is_counted_but_gets_no_scorecard(nobody):
    tables = score([{"agent": nobody}, {}], [{}])
    assert tables["rows"][["agent", "reason"]].to_numpy().tolist() == [
        ["(no agent)", "invalid"],
        ["a", "scored"],
    ]
    assert counts(tables) == (1, 1)


def test_a_target_of_0_9_is_told_that_the_column_is_in_percent():
    assert "in percent" in only(pair([{"target_pct": 0.9}], [{}])["rows"])["note"]


def test_one_hit_stored_nine_times_counts_once():
    tables = score([{"period": day(1), "actual": 5}] * 9 + [{"period": day(2), "actual": 50}])
    assert reasons(tables) == {"duplicate": 8, "scored": 2}
    assert counts(tables) == (2, 1)


def test_the_same_key_with_other_values_is_not_scored():
    assert reasons(pair([{}, {}, {"high": 11}], [{}])) == {"duplicate": 1, "conflicting": 2}


def test_an_empty_below_pct_is_the_same_level_as_its_default():
    assert reasons(pair([{}, {"below_pct": 5}], [{}])) == {"duplicate": 1, "scored": 1}


def test_the_newest_actual_wins_and_only_a_tie_that_differs_conflicts():
    old, new = {"recorded_at": day(11)}, {"recorded_at": day(12)}
    assert counts(score([{}], [{"actual": 5}, {**new, "actual": 50}, {**old, "actual": 6}])) == (1, 0)
    assert reasons(pair([{}], [new, new, {**old, "actual": 6}])) == {"scored": 1}
    assert reasons(pair([{}], [new, {**new, "actual": 6}])) == {"conflicting": 1}
    assert reasons(pair([{}], [old, {**new, "actual": None}])) == {"no_actual": 1}


def test_a_band_for_the_10th_issued_on_the_11th_is_late():
    late = [{"issued_at": day(11)}]
    row = only(pair(late, [{}])["rows"])
    assert row["reason"] == "late"
    assert 'min_lead = "-24h" or allow_late = true' in row["note"]
    assert reasons(pair(late, [{}], min_lead="-24h")) == {"scored": 1}
    assert reasons(pair(late, [{}], allow_late=True)) == {"scored": 1}


def test_min_lead_admits_its_edge_but_no_row_without_an_issue_time():
    rows = [{"agent": "edge", "issued_at": day(9)}, {"agent": "b", "issued_at": f"{day(9)} 00:01"}, {}]
    found = pair(rows, [{}], min_lead="24h")["rows"].set_index("agent")["reason"]
    assert found.to_dict() == {"edge": "scored", "b": "late", "a": "late"}


def test_the_latest_band_that_is_still_in_is_scored():
    rows = [
        {"high": 1},
        {"issued_at": day(7), "high": 2},
        {"issued_at": day(8)},
        {"issued_at": day(9), "low": 99},
        {"issued_at": day(11), "high": 3},
    ]
    tables = score(rows, [{}])
    assert reasons(tables) == {"superseded": 2, "invalid": 1, "late": 1, "scored": 1}
    assert counts(tables) == (1, 1)
    assert counts(score(rows, [{}], forecasts="all")) == (3, 1)


@pytest.mark.parametrize("missing", [math.nan, None, math.inf, -math.inf])
@pytest.mark.slow
def test_a_missing_actual_is_no_miss(missing):
    tables = score(daily([5, missing]))
    assert reasons(tables) == {"no_actual": 1, "scored": 1}
    assert only(tables["scorecards"])["coverage_pct"] == 100


def test_an_agent_with_nothing_to_score_has_insufficient_data():
    card = only(score([{}], [])["scorecards"])
    assert (card["verdict"], card["periods"], card["target_pct"]) == ("insufficient_data", 0, 90)


def test_a_band_without_width_is_valid():
    assert counts(score(daily([5, 6], low=5, high=5))) == (2, 1)


def test_levels_are_never_pooled():
    rows = [
        {"target_pct": 80},
        {"target_pct": 80, "below_pct": 0, "low": None, "high": 4},
        {"target_pct": 99.5},
    ]
    cards = score(rows, [{}])["scorecards"]
    assert cards[["target_pct", "below_pct", "covered"]].to_numpy().tolist() == [
        [80, 0, 0],
        [80, 10, 1],
        [99.5, 0.25, 1],
    ]


@pytest.mark.slow
def test_new_york_has_743_hours_in_march_and_721_in_november():
    rows = pd.concat(
        hourly([5] * 800, start=pd.Timestamp(first, tz="UTC")) for first in (day(1), "2026-11-01")
    )
    periods = score_bands(rows, timezone="America/New_York")["scorecards"].set_index("month")["periods"]
    assert (periods["2026-02"], periods["2026-03"], periods["2026-11"]) == (5, 743, 721)


def test_series_names_stay_text():
    bands = [{"series": "06"}, {"series": "NA"}]
    assert reasons(pair(bands, [{"series": "6"}, {"series": "NA"}])) == {"no_actual": 1, "scored": 1}


def test_probabilities_are_counted_by_the_same_rules():
    rows = [
        {"event": "fine", "issued_at": day(8), "probability": 0.1},
        *[{"event": "fine", "issued_at": day(9), "probability": 0.75}] * 2,
        {"event": "fine", "issued_at": day(11)},
        {"event": "fine", "probability": 1.2},
        {"event": "half"},
        {"event": "disputed"},
        {"event": "open"},
    ]
    forecasts = frame(rows, {"agent": "a", "period": day(10), "probability": 0.6})
    outcomes = pd.DataFrame({"event": ["fine", "half", "disputed", "disputed"], "outcome": [1, 0.5, 0, 1]})
    tables = score_probabilities(forecasts, outcomes)
    one_each = dict.fromkeys(["duplicate", "conflicting", "late", "superseded", "no_actual", "scored"], 1)
    assert reasons(tables) == {"invalid": 2, **one_each}
    assert tuple(only(tables["probabilities"])[["events", "brier"]]) == (1, 0.0625)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.drop(columns="high"), {}, "needs the column 'high'"),
        (lambda rows: rows.assign(low="ten"), {}, "'low' that is not a number"),
        (lambda rows: rows.assign(period="03/04/2026"), {}, "'period' that is not a time"),
        (lambda rows: rows.assign(period=None), {}, "rows without a period"),
        (lambda rows: rows, {"timezone": "Mars/Base"}, "not a time zone"),
        (lambda rows: rows, {"min_laed": "1h"}, "did you mean 'min_lead'"),
    ],
)
def test_a_frame_that_cannot_be_read_names_the_cause(change, options, message):
    with pytest.raises(ValueError, match=message):
        score_bands(change(hourly([5, 6])), **options)


def test_the_bands_at_a_lead_keep_their_order():
    issues = [("ram", 2), ("ram", 1), ("cpu", 9), ("cpu", 3)]
    bands = frame([{"series": name, "issued_at": day(issue)} for name, issue in issues], DEFAULTS)
    table = source_table(BANDS, bands, "UTC")
    assert bands_at_lead(table, "7d", "UTC", Rules()).equals(table.take([0, 3]))
