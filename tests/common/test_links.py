import pytest

from pipelines.common.alert import Finding
from pipelines.common.links import alert_links
from pipelines.settings.model import Settings

DAGSTER = "/assets/scorecards?view=partitions&partition=2026-03"
AGENT = "/agent?month=2026-03&name=..%2Fa+%26+b&lead=28d&by=team&group=storage"
TEAM, OWNER = "team?month=2026-03&name=storage&by=team", "team?month=2026-03&name=Ops&by=owner"
STORAGE = {"team": "storage"}
DISK = {"name": "disk", "labels": STORAGE, "line": "It failed."}


def finding(kind="overconfident", **fields):
    return Finding(month="2026-03", kind=kind, severity="warning", summary="It failed.", **fields)


@pytest.mark.parametrize(
    ("settings", "link", "ui_url"),
    [
        ({}, f"http://127.0.0.1:3001{AGENT}", "http://127.0.0.1:3000"),
        ({"report_url": "https://x.test/bw/"}, f"https://x.test/bw{AGENT}", "http://127.0.0.1:3000"),
        ({"ui_url": "https://ui.test"}, f"https://ui.test{DAGSTER}", "https://ui.test"),
    ],
)
def test_an_alert_leads_to_its_agent_only_where_the_pages_are_known_to_be(settings, link, ui_url):
    alert = finding(agent="../a & b", lead="28d", group="storage", labels=STORAGE)
    assert alert_links(Settings(**settings), alert) == (link, ui_url + DAGSTER)


@pytest.mark.parametrize(
    ("alert", "team", "path"),
    [
        (finding(kind="data_quality"), None, "month?month=2026-03"),
        (finding(kind="data_quality"), STORAGE, "month?month=2026-03"),
        (finding(kind="run_failed"), None, "alerts"),
        (finding(kind="data_quality", series=[DISK]), None, "series?month=2026-03&name=disk"),
        (finding(agent="a", part="team=storage", group="storage", labels=STORAGE), None, TEAM),
        (finding(agent="a", series=[DISK]), STORAGE, TEAM),
        (finding(agent="a", series=[DISK], part="owner=Ops", owner="Ops"), None, OWNER),
        (finding(agent="a", lead="28d", figures=[{"lead": None}]), None, "agent?month=2026-03&name=a"),
        (finding(agent="a" * 2000), None, "month?month=2026-03"),
    ],
)
def test_an_alert_leads_to_the_page_of_whoever_reads_it(alert, team, path):
    assert alert_links(Settings(report_url="http://x.test"), alert, team).link == f"http://x.test/{path}"
