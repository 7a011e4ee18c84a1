"""What the UI shows of a month on the `scorecards` and `trends` assets. Its size is bounded."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

import dagster as dg

from pipelines.orchestration.ui import tables as ui_tables
from pipelines.report.charts import coverage as coverage_charts
from pipelines.report.charts.demand import demand_against_band
from pipelines.report.charts.drawing import Chart
from pipelines.report.charts.reliability import reliability_diagram
from pipelines.report.charts.verdict_grid import verdict_grid
from pipelines.report.stored import stored_view
from pipelines.results.store import ResultsStore
from pipelines.review import sentences
from pipelines.review.agent import Agent, badness, severity
from pipelines.review.month import MonthView
from pipelines.review.status import Status

_MOST_CHARTED = 4


def scorecard_metadata(store: ResultsStore, month: str) -> dict[str, Any]:
    view = stored_view(store, month, ["rows", "metrics", "slices", "traces", "reliability"])
    banded = [agent for agent in view.agents if agent.focus]
    stating = [agent for agent in view.agents if agent.reliability]
    charted = banded[:_MOST_CHARTED]
    slice_charts = (coverage_charts.by_series, coverage_charts.by_lead_time)
    return {
        "summary": f"{sentences.headline(view)} {sentences.rows_scored(view)}",
        **ui_tables.agents_table("attention", view.troubled, month),
        **_images("chart_promises", [(None, coverage_charts.promises_by_agent(view))]),
        **_images(
            "chart_demand",
            [(agent, demand_against_band(agent, store.timezone)) for agent in charted],
            len(banded),
        ),
        **_images(
            "chart_slices",
            [(agent, chart(agent, view)) for agent in charted for chart in slice_charts],
            len(banded),
        ),
        **_images(
            "chart_reliability",
            [(agent, reliability_diagram(agent)) for agent in stating[:_MOST_CHARTED]],
            len(stating),
        ),
        **ui_tables.scorecards_table(view),
        **ui_tables.probabilities_table(view),
        **_figures(view),
        **ui_tables.unscored_table(view),
        **ui_tables.metrics_table(view),
    }


def trend_metadata(store: ResultsStore, month: str) -> dict[str, Any]:
    view = stored_view(store, month, [], whole_year=True)
    banded = [agent for agent in view.agents if agent.focus]
    broken = [min(agent.current, key=badness) for agent in _with_status(view, Status.OVERCONFIDENT)]
    return {
        **_images("chart_verdicts", [(None, verdict_grid(view))]),
        **_images(
            "chart_history",
            [(agent, coverage_charts.by_month(agent, view)) for agent in banded[:_MOST_CHARTED]],
            len(banded),
        ),
        **ui_tables.trends_table(view),
        "critical_agents": sum(severity(result) == "critical" for result in broken),
        "longest_streak": max((result.trend.streak or 0 for result in broken if result.trend), default=0),
    }


def _with_status(view: MonthView, status: Status) -> list[Agent]:
    return [agent for agent in view.agents if agent.status is status]


def _figures(view: MonthView) -> dict[str, int | float]:
    """The numbers that Dagster plots across months. A month with nothing scored has no gap, not one of 0."""
    figures: dict[str, int | float] = {
        "agents": sum(bool(agent.current) for agent in view.agents),
        "overconfident_agents": view.tally[Status.OVERCONFIDENT],
        "stopped_agents": sum(bool(agent.stopped) for agent in view.agents),
        "rows_scored": view.reasons["scored"],
        "rows_not_scored": view.reasons.total() - view.reasons["scored"],
    }
    levels = [level for agent in view.agents for level in agent.levels if level.periods]
    if gaps := [100 * level.covered / level.periods - level.target_pct for level in levels]:
        figures |= {
            "mean_gap_pct": round(fmean(gaps), 1),
            "worst_gap_pct": round(min(gaps), 1),
        }
    return figures


def _images(
    name: str, charts: Iterable[tuple[Agent | None, Chart | None]], agents: int = 0
) -> dict[str, Any]:
    """Metadata holding the charts that could be drawn. `agents` is how many had something to draw."""
    parts = [chart.markdown(agent.name if agent else None) for agent, chart in charts if chart]
    if parts and agents > _MOST_CHARTED:
        parts.append(f"*These are the worst {_MOST_CHARTED} of {agents:,} agents. The report has more.*")
    return {name: dg.MetadataValue.md("\n\n".join(parts))} if parts else {}
