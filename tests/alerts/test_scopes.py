"""Leads, groups and hot spots: one fault is one page, and each team hears of its own series alone."""

import json

import pandas as pd
import pytest

from tests.alerts.deployment import Deployment, heard, webhook
from tests.review.fleet import NOVEMBER, OCTOBER, bands, demand
from tests.support.alertmanager import Alertmanager
from tests.support.environment import wait_until

TEAMS = ["storage", "compute", "network", "search", "billing"]
SERIES = [f"{team}-{number}" for team in TEAMS for number in range(5)]
ENTRIES = [
    {
        "name": f"{team}-*",
        "labels": {"team": team},
        "owner": f"{team} crew",
        "runbook": f"https://wiki.example/{team}",
    }
    for team in TEAMS
]
SCOPED = {"leads": ["7d", "28d"], "group_by": ["team"]}


def score(site, month, failing=(), at=(1, 7, 28), leads=(1, 7, 28), spoil=lambda rows: rows):
    actuals = demand(month, SERIES)
    issues = [
        bands(actuals, failing=failing if days in at else ()).assign(
            issued_at=actuals["period"] - pd.Timedelta(days=days)
        )
        for days in leads
    ]
    site.score(month, True, forecast_bands=spoil(pd.concat(issues)), realised_demand=actuals)


def dead(*series):
    """Demand is far above every band of these series."""
    return lambda rows: rows.assign(
        **{side: rows[side].mask(rows["series"].isin(series), at) for side, at in (("low", 10), ("high", 20))}
    )


def names_in(event):
    return {name for name in SERIES if name in json.dumps(event)}


@pytest.mark.slow
def test_three_leads_and_five_teams_are_one_message_and_each_team_gets_its_own(hook, other_hook):
    channels = [webhook(hook), webhook(other_hook, "storage", labels={"team": "storage"})]
    site = Deployment(channels=channels, scoring=SCOPED, series=ENTRIES)
    score(site, OCTOBER, failing=SERIES)

    [whole], [own] = hook.events, other_hook.events
    assert (whole["key"], whole["group"], whole["labels"]) == (
        f"prod/overconfident/{OCTOBER}/cpu/1",
        None,
        {},
    )
    assert {(each["lead"], each["group"]) for each in whole["figures"]} == {
        (lead, group) for lead in (None, "7d", "28d") for group in (None, *TEAMS)
    }
    assert all(name in whole["details"][4] for name in ("It also failed at", "7d", "28d", *TEAMS))
    assert len(whole["details"]) == 5
    assert (own["group"], own["labels"], own["owner"]) == ("storage", {"team": "storage"}, "storage crew")
    assert (own["severity"], own["runbook"]) == ("critical", "https://wiki.example/storage")
    assert own["link"].endswith(f"/team?month={own['month']}&name=storage&by=team")
    assert names_in(own) == set(own["series"]) == set(SERIES[:5])

    keys = [whole["key"], own["key"]]
    heard(hook), heard(other_hook)
    score(site, NOVEMBER)
    assert [[(e["action"], e["key"]) for e in each.events] for each in (hook, other_hook)] == [
        [("resolve", key)] for key in keys
    ]


@pytest.mark.slow
def test_an_agent_that_fails_only_far_ahead_is_told_with_that_lead_and_recovers_only_there(hook):
    site = Deployment(channels=[webhook(hook)], scoring={"leads": ["28d"]})
    score(site, OCTOBER, failing=SERIES, at=[28], leads=[1, 28])
    [event] = hook.events
    assert event["summary"] == f"cpu was overconfident in {OCTOBER} at 28d: promised 90%, covered 40%"
    assert event["lead"] == "28d"
    assert (
        "Judged on the latest bands issued at least 28d ahead: typically 28 days ahead." in event["details"]
    )
    assert site.monitor.review(OCTOBER).agents[0].status.label == "overconfident"

    heard(hook)
    score(site, NOVEMBER, leads=[1])
    assert [event["summary"] for event in hook.events] == [
        f"cpu stopped forecasting: no bands 28d ahead for {NOVEMBER}"
    ]
    assert site.states() == {f"{OCTOBER}/cpu/1": "open"}


@pytest.mark.slow
def test_a_dead_series_is_a_hot_spot_for_its_owner(hook, other_hook):
    channels = [webhook(hook), webhook(other_hook, "storage", series=["storage-*"])]
    site = Deployment(channels=channels, series=ENTRIES, scoring={"tolerance_pct": 12})
    score(site, OCTOBER, leads=[1], spoil=dead("storage-1", "storage-3", "search-0"))
    assert {(e["kind"], e["owner"], *sorted(e["series"])) for e in hook.events} == {
        ("hot_spot", "storage crew", "storage-1", "storage-3"),
        ("hot_spot", "search crew", "search-0"),
    }
    [own] = other_hook.events
    assert names_in(own) == {"storage-1", "storage-3"}
    assert own["labels"] == {"team": "storage"}

    heard(hook)
    score(site, NOVEMBER, leads=[1], spoil=lambda rows: rows[rows["series"] != "search-0"])
    assert [(event["action"], event["owner"]) for event in hook.events] == [("resolve", "storage crew")]


@pytest.mark.slow
def test_without_groups_a_team_hears_only_of_its_own_series(hook, other_hook):
    channels = [
        webhook(hook, labels={"team": "storage"}),
        webhook(other_hook, "calm", labels={"team": "billing"}),
    ]
    site = Deployment(channels=channels, series=ENTRIES)
    score(site, OCTOBER, leads=[1], spoil=dead("storage-2", *SERIES[5:20]))
    [event] = hook.events
    assert (event["kind"], names_in(event)) == ("overconfident", {"storage-2"})
    assert event["details"][1].startswith("storage-2: promised 90%, covered 0% of 31 periods")
    assert other_hook.events == []

    heard(hook)
    site.score(NOVEMBER, True)
    assert [event["summary"] for event in other_hook.events] == [f"Nothing was scored for {NOVEMBER}"]


@pytest.mark.slow
def test_a_real_alertmanager_routes_a_teams_alert_to_its_receiver(tmp_path, hook, other_hook):
    routing = {
        "route": {
            "receiver": "everyone",
            "group_by": ["..."],
            "group_wait": "0s",
            "routes": [{"receiver": "storage", "matchers": ['team="storage"']}],
        },
        "receivers": [
            {"name": name, "webhook_configs": [{"url": receiver.url}]}
            for name, receiver in (("everyone", hook), ("storage", other_hook))
        ],
    }
    with Alertmanager(tmp_path, json.dumps(routing)) as server:
        channels = [{"name": "am", "kind": "alertmanager", "url": server.url}]
        site = Deployment(channels=channels, scoring=SCOPED | {"leads": ["28d"]}, series=ENTRIES)
        score(site, OCTOBER, failing=SERIES[:2], at=[28], leads=[1, 28])
        [notification] = wait_until(lambda: other_hook.events, "the team's receiver")
        labels = notification["commonLabels"]
        assert (labels["team"], labels["lead"], labels["owner"]) == ("storage", "28d", "storage crew")
        assert hook.events == []

        # A new owner must not turn the open alert into a second one.
        renamed = [ENTRIES[0] | {"owner": "new crew"}, *ENTRIES[1:]]
        Deployment(**site.values | {"series": renamed}).alert(OCTOBER, notify=True)
        assert [alert["labels"] for alert in server.firing()] == [labels]
        score(site, NOVEMBER, leads=[1, 28])
        assert server.firing() == []
