"""The live pages in a browser, as a team lead uses them on a phone and at a desk."""

import csv
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from pipelines.common.links import alert_path, range_path
from pipelines.common.wording import month_name, number
from pipelines.settings.model import Settings
from tests.alerts.deployment import BEFORE, LAST
from tests.pages.teams import DISKS, RUNBOOK, TWINS, WEB, fleet
from tests.pages.test_in_browser import BREAKAGES
from tests.support.browser import browser_tab
from tests.support.caddy import LOGIN, caddy
from tests.support.environment import free_port, wait_until
from tests.support.pages import served

pytestmark = pytest.mark.slow

SIZES = [{"width": 390, "height": 660}, {"width": 1280, "height": 900}]
AGENT = "near sighted"


def audit(page):
    """With everything unfolded, the page fits the screen and is accessible."""
    page.evaluate("document.querySelectorAll('main section details').forEach(one => one.open = true)")
    assert page.evaluate(BREAKAGES) == [], page.url
    page.evaluate(Axe().axe_script)
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(all => all.violations)")
    assert [(one["id"], one["nodes"][0]["html"]) for one in found] == [], page.url


def rows_of(page, table):
    """The first line of each cell, as a reader sees it, by the column's heading."""
    return page.locator(f"#{table}-table table").evaluate(
        """table => [...table.tBodies[0].rows].map(row => Object.fromEntries([...row.cells]
            .filter(cell => cell.offsetWidth)
            .map(cell => [table.rows[0].cells[cell.cellIndex].textContent,
                          cell.innerText.split("\\n")[0]])))"""
    )


