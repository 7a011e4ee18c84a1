"""The daily watch on the real monitor, with only the clock set."""

import json
import re
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipelines.alerts.sending import send_pending
from pipelines.common.months import add_months
from pipelines.inputs.warehouse.loader import load_frames
from pipelines.runs import watch as watching
from pipelines.store.alert_records import Mute
from scoring.api import score_months
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.rules import Rules
from tests.alerts.deployment import BEFORE, LAST, Deployment, begin_with, heard, webhook, write_settings

pytestmark = pytest.mark.slow
# The watched month is LAST, so that it can be run afterwards.
NEXT = add_months(LAST, 1)
WARNING = f"early_warning/{LAST}/cpu/1"


def day(number, month=LAST):
    """A day of the month. Day 0 is the last of the month before."""
    return date.fromisoformat(f"{month}-01") + timedelta(days=number - 1)


def rows(first, last, broken=(), series="web"):
    """Every six hours, a 90% band from 10 to 20 that misses one period in ten, and all on `broken` days."""
    periods = pd.date_range(first, last + timedelta(days=1), freq="6h", inclusive="left", tz="UTC")
    number = periods.as_unit("s").asi8 // 21600
    usual = np.select([number % 20 == 3, number % 20 == 13], [21, 9], 11 + number * 7 % 9)
    actual = np.where(pd.Index(periods.date).isin(broken), 30 + number % 5, usual)
    demand = pd.DataFrame({"series": series, "period": periods, "actual": actual})
    bands = demand[["series", "period"]].assign(agent="cpu", target_pct=90, low=10, high=20)
    return {"forecast_bands": bands, "realised_demand": demand}


def days(first, last, month=LAST):
    return [day(number, month) for number in range(first, last + 1)]


