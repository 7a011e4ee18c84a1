"""Failed runs are told once, whatever is down."""

from pathlib import Path

import pytest

from pipelines.alerts.sending import report_failed_run, send_pending
from pipelines.common.errors import BandwatchError
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, Deployment, heard, webhook
from tests.support.http import Answer

FAILED = f"run_failed/{LAST}"


def test_a_failure_is_told_once_resolved_by_a_good_run_and_told_again_if_it_returns(hook):
    site = Deployment(channels=[webhook(hook)])
    for _ in range(2):
        report_failed_run(site.alerting, LAST, "Cannot read postgresql://me:hunter22@db/x", None)
    assert hook.events[0]["details"][0] == "Cannot read postgresql://me:***@db/x"
    assert heard(hook) == [("trigger", f"{FAILED}/1")]

    site.run(LAST, {"cpu": FINE})
    report_failed_run(site.alerting, LAST, "Again.", None)
    assert heard(hook) == [("resolve", f"{FAILED}/1"), ("trigger", f"{FAILED}/2")]


@pytest.mark.slow
def test_a_failed_backfill_is_recorded_and_wakes_nobody(hook):
    site = Deployment(channels=[webhook(hook)])
    report_failed_run(site.alerting, BEFORE, "No.", None)
    report_failed_run(site.alerting, LAST, "No.", False)
    assert site.states("run_failed") == {f"{BEFORE}/1": "recorded", f"{LAST}/1": "recorded"}
    site.run(BEFORE, {"cpu": FINE})
    assert site.states("run_failed") == {f"{BEFORE}/1": "resolved", f"{LAST}/1": "recorded"}
    assert heard(hook) == []


def test_a_later_good_month_leaves_the_failure_of_an_unscored_one_open(hook):
    site = Deployment(channels=[webhook(hook)])
    report_failed_run(site.alerting, BEFORE, "No.", True)
    site.run(LAST, {"cpu": FINE})
    assert site.states("run_failed") == {f"{BEFORE}/1": "open"}


def test_with_the_store_down_it_is_still_told_once_and_later_resolved(hook, dead_address):
    down = Deployment(channels=[webhook(hook)], results={"url": f"postgresql://me@{dead_address}/x"})
    mended = Deployment(channels=[webhook(hook)])
    hook.default = Answer(503)
    report_failed_run(down.alerting, LAST, "The store is down.", None)
    hook.default = Answer()
    heard(hook)
    with pytest.raises(BandwatchError, match="Cannot read the results store"):
        send_pending(down.alerting)
    for site in (down, mended):
        report_failed_run(site.alerting, LAST, "The store is down.", None)
    assert heard(hook) == [("trigger", f"outage/{FAILED}/1")]

    mended.run(LAST, {"cpu": FINE})
    assert heard(hook) == [("resolve", f"outage/{FAILED}/1")]


def test_it_is_told_even_when_nothing_can_be_written_beside_the_settings(hook):
    Path(".bandwatch").write_text("in the way")
    report_failed_run(Deployment(channels=[webhook(hook)]).alerting, LAST, "No room.", None)
    assert heard(hook) == [("trigger", f"outage/{FAILED}/1")]


@pytest.mark.slow
def test_a_dead_channel_is_reported_on_the_others_and_not_later_to_itself(hook, other_hook):
    hook.default = Answer(503)
    site = Deployment(channels=[webhook(hook, "pager"), webhook(other_hook, "chat", kinds=["run_failed"])])
    with pytest.raises(BandwatchError) as failure:
        site.run(LAST, {"cpu": BAD})
    report_failed_run(site.alerting, LAST, failure.value, None)
    assert other_hook.events[0]["summary"] == f"The run for {LAST} could not deliver its alerts"

    hook.default = Answer()
    heard(hook)
    site.alert(LAST)
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
    assert heard(other_hook) == [("trigger", f"{FAILED}/1"), ("resolve", f"{FAILED}/1")]


def test_a_corrupt_outage_ledger_holds_back_nothing_that_the_store_owes(hook):
    site = Deployment(channels=[webhook(hook)])
    site.publish(LAST, {"cpu": BAD})
    site.alerting.record_month(LAST, None)
    Path(".bandwatch/outage-alerts.db").write_text("garbage" * 600)
    with pytest.raises(BandwatchError, match="outage-alerts"):
        send_pending(site.alerting)
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]
