"""Renders the pages. The report is a month's page and its agents', in one self-contained file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipelines.common import links, wording
from pipelines.pages.charts import coverage as coverage_charts
from pipelines.pages.charts.demand import demand_against_band
from pipelines.pages.charts.drawing import Chart, template
from pipelines.pages.charts.reliability import reliability_diagram
from pipelines.pages.charts.verdict_grid import verdict_grid
from pipelines.pages.navigation import Navigation
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview
from pipelines.review.overview import WorstVerdict, worst_verdicts
from pipelines.review.reading.month import review_month
from pipelines.review.text import sentences
from pipelines.review.text.advice import advice
from pipelines.settings.model import Settings
from scoring.schema.levels import band_name
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables, conform

# These keep the file small enough to mail.
MOST_CHARTED_AGENTS = 200
MOST_DESCRIBED_AGENTS = 1000


def render(name: str, /, **values: Any) -> str:
    page = template(f"{name}.html").render(
        values,
        f=wording,
        links=links,
        sentences=sentences,
        advice=advice,
        ranked=_ranked,
        band_name=band_name,
        worst_levels=coverage_charts.worst_levels,
        glossary=_glossary,
        month_charts=_month_charts,
        agent_charts=_agent_charts,
        demand_against_band=demand_against_band,
    )
    return wording.printable(page, keep="\n\t")


def render_report(
    *reviews: MonthReview, verdicts: Mapping[Scope, WorstVerdict] | None = None, live_url: str | None = None
) -> str:
    """One month, in one scope or in several groups. `verdicts` are those of all its scopes."""
    prefixes = {review.scope: f"group-{index}-" if index else "" for index, review in enumerate(reviews)}

    def address(month: str, scope: Scope) -> str | None:
        if scope in prefixes:
            return f"#{prefixes[scope]}summary"
        return live_url and f"{live_url.rstrip('/')}/{links.page_path(month, scope=scope)}"

    parts = [
        (
            review,
            prefixes[review.scope],
            Navigation(review.month, review.scope, address, verdicts or {}),
            _anchors(review.agents, prefixes[review.scope]),
        )
        for review in reviews
    ]
    most_charted = max(MOST_CHARTED_AGENTS // len(reviews), 1)
    most = {"most_charted": most_charted, "most_described": MOST_DESCRIBED_AGENTS}
    return render("report", reviews=reviews, parts=parts, **most, live_url=live_url)


def render_scored(
    month: str, tables: Tables, rules: Rules, settings: Settings, scopes: Sequence[Scope]
) -> str:
    """The report of a month that was scored and judged in memory."""
    reviews = [review_month(month, tables, rules, settings, scope=scope) for scope in scopes]
    cards = conform("scorecards", tables.get("scorecards"))
    return render_report(*reviews, verdicts=worst_verdicts(cards[cards["month"] == month]))


def _anchors(agents: Sequence[AgentReview], prefix: str) -> Callable[[str], str]:
    return {
        agent.name: f"#{prefix}agent-{index if index <= MOST_DESCRIBED_AGENTS else 'others'}"
        for index, agent in enumerate(agents, 1)
    }.__getitem__


def _ranked(review: MonthReview) -> list[AgentReview]:
    return sorted(
        (agent for agent in review.agents if agent.levels or "bands" in agent.stopped),
        key=lambda agent: next((row.rank for row in agent.leaderboard if row.rank), float("inf")),
    )


def _glossary(review: MonthReview) -> dict[str, str]:
    return {row.metric: row.description for agent in review.agents for row in agent.metrics}


def _month_charts(review: MonthReview) -> list[Chart]:
    return [chart for chart in (coverage_charts.promises_by_agent(review), verdict_grid(review)) if chart]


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
