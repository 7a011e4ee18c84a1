"""At least once, per channel: dead channels, kills, runs at once, floods, and a real Alertmanager."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from pipelines.alerts.outbox import describe_failures
from pipelines.alerts.sending import send_pending
from pipelines.common.errors import BandwatchError
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, WEAK, Deployment, heard, webhook, write_settings
from tests.faults.driver import Command
from tests.support.alertmanager import EXPIRY_SECONDS, Alertmanager
from tests.support.environment import wait_until
from tests.support.http import Answer

CPU = f"overconfident/{LAST}/cpu/1"


def test_a_dead_channel_holds_up_no_other_and_loses_nothing(hook, other_hook):
    hook.default = Answer(hang=True)
    site = Deployment(channels=[webhook(hook, "dead", timeout="30s"), webhook(other_hook)])
    site.publish(LAST, {"cpu": BAD, "disk": BAD})
    with ThreadPoolExecutor() as threads:
        run = threads.submit(site.alert, LAST)
        wait_until(lambda: len(other_hook.requests) == 2 and hook.requests, "the live channel")
        assert not run.done()
        hook.default = Answer(503, "down")
        hook.released.set()
        with pytest.raises(BandwatchError, match="not delivered to dead: HTTP 503 down"):
            run.result()
    assert list(site.ledger.alerts()["delivery"]) == [
        "dead: pending (HTTP 503 down); hook: sent",
        "dead: pending; hook: sent",
    ]

    hook.default = Answer()
    heard(hook)
    assert describe_failures(send_pending(site.alerting)) is None
    assert heard(hook) == heard(other_hook) == [("trigger", CPU), ("trigger", f"overconfident/{LAST}/disk/1")]


@pytest.mark.slow
def test_a_backfill_is_not_failed_by_another_months_backlog(hook):
    hook.default = Answer(503)
    site = Deployment(channels=[webhook(hook)])
    with pytest.raises(BandwatchError):
        site.run(LAST, {"cpu": BAD})
    heard(hook)
    assert site.run(BEFORE, {"cpu": BAD}) == site.alert(LAST, notify=False) == 0
    assert heard(hook) == []


@pytest.mark.slow
def test_a_resolve_never_overtakes_its_trigger(hook):
    hook.script.extend([Answer(503)] * 3)
    site = Deployment(channels=[webhook(hook)])
    with pytest.raises(BandwatchError):
        site.run(LAST, {"cpu": BAD})
    heard(hook)
    site.run(LAST, {"cpu": FINE}, notify=False)
    send_pending(site.alerting)
    assert heard(hook) == [("trigger", CPU), ("resolve", CPU)]


def test_an_event_that_the_service_chokes_on_does_not_block_the_rest_for_good(hook):
    hook.script.extend([Answer(500)] * 6)
    site = Deployment(channels=[webhook(hook)])
    with pytest.raises(BandwatchError):
        site.run(LAST, {"cpu": BAD, "disk": BAD})
    send_pending(site.alerting)
    assert list(site.ledger.alerts()["delivery"]) == ["hook: pending (HTTP 500 ok)", "hook: sent"]


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.slow
def test_a_long_retry_after_is_remembered_instead_of_slept(hook, as_date):
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    hook.script.append(Answer(429, headers={"Retry-After": later if as_date else "1800"}))
    site = Deployment(channels=[webhook(hook)])
    with pytest.raises(BandwatchError, match="HTTP 429"):
        site.run(LAST, {"cpu": BAD})
    assert "asked for a pause" in describe_failures(send_pending(site.alerting))
    assert len(hook.requests) == 1


@pytest.mark.slow
def test_a_refusal_fails_the_month_until_the_address_is_mended(hook, other_hook):
    hook.script.append(Answer(404, "channel_not_found"))
    site = Deployment(channels=[webhook(hook)])
    with pytest.raises(BandwatchError, match="HTTP 404 channel_not_found"):
        site.run(LAST, {"cpu": BAD, "disk": BAD})
    with pytest.raises(BandwatchError, match="refused one earlier"):
        site.alert(LAST)
    assert [event["agent"] for event in hook.events] == ["cpu", "disk"]

    site.with_channel(url=other_hook.url).alert(LAST)
    assert heard(other_hook) == [("trigger", CPU)]


@pytest.mark.slow
def test_a_run_killed_between_sending_and_recording_repeats_the_same_key(database_url, hook):
    hook.script.append(Answer(hang=True))
    site = write_settings(Deployment(channels=[webhook(hook, timeout="30s")], results={"url": database_url}))
    site.publish(LAST, {"cpu": BAD})
    site.alerting.record_month(LAST, None)
    sending = Command(".", ["alerts", "send"], [])
    try:
        sending.until(lambda: hook.requests, "the alert")
    finally:
        sending.kill()

    assert site.alert(LAST) == 1
    assert heard(hook) == [("trigger", CPU), ("trigger", CPU)]


@pytest.mark.slow
def test_runs_at_once_send_once(database_url, hook):
    # The first try fails, so the others arrive while the event is still owed.
    hook.script.append(Answer(429, headers={"Retry-After": "0.5"}))
    values = {"channels": [webhook(hook)], "results": {"url": database_url}}
    Deployment(**values).publish(LAST, {"cpu": BAD})
    with ThreadPoolExecutor() as threads:
        sent = list(threads.map(lambda _: Deployment(**values).alert(LAST), range(3)))
    assert sorted(sent) == [0, 0, 1]
    assert heard(hook) == [("trigger", CPU), ("trigger", CPU)]


@pytest.mark.slow
def test_chat_gets_each_page_by_itself_and_all_warnings_at_once(hook, other_hook):
    site = Deployment(channels=[webhook(hook, kind="slack"), webhook(other_hook, "each")])
    covered = {f"agent-{number:02}": BAD if number >= 27 else WEAK for number in range(30)}
    site.run(LAST, covered | {"agent-20": WEAK - 1})

    *pages, message = hook.events
    assert [page["text"].split(" was")[0] for page in pages] == [
        f"[prod] CRITICAL: agent-{n}" for n in (27, 28, 29)
    ]
    lines = text_of(message)
    assert lines[:2] == ["[prod] WARNING: 27 new warnings", "New:"]
    assert lines[2].startswith("• agent-20 was overconfident")
    assert lines[-1].startswith("… and 15 more")
    assert len(other_hook.requests) == 30
    assert set(site.ledger.alerts()["delivery"]) == {"each: sent; hook: sent"}


def text_of(message):
    return "\n".join(block["text"]["text"] for block in message["blocks"][:-1]).splitlines()


@pytest.mark.slow
def test_chat_hears_what_is_new_then_what_goes_on_and_nothing_of_a_month_without_news(hook):
    site = Deployment(channels=[webhook(hook, kind="slack")], alerts={"digest_above": 1})
    months = [(BAD, BAD, FINE, FINE)] * 2 + [(BAD, BAD, WEAK, FINE), (FINE, BAD, FINE, WEAK)]
    for number, covered in enumerate(months, 1):
        site.run(f"2026-0{number}", dict(zip("abcd", covered, strict=True)), notify=True)
    assert [message["text"].split(" in 2026")[0] for message in hook.events] == [
        "[prod] CRITICAL: 2 new critical alerts",
        "[prod] WARNING: 1 new warning, 2 going on",
        "[prod] WARNING: 1 new warning, 1 going on, 1 over",
        "[prod] RESOLVED: a was overconfident",
    ]
    _, *lines = text_of(hook.events[2])
    assert lines.pop(2).startswith("→ ")
    assert lines == [
        "New:",
        "• d was overconfident in 2026-04: promised 90%, covered 84%",
        "Goes on:",
        "• b was overconfident in 2026-04: promised 90%, covered 40% (critical since 2026-01)",
        "Over:",
        "• c was overconfident in 2026-03: promised 90%, covered 84% (Recovered in 2026-04)",
    ]


def test_a_dead_heartbeat_is_a_warning_without_its_url(hook):
    hook.default = Answer(404, "no check /hook/s3cret-uuid")
    site = Deployment(alerts={"heartbeat_url": f"{hook.url}/s3cret-uuid"})
    site.run(LAST, {"cpu": FINE})
    [warning] = site.warnings
    assert "heartbeat was not delivered: HTTP 404" in warning
    assert "s3cret" not in warning


@pytest.mark.slow
def test_in_alertmanager_an_alert_fires_outlives_expiry_and_a_restart_and_resolves(tmp_path):
    server = Alertmanager(tmp_path)
    channel = {"name": "am", "kind": "alertmanager", "url": server.url, "kinds": ["overconfident"]}
    site = Deployment(channels=[channel])
    with server:
        site.run(LAST, {"cpu 預測": BAD})
        time.sleep(EXPIRY_SECONDS + 0.2)
        [first] = server.firing()
        assert first["labels"].items() >= {"agent": "cpu 預測", "severity": "critical", "month": LAST}.items()
    with server:
        assert server.firing() == []
        send_pending(site.alerting)
        [again] = server.firing()
        assert (again["fingerprint"], again["startsAt"]) == (first["fingerprint"], first["startsAt"])
        assert again["endsAt"] > first["endsAt"]

        site.run(LAST, {"cpu 預測": FINE})
        send_pending(site.alerting)
        assert server.firing() == []
