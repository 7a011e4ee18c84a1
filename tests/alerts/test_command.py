"""`bandwatch alerts …`, and the settings of alerting."""

import json
from pathlib import Path

import pytest

from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, WEAK, Deployment, heard, webhook, write_settings
from tests.support.http import Answer

CPU = f"overconfident/{LAST}/cpu/1"


@pytest.fixture
def site(hook):
    return write_settings(Deployment(channels=[webhook(hook)]))


def test_test_reaches_each_channel_past_its_filters_and_leaves_nothing_behind(bandwatch, hook, other_hook):
    other_hook.default = Answer(403, "action_prohibited")
    write_settings(Deployment(channels=[webhook(other_hook, "chat"), webhook(hook, min_severity="critical")]))
    result = bandwatch("alerts", "test", status=1)
    assert result.stdout == "chat: failed: HTTP 403 action_prohibited\nhook: ok\n"

    trigger, resolve = hook.events
    assert (trigger["kind"], trigger["summary"][:4]) == ("test", "TEST")
    assert (resolve["action"], resolve["key"]) == ("resolve", trigger["key"])
    assert bandwatch("alerts", "test", "--channel", "hook").stdout == "hook: ok\n"
    assert not Path(".bandwatch").exists()


@pytest.mark.slow
def test_mute_unmute_and_resolve(bandwatch, site, hook):
    muted = bandwatch("alerts", "mute", "cpu", "--until", "2199-01-01", "--reason", "retraining")
    assert "No scored month has an agent named 'cpu'" in muted.stderr
    site.run(LAST, {"cpu": BAD, "disk": BAD})
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/disk/1")]

    bandwatch("alerts", "unmute", "cpu")
    bandwatch("alerts", "resolve", "cpu")
    site.alert(LAST)
    assert heard(hook) == [("trigger", CPU), ("resolve", CPU)]
    assert site.states() == {f"{LAST}/disk/1": "open", f"{LAST}/cpu/1": "resolved"}
    bandwatch("alerts", "resolve", f"prod/overconfident/{LAST}/disk/1", "--kind", "overconfident")
    assert set(site.states().values()) == {"resolved"}


@pytest.mark.slow
def test_send_retries_a_refusal_only_when_asked(bandwatch, site, hook):
    hook.script.append(Answer(400))
    site.publish(LAST, {"cpu": BAD})
    site.alerting.record_month(LAST, None)
    assert "HTTP 400" in bandwatch("alerts", "send", status=1).stderr
    assert bandwatch("alerts", "send").stdout == ""
    assert bandwatch("alerts", "send", "--refused").stdout == "hook: 1 sent\n"
    assert heard(hook) == [("trigger", CPU), ("trigger", CPU)]


@pytest.mark.slow
def test_replay_lists_what_would_be_sent_and_sends_nothing(bandwatch, hook):
    channels = [webhook(hook, "pager", min_severity="critical"), webhook(hook, "all")]
    site = write_settings(Deployment(channels=channels))
    site.publish(BEFORE, {"cpu": BAD, "disk": WEAK})
    site.publish(LAST, {"cpu": FINE, "disk": FINE})

    def replayed(*options):
        rows = json.loads(bandwatch("alerts", "replay", "--format", "json", *options).stdout)
        return [(row["month"], row["action"], row["agent"], row["channels"]) for row in rows]

    closing = [(LAST, "resolve", "cpu", "pager, all"), (LAST, "resolve", "disk", "all")]
    assert replayed() == [
        (BEFORE, "trigger", "cpu", "pager, all"),
        (BEFORE, "trigger", "disk", "all"),
        *closing,
    ]
    assert replayed("--month", LAST) == closing
    assert hook.requests == []
    assert site.ledger.alerts().empty


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("test --channel pagr", 2, "No channel is named 'pagr'. There are: hook."),
        ("mute cpu --until 2020-01-01 --reason x", 2, "not in the future"),
        ("mute cpu --until soon --reason x", 2, "--until"),
        ("unmute cpu", 2, "'cpu' is not muted"),
        ("resolve", 2, "Say what to resolve"),
        ("resolve cpu", 2, "No open alert matches"),
        ("replay", 1, "no scored month"),
    ],
)
def test_a_mistake_gets_one_message(bandwatch, site, arguments, status, words):
    assert words in bandwatch("alerts", *arguments.split(), status=status).stderr


@pytest.mark.parametrize(
    ("channel", "words"),
    [
        ('kind = "slak"', "did you mean 'slack'?"),
        ('kind = "email"', "go through 'apprise'"),
        ('kind = "slack"', "needs a url"),
        ('kind = "webhook"\nurl = "127.0.0.1/s3cret"', "needs a url that starts with https://"),
        ('kind = "pagerduty"\nurl = "http://127.0.0.1:1"', "needs routing_key"),
        ('kind = "webhook"\nurl = "http://127.0.0.1:1"\nkinds = ["overconfidant"]', "'overconfident'"),
        ('kind = "webhook"\nurl = "http://127.0.0.1:1"\ntimeout = "5m"', "at most 30s"),
    ],
)
def test_a_wrong_channel_is_refused_before_anything_is_sent(bandwatch, channel, words):
    Path("bandwatch.toml").write_text(f'[[channels]]\nname = "it"\n{channel}')
    message = bandwatch("alerts", "test", status=2).stderr
    assert words in message
    assert "s3cret" not in message
