import html
import re
import socket
import zipfile
from datetime import date
from pathlib import Path

import psycopg
import pytest

from pipelines.alerts.sending import report_failed_run
from pipelines.common.errors import UsageError
from pipelines.common.links import page_path
from pipelines.common.wording import month_name
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Mute
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment
from tests.pages.months import AWKWARD_NAMES, MONTH, MONTH_BEFORE, bands, section, stored, text
from tests.release.stores import ARCHIVES
from tests.support.pages import served
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.slow


def crawl(client, start, *apart):
    """The pages that links lead to from `start`, by address: one of each kind, and for each value of `apart`.

    Links to Dagster are left alone.
    """
    pages, queue, seen = {}, [client.base_url.join(start)], set()
    while queue:
        url = queue.pop()
        assert str(url).startswith(str(client.base_url.join(start)))
        if (kind := (url.path, "name" in url.params, *map(url.params.get, apart))) not in seen:
            seen.add(kind)
            answer = client.get(url)
            assert answer.status_code == 200, url
            pages[str(url)] = answer.text
            found = re.findall(r'<a [^>]*href="(?!http|#)([^"]+)"', answer.text)
            # A table's links, which start with "?", lead to the same page.
            queue += [url.join(html.unescape(link)) for link in found if not link.startswith("?")]
    return pages


def test_a_page_follows_a_change_to_an_earlier_month():
    stored(bands("a", above=200), bands("other", above=30, below=30), months=[MONTH])
    with served(Settings()) as client:
        assert "1 of 2 agents broke a promise." in client.get("/").text
        assert "for 2 months" not in client.get(page_path(MONTH, "a")).text
        stored(bands("a", above=150, month=MONTH_BEFORE), months=[MONTH_BEFORE])
        page = client.get(page_path(MONTH, "a")).text
    assert "It has been overconfident for 2 months." in page
    assert "other" not in text(section(page, "agent")).split()
    assert text(section(page, "history")).endswith(
        "Mar 2026 ▼ overconfident 90% 66% 600 Feb 2026 ▼ overconfident 90% 75% 600"
    )


def test_every_name_has_a_page_and_links_stay_under_the_prefix():
    names = [AWKWARD_NAMES[0], "../a/b.html", "..", "x?y=1&name=z#%2F +"]
    stored(*(bands(name, above=200, periods=240) for name in names), months=[MONTH])
    with served(Settings(report_url="https://bw.test/ops/band%20watch")) as client:
        # Some proxies take the prefix off, and some pass it on.
        pages = crawl(client, "/", "name") | crawl(client, "/ops/band%20watch/")
        assert client.get("/ops/band%20watch").headers["location"] == "./band%20watch/"
        for start in ("/", "/ops/band%20watch/"):
            assert client.get(f"{start}alerts/?a=1").headers["location"] == "../alerts?a=1"
    assert not any(re.search(r'<script|<img|href="/', page) for page in pages.values())
    of_agents = [page for url, page in pages.items() if "/agent?" in url]
    headings = {text(found) for page in of_agents for found in re.findall("<h1><bdi>(.*?)</bdi>", page)}
    assert headings == set(names)


def test_what_is_not_served():
    stored(bands("a", above=30, below=30), months=[MONTH])
    missing = ["month?month=2020-01", "month?month=<b>", "month?lead=28d", "month?by=team&group=x", "agent"]
    with served(Settings(report_url="https://bw.test")) as client:
        for path in [
            *missing,
            page_path(MONTH, "<b>"),
            page_path(MONTH, "\0"),
            "results.db",
            "series?name=<b>",
            "team?name=<b>",
            "range?from=<b>",
        ]:
            answer = client.get(path)
            assert (answer.status_code, "<b>" in answer.text) == (404, False), path
        assert client.post("/").status_code == 405
        hosts = {"BW.test": 200, "localhost:1": 200, "[::1]": 200, "bw.test.example": 400, "[": 400}
        for path, browser in (("/alerts", {}), ("/metrics", {"Accept-Language": "en"})):
            answers = {
                host: client.get(path, headers={"Host": host, **browser}).status_code for host in hosts
            }
            assert answers == hosts
        assert client.get("/metrics", headers={"Host": "bandwatch.monitoring.svc:3001"}).status_code == 200


