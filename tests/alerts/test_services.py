"""What real services and networks do to a delivery: clocks that differ, proxies, and echoed secrets."""

import json
import os
import re
from base64 import b64encode
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import quote, unquote

import pytest
import requests

from pipelines.alerts.channels import open_channel
from pipelines.alerts.channels.base import SendError
from pipelines.alerts.events import event_for, trial_events
from tests.alerts.deployment import Deployment, write_settings
from tests.alerts.test_channels import Trial
from tests.support.alertmanager import Alertmanager
from tests.support.environment import wait_until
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


@pytest.mark.slow
def test_the_test_alert_outlasts_group_wait_and_then_expires(tmp_path, hook, bandwatch):
    receiver = f"{{name: sre, webhook_configs: [{{url: '{hook.url}'}}]}}"
    with Alertmanager(
        tmp_path, f"route: {{receiver: sre, group_wait: 1s}}\nreceivers: [{receiver}]"
    ) as server:
        write_settings(Deployment(channels=[{"name": "it", "kind": "alertmanager", "url": server.url}]))
        bandwatch("alerts", "test")
        [told] = wait_until(lambda: hook.events, "the receiver to be told", seconds=20)
        [alert] = server.firing()
    assert (told["status"], told["commonLabels"]["kind"]) == ("firing", "test")
    lifetime = datetime.fromisoformat(alert["endsAt"]) - datetime.fromisoformat(alert["startsAt"])
    assert timedelta(minutes=14) < lifetime < timedelta(minutes=16)


@pytest.fixture
def through_apprise(hook, monkeypatch):
    """Apprise has no setting for most services' addresses, so each request is turned to the hook."""
    request, asked = requests.Session.request, []

    def on_loopback(session, method, url, **more):
        asked.append((url, more.get("params")))
        return request(session, method, hook.url, **more)

    def send(url, actions=("trigger",), **changes):
        settings = Deployment(channels=[{"name": "it", "kind": "apprise", "url": url}]).settings
        alert = replace(trial_events(settings)[0].alert, key="prod/overconfident/2026-03/cpu/1", **changes)
        for action in actions:
            # Each from a new channel, as in another process.
            open_channel(settings.channels[0]).send(event_for(settings, alert, action))
        return asked

    monkeypatch.setattr(requests.Session, "request", on_loopback)
    return send


@pytest.mark.parametrize(
    ("url", "alerts"),
    [
        ("opsgenie://key/?region=eu", "https://api.eu.opsgenie.com/v2/alerts"),
        ("jira://key", "https://api.atlassian.com/jsm/ops/integration/v2/alerts"),
    ],
)
def test_opsgenie_and_jira_close_an_alert_by_its_alias(through_apprise, hook, url, alerts):
    hook.default = Answer(202, '{"requestId": "r1"}')
    asked = through_apprise(url, ["trigger", "resolve"])
    close = f"{alerts}/{hook.events[0]['alias']}/close"
    assert asked == [(alerts, None), (close, {"identifierType": "alias"})]
    assert hook.requests[1].headers["Authorization"] == "GenieKey key"
    hook.default = Answer(401)
    with pytest.raises(SendError, match="401"):
        through_apprise(url, ["resolve"])


@pytest.mark.parametrize(
    "url",
    [
        f"firehydrant://{'a' * 32}",
        "goalert://127.0.0.1/ab12cd34-ab12-4c5d-8e9f-0123456789ab",
        f"ilert://{'a' * 32}",
        f"incidentio://01ARZ3NDEKTSV4RRFFQ69G5FAV/{'a' * 32}",
        "opsimate://key@127.0.0.1",
        f"squadcast://{'a' * 40}",
    ],
)
def test_other_incident_services_hear_the_same_key_twice(through_apprise, hook, url):
    through_apprise(url, ["trigger", "resolve"])
    trigger, resolve = (unquote(request.body.decode()).lower() for request in hook.requests)
    assert all("prod/overconfident/2026-03/cpu/1" in body for body in (trigger, resolve))
    assert [bool(re.search(r'"(resolved?|closed?)"', body)) for body in (trigger, resolve)] == [False, True]


def test_a_long_message_is_cut_to_discords_limit_and_keeps_its_links(through_apprise, hook):
    through_apprise(f"discord://{'1' * 24}/{'t' * 64}", details=[f"agent {n}: {'x' * 400}" for n in range(5)])
    [text] = [event["content"] for event in hook.events]
    assert 1900 < len(text) <= 2000 and "agent 3:" in text and "…\nOpen in" in text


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