class Watched(Deployment):
    def load(self, *parts, only=("forecast_bands", "realised_demand")):
        load_frames(self.settings, {name: pd.concat(part[name] for part in parts) for name in only})

    def look(self, as_of):
        """Run the watch once `as_of` has settled."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(watching, "last_settled_day", lambda monitor: as_of)
            review = watching.watch(self.monitor)
        send_pending(self.alerting)
        return review


def good_month():
    tables = score_months(rows(day(1, BEFORE), day(0)), "UTC", Rules())
    Deployment().store.publish(BEFORE, {name: tables[name] for name in MONTH_TABLES}, "rows", Rules())


def break_from_the_10th(site):
    site.load(rows(day(1), day(14), days(10, 14)))
    site.look(day(14))


@pytest.fixture
def site(hook):
    begin_with("a good month", good_month)
    return Watched(channels=[webhook(hook)])


@pytest.fixture
def warned(hook):
    """A break from the 10th to the 14th, which the hook was told of on the 15th."""
    site = Watched(channels=[webhook(hook)])
    begin_with("a break", lambda: (good_month(), break_from_the_10th(site)))
    heard(hook)
    assert site.states("early_warning") == {f"{LAST}/cpu/1": "open"}
    return site


def test_a_break_is_told_once_with_when_and_where_and_resolves_on_recovery(site, hook):
    break_from_the_10th(site)
    [event] = hook.events
    assert (event["severity"], event["month"], event["series"]) == ("warning", LAST, ["web"])
    assert (
        event["summary"]
        == f"Early warning: cpu has been missing its 90% band since {day(10)}: covered 0% in that time"
    )
    assert event["details"][0].startswith(f"Look for what changed around {day(10)}")
    assert event["details"][1] == "Of 20 periods, demand was above the band in 20 and below it in none."
    assert "overconfident" in event["details"][3] and event["details"][-1].startswith("Provisional")
    assert event["ui_link"].endswith("/assets/watch")
    assert heard(hook) == [("trigger", WARNING)]
    assert site.store.months() == [BEFORE]

    site.load(rows(day(15), day(26)))
    site.look(day(15))
    assert heard(hook) == []
    [level] = site.look(day(26)).levels
    assert heard(hook) == [("resolve", WARNING)]
    assert site.states("early_warning") == {f"{LAST}/cpu/1": "resolved"}
    assert level.status == "no_warning" and day(10) < date.fromisoformat(level.warned_on) <= day(14)


def test_bands_that_cover_anything_are_no_recovery(warned, hook):
    later = rows(day(15), day(26))
    warned.load(later | {"forecast_bands": later["forecast_bands"].assign(low=-np.inf, high=np.inf)})
    warned.look(day(26))
    assert heard(hook) == []


def test_corrected_actuals_retract_it_but_missing_ones_do_not(warned, hook):
    good = rows(day(10), day(14))["realised_demand"]
    warned.load({"realised_demand": good.assign(actual=np.nan)}, only=["realised_demand"])
    warned.look(day(14))
    assert ("resolve", WARNING) not in heard(hook)
    warned.load({"realised_demand": good}, only=["realised_demand"])
    warned.look(day(14))
    assert ("resolve", WARNING) in heard(hook)
    assert warned.states("early_warning") == {f"{LAST}/cpu/1": "retracted"}


def test_newer_days_do_not_excuse_the_loss_of_the_rows_that_broke(warned, hook):
    lost = rows(day(10), day(14))["realised_demand"].assign(actual=np.nan)
    warned.load({"realised_demand": lost}, only=["realised_demand"])
    warned.load(rows(day(15), day(24)))
    assert not any(level.is_warning for level in warned.look(day(24)).levels)
    assert ("resolve", WARNING) not in heard(hook)


@pytest.mark.parametrize(("excluded", "ends"), [("other", False), ("w*", True)])
def test_only_an_exclusion_of_its_own_series_excuses_missing_rows(warned, hook, excluded, ends):
    exclusion = {"series": excluded, "start": str(day(10)), "end": str(day(14)), "reason": "telemetry"}
    site = Watched(**warned.values, scoring={"exclusions": [exclusion]})
    lost = rows(day(10), day(13))["realised_demand"].assign(actual=np.nan)
    site.load({"realised_demand": lost}, only=["realised_demand"])
    site.look(day(14))
    assert (("resolve", WARNING) in heard(hook)) == ends


def test_dropping_the_level_that_broke_is_no_recovery(warned, hook):
    later = rows(day(15), day(28, NEXT))
    warned.load(later | {"forecast_bands": later["forecast_bands"].assign(target_pct=85)})
    assert [level.promise for level in warned.look(day(28, NEXT)).levels] == ["85%"]
    assert heard(hook) == []


def test_an_episode_crosses_the_edge_of_a_month_and_gives_way_to_its_alert(warned, hook):
    warned.load(rows(day(15), day(4, NEXT), days(15, 40)))
    warned.look(day(2, NEXT))
    assert heard(hook) == []
    warned.score(LAST)
    assert sorted(heard(hook)) == [("resolve", WARNING), ("trigger", f"overconfident/{LAST}/cpu/1")]
    assert warned.states("early_warning") == {f"{LAST}/cpu/1": "superseded"}
    [level] = warned.look(day(4, NEXT)).levels
    assert (level.warned_on, level.since, heard(hook)) == (f"{NEXT}-01", str(day(10)), [])


def test_a_warning_that_no_watch_follows_up_ends_with_a_good_verdict(site, hook):
    site.load(rows(day(1), day(0, NEXT), days(10, 14)))
    site.look(day(14))
    heard(hook)
    site.load(rows(day(10), day(14)))
    site.score(LAST)
    assert heard(hook) == [("resolve", WARNING)]


def test_a_good_verdict_does_not_end_a_warning_from_the_months_last_days(site, hook):
    last_days = days(-3, 0, NEXT)
    before = rows(day(1), day(-4, NEXT))["realised_demand"]
    site.load(rows(day(1), day(0, NEXT), last_days))
    site.load({"realised_demand": before.assign(actual=12 + before.index % 5)}, only=["realised_demand"])
    site.look(day(-1, NEXT))
    assert heard(hook) == [("trigger", WARNING)]
    site.score(LAST)
    assert (site.states(), site.states("early_warning")) == ({}, {f"{LAST}/cpu/1": "open"})


def test_a_break_after_a_weak_verdict_is_another_fault(site, hook):
    site.load(rows(day(1, BEFORE), day(14), [day(5, BEFORE), day(20, BEFORE), *days(10, 14)]))
    site.score(BEFORE, notify=True)
    assert [(event["kind"], event["severity"]) for event in hook.events] == [("overconfident", "warning")]
    heard(hook)
    site.look(day(14))
    assert heard(hook) == [("trigger", WARNING)]


def test_resolved_by_hand_it_stays_quiet_until_the_next_episode(warned, hook):
    warned.alerting.resolve([f"prod/{WARNING}"])
    warned.load(rows(day(15), day(6, NEXT), [day(15), *days(2, 6, NEXT)]))
    warned.look(day(15))
    assert heard(hook) == [("resolve", WARNING)]
    warned.look(day(6, NEXT))
    assert heard(hook) == [("trigger", f"early_warning/{NEXT}/cpu/1")]


def test_a_break_that_outlasts_its_dismissal_by_four_months_is_told_again(warned):
    [alert] = warned.ledger.open_alerts()
    warned.alerting.resolve([alert.key])
    for months_later, is_told in [(3, False), (4, True)]:
        month = add_months(LAST, months_later)
        warned.alerting.record_watch(month, [replace(alert, month=month)], lambda _: None)
        assert bool(warned.ledger.open_alerts()) == is_told


def test_a_muted_warning_is_released_although_an_older_one_is_open(warned):
    [newer] = warned.ledger.open_alerts()
    figures = [newer.figures[0] | {"since": f"{BEFORE}-02"}]
    older = replace(newer, key=f"prod/early_warning/{BEFORE}/cpu/1", month=BEFORE, figures=figures)
    warned.ledger.save([older, replace(newer, state="muted")])
    send_pending(warned.alerting)
    assert warned.states("early_warning") == {f"{BEFORE}/cpu/1": "open", f"{LAST}/cpu/1": "open"}


def test_a_muted_agent_is_told_of_when_the_mute_ends(site, hook):
    site.load(rows(day(1), day(14), days(10, 14)))
    site.store.migrate()
    site.ledger.mute(Mute("cpu", date(2199, 1, 1), "retraining"))
    site.look(day(14))
    assert (heard(hook), site.states("early_warning")) == ([], {f"{LAST}/cpu/1": "muted"})
    site.ledger.unmute(*site.ledger.mutes())
    site.look(day(14))
    assert heard(hook) == [("trigger", WARNING)]


def test_only_the_team_whose_series_broke_hears_of_it(hook, other_hook, bandwatch):
    site = Watched(
        scoring={"group_by": ["team"]},
        series=[{"name": name, "labels": {"team": name}} for name in ("web", "db")],
        channels=[webhook(hook, labels={"team": "db"}), webhook(other_hook, "other", labels={"team": "web"})],
    )
    site.load(rows(day(1, BEFORE), day(17), days(10, 17), "db"), rows(day(1, BEFORE), day(17)))
    site.look(day(17))
    assert [(event["kind"], event["group"], event["series"]) for event in hook.events] == [
        ("early_warning", "db", ["db"])
    ]
    assert other_hook.events == []
    write_settings(site)
    assert re.search(
        r"db .*cpu .* warning .*\n.*web .*cpu .* no_warning",
        bandwatch("show", "watch", "--by", "team").stdout,
    )
    assert "group_by was team" in bandwatch("show", "watch", "--by", "region", status=2).stderr


@pytest.mark.parametrize(
    ("goes_on", "kind", "key"),
    [
        ("realised_demand", "agent_stopped", f"agent_stopped/{LAST}/cpu/1"),
        ("forecast_bands", "data_quality", f"data_quality/{LAST}/1"),
    ],
)
def test_a_stop_is_told_in_days_and_its_month_does_not_tell_it_again(site, hook, goes_on, kind, key):
    site.load(rows(day(1), day(10)))
    site.load(rows(day(11), day(0, NEXT)), only=[goes_on])
    site.look(day(12))
    assert heard(hook) == []
    [problem] = site.look(day(13)).problems
    assert f"since {day(11)} for web" in problem.summary
    assert heard(hook) == [("trigger", key)]
    site.score(LAST)
    assert (heard(hook), list(site.states(kind).values())) == ([], ["open"])


def test_everything_stopping_at_the_edge_of_a_month_is_told_and_resolves_when_it_is_back(hook):
    site = Watched(channels=[webhook(hook)])
    site.load(rows(day(1, BEFORE), day(-1)))
    review = site.look(day(3))
    assert "nothing was checked" in review.headline
    assert heard(hook) == [("trigger", f"agent_stopped/{LAST}/cpu/1")]
    site.load(rows(day(4), day(4)))
    site.look(day(4))
    assert heard(hook) == [("resolve", f"agent_stopped/{LAST}/cpu/1")]


def test_an_earlier_day_sends_nothing_and_does_not_replace_a_later_look(site, hook, bandwatch):
    write_settings(site).load(rows(day(1), day(20), days(10, 14)))
    [row] = json.loads(bandwatch("watch", "--as-of", str(day(14)), "--format", "json").stdout)
    assert (row["agent"], row["periods"], row["provisional"], row["since"]) == ("cpu", 56, True, str(day(10)))
    assert "No early warning" in bandwatch("watch", "--as-of", str(day(9))).stderr
    assert json.loads(bandwatch("show", "watch", "--format", "json").stdout) == [row]
    assert (hook.events, site.ledger.open_alerts([LAST])) == ([], [])
    assert "up to today" in bandwatch("watch", "--as-of", "2199-01-01", status=2).stderr


def test_catch_up_watches_unless_told_not_to_and_tells_when_the_watch_fails(hook, bandwatch):
    Path("bands.sql").write_text("SELECT * FROM no_such_table WHERE period >= :start AND period < :end")
    values = {"channels": [webhook(hook)], "start_month": add_months(NEXT, 1)}
    broken = {"warehouse": {"bands_query": "bands.sql"}}
    write_settings(Watched(**values, **broken, watch={"enabled": False})).load(
        rows(day(1, BEFORE), day(2, BEFORE))
    )
    bandwatch("catch-up")
    assert hook.events == []

    write_settings(Watched(**values, **broken))
    for _ in range(2):
        bandwatch("catch-up", status=1)
    assert [(event["kind"], event["severity"]) for event in hook.events] == [("run_failed", "warning")]
    [(_, key)] = heard(hook)
    write_settings(Watched(**values))
    bandwatch("catch-up")
    assert heard(hook) == [("resolve", key)]


def test_an_early_warning_about_bands_in_another_unit_says_so(site, hook):
    given = rows(day(1), day(12))
    site.load(given | {"forecast_bands": given["forecast_bands"].assign(low=10_000, high=20_000)})
    site.look(day(12))
    (warning,) = [event for event in hook.events if event["kind"] == "early_warning"]
    assert "check that bands and demand have the same unit" in warning["details"][0]
