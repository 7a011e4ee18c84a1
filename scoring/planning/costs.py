"""What it costs to hold capacity at the top of the band: demand left unmet, and capacity left idle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import totals
from scoring.arrays.frames import Columns
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import SeriesSettings, series_setting
from scoring.schema.tables import conform

_PRICES, _AMOUNTS = ("shortfall_cost", "idle_cost"), ("shortfall_sum", "idle_sum")


@np.errstate(invalid="ignore")
def costs_table(slices: pd.DataFrame, settings: Sequence[SeriesSettings]) -> pd.DataFrame:
    """A row for each series among `slices`. A series is priced if both of its prices are set.

    cost = shortfall_cost × Σ (actual − high)⁺ + idle_cost × Σ (high − actual)⁺. It is least in the long run
    where `high` is the quantile shortfall_cost / (shortfall_cost + idle_cost): the newsvendor's rule.
    """
    if slices.empty:
        return conform("costs")
    rows = {**slices.take(np.flatnonzero(slices["dimension"] == "series"))}
    shortfall, idle = (series_setting(settings, key, rows["slice"]).to_numpy(float) for key in _PRICES)
    rows |= {"series": rows["slice"], "cost": shortfall * rows["shortfall_sum"] + idle * rows["idle_sum"]}
    rows |= {"shortfall_cost": shortfall, "idle_cost": idle}
    return conform("costs", rows | {"cheapest_quantile_pct": 100 * shortfall / (shortfall + idle)})


def cost_totals_table(costs: pd.DataFrame) -> pd.DataFrame:
    """Each agent's and level's costs over its series. Only money adds up: units of demand may differ."""
    if costs.empty:
        return conform("cost_totals")
    keys, cost = [key for key in ("month", *SCOPE, *AGENT_LEVEL) if key in costs], costs["cost"].to_numpy()
    rows = Columns.of(costs, [*keys, *_AMOUNTS])
    each = rows.group(*keys)
    priced = totals(each, ~np.isnan(cost))
    found = rows.take(each.values).assign(series_count=totals(each), priced_series=priced)
    found["cost"] = np.where(priced, totals(each, np.nan_to_num(cost)), np.nan)
    found |= {amount: np.where(found["series_count"] == 1, found[amount], np.nan) for amount in _AMOUNTS}
    return conform("cost_totals", found.take(np.argsort(each.values)))
