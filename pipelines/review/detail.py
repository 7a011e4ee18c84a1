"""Reads verdicts, slices and corrections into agents: those of one scope, or of all the others at once."""

from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from typing import Any, Protocol

import pandas as pd

from pipelines.common.finding import scope_of
from pipelines.common.records import records
from pipelines.review.agent import AgentReview
from pipelines.review.corrections import read_corrections
from pipelines.review.results import Level, Probabilities, Result, Slice, typed
from pipelines.store.alert_records import Alert
from scoring.bands.hot_spots import telling_hot_spots
from scoring.schema.columns import LEVEL, PROMISE, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import conform

_MOST_HOT_SPOTS = 8
_MOST_SERIES = 6
_SHORTEST_MONTH_HOURS = 28 * 24
_ENTRANT = ["agent", *SCOPE]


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
    levels = typed(Level, conform("scorecards", read("scorecards", months)))
    _add_trends(
        {(one.agent, *one.level): one for one in levels if one.month == month}, read("trends"), series
    )
    found: list[Result] = [*levels, *typed(Probabilities, read("probabilities", months))]

    names = sorted({result.agent for result in found}.union(watched))
    agents = {name: AgentReview(name, month, scope) for name in names}
    for result in sorted(found, key=lambda result: (result.month, result.badness)):
        agents[result.agent].results.setdefault(result.month, []).append(result)
    for level in read_corrections(read("corrections"), rules.tolerance_pct):
        agents[level.agent].corrections[level.target_pct, level.below_pct] = level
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


def read_other_scopes(
    month: str, read: Read, presence: pd.DataFrame, rules: Rules, alerts: Sequence[Alert]
) -> list[AgentReview]:
    """Each agent in each other scope where it is in trouble or has an alert.

    `read` gives the rows of those scopes. There may be
    hundreds, so they are read in one pass, as `scoring.bands.scopes` tallies them:
    each agent in a scope is an entrant, which passes for an agent whose name is its place.
    """
    if read("scorecards").empty or (entrants := _entrants_that_matter(month, read, alerts)).empty:
        return []
    entrants["place"] = entrants.index.astype("str")

    def by_entrant(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.merge(entrants).assign(agent=lambda rows: rows["place"])

    def read_entrants(name: str, months: int = 1) -> pd.DataFrame:
        return conform(name) if name == "probabilities" else by_entrant(read(name, months))

    found = read_agents(month, MAIN, read_entrants, by_entrant(presence), rules, set(entrants["place"]), 2)
    return [
        replace(found[place], name=name, scope=Scope(*scope))
        for name, *scope, place in entrants.to_numpy(object, na_value=None)
    ]


def _entrants_that_matter(month: str, read: Read, alerts: Sequence[Alert]) -> pd.DataFrame:
    cards, slices = read("scorecards"), read("slices")
    leads = read("scorecards", 2)
    leads = leads[leads["label"].isna()]
    most = leads.groupby([*_ENTRANT, *LEVEL], dropna=False)["periods"].transform("max")
    has_shrunk = (leads["month"] == month) & (2 * leads["periods"] < most)
    has_finding = cards["label"].isna() & (cards["findings"].notna() | (cards["periods"] == 0))
    alerted = [(a.agent, *scope_of(figures)) for a in alerts if a.state == "open" for figures in a.figures]
    wanted = [
        leads[has_shrunk],
        cards[(cards["verdict"] == "overconfident") | has_finding],
        slices[slices["clear_failure"].fillna(False)],
        pd.DataFrame(alerted, columns=_ENTRANT, dtype="str").merge(cards[_ENTRANT]),
    ]
    return pd.concat([rows[_ENTRANT] for rows in wanted]).drop_duplicates(ignore_index=True)


def _add_trends(levels: dict[tuple[Any, ...], Level], trends: pd.DataFrame, series: pd.DataFrame) -> None:
    """Give each of the month's scorecards, by its promise, its trend and its worst series' shortfall."""
    for row in records(trends, [field.name for field in fields(Level) if field.name != "verdict"]):
        if level := levels.get(tuple(row[key] for key in PROMISE)):
            vars(level).update(row)
    worst = series[series["slice"].isin({level.worst_series or "" for level in levels.values()})]
    for row in records(worst, [*PROMISE, "slice", "shortfall_sum", "shortfall_max"]):
        level = levels.get(tuple(row[key] for key in PROMISE))
        if level and row["slice"] == level.worst_series:
            level.shortfall_sum, level.shortfall_max = row["shortfall_sum"], row["shortfall_max"]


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
