"""What real services and networks do to a delivery: clocks that differ, proxies, and echoed secrets."""

import json
import os
from base64 import b64encode
from dataclasses import replace
from datetime import timedelta
from urllib.parse import quote

import pytest

from pipelines.alerts.channels import open_channel
from pipelines.alerts.channels.base import SendError
from pipelines.alerts.events import event_for
from tests.alerts.test_channels import Trial
from tests.support.alertmanager import Alertmanager
from tests.support.http import Answer

PASSWORD = "Zq8xV2mK/pL4n+w9RtéY7uHs"
BASIC = b64encode(f"monitor:{PASSWORD}".encode()).decode()


@pytest.fixture(autouse=True)
def _no_proxy_of_the_developers(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def channel_and_event(trial, **changes):
    site = trial.site.with_channel(**changes)
    [(_, alert)] = site.ledger.unsent("it")
    return open_channel(site.settings.channels[0]), event_for(site.settings, alert, "trigger")


@pytest.mark.slow
def test_alertmanager_resolves_however_far_our_clock_is_ahead(tmp_path):
    with Alertmanager(tmp_path) as server:
        channel, event = channel_and_event(Trial("alertmanager", server.address))
        for ahead in (timedelta(seconds=5), timedelta(hours=3), timedelta(hours=-3)):
            now = event.alert.raised_at + ahead
            alert = replace(event.alert, raised_at=now, closed_at=now)
            channel.send(replace(event, alert=alert))
            assert len(server.firing()) == 1
            channel.send(replace(event, alert=alert, action="resolve"))
            assert server.firing() == []


def test_pagerduty_is_given_the_pause_that_it_advises(hook):
    hook.default = Answer(429)
    channel, event = channel_and_event(Trial("pagerduty", hook.address))
    with pytest.raises(SendError) as caught:
        channel.send(event)
    assert caught.value.wait == 30


@pytest.mark.parametrize(
    "variables",
    [
        {"NO_PROXY": "fd00::/8,[::1]"},
        {"NO_PROXY": "fd00::/8, 127.0.0.0/8", "ALL_PROXY": "socks5://{proxy}"},
        {"HTTPS_PROXY": "http://[broken"},
        {"SSL_CERT_FILE": "absent.pem"},
    ],
)
def test_variables_that_do_not_concern_a_channel_do_not_stop_it(variables, hook, other_hook, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy=other_hook.address))
    trial = Trial("webhook", hook.address)
    assert (trial.deliver(), len(hook.requests), other_hook.requests) == (None, 1, [])


def test_a_proxy_is_used_and_its_refusal_is_not_the_channels(hook, other_hook, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    monkeypatch.setenv("HTTP_PROXY", f"gate:pr0xy-word@{other_hook.address}")
    sent = b64encode(b"gate:pr0xy-word").decode()
    other_hook.default = Answer(407, f"wrong login {sent}")
    trial = Trial("webhook", hook.address)
    assert "HTTP 407 wrong login ***." in trial.deliver()
    other_hook.default = Answer()
    assert (trial.deliver(), trial.status(), hook.requests) == (None, "sent", [])
    assert other_hook.requests[-1].headers["Proxy-Authorization"] == f"Basic {sent}"


@pytest.mark.parametrize("proxy", ["http://gate:pr0xy/word@{proxy}", "gopher://{proxy}"])
def test_a_proxy_that_cannot_be_used_is_named_and_the_alert_kept(proxy, hook, other_hook, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.format(proxy=other_hook.address))
    trial = Trial("webhook", hook.address)
    assert "HTTP_PROXY or ALL_PROXY is not a proxy's address" in trial.deliver()
    monkeypatch.delenv("ALL_PROXY")
    assert (trial.status(), trial.deliver(), trial.status()) == ("pending", None, "sent")


def test_a_missing_certificate_file_is_named(hook, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    channel, event = channel_and_event(Trial("webhook", hook.address), url=f"https://{hook.address}")
    with pytest.raises(SendError, match="SSL_CERT_FILE cannot be read") as caught:
        channel.send(event)
    assert not caught.value.permanent


@pytest.mark.parametrize("given_in", ["url", "header"])
@pytest.mark.parametrize(
    "echo", [f"Basic {BASIC}", BASIC[:20], json.dumps(PASSWORD).replace("/", r"\/"), quote(PASSWORD)]
)
def test_a_login_that_the_server_echoes_is_masked(given_in, echo, hook):
    hook.default = Answer(401, f"denied: {echo}")
    logins = {
        "url": {"url": f"http://monitor:{quote(PASSWORD, safe='')}@{hook.address}"},
        "header": {"headers": {"Authorization": f"Basic {BASIC}"}},
    }
    channel, event = channel_and_event(Trial("webhook", hook.address), **logins[given_in])
    with pytest.raises(SendError, match="HTTP 401 denied") as caught:
        channel.send(event)
    assert hook.requests[0].headers["Authorization"] == f"Basic {BASIC}"
    assert [piece for piece in (BASIC[:8], "Zq8x", "pL4n", "Y7uH") if piece in str(caught.value)] == []
