from datetime import timedelta

import pytest

from scoring.schema.names import matches
from scoring.schema.own_rules import first_matches
from scoring.schema.periods import DAY, MONTH, parse_duration, parse_length
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope, choose_scopes, same_lead


def test_durations_and_lengths_share_their_units():
    assert [parse_duration(text) for text in ("-12h", "1.5d", " 90 m")] == [
        timedelta(hours=hours) for hours in (-12, 36, 1.5)
    ]
    assert [parse_length(text) for text in ("2w", "3mo")] == [14 * DAY, 3 * MONTH]


@pytest.mark.parametrize(
    ("parse", "text"),
    [(parse_duration, text) for text in ("1mo", "5", "", "1y")]
    + [(parse_length, text) for text in ("0d", "-1d", "1.5d", "13mo", "day")],
)
def test_what_is_no_duration_or_length_is_refused(parse, text):
    with pytest.raises(ValueError, match="write a"):
        parse(text)


def test_a_lead_in_hours_is_not_the_lead_in_days():
    assert same_lead("4w", "28d") and same_lead("24h", "1440m") and same_lead("0d", "0h")
    assert not same_lead("24h", "1d")
    assert Rules(leads=["1d"]).including("24h", None).leads == ("1d", "24h")
    assert Rules(min_lead="24h").leads_scored != Rules(min_lead="1d").leads_scored
    assert choose_scopes([Scope("1d"), Scope("24h")], "24h", None) == [Scope("24h")]
    with pytest.raises(ValueError, match="the same lead twice"):
        Rules(leads=["4w", "28d"])


def test_only_a_star_is_special_in_a_pattern():
    names = ["cpu[0]?", "cpu0x", "cpu[0]?\nrest"]
    assert [matches("cpu[0]?*", name) for name in names] == [True, False, True]
    assert list(first_matches([("cpu[0]?*", "yes")], names)) == ["yes", None, "yes"]
