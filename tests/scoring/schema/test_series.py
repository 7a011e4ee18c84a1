import pytest

from pipelines.common.months import month_bounds
from scoring.schema.own_rules import SeriesSettings, series_setting
from scoring.schema.rules import Exclusion, Rules


def test_for_each_key_the_first_match_that_sets_it_counts():
    entries = [
        SeriesSettings(name="disk [eu] ✓", idle_cost=0),
        SeriesSettings(name="disk [*", owner="Storage", idle_cost=2),
        SeriesSettings(name="*.*", owner="Dotted"),
    ]
    series = ["disk [eu] ✓", "disk [us].\n", "cpu", "a.b", "cpu"]
    assert list(series_setting(entries, "owner", series)) == ["Storage", "Storage", None, "Dotted", None]
    assert list(series_setting(entries, "idle_cost", series)) == [0, 2, None, None, None]
    assert series_setting(entries, "owner", []).empty


@pytest.mark.parametrize(
    ("start", "end", "months"),
    [
        ("2025-10-01", "2025-11-01", ["2025-10"]),
        # In Tokyo these are the first hour of November, and the last of October.
        ("2025-10-31T15:00Z", "2025-10-31T16:00Z", ["2025-11"]),
        ("2025-10-31T14:00Z", "2025-10-31T15:00Z", ["2025-10"]),
    ],
)
def test_an_exclusion_is_in_the_local_months_that_it_covers_some_of(start, end, months):
    exclusion = Exclusion(start=start, end=end, reason="works")
    every = ["2025-09", "2025-10", "2025-11"]
    assert [month for month in every if exclusion.overlaps(*month_bounds(month, "Asia/Tokyo"))] == months


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"leads": ["a month"]}, "'a month' is not a duration"),
        ({"leads": ["7d", "1w"]}, "same lead twice: 7d, 1w"),
        ({"leads": ["7d"], "allow_late": True}, "negative min_lead"),
        ({"group_by": ["team", "team"]}, "same label twice"),
    ],
)
def test_scopes_that_make_no_sense_are_refused(rules, message):
    with pytest.raises(ValueError, match=message):
        Rules(**rules)
