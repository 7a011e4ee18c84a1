"""An alert resolves only on evidence that what failed is now fine."""

import numpy as np
import pytest

from pipelines.review.findings import findings
from pipelines.review.text import sentences
from tests.alerts.deployment import Deployment, begin_with, heard, webhook
from tests.review.fleet import NOVEMBER, OCTOBER, SERIES, bands, demand, run, story, told

NINE = SERIES[:9]
PAGE = f"overconfident/{OCTOBER}/cpu/1"


def failing(month):
    actuals = demand(month)
    return bands(actuals, failing=NINE), actuals


@pytest.fixture
def site(hook):
    site = Deployment(channels=[webhook(hook)])
    begin_with("a page in October", lambda: run(site, OCTOBER, *failing(OCTOBER)))
    [page] = site.ledger.alerts().itertuples()
    assert (page.key, page.severity, page.delivery) == (f"prod/{PAGE}", "critical", "hook: sent")
    heard(hook)
    return site


def misses(forecasts, actuals):
    return ~actuals["actual"].between(forecasts["low"], forecasts["high"])


LOOKS_FINE = {
    "drops its nine failing series": (lambda b, d: (b[b["series"] == "s9"], d), "could not be judged now"),
    "drops them, and the tenth is unlucky": (
        lambda b, d: (bands(d[d["series"] == "s9"], missed=0.17), d),
        "could not be judged now",
    ),
    "drops its failing level": (
        lambda b, d: (bands(d, missed=0.5, target_pct=50), d),
        "it has no verdict on its 90% level",
    ),
    "publishes infinite bands": (lambda b, d: (b.assign(low=-np.inf, high=np.inf), d), "has infinite bounds"),
    "publishes all but infinite bands": (lambda b, d: (b.assign(low=-1e9, high=1e9), d), "is so wide"),
    "has null bounds where it would miss": (
        lambda b, d: (bands(d, missed=0.2).pipe(lambda b: b.assign(high=b["high"].mask(misses(b, d)))), d),
        "20% of its periods were not scored, enough to hide the misses",
    ),
    "has no rows where it would miss": (
        lambda b, d: (bands(d, missed=0.2).pipe(lambda b: b[~misses(b, d)]), d),
        "20% of its periods were not scored, enough to hide the misses",
    ),
    "meets frozen demand": (
        lambda b, d: (b.assign(low=90, high=110), d.assign(actual=100)),
        "demand stood at one value since 2025-11-01",
    ),
}


@pytest.mark.parametrize("trick", LOOKS_FINE)
@pytest.mark.slow
def test_a_month_that_only_looks_fine_leaves_the_page_open_and_says_why(site, hook, trick):
    spoil, why = LOOKS_FINE[trick]
    run(site, NOVEMBER, *spoil(*failing(NOVEMBER)))
    assert ("resolve", PAGE) not in heard(hook)
    [alert] = site.ledger.alerts([OCTOBER]).to_dict("records")
    assert alert["state"] == "open"
    # An unlucky month is itself overconfident, so the alert goes on with that month's figures.
    opening = "Not yet shown to be over: " if "unlucky" in trick else f"Still open after {NOVEMBER}: "
    assert opening in alert["details"]
    assert why in alert["details"]
    review = site.monitor.review(NOVEMBER)
    assert ("no bands since 2025-11-01" if "unlucky" in trick else why) in story(review.everyone["cpu"])
    assert "kept" not in sentences.headline(review)


@pytest.mark.parametrize("series", [SERIES, SERIES[:8] + SERIES[9:]], ids=["all", "one retired"])
@pytest.mark.slow
def test_a_month_that_is_fine_resolves_it(site, hook, series):
    actuals = demand(NOVEMBER, series)
    run(site, NOVEMBER, bands(actuals), actuals)
    assert heard(hook) == [("resolve", PAGE)]
    assert sentences.headline(site.monitor.review(NOVEMBER)) == "The one agent kept its promises."


@pytest.mark.slow
def test_three_times_the_misses_inside_the_tolerance_is_no_recovery_and_no_second_alert(hook):
    site = Deployment(channels=[webhook(hook)])
    for month, missed in ((OCTOBER, 0.2), (NOVEMBER, 0.03)):
        heard(hook)
        actuals = demand(month, SERIES[:3], freq="h")
        run(site, month, bands(actuals, missed=missed, target_pct=99), actuals)
    assert (hook.events, site.states()) == ([], {f"{OCTOBER}/cpu/1": "open"})
    # 21 misses in each series' 720 hours, where 7.2 were promised.
    [finding] = findings(site.monitor.review(NOVEMBER))
    assert (finding.kind, finding.severity) == ("broken_within_tolerance", "warning")
    assert "missed 2.9 times as often as promised" in finding.summary


@pytest.mark.slow
def test_bands_rewritten_so_that_a_page_is_retracted_are_told_even_in_an_old_month(site, hook):
    actuals = demand(OCTOBER)
    run(site, OCTOBER, bands(actuals), actuals, notify=None)
    assert ("resolve", f"prod/{PAGE}") in [(event["action"], event["key"]) for event in hook.events]
    assert "were rewritten after they had failed" in told(hook)["data_quality", "cpu"]
    site.alert(OCTOBER)
    assert heard(hook) == []


@pytest.mark.slow
def test_corrected_actuals_retract_a_page_and_raise_nothing(site, hook):
    forecasts, actuals = failing(OCTOBER)
    centre = (forecasts["low"] + forecasts["high"]) / 2
    run(site, OCTOBER, forecasts, actuals.assign(actual=centre + 20 * (actuals.index % 10 == 0)), notify=None)
    assert heard(hook) == [("resolve", PAGE)]


@pytest.mark.slow
def test_a_re_score_that_lost_the_failing_demand_retracts_nothing(site, hook):
    forecasts, actuals = failing(OCTOBER)
    run(site, OCTOBER, forecasts, actuals[actuals["series"] == "s9"])
    assert ("resolve", PAGE) not in heard(hook)
