"""Reads one scope's verdicts and slices into its agents."""

from collections.abc import Collection
from typing import Protocol

import pandas as pd

from pipelines.review.agent import AgentReview
from pipelines.review.results import Level, Probabilities, Result, Slice, typed
from scoring.bands.hot_spots import telling_hot_spots
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.tables import PROMISE, conform

_MOST_HOT_SPOTS = 8
_MOST_SERIES = 6
_SHORTEST_MONTH_HOURS = 28 * 24


class Read(Protocol):
    def __call__(self, name: str, months: int = 1) -> pd.DataFrame:
        """A table's rows for the month under review, or for so many months up to it."""


def read_agents(
    month: str,
    scope: Scope,
    read: Read,
    presence: pd.DataFrame,
    rules: Rules,
    watched: Collection[str],
    months: int,
) -> dict[str, AgentReview]:
    """Every agent with a result in the last `months`. The `watched` always come, with their series."""
    slices = conform("slices", read("slices"))
    series = slices[slices["dimension"] == "series"]
    shortfalls = series[["month", *PROMISE, "slice", "shortfall_sum", "shortfall_max"]]
    cards = conform("scorecards", read("scorecards", months))
    cards = cards.merge(
        conform("trends", read("trends")).drop(columns="verdict"), "left", ["month", *PROMISE]
    )
    cards = cards.merge(shortfalls.rename(columns={"slice": "worst_series"}), "left")
    found: list[Result] = [*typed(Level, cards), *typed(Probabilities, read("probabilities", months))]

    names = sorted({result.agent for result in found}.union(watched))
    agents = {name: AgentReview(name, month, scope) for name in names}
    for result in sorted(found, key=lambda result: (result.month, result.badness)):
        agents[result.agent].results.setdefault(result.month, []).append(result)
    if slices.empty:
        return agents
    if len(hot := telling_hot_spots(slices, rules.tolerance_pct)):
        _add_hot_spots(agents, hot)
    _add_slices(agents, slices)
    troubled = {name for name, one in agents.items() if one.failed or any(r.findings for r in one.levels)}
    troubled.update(watched, series["agent"][series["clear_failure"].fillna(False)])
    if troubled:
        _add_series(agents, series[series["agent"].isin(troubled)], presence, rules)
    return agents


def _add_hot_spots(agents: dict[str, AgentReview], hot: pd.DataFrame) -> None:
    for name, count in hot["agent"].value_counts().items():
        agents[name].hot_spot_count = count
    for spot in typed(Slice, hot.groupby("agent").head(_MOST_HOT_SPOTS)):
        agents[spot.agent].hot_spots.append(spot)


def _add_slices(agents: dict[str, AgentReview], slices: pd.DataFrame) -> None:
    """The slices of each agent's focus level; of its series, only the worst."""
    followed = pd.DataFrame(
        [(name, *one.focus.level, one.focus.worst_series) for name, one in agents.items() if one.focus],
        columns=[*PROMISE, "worst"],
    ).astype(slices.dtypes[PROMISE])
    slices = slices[slices["periods"] > 0].merge(followed)
    series = slices[slices["dimension"] == "series"].assign(
        is_worst=lambda rows: rows["slice"] == rows["worst"]
    )
    for name, count in series["agent"].value_counts().items():
        agents[name].series_count = count
    series = series.sort_values(["is_worst", "hot_spot", "coverage_pct"], ascending=[False, False, True])
    for part in (series.groupby("agent").head(_MOST_SERIES), slices[slices["dimension"] != "series"]):
        for row in typed(Slice, part):
            agents[row.agent].slices.append(row)


def _add_series(
    agents: dict[str, AgentReview], series: pd.DataFrame, presence: pd.DataFrame, rules: Rules
) -> None:
    with_demand = presence["demand_periods"].astype(float)
    if rules.aggregate or rules.period_length:
        # Demand is then counted in samples, so go by how many of the bands' steps fit in any month.
        with_demand = with_demand.clip(upper=(_SHORTEST_MONTH_HOURS // presence["step_hours"]).fillna(1))
    due = presence["periods"].clip(lower=with_demand)
    series = series.merge(presence[["agent"]].assign(slice=presence["series"], due_periods=due), "left")
    for row in sorted(typed(Slice, series), key=lambda row: -round(row.excess_misses, 9)):
        agents[row.agent].series.append(row)
