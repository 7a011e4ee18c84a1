import pytest

from pipelines.common.links import alert_links
from pipelines.settings.model import Settings
from scoring.schema.scope import Scope

DAGSTER = "/assets/scorecards?view=partitions&partition=2026-03"
AGENT = "/agent?month=2026-03&name=..%2Fa+%26+b&lead=28d&by=team&group=storage"


@pytest.mark.parametrize(
    ("settings", "link", "ui_url"),
    [
        ({}, f"http://127.0.0.1:3001{AGENT}", "http://127.0.0.1:3000"),
        ({"report_url": "https://x.test/bw/"}, f"https://x.test/bw{AGENT}", "http://127.0.0.1:3000"),
        ({"ui_url": "https://ui.test"}, f"https://ui.test{DAGSTER}", "https://ui.test"),
    ],
)
def test_an_alert_leads_to_its_agent_only_where_the_pages_are_known_to_be(settings, link, ui_url):
    scope = Scope("28d", "team", "storage")
    links = alert_links(Settings(**settings), "overconfident", "2026-03", "../a & b", scope)
    assert links == (link, ui_url + DAGSTER)


@pytest.mark.parametrize(
    ("kind", "path"), [("data_quality", "month?month=2026-03"), ("run_failed", "alerts")]
)
def test_an_alert_about_no_agent(kind, path):
    assert alert_links(Settings(report_url="http://x.test"), kind, "2026-03").link == f"http://x.test/{path}"
