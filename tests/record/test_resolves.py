"""Nobody is told "resolved" unless the fault is mended or they get the alert that replaces it."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import tomlkit

from pipelines.common.months import add_months, last_complete_month
from tests.record.test_watch_evidence import ago, between, load, rows
from tests.support.http import Answer

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_dagster")]
LAST = last_complete_month("UTC")
BEFORE, EARLIER = add_months(LAST, -1), add_months(LAST, -2)


def configure(*channels, **settings):
    Path("bandwatch.toml").write_text(tomlkit.dumps({"channels": list(channels), **settings}))


def webhook(receiver, name, **filters):
    return {"name": name, "kind": "webhook", "url": receiver.url, **filters}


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


def run(bandwatch, month, status=0, **covered_pct):
    load(bandwatch, month_of(month, **covered_pct))
    bandwatch("run", "--month", month, "--notify", status=status)


@pytest.mark.parametrize("filters", [{"series": ["db"]}, {"kinds": ["early_warning"]}], ids=str)
def test_a_warning_stays_open_for_a_team_that_is_not_sent_the_months_alert(bandwatch, hook, filters):
    # Whatever today is, `settle` can put the watch on a 10th or a 14th.
    wait = next(days for days in range(28) if ago(days + 1).day in (10, 14))
    seen = ago(wait + 1)
    month, before = f"{seen:%Y-%m}", add_months(f"{seen:%Y-%m}", -1)
    start = date.fromisoformat(f"{before}-01")
    configure(webhook(hook, "team", **filters), watch={"settle": f"{wait}d"})
    broken = {"db": between(seen.replace(day=1), seen), "web": between(start + timedelta(days=9), seen)}
    load(bandwatch, *(rows(start, seen, days, name) for name, days in broken.items()))
    bandwatch("watch")
    assert heard(hook) == [("trigger", "early_warning", month)]

    bandwatch("run", "--month", before, "--notify")
    bandwatch("watch")
    assert heard(hook) == []

    load(bandwatch, *(rows(start, seen, series=name) for name in broken))
    bandwatch("run", "--month", before, "--notify")
    bandwatch("watch")
    assert heard(hook) == [("resolve", "early_warning", month)]


def test_a_page_is_not_resolved_by_a_warning_that_the_pager_is_not_sent(bandwatch, hook):
    configure(webhook(hook, "pager", min_severity="critical"))
    month = add_months(EARLIER, -2)
    run(bandwatch, month, web=40)
    assert heard(hook) == [("trigger", "overconfident", month)]
    run(bandwatch, BEFORE, web=84)
    assert heard(hook) == []
    alerts = json.loads(bandwatch("show", "alerts", "--all", "--format", "json").stdout)
    assert [(one["state"], one["first_month"], one["month"]) for one in alerts] == [("open", month, BEFORE)]
    run(bandwatch, LAST, web=90)
    assert heard(hook) == [("resolve", "overconfident", month)]


@pytest.mark.parametrize(("later", "told"), [({}, []), ({"db": 92}, [("resolve", "overconfident", BEFORE)])])
def test_a_team_that_the_next_alert_omits_is_told_only_of_its_own_recovery(bandwatch, hook, later, told):
    configure(webhook(hook, "team", series=["db"]))
    others = {f"web{number}": 30 for number in range(10)}
    run(bandwatch, BEFORE, db=50, **others)
    assert heard(hook) == [("trigger", "overconfident", BEFORE)]
    run(bandwatch, LAST, **others, **later)
    assert heard(hook) == told


def test_a_team_is_not_told_of_a_recovery_that_leaves_its_series_out(bandwatch, hook):
    configure(webhook(hook, "team", series=["db"]))
    others = [f"web{number}" for number in range(10)]
    run(bandwatch, BEFORE, db=50, **dict.fromkeys(others, 30))
    assert heard(hook) == [("trigger", "overconfident", BEFORE)]
    run(bandwatch, LAST, **dict.fromkeys(others, 90))
    assert heard(hook) == []


def test_a_resolve_waits_for_the_alert_that_replaces_it(bandwatch, hook):
    configure(webhook(hook, "all"))
    run(bandwatch, BEFORE, web=84)
    heard(hook)
    hook.script.append(Answer(400))
    run(bandwatch, LAST, status=1, web=40)
    assert heard(hook) == [("trigger", "overconfident", LAST)]
    bandwatch("alerts", "send", "--refused")
    assert heard(hook) == [("trigger", "overconfident", LAST), ("resolve", "overconfident", BEFORE)]


@pytest.mark.parametrize(("series", "resolves"), [("db", 0), ("web", 1)])
def test_what_a_mute_held_back_stands_for_all_of_the_alert_that_it_replaces(
    bandwatch, hook, series, resolves
):
    configure(webhook(hook, "all"))
    run(bandwatch, BEFORE, web=84)
    heard(hook)
    bandwatch("alerts", "mute", "cpu", "--until", "2199-01-01", "--reason", "retraining")
    run(bandwatch, LAST, **{series: 40})
    assert heard(hook) == []
    bandwatch("alerts", "unmute", "cpu")
    assert heard(hook) == [("trigger", "overconfident", LAST), ("resolve", "overconfident", BEFORE)]
    run(bandwatch, LAST, **{series: 90})
    assert heard(hook) == [("resolve", "overconfident", LAST)] * resolves


@pytest.mark.parametrize(
    ("url", "incident", "action", "actions"),
    [
        ("pagerduty://routing@token", "dedup_key", "event_action", ["trigger", "resolve"]),
        ("pagertree://int_abcdefghijk", "id", "event_type", ["create", "resolve"]),
        ("signl4://secret", "X-S4-ExternalID", "X-S4-Status", [None, "resolved"]),
        ("splunk://routing@token", "entity_id", "message_type", ["CRITICAL", "RECOVERY"]),
    ],
)
def test_through_apprise_a_resolve_closes_its_own_incident(
    bandwatch, hook, monkeypatch, url, incident, action, actions
):
    # Apprise has no setting for these services' addresses, so every request is turned to the loopback hook.
    request = requests.Session.request
    monkeypatch.setattr(
        requests.Session, "request", lambda self, method, url, **more: request(self, method, hook.url, **more)
    )
    configure({"name": "pager", "kind": "apprise", "url": url})
    run(bandwatch, LAST, web=40)
    bandwatch("alerts", "resolve", "cpu")
    key = f"bandwatch/overconfident/{LAST}/cpu/1"
    assert [(event[incident], event.get(action)) for event in hook.events] == [(key, one) for one in actions]
