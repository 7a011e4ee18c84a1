"""Which series are at fault, and that no page of theirs is calm without cause."""

from dataclasses import replace

import pytest

from pipelines.pages.series import series_page, team_page
from pipelines.review.figures.series import series_figures
from pipelines.review.figures.tables import reader
from pipelines.store.pooling import review_range
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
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
    assert "apply the table's" in text(section(team_page(site, LAST, "storage", Scope("28d")), "series"))
    assert "apply the table's" not in text(team_page(site, LAST, "web", MAIN))
    month = site.month(LAST, MAIN)
    assert text(section(month, "alerts")).startswith("1 open alert about no one agent; 3 in all")
    assert "at any lead or for any team" in section(month, "summary")

    [review] = review_range(site.store, LAST, LAST, [MAIN])
    assert review.alerted == {"near sighted", "drops"}

    def choice(saving_pct, *alerted):
        """`steady` ranks best, and the others save so much."""
        costs, board = review.tables["costs"], review.tables["leaderboard"]
        prices = (100 - saving_pct * (costs["agent"] != "steady")).astype(float)
        ranks = board["agent"].map({"steady": 1, "drops": 2, "near sighted": 3})
        tables = review.tables | {"costs": costs.assign(cost=prices), "leaderboard": board.assign(rank=ranks)}
        return replace(review, tables=tables, alerted=frozenset(alerted)).choices[0].level.agent

    assert [choice(1), choice(10), choice(10, "drops")] == ["steady", "drops", "near sighted"]
    assert choice(10, "drops", "near sighted") == choice(1, "drops", "near sighted", "steady") == "steady"
