"""A month is held against what should be there. Ordinary life raises nothing."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipelines.review.text import sentences
from pipelines.settings.model import Settings
from scoring.api import score_sources
from scoring.schema.rules import Rules
from tests.alerts.deployment import Deployment, begin_with, heard, webhook
from tests.review.fleet import (
    DECEMBER,
    NOVEMBER,
    OCTOBER,
    SERIES,
    bands,
    before,
    demand,
    play,
    run,
    story,
    told,
)

CPU, DISK = SERIES[:7], SERIES[7:]
QUALITY = ("data_quality", None)


def fleet(month, **when):
    actuals = demand(month, **when)
    own = actuals["series"].isin(CPU)
    return pd.concat([bands(actuals[own]), bands(actuals[~own], "disk")], ignore_index=True), actuals


def without(rows, series, since=1, until=32):
    return rows[~(rows["series"].isin(series) & rows["period"].dt.day.between(since, until - 1))]


def frozen(actuals, series, since):
    chosen = actuals["series"].isin(series) & (actuals["period"].dt.day >= since)
    return actuals.assign(actual=actuals["actual"].mask(chosen, 103.5))


def scored(forecasts, actuals, timezone="UTC"):
    return score_sources({"forecast_bands": forecasts, "realised_demand": actuals}, timezone, Rules())


@cache
def whole_october():
    return scored(*fleet(OCTOBER))


def after_october(forecasts, actuals):
    """November's review and alerts. It is scored apart, so its gaps are left for the review to find."""
    november = scored(forecasts, actuals)
    tables = {
        name: pd.concat([rows, november[name]]) for name, rows in whole_october().items() if name != "gaps"
    }
    return play(tables, Settings(), NOVEMBER)


@pytest.fixture
def site(hook):
    site = Deployment(channels=[webhook(hook)])
    begin_with("a whole October", lambda: run(site, OCTOBER, *fleet(OCTOBER)))
    assert site.ledger.alerts().empty
    return site


