"""Daily demand with bands for it, issued 1 and 28 days ahead."""

from datetime import date

import numpy as np
import pandas as pd

from scoring.outlook.days import Horizon, summarise_days
from scoring.outlook.table import outlook_tables
from scoring.schema.conversion import source_table
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND

AS_OF = pd.Timestamp("2026-06-15")


def day(offset):
    return AS_OF + pd.Timedelta(days=offset)


def made_up(series=("web", "db", "cache"), days=240, after=28, agent="a"):
    """Demand of 100 with a standard deviation of 5, up to `after` days past `AS_OF`. Every top is 108."""
    periods = pd.date_range(day(1 - days), day(after))
    demand = pd.MultiIndex.from_product([series, periods], names=["series", "period"]).to_frame(index=False)
    bands = demand.assign(agent=agent, target_pct=90.0, low=92.0, high=108.0)
    bands = pd.concat(bands.assign(issued_at=bands["period"] - pd.Timedelta(days=lead)) for lead in (1, 28))
    return bands.reset_index(drop=True), demand.assign(
        actual=np.random.default_rng(4).normal(100, 5, len(demand))
    )


def outlook(bands, demand, limit=None, risk=10, days=28, zone="UTC", **rules):
    """The outlook as of `AS_OF`, indexed by series."""
    horizon, rules = Horizon.after(date(2026, 6, 15), days), Rules(**rules)
    rows = source_table(BANDS, bands, zone), source_table(DEMAND, demand, zone)
    limits = [SeriesSettings(name="*", limit=limit)]
    tables = outlook_tables([summarise_days(*rows, horizon, zone, rules)], horizon, risk, rules, limits)
    return tables["outlook"].set_index("series")
