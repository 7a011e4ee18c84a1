"""Whole months of a small fleet: `run` through the store to a webhook, or `play`ed in memory."""

import numpy as np
import pandas as pd

from pipelines.alerts.month_rules import MonthEvidence, Notify, month_changes
from pipelines.alerts.stages import KnownAlerts, run_stages
from pipelines.review.reading import review_month
from pipelines.review.text.explanations import explain
from scoring.api import score_months

OCTOBER, NOVEMBER, DECEMBER = "2025-10", "2025-11", "2025-12"
SERIES = [f"s{number}" for number in range(10)]


def periods(month, freq="D", zone="UTC"):
    start = pd.Timestamp(month, tz=zone)
    return pd.date_range(start, start + pd.offsets.MonthBegin(), freq=freq, inclusive="left")


def demand(month, series=SERIES, **when):
    """It changes from each period to the next."""
    times = periods(month, **when)
    rows = pd.MultiIndex.from_product([series, times], names=["series", "period"]).to_frame(index=False)
    return rows.assign(actual=100.0 + np.tile(np.arange(len(times)) % 7, len(series)))


def bands(actuals, agent="cpu", missed=0.1, failing=(), target_pct=90):
    """Bands 20 wide, which miss that share of periods, or 60% on the `failing` series, on both sides.

    The misses are spread evenly, and fall on other days in each series.
    """
    codes = actuals["series"].factorize()[0]
    place = actuals.groupby("series").cumcount() + 3 * codes
    share = np.where(actuals["series"].isin(failing), 0.6, missed)
    nth = np.floor((place + 1) * share + 1e-9)
    shift = np.where(nth > np.floor(place * share + 1e-9), np.where(nth % 2, -15, 15), 0)
    centre = actuals["actual"] + shift
    return actuals[["series", "period"]].assign(
        agent=agent, target_pct=target_pct, low=centre - 10, high=centre + 10
    )


def run(site, month, forecasts, actuals, notify=True):
    """Score and publish without a warehouse, then alert."""
    settings = site.settings
    sources = {"forecast_bands": forecasts, "realised_demand": actuals}
    tables = score_months(sources, settings.timezone, settings.scoring)
    site.store.publish(month, tables, str(pd.util.hash_pandas_object(forecasts).sum()), settings.scoring)
    site.alert(month, notify)


def play(tables, settings, *months, alerts=()):
    """The last month's review, and the alerts after each month has notified in turn."""
    known = KnownAlerts("prod")
    known.add(alerts)
    for month in months:
        review = review_month(month, tables, settings.scoring, settings, known.alerts)
        run_stages(month_changes(MonthEvidence.of(review), known, Notify.ALL), known)
    return review, known.alerts


def before(rows, day):
    return rows[rows["period"].dt.day < day]


def told(hook):
    """What was triggered since the last call, as (kind, agent) → all its words."""
    events = [event for event in hook.events if event["action"] == "trigger"]
    hook.requests.clear()
    return {(each["kind"], each["agent"]): " ".join([each["summary"], *each["details"]]) for each in events}


def story(agent):
    """All that is said of an agent, as one text."""
    explained = explain(agent)
    return " ".join([explained.happened, *explained.lines])
