"""The monthly report: one HTML file that needs nothing else."""

from pipelines.common import wording
from pipelines.report.charts import coverage as coverage_charts
from pipelines.report.charts.demand import demand_against_band
from pipelines.report.charts.drawing import Chart, template
from pipelines.report.charts.reliability import reliability_diagram
from pipelines.report.charts.verdict_grid import verdict_grid
from pipelines.review import sentences
from pipelines.review.agent import Agent
from pipelines.review.month import MonthView, view_month
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables

# These keep the file small enough to mail, and the summary short enough to read.
MOST_CHARTED_AGENTS = 200
_MOST_IN_SUMMARY = 8


def render_report(month: str, tables: Tables, timezone: str, rules: Rules) -> str:
    """The report for `month`. Earlier months in `tables` feed the history charts; later ones are ignored."""
    view = view_month(month, tables, rules.tolerance_pct)
    charted = view.agents[:MOST_CHARTED_AGENTS]
    ranked = [agent for agent in view.agents if agent.levels or "bands" in agent.stopped]
    page = template("page.html").render(
        view=view,
        timezone=timezone,
        rules=rules,
        anchors={agent.name: f"agent-{index}" for index, agent in enumerate(view.agents, 1)},
        troubled=view.troubled,
        ranked=sorted(ranked, key=_rank),
        overview=[chart for chart in (coverage_charts.promises_by_agent(view), verdict_grid(view)) if chart],
        demand={agent.name: demand_against_band(agent, timezone) for agent in charted},
        charts={agent.name: _agent_charts(agent, view) for agent in charted},
        glossary={row.metric: row.description for agent in view.agents for row in agent.metrics},
        most_in_summary=_MOST_IN_SUMMARY,
        most_charted=MOST_CHARTED_AGENTS,
        sentences=sentences,
        f=wording,
    )
    return wording.visible(page)


def _rank(agent: Agent) -> float:
    return next((row.rank for row in agent.leaderboard if row.rank), float("inf"))


def _agent_charts(agent: Agent, view: MonthView) -> list[Chart]:
    charts = [
        coverage_charts.promises_by_level(agent, view),
        coverage_charts.by_series(agent, view),
        coverage_charts.by_month(agent, view),
        coverage_charts.by_lead_time(agent, view),
        coverage_charts.by_hour(agent, view),
        reliability_diagram(agent),
    ]
    return [chart for chart in charts if chart]
