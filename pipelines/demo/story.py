"""The demo's demand and agents, as source tables.

Demand is a known curve times noise, and each agent is right or wrong about them by design. Every block of
periods holds each twentieth of the noise once, so an honest agent keeps its promise in every month.
"""

from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pipelines.common.months import add_months, month_bounds
from scoring.schema.sources import BANDS, DEMAND, LABELS, OUTCOMES, PROBABILITIES
from scoring.schema.tables import Tables

LEAD_DAYS = 28
SERIES = pd.DataFrame(
    [
        ("api-requests", "platform", 42_000, 14, 0.72, 1.3, 1),
        ("checkout-cpu", "shop", 640, 19, 1.15, 1.8, 1.25),
        ("search-queries", "platform", 8_500, 11, 0.85, 1.1, 1),
    ],
    columns=["series", "team", "usual", "peak_hour", "weekend", "yearly_growth", "step"],
)
# An agent, its lead in days, the curve that it goes by, and its width, where 1 suits the noise alone.
_AGENTS = [
    ("honest", 0, "expected", 1),
    ("honest", LEAD_DAYS, "expected", 1),
    ("short-sighted", 0, "expected", 1.02),
    ("short-sighted", LEAD_DAYS, "guessed", 1.02),
    ("too-narrow", 0, "expected", 0.6),
    ("too-wide", 0, "expected", 2.2),
    ("never-retrained", 0, "without_step", 0.98),
    ("goes-quiet", 0, "expected", 1.01),
    ("just-broke", 0, "expected", 1.04),
]
_BLOCK, _NOISE = 20, 0.05


def demo_frames(months: list[str], today: date) -> Tables:
    """The source tables and labels, in UTC, for the months and the one after them, which holds `today`.

    That one is made whole, so that the daily watch has rows on the days to come too.
    """
    last_start, this_start = month_bounds(months[-1], "UTC")
    end = month_bounds(add_months(months[-1], 1), "UTC")[1]
    rows = _generate_demand(months, end + timedelta(days=LEAD_DAYS), today)

    bands = pd.concat(
        rows.assign(agent=agent, days_ahead=days_ahead, point=rows[curve], width=width)
        for agent, days_ahead, curve, width in _AGENTS
    ).merge(pd.DataFrame({"target_pct": [80.0, 90.0]}), "cross")
    agent, period = bands["agent"], bands["period"]
    # Within this month, but for its first days: a warning takes two.
    broke_at = this_start + timedelta(days=min(max(today.day - 6, 0), today.day - 3))
    point = bands["point"].mask((agent == "just-broke") & (period >= broke_at), 0.75 * bands["point"])
    spread = np.exp(_NOISE * bands["width"] * ndtri(0.5 + bands["target_pct"] / 200))
    bands = bands.assign(point=point.round(1), low=(point / spread).round(1), high=(point * spread).round(1))
    bands["issued_at"] = period.dt.normalize() - pd.to_timedelta(bands["days_ahead"], "D")
    bands = bands[(bands["issued_at"] < end) & ~((agent == "goes-quiet") & (period >= last_start))]

    rows = rows[rows["period"] < end]
    rows["event"] = rows["series"] + " scales out at " + rows["period"].dt.strftime("%Y-%m-%d %H:%M")
    events, chance = rows[["event", "period"]].assign(issued_at=rows["period"].dt.normalize()), rows["chance"]
    # The second agent doubles the first one's log-odds.
    odds = {"honest-odds": chance, "too-sure-odds": chance**2 / (chance**2 + (1 - chance) ** 2)}
    # A gap in the telemetry, so that some rows cannot be scored.
    is_lost = (rows["period"] == last_start + timedelta(days=19)) & (rows["team"] == "platform")
    return {
        BANDS.name: bands[["agent", "series", "period", "target_pct", "issued_at", "low", "high", "point"]],
        DEMAND.name: rows.loc[~is_lost, ["series", "period", "actual"]],
        PROBABILITIES.name: pd.concat(events.assign(agent=name, probability=p) for name, p in odds.items()),
        OUTCOMES.name: rows[["event", "outcome"]],
        LABELS.name: SERIES[["series", "team"]],
    }


def _generate_demand(months: list[str], end: date, today: date) -> pd.DataFrame:
    """A row for each series every six hours. One series steps up as the last month but one begins."""
    periods = pd.date_range(month_bounds(months[0], "UTC")[0], end, freq="6h", inclusive="left", unit="us")
    rows = SERIES.merge(pd.DataFrame({"period": periods}), "cross")
    time = rows["period"].dt
    daily = 1 + 0.35 * np.cos(2 * np.pi * (time.hour - rows["peak_hour"]) / 24)
    growth = rows["yearly_growth"] ** ((rows["period"] - pd.Timestamp(today, tz="UTC")).dt.days / 365)
    rows["without_step"] = rows["usual"] * daily * growth * rows["weekend"].where(time.day_of_week >= 5, 1)
    rows["expected"] = rows["without_step"] * rows["step"].where(time.strftime("%Y-%m") >= months[-2], 1)

    random, blocks = np.random.default_rng(1), len(rows) // _BLOCK + 1
    ranks = random.permuted(np.tile(np.arange(_BLOCK), (blocks, 1)), axis=1).ravel()[: len(rows)]
    quantile = (ranks + random.random(len(rows))) / _BLOCK
    rows["actual"] = (rows["expected"] * np.exp(_NOISE * ndtri(quantile))).round(1)
    rows["guessed"] = rows["without_step"] * random.lognormal(0, 1.5 * _NOISE, len(rows))
    rows["chance"] = random.integers(1, _BLOCK, blocks).repeat(_BLOCK)[: len(rows)] / _BLOCK
    return rows.assign(outcome=(quantile > 1 - rows["chance"]).astype(float))
