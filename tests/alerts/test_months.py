"""From scored months to what a webhook hears."""

from datetime import date

import pytest

from pipelines.alerts.sending import send_pending
from pipelines.common.errors import BandwatchError
from pipelines.store.alert_records import Mute
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, WEAK, Deployment, heard, webhook


@pytest.fixture
def site(hook):
    return Deployment(channels=[webhook(hook, kinds=["overconfident"])])


@pytest.mark.slow
def test_the_alert_says_what_broke_and_what_to_do(hook):
    agents = [{"name": "c*", "owner": "capacity", "runbook": "https://wiki.example.com/cpu"}, {"name": "*"}]
    site = Deployment(channels=[webhook(hook)], agents=agents, ui_url="https://bw.example.com/")
    site.run(LAST, {"cpu": BAD, "disk": FINE})

    [event] = hook.events
    [figures] = event.pop("figures")
    details = event.pop("details")
    assert event == {
        "action": "trigger",
        "key": f"prod/overconfident/{LAST}/cpu/1",
        "deployment": "prod",
        "kind": "overconfident",
        "agent": "cpu",
        "month": LAST,
        "severity": "critical",
        "state": "open",
        "summary": f"cpu was overconfident in {LAST}: promised 90%, covered 40%",
        "link": f"https://bw.example.com/assets/scorecards?view=partitions&partition={LAST}",
        "ui_link": f"https://bw.example.com/assets/scorecards?view=partitions&partition={LAST}",
        "owner": "capacity",
        "runbook": "https://wiki.example.com/cpu",
        "lead": None,
        "group": None,
        "series": ["web"],
        "labels": {},
    }
    assert figures["coverage_lower"] < 0.4 < figures["coverage_upper"] < 0.9
    # Demand of 10 lies a whole width above [5, 7.5], and as far below [12.5, 15].
    assert details == [
        "Raise the top of the 90% band by 101% of its width (about 5.55), "
        "which would have covered about 95%.",
        "Of 100 periods, demand was above the band in 55 and below it in 5.",
        "The worst series is web: promised 90%, covered 40% of 100 periods, short by up to 2.5 (138 in all).",
        "The gap is too large to be chance.",
        "Owner: capacity",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_year_in_the_life_of_an_alert(database_url, hook):
    site = Deployment(channels=[webhook(hook, kinds=["overconfident"])], results={"url": database_url})
    steps = [
        ("2026-01", WEAK, True, [("trigger", "2026-01/cpu/1")]),
        ("2026-01", WEAK, True, []),
        ("2026-01", BAD, None, [("trigger", "2026-01/cpu/2"), ("resolve", "2026-01/cpu/1")]),
        ("2026-02", BAD, True, []),
        ("2026-01", BAD, True, []),
        ("2026-03", None, True, []),
        ("2026-04", FINE, None, []),
        ("2026-04", FINE, True, [("resolve", "2026-01/cpu/2")]),
        ("2026-05", BAD, True, [("trigger", "2026-05/cpu/1")]),
        ("2026-05", FINE, False, [("resolve", "2026-05/cpu/1")]),
        ("2026-05", BAD, None, []),
    ]
    for month, covered, notify, expected in steps:
        site.run(month, {"cpu": covered}, notify)
        assert heard(hook) == [(action, f"overconfident/{key}") for action, key in expected], (month, covered)
    assert site.states() == {
        "2026-01/cpu/1": "superseded",
        "2026-01/cpu/2": "resolved",
        "2026-05/cpu/1": "retracted",
        "2026-05/cpu/2": "recorded",
    }
    listed = site.ledger.alerts(["2026-05"], "cpu").query("kind == 'overconfident'")
    assert list(listed["delivery"]) == ["not sent: the run did not notify", "hook: sent, resolve sent"]


@pytest.mark.slow
def test_a_channel_added_later_gets_what_still_stands(site, hook):
    unheard = Deployment()
    unheard.run(LAST, {"cpu": BAD})
    assert list(unheard.ledger.alerts()["delivery"]) == ["not sent: no channel takes it"]
    site.alert(LAST, notify=False)
    assert heard(hook) == []
    site.alert(LAST)
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]


