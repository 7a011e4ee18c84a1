"""The monthly report: one HTML file that needs nothing else."""

from pipelines.common import wording
from pipelines.report.charts import coverage as coverage_charts
from pipelines.report.charts.demand import demand_against_band
from pipelines.report.charts.drawing import Chart, template
from pipelines.report.charts.reliability import reliability_diagram
from pipelines.report.charts.verdict_grid import verdict_grid
from pipelines.review import sentences
from pipelines.review.advice import advice
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview

# These keep the file small enough to mail, and the summary short enough to read.
MOST_CHARTED_AGENTS = 200
_MOST_IN_SUMMARY = 8


def render_report(review: MonthReview) -> str:
    timezone = review.settings.timezone
    charted = review.agents[:MOST_CHARTED_AGENTS]
    ranked = [agent for agent in review.agents if agent.levels or "bands" in agent.stopped]
    page = template("page.html").render(
        review=review,
        timezone=timezone,
        rules=review.rules,
        anchors={agent.name: f"agent-{index}" for index, agent in enumerate(review.agents, 1)},
        troubled=review.troubled,
        ranked=sorted(ranked, key=_rank),
        overview=[
            chart for chart in (coverage_charts.promises_by_agent(review), verdict_grid(review)) if chart
        ],
        demand={agent.name: demand_against_band(agent, timezone) for agent in charted},
        charts={agent.name: _agent_charts(agent, review) for agent in charted},
        glossary={row.metric: row.description for agent in review.agents for row in agent.metrics},
        most_in_summary=_MOST_IN_SUMMARY,
        most_charted=MOST_CHARTED_AGENTS,
        sentences=sentences,
        advice=advice,
        f=wording,
    )
    return wording.printable(page, keep="\n\t")


def _rank(agent: AgentReview) -> float:
    return next((row.rank for row in agent.leaderboard if row.rank), float("inf"))


def _agent_charts(agent: AgentReview, review: MonthReview) -> list[Chart]:
    charts = [
        coverage_charts.promises_by_level(agent, review),
        coverage_charts.by_series(agent, review),
        coverage_charts.by_month(agent, review),
        coverage_charts.by_lead_time(agent, review),
        coverage_charts.by_hour(agent, review),
        reliability_diagram(agent),
    ]
    return [chart for chart in charts if chart]
