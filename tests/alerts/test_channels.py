"""The contract that every channel keeps, against servers on loopback. A new channel adds a case to CASES."""

import logging
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from email import message_from_bytes, policy
from html import unescape
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller

from pipelines.alerts.channels import CHANNELS
from pipelines.alerts.outbox import Sender, describe_failures
from pipelines.common import background
from pipelines.common.alert import Finding
from pipelines.orchestration.ui.metadata import alert_metadata
from tests.alerts.deployment import Deployment, write_settings
from tests.support.environment import free_port
from tests.support.http import Answer

SECRET = "T0p-s3cret-t0ken"
HOSTILE = '<!channel> <@U1> @everyone *b* [a](http://x) <script>&amp; "\\\r\nBcc: x \x1b[2J 預測'


def check_pagerduty(body):
    assert body["routing_key"] == SECRET
    assert len(body["dedup_key"]) <= 255
    if body["event_action"] == "resolve":
        return body["dedup_key"]
    assert len(body["payload"]["summary"]) <= 1024
    assert (body["payload"]["source"], body["payload"]["severity"]) == ("prod", "critical")
    return body["payload"]["summary"]


def check_slack(body):
    *sections, footer = body["blocks"]
    assert body["mrkdwn"] is False
    assert footer["elements"][0]["text"].startswith("<http://127.0.0.1:3001/")
    assert re.fullmatch(
        r"<[^<>|]+\|Open in Bandwatch> · <[^<>|]+\|Open in Dagster>", footer["elements"][0]["text"]
    )
    for section in sections:
        assert section["text"]["type"] == "plain_text"
        assert 0 < len(section["text"]["text"]) <= 3000
    for text in (body["text"], *(section["text"]["text"] for section in sections)):
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", text)
    return unescape(body["text"])


def check_alertmanager(body):
    [alert] = body
    assert datetime.fromisoformat(alert["startsAt"]) <= datetime.fromisoformat(alert["endsAt"])
    assert all(re.fullmatch(r"[a-z]+", name) and value for name, value in alert["labels"].items())
    return alert["annotations"]["summary"]


def check_webhook(body):
    assert {"action", "key", "kind", "agent", "month", "severity", "summary"} <= set(body)
    return body["summary"]


def check_apprise(body):
    assert not re.search(r"@everyone|<[!@]", body["title"] + body["message"])
    return body["title"].replace("\u200b", "")


@dataclass
class Case:
    """`check` asserts the service's limits on a body, and returns the headline that a person would read."""

    check: Callable
    url: str = "http://{address}/" + SECRET
    routing_key: str | None = None
    reads_retry_after: bool = True


CASES = {
    "alertmanager": Case(check_alertmanager, "http://bandwatch:" + SECRET + "@{address}"),
    "apprise": Case(check_apprise, "json://{address}/" + SECRET, reads_retry_after=False),
    "pagerduty": Case(check_pagerduty, "http://{address}/v2/enqueue", routing_key=SECRET),
    "slack": Case(check_slack),
    "webhook": Case(check_webhook),
}


class Trial:
    """One channel of a kind, and a ledger that owes it an alert."""

    def __init__(self, kind, address, timeout="10s", summary="cpu is wrong", agent="cpu", details=("Why.",)):
        self.case = CASES[kind]
        channel = {
            "name": "it",
            "kind": kind,
            "url": self.case.url.format(address=address),
            "timeout": timeout,
        }
        if self.case.routing_key:
            channel["routing_key"] = self.case.routing_key
        self.site = Deployment(channels=[channel])
        finding = Finding(
            month="2026-03",
            kind="overconfident",
            agent=agent,
            severity="critical",
            summary=summary,
            details=[*details],
        )
        self.site.store.migrate()
        self.site.alerting.record_run("2026-03", finding, notify=True)

    def deliver(self):
        """The failure in words, or None."""
        return describe_failures(Sender(self.site.settings, self.site.ledger).deliver())

    def status(self):
        [delivery] = self.site.ledger.deliveries(["2026-03"])
        return delivery.status


@pytest.fixture(params=CHANNELS)
def kind(request):
    return request.param


def test_a_trigger_and_its_resolve_arrive_once_each(kind, hook):
    trial = Trial(kind, hook.address)
    assert [trial.deliver(), trial.deliver()] == [None, None]
    trial.site.alerting.resolve(["prod/overconfident/2026-03/cpu/1"])
    assert [trial.deliver(), trial.deliver()] == [None, None]

    trigger, resolve = hook.events
    assert "cpu is wrong" in trial.case.check(trigger)
    assert "cpu" in trial.case.check(resolve)
    assert trigger != resolve
    assert b"127.0.0.1:3001/agent?month=2026-03" in hook.requests[0].body