@pytest.mark.slow
def test_channels_are_narrowed_by_agent_and_severity(hook, other_hook):
    channels = [webhook(hook, min_severity="critical"), webhook(other_hook, "team", agents=["gpu[1]*"])]
    Deployment(channels=channels).run(LAST, {"cpu": BAD, "gpu[1]-a": WEAK, "gpu1": WEAK, "broken": None})
    assert [event["agent"] for event in hook.events] == ["cpu"]
    assert [(event["kind"], event["agent"]) for event in other_hook.events] == [
        ("data_quality", None),
        ("overconfident", "gpu[1]-a"),
    ]


@pytest.mark.slow
def test_probabilities_share_the_agents_one_alert_and_its_lifecycle(site, hook):
    site.publish(BEFORE, {"both": WEAK}, said=0.99)
    site.alert(BEFORE, notify=True)
    [event] = hook.events
    assert event["severity"] == "critical"
    assert event["summary"].endswith("its probabilities were too extreme over 200 events")
    assert "It also failed with its 90% band." in event["details"]

    site.publish(LAST, {"both": FINE}, said=0.6)
    site.alert(LAST)
    assert site.states() == {f"{BEFORE}/both/1": "resolved"}


@pytest.mark.slow
def test_an_agent_that_stops_is_told_once_even_if_it_stopped_unheard(hook):
    site = Deployment(channels=[webhook(hook)])
    site.run("2026-01", {"cpu": FINE, "disk": FINE})
    site.run("2026-02", {"cpu": FINE})
    site.run("2026-03", {"cpu": FINE}, notify=True)
    assert hook.events[0]["details"][1] == "Its last were for 2026-01."
    assert heard(hook) == [("trigger", "agent_stopped/2026-03/disk/1")]
    site.run("2026-04", {"cpu": FINE}, notify=True)
    assert heard(hook) == []
    site.run("2026-05", {"cpu": FINE, "disk": FINE}, notify=True)
    assert heard(hook) == [("resolve", "agent_stopped/2026-03/disk/1")]


@pytest.mark.slow
def test_an_agent_whose_bands_stop_is_noticed_although_its_probabilities_go_on(hook):
    site = Deployment(channels=[webhook(hook)])
    site.publish(BEFORE, {"both": FINE})
    site.publish(LAST, {}, said=0.6)
    site.alert(LAST)
    assert [event["summary"] for event in hook.events] == [f"both stopped forecasting: no bands for {LAST}"]


@pytest.mark.slow
def test_an_empty_month_is_one_critical_alert_and_no_heartbeat(hook, other_hook):
    site = Deployment(channels=[webhook(hook)], alerts={"heartbeat_url": other_hook.url})
    site.run(BEFORE, {"cpu": BAD, "disk": FINE}, notify=True)
    assert [request.method for request in other_hook.requests] == ["GET"]
    heard(hook)

    site.run(LAST, {})
    assert hook.events[0]["severity"] == "critical"
    assert heard(hook) == [("trigger", f"data_quality/{LAST}/1")]
    site.alert(BEFORE)
    assert len(other_hook.requests) == 1

    site.run(LAST, {"cpu": FINE, "disk": FINE})
    assert set(heard(hook)) == {
        ("resolve", f"data_quality/{LAST}/1"),
        ("resolve", f"overconfident/{BEFORE}/cpu/1"),
    }
    assert len(other_hook.requests) == 2


def test_a_mute_holds_an_alert_until_it_runs_out(site, hook):
    site.store.migrate()
    site.ledger.mute(Mute("cpu", date(2199, 1, 1), "retraining"))
    site.run(LAST, {"cpu": BAD})
    send_pending(site.alerting)
    assert heard(hook) == []
    assert list(site.ledger.alerts()["delivery"]) == ["not sent: muted until 2199-01-01 (retraining)"]

    site.ledger.mute(Mute("cpu", date(2020, 1, 1), "retraining"))
    send_pending(site.alerting)
    assert heard(hook) == [("trigger", f"overconfident/{LAST}/cpu/1")]


def test_a_month_that_was_never_scored_is_refused(site):
    with pytest.raises(BandwatchError, match=f"{LAST} has not been scored"):
        site.alert(LAST)
