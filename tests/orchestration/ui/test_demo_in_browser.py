"""The demo as a new user meets it: its output, its report, and the UI started by the command it prints."""

import os
import re
import signal
import subprocess
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from pipelines.common.months import add_months, last_complete_month
from tests.support.browser import browser_tab
from tests.support.environment import free_port, wait_until

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000


def run_demo(environment):
    program = Path(sysconfig.get_path("scripts")) / "bandwatch"
    done = subprocess.run(
        [program, "demo", "--folder", "my demo"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/server_info", trust_env=False).is_success


@contextmanager
def serving(command, environment):
    port = free_port()
    server = subprocess.Popen(
        f"exec {command} --port {port}", shell=True, env=environment, start_new_session=True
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
    expect(tab.page.locator("h1")).to_have_text("3 of 7 agents broke a promise; 1 stopped forecasting.")
    titles = set(
        tab.page.locator("figure svg[aria-label]").evaluate_all("all => all.map(one => one.ariaLabel)")
    )
    assert {title.partition(":")[0] for title in titles} == {
        "Promised against achieved",
        "Verdicts by month",
        "Demand against the band",
        "Coverage by series",
        "Coverage by month",
        "Coverage by lead time",
        "Reliability diagram",
    }
    assert (tab.requests, tab.errors) == ([path.as_uri()], [])


def launch(page, url, month):
    """Materialise the month's scorecards, wait for the run, and return the start of its id."""
    page.goto(f"{url}/assets/scorecards?view=partitions&partition={month}")
    expect(entry(page, "summary")).to_be_visible()
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("dialog").get_by_role("textbox").first.fill(month)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Launch 1 run").click()
    run = re.search(r"[0-9a-f]{8}", page.get_by_text("Launched run").first.inner_text())[0]
    page.get_by_role("link", name="View", exact=True).click()
    expect(page.get_by_text("Success", exact=True).first).to_be_visible()
    return run


def test_the_demo_from_command_to_chart(tmp_path):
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
    assert re.search(rf"{last} +goes-quiet +agent_stopped", output)

    expect.set_options(timeout=PATIENCE_MS)
    with serving(output.splitlines()[-1], environment) as url, browser_tab(1600, 1000) as tab:
        page = tab.page
        check_report(tab, Path(re.search(r"The report: (.*)", output)[1]))

        page.set_default_timeout(PATIENCE_MS)
        run = launch(page, url, month)

        page.goto(f"{url}/assets/scorecards?view=partitions&partition={month}")
        expect(page.get_by_role("link", name=run).first).to_be_visible()
        worst = entry(page, "scorecards").locator("tbody tr").first
        expect(worst).to_contain_text(re.compile(r"never-retrained.*overconfident"))
        entry(page, "chart_demand").get_by_text("[Show Markdown]").click()
        chart = page.get_by_role("img", name="Demand against the band").first
        expect(chart).to_have_js_property("naturalWidth", 680)

        page.goto(f"{url}/assets/scorecards?view=checks&checkDetail=no_overconfident_agents")
        expect(page.get_by_text(f"{month}: Overconfident: never-retrained, too-narrow").first).to_be_visible()
        expect(page.get_by_text("Failed", exact=True).first).to_be_visible()
    assert not list(own.iterdir())
