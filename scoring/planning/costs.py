"""What it costs to hold capacity at the top of the band: demand left unmet, and capacity left idle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.series import SeriesSettings, series_setting
from scoring.schema.tables import conform

_PRICES = ("shortfall_cost", "idle_cost")


def costs_table(slices: pd.DataFrame, settings: Sequence[SeriesSettings]) -> pd.DataFrame:
    """A row for each series among `slices`. A series is priced if both of its prices are set.

    cost = shortfall_cost × Σ (actual − high)⁺ + idle_cost × Σ (high − actual)⁺. It is least in the long run
    where `high` is the quantile shortfall_cost / (shortfall_cost + idle_cost): the newsvendor's rule.
    """
    if slices.empty:
        return conform("costs")
    costs = slices[slices["dimension"] == "series"].rename(columns={"slice": "series"})
    shortfall, idle = (series_setting(settings, key, costs["series"]).to_numpy(float) for key in _PRICES)
    with np.errstate(invalid="ignore"):
        costs = costs.assign(
            shortfall_cost=shortfall,
            idle_cost=idle,
            cost=shortfall * costs["shortfall_sum"] + idle * costs["idle_sum"],
            cheapest_quantile_pct=100 * shortfall / (shortfall + idle),
        )
    return conform("costs", costs)


def cost_totals_table(costs: pd.DataFrame) -> pd.DataFrame:
    """Each agent's and level's costs over its series. Only money adds up: units of demand may differ."""
    if costs.empty:
        return conform("cost_totals")
    each = costs.groupby(
        [key for key in ("month", *SCOPE, *AGENT_LEVEL) if key in costs], sort=False, dropna=False
    )
    totals = each.agg(series_count=("series", "size"), priced_series=("cost", "count"))
    totals["cost"] = each["cost"].sum(min_count=1).to_numpy()
    for amount in ("shortfall_sum", "idle_sum"):
        totals[amount] = np.where(totals["series_count"] == 1, each[amount].first(), np.nan)
    return conform("cost_totals", totals.reset_index())
