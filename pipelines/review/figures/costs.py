"""What holding capacity at the top of an agent's bands cost in a month."""

from dataclasses import dataclass, field

import pandas as pd

from pipelines.review.figures.results import typed
from scoring.planning.costs import cost_totals_table
from scoring.schema.columns import PROMISE

_MOST_SERIES = 8


@dataclass
class SeriesCost:
    """The sums are in the series' own unit. With `periods_at_capacity`, shortfall and cost are "at least"."""

    agent: str
    target_pct: float
    below_pct: float
    series: str
    shortfall_sum: float | None
    idle_sum: float | None
    cost: float | None
    cheapest_quantile_pct: float | None
    periods_at_capacity: int | None = None


@dataclass
class LevelCosts:
    """`cost` is that of the `priced_series`. `series` has the dearest few, or those most often short."""

    agent: str
    target_pct: float
    below_pct: float
    series_count: int
    priced_series: int
    cost: float | None
    series: list[SeriesCost] = field(default_factory=list)


def read_costs(costs: pd.DataFrame) -> list[LevelCosts]:
    if costs.empty:
        return []
    totals = typed(LevelCosts, cost_totals_table(costs))
    levels = {(one.agent, one.target_pct, one.below_pct): one for one in totals}
    dearest = costs.sort_values(["cost", "under_provisioned"], ascending=False, kind="stable")
    for one in typed(SeriesCost, dearest.groupby(PROMISE).head(_MOST_SERIES)):
        levels[one.agent, one.target_pct, one.below_pct].series.append(one)
    return totals
