"""A row that is lost has a cause, and its note says what mends it."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.bands.tally.batch import tally_batch
from scoring.bands.tally.merging import merge_tallies
from scoring.pairing.counts import rows_table
from scoring.schema.conversion import source_table
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND
from tests.inputs.files.helpers import write
from tests.scoring.made_up_bands import DEFAULTS, daily, day, frame, only, paired, score


@pytest.mark.parametrize(
    ("bands", "demand", "cause", "words"),
    [
        ([{"low": 12, "high": 8}], [{}], "low_above_high", "in every row"),
        (
            [{"low": 12, "high": 8}, {"period": day(1)}],
            [{"period": day(1)}],
            "low_above_high",
            "'cpu' at 2026-03-10",
        ),
        ([{"low": None}], [{}], "empty_bound", "--below-pct 0"),
        ([{"below_pct": 20}], [{}], "bad_level", "at most 100"),
        ([{"series": None}], [{}], "unnamed", "no name"),
        ([{}, {"high": 9}], [{}], "two_forecasts", "--map series="),
        ([{}], [{}, {"actual": 6}], "two_actuals", "recorded_at"),
        (
            [{"period": day(1)}],
            [{"period": day(31)}],
            "month_ends",
            "month starts and the actuals by month ends",
        ),
        ([{}], [{"period": "2026-03-09 23:00"}], "shifted", "1 h before"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(bands, demand, cause, words):
    demand = frame(demand, {"series": "cpu", "period": day(10), "actual": 5})
    row = only(paired(frame(bands, DEFAULTS), demand)["rows"].query("reason != 'scored'"))
    assert (row["cause"], row["lost"]) == (cause, row["count"])
    assert words in row["note"]


def test_a_few_lost_rows_have_a_cause_but_no_note():
    row = score(daily([5] * 30 + [None]))["rows"].iloc[0]
    assert (row["cause"], pd.isna(row["note"])) == ("empty_actual", True)


def test_a_late_row_is_lost_only_if_its_period_has_no_timely_issue():
    issues = {10: (1, 8, 9), 11: (8, 9), 12: (1, 9)}
    bands = [
        {"period": day(period), "issued_at": day(issue)} for period in issues for issue in issues[period]
    ]
    demand = [{"period": day(period)} for period in issues]
    late = score(bands, demand, min_lead="7d")["rows"].iloc[0]
    assert tuple(late[["reason", "count", "lost"]]) == ("late", 5, 1)
    assert "their longest lead is 3d. Have the agent forecast further" in late["note"]
    late = score(bands[:3], demand, min_lead="7d")["rows"].iloc[0]
    assert (late["count"], late["lost"], pd.isna(late["note"])) == (2, 0, True)


@pytest.mark.slow
def test_score_load_and_doctor_give_the_same_note_and_its_option_mends_it(bandwatch):
    write("bands.csv", "agent,series,period,target_pct,low,high\na,web,2025-01-31,80,90,110\n")
    write("demand.csv", "series,period,actual\nweb,2025-01-01,100\n")
    note = "The bands are dated by month ends and the actuals by month starts. Set period_length"
    assert note in bandwatch("score", "bands.csv", "demand.csv").stderr
    assert note in bandwatch("load", "bands.csv", "demand.csv").stderr
    assert note in bandwatch("doctor", "--month=2025-01", status=1).stdout
    assert "Not scored" not in bandwatch("score", "bands.csv", "demand.csv", "--period-length=1mo").stderr
    assert "no demand" not in bandwatch("load", "bands.csv").stderr


def test_a_note_about_one_month_names_it(bandwatch):
    rows = frame([{"actual": 5}, {"period": day(11), "actual": 5}, {"period": "2026-04-01"}], DEFAULTS)
    rows.to_csv("rows.csv", index=False)
    said = bandwatch("score", "rows.csv").stderr
    assert "a in 2026-04: The month has no demand" in said
    assert "Most rows" not in said


TIMES = st.sampled_from(
    ["2026-03-01", "2026-03-01 01:00", "2026-03-02", "2026-03-03", "2026-03-09", "2026-03-31"]
)
NAMES = st.sampled_from(["cpu", "CPU", "ram", None])


@pytest.mark.slow
@settings(max_examples=10)
@given(
    st.lists(st.fixed_dictionaries({"series": NAMES, "period": TIMES, "low": st.sampled_from([0, 0, 99])})),
    st.lists(
        st.fixed_dictionaries({"series": NAMES, "period": TIMES, "actual": st.sampled_from([1, 2, None])})
    ),
    st.sampled_from([{}, {"aggregate": "sum"}, {"period_length": "1w", "period_label": "end"}]),
)
def test_causes_do_not_depend_on_the_batches(bands, demand, given_rules):
    rules = Rules(**given_rules)
    frames = [(BANDS, frame(bands, DEFAULTS)), (DEMAND, frame(demand, dict.fromkeys(DEMAND.required)))]

    def rows(*batches):
        parts = [
            [
                source_table(source, rows[rows["series"].fillna("").isin(names)], "UTC")
                for source, rows in frames
            ]
            for names in batches
        ]
        tally = merge_tallies([tally_batch(*part, "UTC", rules) for part in parts])
        return pd.DataFrame(
            rows_table(BANDS.name, tally["counts"], "UTC", rules, tally["unforecast"]["series"])
        )

    pd.testing.assert_frame_equal(rows(["cpu", "CPU", "ram", ""]), rows(["ram", ""], ["CPU"], ["cpu"]))


def test_a_placeholder_date_in_the_last_month_there_is_loses_no_other_month():
    bands = [{"period": f"{date}T12:00Z", "actual": 5} for date in (day(10), "9999-12-30")]
    cards = score(bands, timezone="America/New_York")["scorecards"]
    assert cards[["month", "periods"]].to_numpy().tolist() == [["2026-03", 1], ["9999-12", 1]]
