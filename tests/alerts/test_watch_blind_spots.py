"""What the daily watch must not miss, and must not call fine."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from pipelines.common.wording import month_name
from pipelines.pages.series import series_page, team_page
from pipelines.store.reviews import stored_watch
from scoring.schema.scope import MAIN
from tests.alerts.deployment import BEFORE, LAST, heard, webhook
from tests.alerts.test_early_warnings import Watched, day, days, rows
from tests.pages.months import text

pytestmark = pytest.mark.slow
TEAMS = [{"name": name, "labels": {"team": name}} for name in ("web", "db")]


@pytest.mark.parametrize("group_by", [["team"], []], ids=["groups", "labels only"])
@pytest.mark.parametrize("is_scored", [True, False], ids=["behind a verdict", "behind a warning"])
def test_a_new_break_is_seen_behind_an_old_fault(hook, other_hook, group_by, is_scored):
    old = webhook(hook, "old", labels={"team": "db"})
    channels = [webhook(hook), old, webhook(other_hook, "new", labels={"team": "web"})]
    site = Watched(scoring={"group_by": group_by}, series=TEAMS, channels=channels)
    always = pd.date_range(day(1, BEFORE), day(18)).date
    site.load(rows(day(1, BEFORE), day(18), always, "db"), rows(day(1, BEFORE), day(18), days(10, 18)))
    site.score(BEFORE, notify=True) if is_scored else site.look(day(8))
    assert len(heard(hook)) == 2 and heard(other_hook) == []

    review = site.look(day(18))
    # Both of the hook's channels would show here, so the old team hears nothing: no trigger, and no resolve.
    [general] = hook.events
    [team] = other_hook.events
    for event in (general, team):
        assert (event["kind"], event["series"]) == ("early_warning", ["web"])
        assert f"since {day(10)}" in event["summary"] and "db" not in str(event["details"])
    assert [(one.since, one.worst_series) for one in review.warnings] == [(str(day(10)), "web")]
    if group_by and is_scored:
        # Once both breaks are old, the whole speaks for the agent again.
        later = replace(review, as_of=day(18) + timedelta(days=60))
        assert [one.warnings[0].group for one in (review, later)] == ["web", None]
        pages = replace(site.monitor.site(), query={"month": LAST})
        for page in (team_page(pages, LAST, "web", MAIN), series_page(pages, LAST, "web", None)):
            first, _, rest = text(page).partition(f"and the costs, are of {month_name(BEFORE)}")
            assert "Early warning: cpu has been missing" in first and "missed too often" not in first
            assert "cpu ▼ early warning now" in rest
    heard(hook)
    site.look(day(18))
    assert heard(hook) == []


def test_one_look_misses_none_of_these(hook):
    """No month is stored. Each agent has its own fault, and its own series."""
    daily = pd.DataFrame(
        {"period": pd.date_range(day(1), day(26), tz="UTC"), "actual": 11.0 + np.arange(26) % 7}
    )
    band = {"target_pct": 90, "low": 10.0, "high": 20.0}
    number = daily["period"].dt.day
    agents = {
        "lost": daily.assign(**band, actual=daily["actual"] + 20 * (number > 14)),
        "empty": daily.assign(**band).assign(high=np.where(number > 21, np.nan, 20)),
        "monthly": daily[:1].assign(**band, actual=3.0),
    }
    both = pd.concat(one.assign(agent=name, series=name) for name, one in agents.items())
    # More levels make each test slower.
    both = pd.concat([both, *(both[both["agent"] == "lost"].assign(target_pct=level) for level in (80, 95))])
    site = Watched(channels=[webhook(hook)])
    site.load({"forecast_bands": both, "realised_demand": both[both["target_pct"] == 90]})
    review = site.look(day(26))
    told = {event["agent"]: event["summary"] for event in hook.events}
    assert told.keys() == {"lost", "empty"}
    assert f"since {day(15)}" in told["lost"]
    assert told["empty"] == f"empty stopped forecasting: no bands since {day(22)} for empty"
    shown = {level.agent: (level.status, level.periods) for level in review.by_agent}
    assert shown == {"lost": ("warning", 26), "empty": ("stopped", 21), "monthly": ("no_data", 0)}
    [monthly] = [one for one in site.look(pd.Period(LAST).end_time.date()).levels if one.agent == "monthly"]
    assert monthly.periods == 1


def test_an_open_alert_and_a_stopped_agent_are_no_good_news():
    # Three periods in eight are missed, day after day. The watch allows for so wide a tolerance.
    site = Watched(scoring={"tolerance_pct": 20})
    bad = rows(day(1, BEFORE), day(4))
    bad["realised_demand"]["actual"] = np.resize([12, 25, 13, 14, 5, 15, 26, 16], len(bad["realised_demand"]))
    gone = rows(day(1, BEFORE), day(5, BEFORE), series="db")
    site.load(bad, gone | {"forecast_bands": gone["forecast_bands"].assign(agent="disk")})
    site.score(BEFORE, notify=True)
    [alert] = [one for one in site.ledger.open_alerts() if one.agent == "cpu"]
    assert alert.severity == "critical"
    for review in (site.look(day(4)), stored_watch(site.store)):
        shown = {level.agent: (level.status, level.coverage_pct) for level in review.by_agent}
        assert shown == {"cpu": ("alert_open", 62), "disk": ("stopped", None)}
        assert review.headline == "disk stopped forecasting. The alert for cpu stays open."
    site.alerting.resolve([alert.key])
    assert stored_watch(site.store, agent="cpu").levels[0].status == "no_warning"
