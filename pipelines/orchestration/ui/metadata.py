"""What the UI shows of a month on the `scorecards` and `trends` assets. Its size is bounded."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

import dagster as dg

from pipelines.common.links import live_link, page_path
from pipelines.orchestration.ui import tables as ui_tables
from pipelines.pages.charts import coverage as coverage_charts
from pipelines.pages.charts.demand import demand_against_band
from pipelines.pages.charts.drawing import Chart
from pipelines.pages.charts.reliability import reliability_diagram
from pipelines.pages.charts.verdict_grid import verdict_grid
from pipelines.review import sentences
from pipelines.review.agent import AgentReview
from pipelines.review.month import MonthReview
from pipelines.review.results import Level
from pipelines.review.status import Status
from pipelines.settings.model import Settings
from scoring.schema.scope import Scope

_MOST_CHARTED = 4


def live_page(settings: Settings, path: str) -> dg.MetadataValue:
    if link := live_link(settings, path):
        return dg.MetadataValue.url(link)
    return dg.MetadataValue.text("Set report_url to where `bandwatch serve` is reached, to have a link here.")


def summary_metadata(review: MonthReview) -> dict[str, Any]:
    """What a month's page leads with. It holds all of that page that earlier months can change."""
    judged = sentences.judged_at(review, review.rules)
    attention = ui_tables.advice_table(review.troubled)
    attention |= ui_tables.agents_table("attention", review.troubled, review.month)
    return {
        "summary": " ".join(filter(None, [sentences.headline(review), *judged, review.longer_leads])),
        "pages": live_page(review.settings, page_path(review.month)),
        **(attention or {"what_to_do": "Nothing about any agent.", "attention": "No agent needs it."}),
        **{
            f"at_{lead}": live_page(review.settings, page_path(review.month, scope=Scope(lead)))
            for lead in review.rules.leads
        },
        "data": " ".join([*review.data_problems, sentences.rows_scored(review)]),
        "agents": len(review.agents),
        "overconfident_agents": review.tally[Status.OVERCONFIDENT],
        "stopped_agents": sum(agent.has_stopped for agent in review.agents),
    }


def scorecard_metadata(review: MonthReview) -> dict[str, Any]:
    banded = [agent for agent in review.agents if agent.focus]
    stating = [agent for agent in review.agents if agent.reliability]
    charted = banded[:_MOST_CHARTED]
    slice_charts = (coverage_charts.by_series, coverage_charts.by_lead_time)
    return {
        **summary_metadata(review),
        **_images("chart_promises", [(None, coverage_charts.promises_by_agent(review))]),
        **_images(
            "chart_demand",
            [(agent, demand_against_band(agent, review.settings.timezone)) for agent in charted],
            len(banded),
        ),
        **_images(
            "chart_slices",
            [(agent, chart(agent, review)) for agent in charted for chart in slice_charts],
            len(banded),
        ),
        **_images(
            "chart_reliability",
            [(agent, reliability_diagram(agent)) for agent in stating[:_MOST_CHARTED]],
            len(stating),
        ),
        **ui_tables.scorecards_table(review),
        **ui_tables.probabilities_table(review),
        **_figures(review),
        **ui_tables.unscored_table(review),
        **ui_tables.metrics_table(review),
    }


def trend_metadata(review: MonthReview) -> dict[str, Any]:
    banded = [agent for agent in review.agents if agent.focus]
    broken = [agent.failed[0] for agent in review.agents if agent.failed]
    return {
        "lead": next(sentences.judged_at(review, review.rules), "No band has an issue time."),
        "pages": live_page(review.settings, page_path(review.month)),
        **_images("chart_verdicts", [(None, verdict_grid(review))]),
        **_images(
            "chart_history",
            [(agent, coverage_charts.by_month(agent, review)) for agent in banded[:_MOST_CHARTED]],
            len(banded),
        ),
        **ui_tables.trends_table(review),
        "critical_agents": sum(result.severity == "critical" for result in broken),
        "longest_streak": max((one.streak or 0 for one in broken if isinstance(one, Level)), default=0),
    }


def _figures(review: MonthReview) -> dict[str, int | float]:
    """The numbers that Dagster plots across months. A month with nothing scored has no gap, not one of 0."""
    figures: dict[str, int | float] = {
        "rows_scored": review.rows.scored,
        "rows_not_scored": review.rows.read - review.rows.scored,
    }
    levels = [level for agent in review.agents for level in agent.levels if level.periods]
    if gaps := [100 * level.covered / level.periods - level.target_pct for level in levels]:
        figures |= {
            "mean_gap_pct": round(fmean(gaps), 1),
            "worst_gap_pct": round(min(gaps), 1),
        }
    return figures


def _images(
    name: str, charts: Iterable[tuple[AgentReview | None, Chart | None]], agents: int = 0
) -> dict[str, Any]:
    """Metadata holding the charts that could be drawn. `agents` is how many had something to draw."""
    parts = [chart.markdown(agent.name if agent else None) for agent, chart in charts if chart]
    if parts and agents > _MOST_CHARTED:
        parts.append(f"*These are the worst {_MOST_CHARTED} of {agents:,} agents. The pages have more.*")
    return {name: dg.MetadataValue.md("\n\n".join(parts))} if parts else {}
