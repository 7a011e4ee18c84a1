"""An alert's history, and mutes for a team or a series."""

import json
from datetime import date

import pytest

from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.alerts.transitions import Cause, Change
from pipelines.common.alert import Finding
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Mute, find_mute
from scoring.schema.scope import MAIN
from tests.alerts.deployment import BAD, FINE, LAST, Deployment, webhook, write_settings
from tests.pages.months import section, text

STORAGE, WEB = {"team": "storage"}, {"team": "web"}
DISK, API = {"name": "disk", "labels": STORAGE, "line": "."}, {"name": "api", "labels": WEB, "line": "."}


def finding(*series, agent="cpu", kind="overconfident", **fields):
    return Finding(
        month=LAST, kind=kind, agent=agent, severity="warning", summary="s", series=[*series], **fields
    )


def mute(agent="", **target):
    return Mute(agent, date.max, "migration", **target)


@pytest.mark.parametrize(
    ("mutes", "found", "is_muted"),
    [
        ([mute(team="storage")], finding(DISK), True),
        ([mute(team="team=storage")], finding(DISK), True),
        ([mute(team="Ops")], finding(DISK, part="owner=Ops"), True),
        ([mute(series="disk")], finding(DISK, agent=None, kind="demand_shift"), True),
        ([mute(team="storage")], finding(*[DISK] * 10, labels=STORAGE), True),
        ([mute(team="storage"), mute(series="api")], finding(DISK, API), True),
        ([mute(team="storage")], finding(DISK, API), False),
        ([mute(team="storage")], finding(), False),
        ([mute("net", team="storage")], finding(DISK), False),
        ([mute(team="storage")], finding(*[DISK] * 10), False),
        (
            [mute(team="storage")],
            finding(DISK, API, labels=STORAGE, group="storage", figures=[{"group": "web"}]),
            False,
        ),
        ([mute(series="disk")], finding(DISK, agent=None, kind="data_quality"), False),
    ],
)
def test_a_mute_holds_back_only_what_is_about_nothing_else(mutes, found, is_muted):
    assert bool(find_mute(mutes, found)) == is_muted


def test_an_alert_for_two_teams_skips_the_channel_of_the_one_that_is_muted():
    teams = {"storage": STORAGE, "web": WEB, "all": {}}
    channels = [
        ChannelSettings(name=name, kind="webhook", url="http://127.0.0.1/unused", labels=labels)
        for name, labels in teams.items()
    ]
    known, found = KnownAlerts("prod", channels, [mute(team="storage")]), finding(DISK, API)
    run_stages([Change(known.new_alert(found), Cause.FOUND, finding=found)], known)
    assert [delivery.channel for delivery in known.deliveries] == ["web", "all"]


@pytest.mark.slow
def test_the_history_tells_who_muted_and_resolved_and_what_was_retracted(bandwatch, hook):
    site = write_settings(Deployment(channels=[webhook(hook)]))
    terms = ["--until", "2199-01-01", "--reason", "moving racks", "--author", "ada"]
    assert "Check the spelling" in bandwatch("alerts", "mute", "--team", "nobody", *terms).stderr
    bandwatch("alerts", "mute", "--series", "web", *terms)
    site.run(LAST, {"cpu": BAD, "disk": BAD})
    assert hook.events == []
    assert (
        "Muted: the series web, until 2199-01-01 by ada: moving racks" in bandwatch("show", "alerts").stdout
    )

    bandwatch("alerts", "unmute", "--series", "web")
    bandwatch("alerts", "resolve", "cpu", "--reason", "bad meter", "--author", "grace")
    site.run(LAST, {"cpu": BAD, "disk": FINE})
    rows = json.loads(bandwatch("show", "alerts", "--format", "json").stdout)
    [alert] = [row for row in rows if row["agent"] == "cpu"]
    steps = [line.partition(" UTC ")[2] for line in alert["history"].splitlines()]
    assert steps == [
        "Muted until 2199-01-01 by ada: moving racks",
        f"Raised: {alert['summary']}",
        "Sent to hook.",
        "Resolved by hand by grace: bad meter",
        "Its resolve was sent to hook.",
    ]
    pages = site.monitor.site()
    past, retraction = text(section(pages.alerts(), "past")), f"Retracted: {LAST} was scored again"
    assert all(step in past for step in [*steps, retraction])
    assert retraction in text(section(pages.agent(LAST, "disk", MAIN), "alerts"))
