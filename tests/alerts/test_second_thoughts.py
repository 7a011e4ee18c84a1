"""Months that look like recovery and are not, and warnings that turn critical afterwards."""

from datetime import date

import pandas as pd
import pytest

from pipelines.alerts.sending import send_pending
from pipelines.runs.repair import alerts_are_behind
from pipelines.store.alert_records import Mute
from scoring.api import score_months
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.rules import Rules
from tests.alerts.deployment import BAD, BEFORE, FINE, LAST, WEAK, Deployment, frames, heard, webhook


@pytest.fixture
def site(hook):
    return Deployment(channels=[webhook(hook, kinds=["overconfident"])])


@pytest.mark.parametrize(("targets", "state"), [((85, 0.9), "open"), ((85,), "open"), ((85, 90), "resolved")])
@pytest.mark.slow
def test_recovery_needs_a_verdict_on_the_level_that_failed(site, targets, state):
    site.run(BEFORE, {"cpu": BAD}, notify=True)
    bands, demand = frames(LAST, {"cpu": FINE})
    sources = {
        "forecast_bands": pd.concat(bands.assign(target_pct=t) for t in targets),
        "realised_demand": demand,
    }
    tables = score_months(sources, "UTC", Rules())
    site.store.publish(LAST, {name: tables[name] for name in MONTH_TABLES}, "rows", Rules())
    site.alert(LAST)
    assert site.states() == {f"{BEFORE}/cpu/1": state}


@pytest.mark.slow
def test_good_probabilities_do_not_stand_in_for_bands_that_stopped(site):
    site.run(BEFORE, {"both": BAD}, notify=True)
    site.publish(LAST, {}, said=0.6)
    site.alert(LAST)
    assert site.states() == {f"{BEFORE}/both/1": "open"}


@pytest.mark.slow
def test_what_got_worse_during_a_mute_is_sent_when_it_ends(site, hook):
    site.run(LAST, {"cpu": WEAK})
    site.ledger.mute(Mute("cpu", date(2999, 1, 1), "retraining"))
    heard(hook)
    site.run(LAST, {"cpu": BAD})
    assert (heard(hook), alerts_are_behind(site.monitor, LAST)) == ([], False)
    site.ledger.unmute(*site.ledger.mutes())
    send_pending(site.alerting)
    assert heard(hook) == [
        ("trigger", f"overconfident/{LAST}/cpu/2"),
        ("resolve", f"overconfident/{LAST}/cpu/1"),
    ]


@pytest.mark.slow
def test_a_warning_that_an_earlier_month_makes_critical_is_left_to_self_repair(hook, database_url):
    site = Deployment(channels=[webhook(hook, min_severity="critical")], results={"url": database_url})
    site.run(LAST, {"cpu": WEAK})
    site.run(BEFORE, {"cpu": 76})
    assert (heard(hook), alerts_are_behind(site.monitor, LAST)) == ([], True)
    site.alert(LAST)
    assert (heard(hook), alerts_are_behind(site.monitor, LAST)) == (
        [("trigger", f"overconfident/{LAST}/cpu/2")],
        False,
    )
