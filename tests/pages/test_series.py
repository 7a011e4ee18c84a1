"""Which series are at fault, and that no page of theirs is calm without cause."""

import pytest

from pipelines.pages.series import series_page, team_page
from pipelines.review.figures.series import series_figures
from pipelines.review.figures.tables import reader
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN
from scoring.schema.tables import conform
from tests.alerts.deployment import LAST
from tests.pages.months import MONTH, section, text
from tests.pages.teams import fleet


def test_a_promise_broken_for_one_team_blames_no_other_teams_series():
    row = {
        "month": MONTH,
        "agent": "a",
        "target_pct": 90,
        "below_pct": 5,
        "dimension": "series",
        "periods": 30,
    }
    slices = conform("slices", row | {"slice": ["api", "disk", "tape"], "covered": [23, 24, 27]})
    labels = {"series": ["api", "disk", "tape"], "label": "team", "value": ["web", "storage", "storage"]}

    def at_fault(**scope):
        judged = {"month": MONTH, "agent": ["a"], "counts_as_broken": True, **scope}
        tables = {"judged_agents": judged, "labels": labels | {"month": MONTH}}
        read = reader({name: conform(name, rows) for name, rows in tables.items()}, MONTH)
        rows = series_figures(slices, conform("corrections"), read, Rules(), ())
        return rows["series"][rows["at_fault"]].tolist()

    assert at_fault(label="team", group="storage") == ["disk"]
    assert at_fault() == ["api", "disk"]
    assert at_fault(lead="28d") == []


@pytest.mark.slow
def test_the_first_sentence_tells_of_another_lead_a_gap_and_an_open_alert():
    site = fleet().monitor.site()
    assert "covered 40% at 28d" in text(section(series_page(site, LAST, "disk-0", None), "series"))
    web = text(section(team_page(site, LAST, "web", MAIN), "team"))
    assert "some periods could not be checked" in web
    assert f"No demand since {LAST}-11 for web-07" in web
    assert "no agent clearly missed too often, but 1 alert is open" in text(
        series_page(site, LAST, "web-00", None)
    )
