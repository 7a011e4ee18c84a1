"""The demo's agents, and their forecasts as source tables."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from pipelines.common.months import add_months, month_bounds
from pipelines.demo.demand import SERVICES, TRAINING_DAYS, Hours, generate_demand
from pipelines.demo.forecasters import Forecast, trained_once, updated_daily
from scoring.schema.sources import BANDS, DEMAND, LABELS, OUTCOMES, PROBABILITIES

LEAD_DAYS = 28
_LEVELS = (80, 90)
# Far enough apart for one event to say little about the next.
_EVENT_HOURS = slice(4, 24, 8)
_HEADROOM = 1.03
# The agent that broke has lost sight of a part of the traffic.
_BROKEN_SHARE = 0.8
# A telemetry gap in the last month, so that some rows cannot be scored.
_GAP_HOURS = slice(-250, -244)


def demo_frames(months: list[str], today: date) -> dict[str, pd.DataFrame]:
    """The source tables and labels, in UTC, for up to twelve months in a row and the one after them.

    That one holds `today`. It is made whole, so that the daily watch has rows on the days to come too,
    and so are the bands that are issued in it for the next, which the outlook needs.
    """
    start, last_start = (month_bounds(month, "UTC")[0] for month in (months[0], months[-1]))
    this_start, this_end = month_bounds(add_months(months[-1], 1), "UTC")
    end = this_end + timedelta(days=LEAD_DAYS)
    days = pd.date_range(start - pd.Timedelta(days=TRAINING_DAYS), end, inclusive="left")
    periods = pd.date_range(start, end, freq="h", inclusive="left", unit="us")
    parts: dict[str, list[pd.DataFrame]] = {one.name: [] for one in (BANDS, DEMAND, PROBABILITIES, OUTCOMES)}
    for service in SERVICES:
        demand = generate_demand(service, days, (end - this_start).days)
        current = updated_daily(demand)
        actuals = pd.DataFrame(
            {"series": service.name, "period": periods, "actual": demand[TRAINING_DAYS:].ravel()}
        )
        actuals = actuals[periods < this_end]
        gap = actuals.index[actuals["period"] < this_start][_GAP_HOURS]
        parts[DEMAND.name].append(actuals.drop(gap) if service.shift == 1 else actuals)
        parts[BANDS.name] += _bands(service.name, periods, current, demand)
        probabilities, outcomes = _breaches(service.name, periods, current, demand, this_end)
        parts[PROBABILITIES.name].append(probabilities)
        parts[OUTCOMES.name].append(outcomes)

    frames = {name: pd.concat(part, ignore_index=True) for name, part in parts.items()}
    bands = frames[BANDS.name]
    agent, period = bands["agent"], bands["period"]
    # Within this month, but for its first days: a warning takes two.
    broke_at = this_start + timedelta(days=min(max(today.day - 6, 0), today.day - 3))
    bands.loc[(agent == "just-broke") & (period >= broke_at), ["low", "high", "point"]] *= _BROKEN_SHARE
    is_quiet = (agent == "goes-quiet") & (period >= last_start)
    is_unborn = (agent == "just-broke") & (period < month_bounds(add_months(months[-1], -2), "UTC")[0])
    frames[BANDS.name] = bands[~is_quiet & ~is_unborn & (bands["issued_at"] < this_end)]
    teams = pd.DataFrame([{"series": service.name, "team": service.team} for service in SERVICES])
    return frames | {LABELS.name: teams}


def _bands(
    series: str, periods: pd.DatetimeIndex, current: Forecast, demand: Hours
) -> Iterator[pd.DataFrame]:
    issues = [
        ("honest", 0, current, 1),
        ("honest", LEAD_DAYS, updated_daily(demand, LEAD_DAYS), 1),
        ("short-sighted", 0, current, 1.02),
        ("short-sighted", LEAD_DAYS, updated_daily(demand, LEAD_DAYS, follows_trend=True), 1.02),
        ("too-narrow", 0, current, 0.6),
        ("too-wide", 0, current, 2.2),
        ("never-retrained", 0, trained_once(demand), 1),
        ("goes-quiet", 0, current, 1.05),
        ("just-broke", 0, current, 1.14),
    ]
    for agent, days_ahead, forecast, stretch in issues:
        for target_pct in _LEVELS:
            low, high = forecast.band(target_pct, stretch)
            yield pd.DataFrame(
                {
                    "agent": agent,
                    "series": series,
                    "period": periods,
                    "target_pct": float(target_pct),
                    "issued_at": periods.normalize() - pd.Timedelta(days=days_ahead),
                    "low": low.ravel().round(1),
                    "high": high.ravel().round(1),
                    "point": np.exp(forecast.expected).ravel().round(1),
                }
            )


def _breaches(
    series: str, periods: pd.DatetimeIndex, forecast: Forecast, demand: Hours, end: datetime
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Will demand breach a capacity set just over the same hour of the week before?"""
    capacity = _HEADROOM * demand[TRAINING_DAYS - 7 : -7]
    chance = forecast.chance_above(capacity)[:, _EVENT_HOURS].ravel()
    times = periods[_EVENT_HOURS.start :: _EVENT_HOURS.step]
    events = f"{series} over capacity at " + times.strftime("%Y-%m-%d %H:%M")
    # The second agent doubles the first one's log-odds.
    agents = {"honest-odds": chance, "too-sure-odds": chance**2 / (chance**2 + (1 - chance) ** 2)}
    stated = pd.DataFrame({"event": events, "period": times, "issued_at": times.normalize()})
    probabilities = pd.concat(stated.assign(agent=name, probability=p.round(4)) for name, p in agents.items())
    breached = (demand[TRAINING_DAYS:] > capacity)[:, _EVENT_HOURS].ravel()
    outcomes = pd.DataFrame({"event": events, "outcome": breached.astype(float)})
    return probabilities[probabilities["period"] < end], outcomes[times < end]