def test_before_any_run_nothing_is_created_and_nothing_looks_fine():
    with served(Settings()) as client:
        for address, page in crawl(client, "/").items():
            assert (
                "There is no outlook yet" if "outlook" in address else "No month has been scored yet"
            ) in page
    assert not list(Path().iterdir())


def test_a_store_that_is_down_is_a_503_that_names_no_login(caplog):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"postgresql://scorer:{PASSWORD}@127.0.0.1:{dead.getsockname()[1]}/results"
        with served(Settings(results={"url": url})) as client:
            for path in ("/", page_path(MONTH, "a"), "alerts", "metrics"):
                answer = client.get(path)
                assert (answer.status_code, "scorer" in answer.text) == (503, False)
    assert "Cannot read the results store" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_login_that_may_only_read_sees_every_page(postgres):
    url = postgres.new_database()
    Deployment(results={"url": url}).run(LAST, {"cpu": BAD})
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE ROLE page_reader LOGIN PASSWORD '{PASSWORD}'")
        connection.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO page_reader")
    with served(Settings(results={"url": url.replace("//bandwatch:", "//page_reader:")})) as client:
        assert any("1 open alert" in page for page in crawl(client, "/").values())
        assert "bandwatch_last_good_run" in client.get("metrics").text


def test_the_store_of_an_earlier_release_is_judged_and_shown():
    zipfile.ZipFile(ARCHIVES / "1.0.0.zip").extractall()
    with served(Settings(timezone="Europe/Brussels")) as client:
        pages = crawl(client, "/", "month")
        assert "bandwatch_last_good_run" in client.get("metrics").text
        assert "covered 35% of 20 periods" in client.get(page_path("2026-02", "narrow")).text
    assert "March 2026 was due on 3 April 2026" in pages[f"{client.base_url}/alerts"]


def test_the_alerts_page_has_what_is_open_now():
    site = Deployment()
    site.run(BEFORE, {"cpu": BAD}, notify=True)
    with served(site.settings) as client:
        assert page_path(BEFORE, "cpu") in html.unescape(section(client.get("alerts").text, "alerts"))
        site.run(LAST, {"cpu": FINE})
        assert "No alert is open" in client.get("alerts").text
        report_failed_run(site.alerting, LAST, "The <warehouse> is down.", True)
        site.ledger.mute(Mute("disk", date(2999, 1, 1), "retraining"))
        site.ledger.mute(Mute("net", date(2020, 1, 1), "over"))
        page = client.get("alerts").text
    shown = text(section(page, "alerts"))
    assert shown.startswith(f"1 open alert Alert Month critical run failed · {month_name(LAST)}")
    assert "The <warehouse> is down." in shown
    assert "not sent: no channel takes it" in shown.partition("Details and history")[0]
    assert text(section(page, "mutes")) == "Muted disk raises no alert until 2999-01-01: retraining"


@pytest.mark.parametrize("command", ["serve", "ui"])
def test_a_port_in_use_is_named(bandwatch, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot use port {port} of 127.0.0.1" in bandwatch(command, "--port", port, status=2).stderr


@pytest.mark.parametrize("command", ["serve", "ui"])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_an_address_that_others_can_reach_needs_a_proxy(bandwatch, monkeypatch, command, host):
    def listen(*_):
        raise UsageError("It would listen.")

    monkeypatch.setattr("pipelines.cli.commands.servers.listen", listen)
    assert "add --behind-proxy" in bandwatch(command, "--host", host, status=2).stderr
    assert "It would listen." in bandwatch(command, "--host", host, "--behind-proxy", status=2).stderr
