"""Rules for some agents and series, in place of `[scoring]`."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from pipelines.common.errors import UsageError
from pipelines.settings.alerts import agent_settings
from pipelines.settings.file import load_settings
from scoring.schema.own_rules import resolve_rules
from scoring.schema.rules import Rules

FLEET = """
[scoring]
aggregate = "mean"
leads = ["7d"]
[[agents]]
name = "peak-eu"
tolerance_pct = 2
[[agents]]
name = "peak-*"
aggregate = "max"
tolerance_pct = 8
leads = ["1w", "28d"]
owner = "Compute"
[[series]]
name = "egress-*"
aggregate = "sum"
idle_cost = 1
"""


def load(text):
    Path("bandwatch.toml").write_text(text)
    return load_settings()


def test_for_each_key_the_first_match_counts_the_agent_before_the_series():
    settings = load(FLEET)
    codes, distinct = resolve_rules(
        settings.scoring, ["peak-eu", "other", "peak-us", "other"], ["egress-1", "egress-1", "cpu", "cpu"]
    )
    assert [distinct[code].as_written for code in codes] == [
        'aggregate = "max", tolerance_pct = 2, leads = ["1w", "28d"]',
        'aggregate = "sum", leads = ["7d"]',
        'aggregate = "max", tolerance_pct = 8, leads = ["1w", "28d"]',
        'aggregate = "mean", leads = ["7d"]',
    ]
    assert settings.scoring.all_leads == ("7d", "28d")
    assert settings.scoring.including("3d", None).of("peak-us").leads == ("1w", "28d", "3d")
    assert agent_settings(settings.agents, "peak-eu").owner == "Compute"


def test_the_rules_are_stored_whole_and_as_before_where_no_entry_has_any():
    rules = load(FLEET).scoring
    assert Rules.model_validate_json(rules.model_dump_json()) == rules
    plain = load('[[agents]]\nname = "a"\nowner = "Us"\n[[series]]\nname = "s"\nidle_cost = 1').scoring
    assert plain == Rules()
    assert not {"agents", "series"} & set(plain.model_dump())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[agents]]\nname = "a"\naggregate = "peak"', "agents.0.aggregate"),
        ('[[agents]]\nname = "a"\nleads = ["1w", "7d"]', "the same lead twice"),
        ('[[agents]]\nname = "a"\ntolerance_pct = 100', "agents.0.tolerance_pct"),
        ('[[series]]\nname = "a"\nmin_lead = "1d"', "unknown key 'min_lead'"),
        ('[scoring]\nallow_late = true\n[[agents]]\nname = "a"\nleads = ["1w"]', "allow_late admits"),
        ('[[scoring.agents]]\nname = "a"\naggregate = "max"', "not under .scoring."),
    ],
)
def test_wrong_rules_are_refused(text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("agents", "first", "last"),
    [
        ([{"tolerance_pct": 1}, {"aggregate": "instant"}], "03-01", "04-01"),
        ([{"aggregate": "max", "period_length": "1d"}], "03-01", "04-02"),
        ([{"aggregate": "max", "period_length": "1d"}, {"aggregate": "sum"}], "03-01", "04-08"),
        ([{"aggregate": "sum"}, {"period_label": "end"}], "02-22", "04-08"),
    ],
)
def test_demand_is_read_as_far_as_any_agent_needs(agents, first, last):
    rules = Rules(agents=[{"name": "*", **entry} for entry in agents])
    bounds = rules.demand_bounds(datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 4, 1, tzinfo=UTC))
    assert [f"{edge:%m-%d}" for edge in bounds] == [first, last]
