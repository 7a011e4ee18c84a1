"""The demo as a new user meets it: its output, its report, and the UI and pages that it offers."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from pipelines.common.months import add_months, last_complete_month
from pipelines.demo.story import SERIES
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import score_month
from pipelines.settings.file import load_settings
from tests.alerts.deployment import webhook
from tests.support.browser import browser_tab
from tests.support.environment import free_port, wait_until

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000
# All the demo's months are generated and loaded, but only the last two are scored, and one through Dagster.
SHORT_DEMO = """
from pipelines.cli import launch, main
from pipelines.runs.month import score_month
def run_months(monitor, months, notify, run=launch.run_months):
    score_month(monitor, months[-2])
    run(monitor, months[-1:], notify)
launch.run_months = run_months
main.main()"""
# The start of each table that reaches into the page's right margin, where it is cut off.
CUT_OFF = """() => [...document.querySelectorAll("td table")]
    .filter(table => table.getBoundingClientRect().right > innerWidth - 24)
    .map(table => table.innerText.slice(0, 80))"""


def run_demo(environment):
    command = [sys.executable, "-P", "-c", SHORT_DEMO, "demo", "--folder", "my demo"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/server_info", trust_env=False).is_success


@contextmanager
def serving(command, environment):
    port = free_port()
    server = subprocess.Popen(
        f"exec {command} --port {port} --report-port {free_port()}",
        shell=True,
        env=environment,
        start_new_session=True,
    )
    try:
        url = f"http://127.0.0.1:{port}"
        wait_until(lambda: server.poll() is not None or answers(url), "the UI")
        assert server.poll() is None
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def entry(page, name):
    return page.locator("tr", has=page.get_by_role("cell", name=name, exact=True)).first


def check_report(tab, path):
    tab.page.goto(path.as_uri())
    expect(tab.page.locator("h1")).to_have_text("4 of 9 agents broke a promise; 1 stopped forecasting.")
    titles = set(
        tab.page.locator("figure svg[aria-label]").evaluate_all("all => all.map(one => one.ariaLabel)")
    )
    assert {title.partition(":")[0] for title in titles} == {
        "Promised against achieved",
        "Verdicts by month",
        "Demand against the band",
        "Coverage by month",
        "Coverage by lead time",
        "Reliability diagram",
    }
    assert (tab.requests, tab.errors) == ([path.as_uri()], [])


def open_month(page, url, month, asset="scorecards"):
    page.goto(f"{url}/assets/{asset}?view=partitions&partition={month}")
    expect(entry(page, "pages")).to_be_visible()


def correct_actuals(settings, month):
    """Demand turns out to have been far above every band for three weeks."""
    periods = pd.DataFrame({"period": pd.date_range(f"{month}-01", periods=21 * 4, freq="6h", tz="UTC")})
    rows = SERIES[["series"]].merge(periods, "cross")
    rows = rows.assign(actual=1e6 + rows["period"].dt.hour, recorded_at=pd.Timestamp.now("UTC"))
    load_frames(settings, {"realised_demand": rows})


def check_first_screen(page, link):
    """On a phone, with the browser's own bars taking their share."""
    page.set_viewport_size({"width": 390, "height": 660})
    page.goto(link)
    expect(page.locator("h1")).to_contain_text("honest ▼ overconfident")
    expect(page.locator(".advice").first).to_contain_text("What to do")
    for part in (page.locator("h1"), page.locator(".advice").first):
        expect(part).to_be_in_viewport(ratio=1, timeout=1000)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size({"width": 1280, "height": 900})


def launch(page, month, settings):
    """Materialise the scorecards that the page shows, wait for the run, and return the start of its id."""
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("dialog").get_by_role("textbox").first.fill(month)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Launch 1 run").click()
    run = re.search(r"[0-9a-f]{8}", page.get_by_text("Launched run").first.inner_text())[0]
    # An open page of Dagster's would keep polling and drawing meanwhile.
    page.goto("about:blank")
    with closing(sqlite3.connect(settings.state_folder / "dagster/history/runs.db")) as runs:
        ended = "SELECT status FROM runs WHERE run_id LIKE ? AND end_time IS NOT NULL"
        assert wait_until(lambda: runs.execute(ended, [f"{run}%"]).fetchone(), "the run", 300) == ("SUCCESS",)
    return run