FAULTS = {
    "both feeds end on the 1st": (
        lambda b, d: (before(b, 2), before(d, 2)),
        QUALITY,
        "Neither bands nor demand since 2025-11-02 for s0, s1, s2, s3, s4 and 5 more, "
        "forecast by cpu and disk.",
    ),
    "both feeds miss a week": (
        lambda b, d: (without(b, SERIES, 10, 17), without(d, SERIES, 10, 17)),
        QUALITY,
        "Neither bands nor demand from 2025-11-10 to 2025-11-17",
    ),
    "both feeds begin late": (
        lambda b, d: (without(b, SERIES, 1, 20), without(d, SERIES, 1, 20)),
        QUALITY,
        "Neither bands nor demand from 2025-11-01 to 2025-11-20",
    ),
    "one agent stops on the 2nd": (
        lambda b, d: (without(b, DISK, 2), d),
        ("agent_stopped", "disk"),
        "No bands since 2025-11-02 for s7, s8 and s9.",
    ),
    "an agent drops half its series": (
        lambda b, d: (without(b, CPU[:4]), d),
        ("agent_stopped", "cpu"),
        "No bands since 2025-11-01 for s0, s1, s2 and s3.",
    ),
    "an agent skips most days": (
        lambda b, d: (b[(b["agent"] == "cpu") | (b["period"].dt.day % 5 < 2)], d),
        ("agent_stopped", "disk"),
        "Under half the usual bands since 2025-11-01",
    ),
    "all demand stops for five days": (
        lambda b, d: (b, before(d, 26)),
        QUALITY,
        "No demand since 2025-11-26",
    ),
    "one series has no demand": (
        lambda b, d: (b, without(d, ["s3"])),
        QUALITY,
        "No demand since 2025-11-01 for s3, forecast by cpu.",
    ),
    "one agent's series lose demand": (
        lambda b, d: (b, d.assign(actual=d["actual"].where(d.index.isin(without(d, DISK, 17).index)))),
        QUALITY,
        "No demand since 2025-11-17 for s7, s8 and s9, forecast by disk.",
    ),
    "one series freezes": (
        lambda b, d: (
            bands(frozen(d, ["s2"], 20)[:210]).pipe(lambda cpu: pd.concat([cpu, b[210:]])),
            frozen(d, ["s2"], 20),
        ),
        QUALITY,
        "Demand stood at one value since 2025-11-20 for s2, forecast by cpu.",
    ),
    "all zeros under upper bounds": (
        lambda b, d: (b.assign(low=np.nan, below_pct=0), d.assign(actual=0)),
        QUALITY,
        "Demand stood at one value since 2025-11-01",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_gap_is_told_with_who_which_series_and_since_when(fault):
    spoil, subject, words = FAULTS[fault]
    review, alerts = after_october(*spoil(*fleet(NOVEMBER)))
    [alert] = [alert for alert in alerts if alert.kind in ("data_quality", "agent_stopped")]
    assert (alert.kind, alert.agent, alert.state) == (*subject, "open")
    assert words in " ".join([alert.summary, *alert.details])
    assert "kept" not in sentences.headline(review)


def test_a_series_own_rhythm_is_no_gap_even_in_february():
    months, zone = ("2026-01", "2026-02", "2026-03"), "Europe/Brussels"
    # Weekly, on weekdays, in business hours, monthly, and hourly across the change to summer time.
    actuals = [
        pd.concat([demand(month, [freq], freq=freq, zone=zone) for month in months], ignore_index=True)
        for freq in ("W-MON", "B", "bh", "MS", "h")
    ]
    forecasts = [bands(rows, agent=rows["series"][0], missed=0) for rows in actuals]
    tables = scored(pd.concat(forecasts), pd.concat(actuals), timezone=zone)
    review, alerts = play(tables, Settings(timezone=zone), *months)
    assert ([agent.gaps for agent in review.agents], alerts) == ([[]] * 5, [])


def test_a_first_month_may_begin_and_end_on_any_day():
    tables = scored(*(before(without(rows, SERIES, 1, 11), 21) for rows in fleet(NOVEMBER)))
    assert play(tables, Settings(), NOVEMBER)[1] == []


@pytest.mark.parametrize("day", [1, 11])
def test_a_few_retired_series_are_shown_and_raise_nothing(day):
    review, alerts = after_october(*(without(rows, ["s0"], day) for rows in fleet(NOVEMBER)))
    assert alerts == []
    assert f"No longer forecast since 2025-11-{day:02} for s0." in story(review.everyone["cpu"])


def test_an_outage_that_an_exclusion_covers_raises_nothing(site, hook):
    outage = {"start": "2025-11-21", "end": "2025-12-01", "reason": "telemetry"}
    retired = {"series": "s0", "start": "2025-11-01", "end": "2025-12-01", "reason": "being moved"}
    site = Deployment(**site.values, scoring={"exclusions": [outage, retired]})
    forecasts, actuals = fleet(NOVEMBER)
    run(site, NOVEMBER, without(forecasts, DISK, 21), without(before(actuals, 21), ["s0"]))
    assert told(hook) == {}


def test_a_series_that_was_always_constant_or_changes_in_steps_is_not_frozen():
    actuals = pd.concat(
        [demand(month, ["flat", "quota"]) for month in (OCTOBER, NOVEMBER)], ignore_index=True
    )
    steps = actuals["period"].dt.day // np.where(actuals["period"].dt.month == 10, 6, 40)
    actuals["actual"] = np.where(actuals["series"] == "flat", 5, steps)
    assert play(scored(bands(actuals), actuals), Settings(), OCTOBER, NOVEMBER)[1] == []


@pytest.mark.parametrize(("since", "expected"), [(15, []), (1, [QUALITY])], ids=["two weeks", "all four"])
def test_a_weekly_series_may_repeat_itself_but_not_for_a_month(since, expected):
    october, november = (demand(month, ["s0"], freq="W-MON") for month in (OCTOBER, NOVEMBER))
    actuals = pd.concat([october, frozen(november, ["s0"], since)], ignore_index=True)
    _, alerts = play(scored(bands(actuals, missed=0), actuals), Settings(), OCTOBER, NOVEMBER)
    assert [(alert.kind, alert.agent) for alert in alerts] == expected


@pytest.mark.parametrize("fault", ["an agent drops half its series", "one series has no demand"])
@pytest.mark.slow
def test_a_gap_ends_when_its_series_are_back_and_not_when_it_has_become_usual(site, fault):
    spoil, (kind, _), _ = FAULTS[fault]
    run(site, NOVEMBER, *spoil(*fleet(NOVEMBER)))
    run(
        site,
        DECEMBER,
        *(without(rows, CPU[:4] if kind == "agent_stopped" else ["s3"]) for rows in fleet(DECEMBER)),
    )
    assert list(site.states(kind).values()) == ["open"]
    run(site, "2026-01", *fleet("2026-01"))
    assert list(site.states(kind).values()) == ["resolved"]


@pytest.mark.slow
def test_an_agent_that_stopped_within_a_month_is_not_told_again_in_the_next(site, hook):
    run(site, NOVEMBER, *FAULTS["one agent stops on the 2nd"][0](*fleet(NOVEMBER)))
    heard(hook)
    forecasts, actuals = fleet(DECEMBER)
    run(site, DECEMBER, without(forecasts, DISK), actuals)
    assert heard(hook) == []
    assert site.states("agent_stopped") == {f"{NOVEMBER}/disk/1": "open"}


@pytest.mark.slow
def test_the_order_of_scoring_does_not_matter(hook):
    site = Deployment(channels=[webhook(hook)])
    run(site, NOVEMBER, *(before(rows, 2) for rows in fleet(NOVEMBER)))
    assert site.store.read("gaps").empty
    run(site, OCTOBER, *fleet(OCTOBER), notify=None)
    assert list(site.store.read("gaps")["kind"]) == ["no_rows"] * 10
