"""The alert, the report, the UI and the checks present one review, so they say the same."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.common.months import add_months
from pipelines.orchestration.ui.tables import agents_table
from pipelines.pages.page import render_report
from pipelines.review.findings import findings
from pipelines.review.text import sentences
from tests.alerts.deployment import FINE, LAST, Deployment, webhook
from tests.pages.months import bands, review, section, text
from tests.review.fleet import story


def presented(month):
    """What the alert, the report's section and the UI's row say of the one agent."""
    alerts = [finding for finding in findings(month) if finding.kind == "overconfident"]
    page = section(render_report(month), "agent-1")
    [row] = agents_table("agents", month.agents, month.month)["agents"].records
    return alerts[0] if alerts else None, page, row.data


misses = st.tuples(st.integers(0, 14), st.integers(0, 14))


@settings(max_examples=8)
@given(st.lists(misses, min_size=1, max_size=3), st.sampled_from([[90], [80, 95]]), st.booleans())
@pytest.mark.slow
def test_alert_report_and_ui_give_the_same_status_worst_series_and_advice(series, levels, upper_bound):
    parts = [
        bands("a", level, above, below, periods=28 * (1 + number), series=f"s{number}", freq="6h")
        for number, (above, below) in enumerate(series)
        for level in levels
    ]
    rows = pd.concat(parts).assign(below_pct=0 if upper_bound else np.nan)
    alert, page, row = presented(review(rows))
    status = re.search(r'class="badge (\w+)"', page)[1]
    assert (alert is not None) == (status == "overconfident") == ("overconfident" in row["this month"])
    if alert:
        happened = f"It {alert.summary.removeprefix('a ').replace(f' in {alert.month}', '')}."
        assert happened in text(page) and row["what happened"].startswith(happened)
        assert all(line in text(page) for line in alert.details)
        assert f"The worst series is {alert.figures[0]['worst_series']}:" in text(page)
        assert not (alert.severity == "critical" and "could still be chance" in text(page))


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        (bands("a", above=5, periods=30, freq="D"), "It needs no change unless it fails again"),
        (bands("a", 80, below=30, periods=30, freq="D"), "Lower the top of the 80% band by"),
        (
            bands("a", 95).assign(below_pct=0, low=np.nan).eval("high = 0.9 * actual"),
            "Raise the 95% upper bound",
        ),
    ],
    ids=["weak evidence", "bias", "upper bound"],
)
@pytest.mark.slow
def test_the_alert_does_not_say_widen_where_the_report_does_not(rows, advice):
    alert, page, _ = presented(review(rows))
    for said in (" ".join(alert.details), text(page)):
        assert advice in said
        assert "Widen the" not in said


def test_the_share_of_unscorable_rows_is_one_figure():
    # 600 scored, 200 without an actual, and 600 repeats that count neither way: 25%.
    good, lost = bands("a", above=30, below=30), bands("a", series="new", periods=200).assign(actual=np.nan)
    month = review(good, good, lost)
    [alert] = [finding for finding in findings(month) if finding.kind == "data_quality"]
    assert "200 of 800 rows (25%) could not be scored" in " ".join(alert.details)
    assert "25% of its rows could not be scored" in story(month.agents[0])
    assert sentences.rows_scored(month).startswith("600 of 800 forecast rows scored (75%).")
    assert re.search("No actual to compare with .*200 25%", text(section(render_report(month), "agent-1")))


@pytest.mark.slow
def test_an_agent_is_stopped_for_as_long_as_its_alert_is_open_and_no_longer(hook):
    site = Deployment(channels=[webhook(hook)])
    site.run(add_months(LAST, -5), {"cpu": FINE, "disk": FINE})
    site.run(add_months(LAST, -4), {"cpu": FINE}, notify=True)
    site.run(LAST, {"cpu": FINE})
    [key] = [event["key"] for event in hook.events]
    assert sentences.headline(site.monitor.review(LAST)).startswith("Of 2 agents, 1 stopped forecasting")

    site.alerting.resolve([key])
    assert [agent.name for agent in site.monitor.review(LAST).agents] == ["cpu"]
