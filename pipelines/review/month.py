"""A month's result tables regrouped by agent, worst first: what the report and the UI are drawn from."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd

from pipelines.common.months import add_months, month_range
from pipelines.common.records import records
from pipelines.common.wording import band_name
from pipelines.review.agent import Agent, Row, badness
from pipelines.review.hot_spots import telling_hot_spots
from pipelines.review.status import VERDICTS, Status
from scoring.schema.levels import level_name
from scoring.schema.tables import LEVEL, Tables

HISTORY_MONTHS = 12
_MOST_HOT_SPOTS = 8
_MOST_SERIES = 6


@dataclass
class MonthView:
    """`agents` are worst first. `gone` have history but stopped earlier. `rows` include nameless ones."""

    month: str
    months: list[str]
    agents: list[Agent]
    gone: list[Agent]
    rows: list[Row]
    tolerance_pct: float

    @cached_property
    def tally(self) -> Counter[Status]:
        """Agents per status, worst first."""
        return Counter(agent.status for agent in self.agents)

    @cached_property
    def troubled(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.status.order <= Status.LOOK.order]

    @cached_property
    def reasons(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for row in self.rows:
            counts[row.reason] += row.count
        return counts


def history_months(month: str) -> list[str]:
    return month_range(add_months(month, 1 - HISTORY_MONTHS), month)


def view_month(month: str, tables: Tables, tolerance_pct: float) -> MonthView:
    """Regroup `tables`, of which any may be absent and any may hold other months too."""
    agents = _agents_with_results(month, tables)
    for name in ("rows", "metrics", "reliability", "leaderboard"):
        for row in _rows(tables, name, [month]):
            if row.agent in agents:
                getattr(agents[row.agent], name).append(row)
    if "slices" in tables:
        slices = _select(tables, "slices", [month])
        _add_hot_spots(agents, telling_hot_spots(slices, tolerance_pct))
        _add_slices(agents, slices)
    if "traces" in tables:
        _add_traces(agents, _select(tables, "traces", [month]))

    first = min((min(agent.results) for agent in agents.values()), default=month)
    return MonthView(
        month=month,
        months=month_range(first, month),
        agents=sorted((agent for agent in agents.values() if agent.current or agent.stopped), key=_urgency),
        gone=[agent for agent in agents.values() if not agent.current and not agent.stopped],
        rows=_rows(tables, "rows", [month]),
        tolerance_pct=tolerance_pct,
    )


def _urgency(agent: Agent) -> tuple[object, ...]:
    return agent.status.order, badness(agent.current[0]) if agent.current else (), agent.name


def _select(tables: Tables, name: str, months: list[str]) -> pd.DataFrame:
    wanted = tables[name]["month"].isin(months)
    return tables[name] if wanted.all() else tables[name][wanted]


def _rows(tables: Tables, name: str, months: list[str]) -> list[Row]:
    return _records(_select(tables, name, months)) if name in tables else []


def _records(frame: pd.DataFrame) -> list[Row]:
    return [Row(**row) for row in records(frame)]


@lru_cache
def _level_names(target_pct: float | None, below_pct: float) -> tuple[str, str]:
    if target_pct is None:
        return "no valid level", "band"
    return level_name(target_pct, below_pct), band_name(target_pct, below_pct)


def _agents_with_results(month: str, tables: Tables) -> dict[str, Agent]:
    months = history_months(month)
    trends = {
        (row.month, row.agent, row.target_pct, row.below_pct): row for row in _rows(tables, "trends", [month])
    }
    results: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in _rows(tables, "scorecards", months):
        level = (row.target_pct, row.below_pct)
        row.kind, row.trend = "bands", trends.get((row.month, row.agent, *level))
        row.promise, row.band = _level_names(*level)
        results[row.agent][row.month].append(row)
    for row in _rows(tables, "probabilities", months):
        row.kind, row.trend = "probabilities", None
        results[row.agent][row.month].append(row)

    for by_month in results.values():
        for rows in by_month.values():
            for row in rows:
                row.status = VERDICTS[row.verdict]
            rows.sort(key=badness)
    previous = max((seen for by_month in results.values() for seen in by_month if seen < month), default=None)
    return {name: Agent(name, month, dict(results[name]), previous) for name in sorted(results)}


def _add_traces(agents: dict[str, Agent], traces: pd.DataFrame) -> None:
    columns = {name: traces[name].to_numpy() for name in (*LEVEL, "low", "high", "actual")}
    columns["period"] = traces["period"].to_numpy("datetime64[us]")
    for name, rows in traces.groupby("agent").indices.items():
        agents[name].trace = {column: values[rows] for column, values in columns.items()}
        agents[name].trace["series"] = traces["series"].iat[rows[0]]


def _add_hot_spots(agents: dict[str, Agent], hot: pd.DataFrame) -> None:
    for name, count in hot["agent"].value_counts().items():
        agents[name].hot_spot_count = count
    for row in _records(hot.groupby("agent").head(_MOST_HOT_SPOTS)):
        agents[row.agent].hot_spots.append(row)


def _add_slices(agents: dict[str, Agent], slices: pd.DataFrame) -> None:
    """The slices of the level that each agent's charts follow; of its series, only the worst."""
    followed = pd.DataFrame(
        [(name, one.focus.target_pct, one.focus.below_pct) for name, one in agents.items() if one.focus],
        columns=["agent", *LEVEL],
    ).astype(slices.dtypes[["agent", *LEVEL]])
    slices = slices[slices["periods"] > 0].merge(followed)
    series = slices[slices["dimension"] == "series"]
    for name, count in series["agent"].value_counts().items():
        agents[name].series_count = count
    series = series.sort_values(["hot_spot", "coverage_pct"], ascending=[False, True], kind="stable")
    for part in (series.groupby("agent").head(_MOST_SERIES), slices[slices["dimension"] != "series"]):
        for row in _records(part):
            agents[row.agent].slices.append(row)