def check_team(page, shown):
    """From a team's alert: what is wrong is on the first screen, and the figures are those of `show`."""
    expect(page.locator("h1")).to_have_text("team storage")
    expect(page.locator(".lead")).to_contain_text("1 agent missed too often on 4 of its 4 series")
    expect(page.get_by_role("link", name="Runbook").first).to_have_attribute("href", RUNBOOK)
    expect(page.locator("#alerts")).to_contain_text("bandwatch alerts mute --team storage --until")
    for part in (".leads [aria-current]", ".lead", ".advice"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    rows = rows_of(page, "series")
    assert len(rows) == 3 * len(DISKS) - len(DISKS)
    for row in rows[: len(DISKS)]:
        correction, cost = (shown[table][AGENT, row["Series"]] for table in ("corrections", "costs"))
        assert row["Covered"] == f"{correction['coverage_pct']}%"
        assert row["Headroom"] == f"+{number(correction['headroom'])}"
        assert row["Cost"] == number(cost["cost"])


def check_series(page, shown):
    name = rows_of(page, "series")[0]["Series"]
    page.locator("#series-table").get_by_role("link", name=name).first.click()
    expect(page.locator("h1")).to_have_text(f"Series {name}")
    expect(page.locator(".facts").first).to_contain_text("Owner: Ada's crew")
    headroom = number(shown["corrections"][AGENT, name]["headroom"])
    expect(page.locator(".advice")).to_contain_text(f"For {AGENT}: Widen the 90% band of {name}")
    chart, cost = page.locator("#charts figure").first, shown["costs"][AGENT, name]
    expect(chart.locator(".above circle")).to_have_count(cost["under_provisioned"])
    assert chart.locator(".corrected").get_attribute("d")
    expect(page.locator("#charts figure")).to_have_count(2)
    expect(page.locator("#alerts")).to_contain_text(f"{AGENT} was overconfident")
    assert rows_of(page, "agents")[0]["Headroom"] == f"+{headroom}"
    by_lead = {(row["Agent"], row["Lead"]): row["Covered"] for row in rows_of(page, "leads")}
    assert int(by_lead[AGENT, "28d"][:-1]) < 50 < 85 < int(by_lead[AGENT, "shortest"][:-1])


def check_long_table_by_keyboard(page):
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    for key in ("Tab", "Tab", *"WEB", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("12 names with “WEB”")
    audit(page)
    page.locator("#found-table tbody a").first.press("Enter")
    expect(page.locator("h1")).to_have_text("team web")
    expect(page.locator("#series-table .pager")).to_contain_text(f"Rows 1 to 25 of {3 * len(WEB)}")
    audit(page)
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.locator("#series-table tbody tr")).to_have_count(3 * len(WEB) - 25)

    page.locator("#series-table").get_by_role("link", name="Cost").press("Enter")
    expect(page.locator("[aria-sort=descending]")).to_have_text("Cost")
    costs = [float(row["Cost"].replace(",", "")) for row in rows_of(page, "series")]
    assert costs == sorted(costs, reverse=True) and costs[0] > costs[-1]
    page.get_by_label("Filter the series table").fill("EDGE steady")
    page.keyboard.press("Enter")
    expect(page.locator("#series-table tbody tr")).to_have_count(2)
    assert sorted(row["Series"] for row in rows_of(page, "series")) == TWINS

    page.get_by_role("link", name="Show all").press("Enter")
    expect(page.locator("#series-table tbody tr")).to_have_count(25)
    with page.expect_download() as download:
        page.locator("#series-table").get_by_role("link", name="Download CSV").press("Enter")
    saved = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert {row["series"] for row in saved} == {*WEB[:-1], "'=1+1"}
    assert [round(float(row["cost"])) for row in saved[:25]] == costs


def check_one_status(page, url):
    page.goto(url)
    red = "▼ overconfident at 28d"
    for place in (".trouble", "#leaderboard tr"):
        expect(page.locator(place, has_text=AGENT)).to_contain_text(red, use_inner_text=True)
    grid = page.locator("figure", has_text="Verdicts by month").locator("g[transform]", has_text=AGENT)
    expect(grid.locator("g").last).to_have_class("overconfident")
    audit(page)
    page.locator("#leaderboard").get_by_role("link", name=AGENT).click()
    for place in ("h1", "#history [aria-current]"):
        expect(page.locator(place)).to_contain_text(red)
    expect(page.locator("#agent .facts")).to_contain_text("Owner: Forecasting")
    expect(page.locator("#alerts")).to_contain_text("bandwatch alerts mute 'near sighted' --until")
    expect(page.get_by_role("heading", name="Metrics")).to_be_hidden()
    page.locator("#alerts summary").first.press("Enter")
    expect(page.locator(".history").first).to_contain_text("Raised: near sighted")
    audit(page)


def check_range(page, url, pooled):
    page.goto(f"{url}/{range_path(LAST, LAST)}")
    expect(page.locator("h1")).to_have_text("Buy on steady.")
    expect(page.locator(".lead")).to_contain_text(f"holding the top of it cost {number(pooled['steady'])}")
    expect(page.locator(".lead")).to_contain_text(f"In {month_name(BEFORE)} it covered")
    dearer = page.locator(".choice tr", has_text=AGENT).locator("td").last
    expect(dearer).to_have_text(f"+{number(pooled[AGENT] - pooled['steady'])}")
    audit(page)
    page.get_by_label("From").select_option(BEFORE)
    page.get_by_role("button", name="Show").click()
    page.get_by_role("link", name="28d ahead").click()
    page.locator("#scorecards").get_by_role("link", name="drops").click()
    page.get_by_role("link", name="Back to").click()
    expect(page).to_have_url(f"{url}/{range_path(BEFORE, LAST)}&lead=28d")


@pytest.mark.parametrize("size", SIZES, ids=["phone", "desk"])
def test_a_team_lead_finds_out_what_is_wrong_on_pages_that_fit_and_are_accessible(bandwatch, size):
    deployment = fleet()

    def show(*options):
        return json.loads(bandwatch("show", *options, "--format", "json").stdout)

    shown = {
        table: {(row["agent"], row["series"]): row for row in show(table, "--lead", "28d")}
        for table in ("corrections", "costs")
    }
    pooled = {row["agent"]: row["cost"] for row in show("--month", LAST, "--pooled")}
    alerts = deployment.ledger.open_alerts()
    [of_storage] = [alert for alert in alerts if alert.part == "team=storage"]
    assert {"agent_stopped", "data_quality"} <= {alert.kind for alert in alerts}
    expect.set_options(timeout=15_000)

    with served(deployment.settings) as client, browser_tab() as tab:
        page, url = tab.page, str(client.base_url)
        page.set_viewport_size(size)
        page.goto(f"{url}/{alert_path(of_storage)}")
        check_team(page, shown)
        check_series(page, shown)
        audit(page)
        check_long_table_by_keyboard(page)
        check_one_status(page, url)
        check_range(page, url, pooled)
        for kind, what in {"agent_stopped": "no bands 28d ahead", "data_quality": "No demand"}.items():
            page.goto(f"{url}/{alert_path(next(alert for alert in alerts if alert.kind == kind))}")
            expect(page.locator("main").get_by_text(what).first).to_be_in_viewport()
        for path in ("team", "alerts", "no/such/page?name=disk-2"):
            page.goto(f"{url}/{path}")
            audit(page)
        page.locator("main").get_by_role("button", name="Search").click()
        expect(page.locator("#found-table tbody tr")).to_have_text("disk-2 series")
        assert [error for error in tab.errors if "404" not in error] == []


def test_the_recipe_puts_the_pages_and_dagster_behind_a_login_under_their_prefixes():
    port, ui_port = free_port(), free_port()
    settings = Settings(report_url=f"http://127.0.0.1:{port}/bandwatch")
    Path("dagster.yaml").write_text("telemetry: {enabled: false}")
    # This is --path-prefix, in the form in which `bandwatch ui` gives it.
    variables = {"DAGSTER_HOME": Path.cwd(), "DAGSTER_WEBSERVER_PATH_PREFIX": "/dagster"}
    options = f"--empty-workspace --host 127.0.0.1 --port {ui_port}".split()
    ui = subprocess.Popen([sys.executable, "-m", "dagster_webserver", *options], env=variables)
    try:
        with served(settings) as direct, caddy(port, direct.base_url.port, ui_port) as url:
            client = httpx.Client(base_url=url, trust_env=False, follow_redirects=True, timeout=60)
            for path in ("/bandwatch/", "/bandwatch/metrics", "/dagster/", "/dagster/graphql"):
                assert (
                    client.get(path, auth=("ada", "guess")).status_code == client.get(path).status_code == 401
                )
            client.auth = LOGIN
            for path, ends_at in {
                "/": "/",
                "/bandwatch": "/",
                "/bandwatch/alerts/?a=1": "/alerts?a=1",
            }.items():
                answer = client.get(path).raise_for_status()
                assert str(answer.url) == f"{url}/bandwatch{ends_at}"
            assert '<base href="../">' in client.get("/bandwatch/no/page").text

            def version():
                with suppress(httpx.HTTPError):
                    return client.post("/dagster/graphql", json={"query": "{ version }"}).raise_for_status()

            assert wait_until(version, "Dagster").json()["data"]["version"]
            assert "/dagster/_next/" in client.get("/dagster/assets").text
    finally:
        ui.kill()
        ui.wait()
