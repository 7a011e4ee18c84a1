"""Renders the pages. The report is a month's page and its agents', in one self-contained file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipelines.common import links, wording
from pipelines.pages.charts import coverage
from pipelines.pages.charts.allowance import misses_against_allowance
from pipelines.pages.charts.demand import demand_against_band, first_traces
from pipelines.pages.charts.drawing import TEMPLATES
from pipelines.pages.charts.verdict_grid import verdict_grid
from pipelines.pages.navigation import Navigation
from pipelines.pages.tables import LongTable, as_frame
from pipelines.review.figures.gaps import gap_sentences
from pipelines.review.figures.results import VERDICTS
from pipelines.review.month import MonthReview
from pipelines.review.month_so_far import WatchedLevel
from pipelines.review.overview import WorstVerdict, worst_verdicts
from pipelines.review.reading import review_month
from pipelines.review.text import sentences
from pipelines.review.text.explanations import explain
from pipelines.settings.model import Settings
from scoring.schema.columns import AGENT_LEVEL
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables, conform

# These keep the file small enough to mail.
MOST_CHARTED_AGENTS = 200
MOST_DESCRIBED_AGENTS = 1000


class AgentSeries:
    """What a review's agents show of their series. It is worked out for all at once, which is far quicker."""

    def __init__(self, review: MonthReview) -> None:
        rows = review.series.sort_values("agent", kind="stable")
        self.traces = first_traces(review.read("traces"), rows)
        self.costs = rows.groupby(AGENT_LEVEL)["cost"].agg(["sum", "count"]).to_dict("index")
        table, places = pa.Table.from_pandas(rows, preserve_index=False), rows.groupby("agent").indices
        self.rows = {agent: table.slice(own[0], len(own)) for agent, own in places.items()}


# What every template may use. A file has no query, and no pages of series to link to.
_HELPERS: dict[str, Any] = {"query": None, "series_address": None, "STATUSES": VERDICTS}
_HELPERS |= {"f": wording, "links": links, "sentences": sentences, "coverage": coverage}
_TOOLS: list[Any] = [AgentSeries, LongTable, Scope, WatchedLevel, as_frame, explain, gap_sentences]
_TOOLS += [demand_against_band, misses_against_allowance, verdict_grid, np.isfinite]
_HELPERS |= {tool.__name__: tool for tool in _TOOLS}


def render(name: str, /, **values: Any) -> str:
    page = TEMPLATES.get_template(f"{name}.html").render(_HELPERS | values)
    return wording.printable(page, keep="\n\t")


def render_report(
    *reviews: MonthReview, verdicts: Mapping[Scope, WorstVerdict] | None = None, live_url: str | None = None
) -> str:
    """One month, in one scope or in several groups. `verdicts` are those of all its scopes."""
    prefixes = {review.scope: f"group-{index}-" if index else "" for index, review in enumerate(reviews)}
    month, lead, live = reviews[0].month, reviews[0].scope.lead, live_url and f"{live_url.rstrip('/')}/"

    def address(month: str, scope: Scope) -> str | None:
        if scope in prefixes:
            return f"#{prefixes[scope]}summary"
        return live and live + links.page_path(month, scope=scope)

    parts = []
    for review, prefix in zip(reviews, prefixes.values(), strict=True):
        anchors = {
            agent.name: f"#{prefix}agent-{index if index <= MOST_DESCRIBED_AGENTS else 'others'}"
            for index, agent in enumerate(review.agents, 1)
        }
        parts.append((review, prefix, Navigation(month, review.scope, address, verdicts or {}), anchors.get))
    most_charted = max(MOST_CHARTED_AGENTS // len(reviews), 1)
    most = {"most_charted": most_charted, "most_described": MOST_DESCRIBED_AGENTS}
    of_series = live and (lambda name: live + links.series_path(name, month, lead))
    return render("report", reviews=reviews, parts=parts, **most, live=live, series_address=of_series)


def render_scored(
    month: str, tables: Tables, rules: Rules, settings: Settings, scopes: Sequence[Scope]
) -> str:
    """The report of a month that was scored and judged in memory."""
    reviews = [review_month(month, tables, rules, settings, scope=scope) for scope in scopes]
    cards = conform("scorecards", tables.get("scorecards"))
    return render_report(*reviews, verdicts=worst_verdicts(cards[cards["month"] == month]))
