"""Nobody is told "resolved" unless the fault is mended or they get the alert that replaces it."""

import numpy as np
import pandas as pd
import pytest
import requests

from pipelines.common.errors import BandwatchError
from pipelines.common.months import add_months
from tests.alerts.deployment import BEFORE, LAST, Deployment, begin_with, webhook, write_settings
from tests.alerts.test_early_warnings import Watched, day, days, rows
from tests.review import fleet
from tests.support.http import Answer

pytestmark = pytest.mark.slow


def heard(receiver, kinds=("overconfident", "early_warning")):
    """Since the last call."""
    events = [(one["action"], one["kind"], one["month"]) for one in receiver.events if one["kind"] in kinds]
    receiver.requests.clear()
    return events


def month_of(month, **covered_pct):
    """For each series, a 90% band that covers so many of 100 periods."""
    hours = np.arange(100)
    periods = pd.date_range(f"{month}-02", periods=100, freq="6h", tz="UTC")
    band = {"agent": "cpu", "period": periods, "target_pct": 90, "low": 10, "high": 20}
    return pd.concat(
        pd.DataFrame(band).assign(series=name, actual=np.where(hours * 37 % 100 < pct, 11, 31) + hours % 7)
        for name, pct in covered_pct.items()
    )


def run(site, month, **covered_pct):
    both = month_of(month, **covered_pct)
    fleet.run(site, month, both, both)


def test_a_warning_stays_open_for_a_team_that_is_not_sent_the_months_alert(hook, other_hook):
    site = Watched(
        channels=[webhook(hook, series=["db"]), webhook(other_hook, "early", kinds=["early_warning"])]
    )
    first, seen = day(1, BEFORE), day(14)
    broken = {"db": days(1, 14), "web": pd.date_range(day(10, BEFORE), seen).date}
    site.load(*(rows(first, seen, when, name) for name, when in broken.items()))
    site.look(seen)
    assert heard(hook) == heard(other_hook) == [("trigger", "early_warning", LAST)]

    site.score(BEFORE, notify=True)
    site.look(seen)
    assert heard(hook) == heard(other_hook) == []

    site.load(*(rows(first, seen, series=name) for name in broken))
    site.score(BEFORE, notify=True)
    site.look(seen)
    assert heard(hook) == heard(other_hook) == [("resolve", "early_warning", LAST)]


def test_a_page_is_not_resolved_by_a_warning_that_the_pager_is_not_sent(hook):
    site, month = Deployment(channels=[webhook(hook, min_severity="critical")]), add_months(LAST, -4)
    run(site, month, web=40)
    assert heard(hook) == [("trigger", "overconfident", month)]
    run(site, BEFORE, web=84)
    assert heard(hook) == []
    assert site.ledger.alerts()[["state", "first_month", "month"]].to_numpy().tolist() == [
        ["open", month, BEFORE]
    ]
    run(site, LAST, web=90)
    assert heard(hook) == [("resolve", "overconfident", month)]


@pytest.mark.parametrize(
    ("others_pct", "later", "told"),
    [(30, {}, []), (90, {}, []), (30, {"db": 92}, [("resolve", "overconfident", BEFORE)])],
    ids=["the next alert omits it", "a recovery leaves it out", "it recovers"],
)
def test_a_team_is_told_only_of_its_own_recovery(hook, others_pct, later, told):
    site, others = (
        Deployment(channels=[webhook(hook, series=["db"])]),
        [f"web{number}" for number in range(10)],
    )
    run(site, BEFORE, db=50, **dict.fromkeys(others, 30))
    assert heard(hook) == [("trigger", "overconfident", BEFORE)]
    run(site, LAST, **dict.fromkeys(others, others_pct), **later)
    assert heard(hook) == told


@pytest.fixture
def warned(hook):
    site = write_settings(Deployment(channels=[webhook(hook)]))
    begin_with("a warning for web", lambda: run(site, BEFORE, web=84))
    heard(hook)
    return site


def test_a_resolve_waits_for_the_alert_that_replaces_it(warned, bandwatch, hook):
    hook.script.append(Answer(400))
    with pytest.raises(BandwatchError):
        run(warned, LAST, web=40)
    assert heard(hook) == [("trigger", "overconfident", LAST)]
    bandwatch("alerts", "send", "--refused")
    assert heard(hook) == [("trigger", "overconfident", LAST), ("resolve", "overconfident", BEFORE)]


@pytest.mark.parametrize(("series", "resolves"), [("db", 0), ("web", 1)])
def test_what_a_mute_held_back_stands_for_all_of_the_alert_that_it_replaces(
    warned, bandwatch, hook, series, resolves
):
    bandwatch("alerts", "mute", "cpu", "--until", "2199-01-01", "--reason", "retraining")
    run(warned, LAST, **{series: 40})
    assert heard(hook) == []
    bandwatch("alerts", "unmute", "cpu")
    assert heard(hook) == [("trigger", "overconfident", LAST), ("resolve", "overconfident", BEFORE)]
    run(warned, LAST, **{series: 90})
    assert heard(hook) == [("resolve", "overconfident", LAST)] * resolves


# Each service's URL, the fields of its incident and its action, and the actions that open and close one.
PAGERS = [
    ("pagerduty://routing@token", "dedup_key", "event_action", ["trigger", "resolve"]),
    ("pagertree://int_abcdefghijk", "id", "event_type", ["create", "resolve"]),
    ("signl4://secret", "X-S4-ExternalID", "X-S4-Status", [None, "resolved"]),
    ("splunk://routing@token", "entity_id", "message_type", ["CRITICAL", "RECOVERY"]),
]


def test_through_apprise_a_resolve_closes_its_own_incident(bandwatch, hook, monkeypatch):
    # Apprise has no setting for these services' addresses, so every request is turned to the loopback hook.
    request = requests.Session.request
    monkeypatch.setattr(
        requests.Session, "request", lambda self, method, url, **more: request(self, method, hook.url, **more)
    )
    channels = [{"name": incident, "kind": "apprise", "url": url} for url, incident, *_ in PAGERS]
    run(write_settings(Deployment(channels=channels)), LAST, web=40)
    bandwatch("alerts", "resolve", "cpu")
    assert len(hook.events) == 2 * len(PAGERS)
    for _, incident, action, actions in PAGERS:
        sent = [(event[incident], event.get(action)) for event in hook.events if incident in event]
        assert sent == [(f"prod/overconfident/{LAST}/cpu/1", one) for one in actions]