def test_huge_text_is_cut_to_the_limits(kind, hook):
    trial = Trial(
        kind, hook.address, summary="long " + "<&" * 2000, agent="é" * 5000, details=["&" * 1000] * 6
    )
    assert trial.deliver() is None
    assert "long <&" in trial.case.check(hook.events[0])
    assert len(hook.requests[0].body) < 28_000


def test_a_hostile_name_stays_text(kind, hook):
    trial = Trial(kind, hook.address, summary=HOSTILE, agent=HOSTILE, details=[HOSTILE])
    assert trial.deliver() is None
    assert "<!channel> <@U1> @everyone *b* [a](http://x) <script>&amp;" in trial.case.check(hook.events[0])


@pytest.mark.slow
def test_429_is_tried_again_after_the_pause_it_asks_for(kind, hook):
    hook.script.append(Answer(429, headers={"Retry-After": "0.3"}))
    trial = Trial(kind, hook.address)
    assert trial.deliver() is None
    first, second = hook.requests
    assert second.at - first.at >= (0.3 if trial.case.reads_retry_after else 0.02)


def test_500_is_tried_again(kind, hook):
    hook.script.extend([Answer(500), Answer(503)])
    trial = Trial(kind, hook.address)
    assert (trial.deliver(), trial.status(), len(hook.requests)) == (None, "sent", 3)


def test_400_is_not_tried_again(kind, hook):
    hook.script.append(Answer(400, "invalid_payload"))
    trial = Trial(kind, hook.address)
    assert "400" in trial.deliver()
    trial.deliver()
    assert (trial.status(), len(hook.requests)) == ("refused", 1)


@pytest.mark.parametrize("trouble", ["hang", "drip"])
@pytest.mark.slow
def test_a_slow_answer_times_out_and_loses_nothing(kind, trouble, hook, monkeypatch):
    monkeypatch.setattr(background, "_SECONDS_TO_WIND_UP", 0.05)
    hook.default = Answer(**{trouble: True})
    trial = Trial(kind, hook.address, timeout="0.1s")
    before = set(threading.enumerate())
    assert "not delivered to it" in trial.deliver()
    # Any other kind of thread would keep the process from ending.
    assert all(thread.daemon for thread in set(threading.enumerate()) - before)
    assert trial.status() == "pending"
    hook.default = Answer()
    trial.site = trial.site.with_channel(timeout="10s")
    assert (trial.deliver(), trial.status()) == (None, "sent")


@pytest.mark.parametrize("trouble", [404, 500, "closed port"])
@pytest.mark.slow
def test_no_secret_leaks(kind, trouble, hook, dead_address, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    hook.default = Answer(trouble, f"Cannot POST /{SECRET} with key {SECRET}")
    trial = Trial(kind, dead_address if trouble == "closed port" else hook.address)
    error = trial.deliver()
    assert error

    stored = [path.read_bytes() for path in Path(".bandwatch").glob("results.db*") if path.is_file()]
    shown = [
        error,
        caplog.text,
        capfd.readouterr(),
        trial.site.settings,
        alert_metadata(trial.site.monitor, "2026-03"),
    ]
    assert stored
    assert SECRET not in repr(shown + stored)


@pytest.mark.slow
def test_email_arrives_at_an_smtp_server():
    received = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(envelope)
            return "250 OK"

    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    try:
        url = f"mailto://127.0.0.1:{server.port}?from=bandwatch@example.com&to=sre@example.com"
        site = Deployment(channels=[{"name": "mail", "kind": "apprise", "url": url}])
        site.run("2026-03", {"<b>cpu</b>\r\nBcc: x@example.com": 40}, notify=True)
    finally:
        server.stop()

    [envelope] = received
    mail = message_from_bytes(envelope.content, policy=policy.default)
    assert envelope.rcpt_tos == ["sre@example.com"]
    assert mail["Subject"].startswith("[prod] CRITICAL: <b>cpu</b> Bcc: x@example.com was overconfident")
    assert mail.get_content_type() == "text/plain"
    assert "covered 40% of 100 periods" in mail.get_content()


@pytest.mark.slow
def test_a_fresh_process_sends_to_every_kind_at_once(hook):
    """Each channel's thread imports its own libraries."""
    channels = [Trial(kind, hook.address).site.values["channels"][0] | {"name": kind} for kind in CASES]
    write_settings(Deployment(channels=channels))
    subprocess.run([sys.executable, "-m", "pipelines.cli", "alerts", "test"], check=True)
    # Alertmanager is sent no resolve.
    assert len(hook.requests) == 2 * len(CASES) - 1
