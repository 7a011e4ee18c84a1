import pytest

from scoring.schema.rules import Rules
from scoring.schema.series import SeriesSettings, series_setting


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
