"""Reads each agent's results, slices and corrections, in any number of scopes at once."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import fields

import pandas as pd

from pipelines.common.records import records
from pipelines.review.agent import AgentReview
from pipelines.review.figures.corrections import read_corrections
from pipelines.review.figures.results import Judgement, Level, Probabilities, Result, Slice
from pipelines.review.figures.tables import Key, Read, keyed, keys_of
from pipelines.review.judgement import without_dead_meters
from scoring.bands.hot_spots import telling_hot_spots
from scoring.schema.columns import LEVEL, PROMISE, SCOPE
from scoring.schema.rules import Rules

_MOST_HOT_SPOTS = 8
_MOST_SERIES = 6
_SHORTEST_MONTH_HOURS = 28 * 24
_KEY = [*SCOPE, "agent"]

Agents = dict[Key, AgentReview]


def read_agents(
    month: str, read: Read, presence: pd.DataFrame, rules: Rules, alerted: Collection[Key], months: int
) -> Agents:
    """Every agent with a result in the last `months`. The `alerted` always come, with their series."""
    results: list[tuple[Key, Result]] = [
        *keyed(Level, read("scorecards", months)),
        *keyed(Probabilities, read("probabilities", months)),
    ]
    judged = dict(keyed(Judgement, read("judged_agents")))
    keys = sorted(dict.fromkeys([*judged, *dict(results), *alerted]), key=lambda key: key.agent)
    agents = {key: AgentReview(key.agent, month, key.scope, judged.get(key, Judgement())) for key in keys}
    slices = without_dead_meters(read("slices"), read("dead_meters"))
    series = slices[slices["dimension"] == "series"]
    _complete_results([pair for pair in results if pair[1].month == month], agents, read, series)
    for key, result in sorted(results, key=lambda pair: (pair[1].month, pair[1].badness)):
        agents[key].results.setdefault(result.month, []).append(result)
    for key, level in read_corrections(read("corrections"), rules.tolerance_pct):
        agents[key].corrections[level.target_pct, level.below_pct] = level
    if slices.empty:
        return agents
    _add_hot_spots(agents, telling_hot_spots(slices, rules.tolerance_pct))
    _add_slices(agents, slices)
    troubled = [key for key, one in agents.items() if one.judgement.severity or one.judgement.is_doubtful]
    if troubled or alerted:
        _add_series(agents, series.merge(key_rows({*troubled, *alerted})), presence, rules)
    return agents


def key_rows(keys: Iterable[Key]) -> pd.DataFrame:
    """A frame that picks the rows of those agents from any table that it is merged with."""
    return pd.DataFrame([(*key.scope, key.agent) for key in keys], columns=_KEY, dtype="str")


def _complete_results(
    current: list[tuple[Key, Result]], agents: Agents, read: Read, series: pd.DataFrame
) -> None:
    """Give the month's results their severity, and scorecards their trend and worst series' shortfall."""
    levels = {}
    for key, result in current:
        if isinstance(result, Level):
            levels[key, *result.level] = result
        else:
            result.severity = agents[key].judgement.probabilities_severity

    def with_levels(rows: pd.DataFrame, columns: list[str]) -> Iterable[tuple[Level, dict]]:
        for key, row in zip(keys_of(rows), records(rows, [*LEVEL, *columns]), strict=True):
            if level := levels.get((key, row["target_pct"], row["below_pct"])):
                yield level, row

    for level, trend in with_levels(read("trends"), [field.name for field in fields(Level)]):
        vars(level).update(trend)
    for level, dead in with_levels(read("dead_meters"), ["explains_verdict"]):
        level.is_due_to_frozen_demand = bool(level.severity and dead["explains_verdict"])
    worst = series[series["slice"].isin({level.worst_series or "" for level in levels.values()})]
    for level, row in with_levels(worst, ["slice", "shortfall_sum", "shortfall_max"]):
        if row["slice"] == level.worst_series:
            level.shortfall_sum, level.shortfall_max = row["shortfall_sum"], row["shortfall_max"]


def _add_hot_spots(agents: Agents, hot: pd.DataFrame) -> None:
    if hot.empty:
        return
    for key, count in Counter(keys_of(hot)).items():
        agents[key].hot_spot_count = count
    for key, spot in keyed(Slice, hot.groupby(_KEY, dropna=False).head(_MOST_HOT_SPOTS)):
        agents[key].hot_spots.append(spot)


def _add_slices(agents: Agents, slices: pd.DataFrame) -> None:
    """The slices of each agent's worst level; of its series, only the worst."""
    followed = pd.DataFrame(
        [
            (*key.scope, key.agent, *level.level, level.worst_series)
            for key, agent in agents.items()
            if (level := agent.worst_level)
        ],
        columns=[*SCOPE, *PROMISE, "worst"],
    ).astype(slices.dtypes[[*SCOPE, *PROMISE]])
    slices = slices[slices["periods"] > 0].merge(followed)
    series = slices[slices["dimension"] == "series"].assign(
        is_worst=lambda rows: rows["slice"] == rows["worst"]
    )
    for key, count in Counter(keys_of(series)).items():
        agents[key].series_count = count
    series = series.sort_values(["is_worst", "hot_spot", "coverage_pct"], ascending=[False, False, True])
    worst = series.groupby(_KEY, dropna=False).head(_MOST_SERIES)
    for rows in (worst, slices[slices["dimension"] != "series"]):
        for key, row in keyed(Slice, rows):
            agents[key].slices.append(row)


def _add_series(agents: Agents, series: pd.DataFrame, presence: pd.DataFrame, rules: Rules) -> None:
    with_demand = presence["demand_periods"].astype(float)
    if rules.aggregate or rules.period_length:
        # Demand is then counted in samples, so go by how many of the bands' steps fit in any month.
        with_demand = with_demand.clip(upper=(_SHORTEST_MONTH_HOURS // presence["step_hours"]).fillna(1))
    due = presence["periods"].clip(lower=with_demand)
    series = series.merge(presence[["agent"]].assign(slice=presence["series"], due_periods=due), "left")
    for key, row in sorted(keyed(Slice, series), key=lambda pair: -round(pair[1].excess_misses, 9)):
        agents[key].series.append(row)