def test_the_demo_from_command_to_chart(tmp_path, hook):
    # The user's own set-up, none of which the demo may use. `bandwatch` is not on the PATH.
    own = tmp_path / "own"
    own.mkdir()
    Path("bandwatch.toml").write_text("not even TOML")
    environment = os.environ | {
        "PATH": os.defpath,
        "DAGSTER_HOME": str(own),
        "BANDWATCH_CONFIG": str(own / "absent.toml"),
        "BANDWATCH_RESULTS__URL": f"sqlite:///{own / 'results.db'}",
    }
    last = last_complete_month("UTC")
    month = add_months(last, -1)

    output = run_demo(environment)
    assert re.search(rf"{last} +too-narrow +90% .* overconfident +strong", output)
    assert re.search(rf"{last} +goes-quiet .*agent_stopped", output)

    report = Path(re.search(r"The report: (.*)", output)[1])
    settings = load_settings(Path("my demo/bandwatch.toml"))
    environment |= {
        "BANDWATCH_CHANNELS": json.dumps([webhook(hook)]),
        # Self-repair would score the corrections before the button does.
        "BANDWATCH_SCHEDULE__LOOK_BACK_MONTHS": "0",
    }
    expect.set_options(timeout=PATIENCE_MS)
    with serving(output.splitlines()[-1], environment) as url, browser_tab() as tab:
        page = tab.page
        check_report(tab, report)
        page.set_default_timeout(PATIENCE_MS)

        # The demo's runs linked to the usual port, where the pages are not.
        open_month(page, url, last)
        link = entry(page, "pages").get_by_role("link").first.get_attribute("href")
        assert ":3001/" not in link

        # Materialize after pruning and a correction: the verdict changes, on-call is told, the link explains.
        for each in (month, last):
            correct_actuals(settings, each)
        score_month(Monitor(settings), month)
        shutil.rmtree(settings.execution.snapshots)
        run = launch(page, last, settings)
        assert "run_failed" not in {one["kind"] for one in hook.events}
        [event] = [one for one in hook.events if (one["agent"], one["kind"]) == ("honest", "overconfident")]
        assert event["month"] == last
        assert event["ui_link"].startswith(f"{url}/assets/scorecards")
        check_first_screen(page, event["link"])

        streak = "It has been overconfident for 2 months."
        page.goto(event["link"].partition("&lead=")[0])
        expect(page.locator("#agent")).to_contain_text(streak)
        page.goto(report.as_uri())
        expect(page.locator(".agent", has=page.get_by_text("honest", exact=True))).to_contain_text(streak)
        for asset, table, said in (("trends", "trends", "2"), ("scorecards", "attention", streak)):
            open_month(page, url, last, asset)
            row = entry(page, table).locator("tbody tr", has=page.get_by_text("honest", exact=True)).first
            expect(row.get_by_role("cell", name=said, exact=asset == "trends")).to_be_visible()
            assert page.evaluate(CUT_OFF) == []

        expect(page.get_by_role("link", name=run).first).to_be_visible()
        link = entry(page, "pages").get_by_role("link").first
        expect(link).to_have_attribute("href", re.compile(f"={last}$"))
        expect(entry(page, "scorecards").locator("tbody tr").first).to_contain_text("overconfident")
        entry(page, "chart_promises").get_by_text("[Show Markdown]").click()
        chart = page.get_by_role("img", name="Promised against achieved").first
        expect(chart).to_have_js_property("naturalWidth", 680)

        page.goto(f"{url}/assets/scorecards?view=checks&checkDetail=no_overconfident_agents")
        expect(page.get_by_text(re.compile(f"{last}: Overconfident: .*too-narrow")).first).to_be_visible()
        expect(page.get_by_text("Failed", exact=True).first).to_be_visible()
    assert not list(own.iterdir())
