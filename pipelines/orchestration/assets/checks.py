"""The monthly checks on `scorecards`. A bad verdict is a result, so neither stops the run."""

import re
import warnings
from collections.abc import Iterator

import dagster as dg

from pipelines.common.wording import printable, short_names
from pipelines.orchestration.assets.downstream import make_unselected
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import RETRY
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.tables import agents_table
from pipelines.review.agent import AgentReview
from pipelines.review.figures.results import Status
from pipelines.review.month import MonthReview
from pipelines.review.text import sentences
from pipelines.runs.repair import data_begins

_OVERCONFIDENCE, _DATA_QUALITY = "no_overconfident_agents", "data_quality"
_DESCRIPTIONS = {
    _OVERCONFIDENCE: "Something was scored, and no agent is overconfident.",
    _DATA_QUALITY: "The month has forecasts, enough of them could be scored, and no agent has stopped.",
}
_MARKUP = re.compile(r"[`*\[<&$~\\@\n]|\b_|_\b|://|www\.")
_MOST_NAMES = 10
CHECKS_STEP = "scorecard_checks"


def check_definitions(names: Namespace) -> dg.Definitions:
    # Checks per partition are a preview in Dagster, whose version is pinned.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        specs = [
            dg.AssetCheckSpec(
                name, asset=names.key("scorecards"), description=description, partitions_def=names.partitions
            )
            for name, description in _DESCRIPTIONS.items()
        ]

        @dg.multi_asset_check(name=names.name(CHECKS_STEP), specs=specs, can_subset=True, retry_policy=RETRY)
        def scorecard_checks(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
            monitor, selected = names.monitor, {key.name for key in context.selected_asset_check_keys}
            try:
                with clean_failures():
                    # The UI's "Execute all" button names no month.
                    month = (
                        context.partition_key if context.has_partition_key else monitor.store.latest_month()
                    )
                    review = monitor.review(month)
                    results = check_results(review, None if review.rows.read else data_begins(monitor, month))
                yield from (result for result in results if result.check_name in selected)
            finally:
                # After the checks, which a dead channel would otherwise keep from running.
                make_unselected(names, context.op_execution_context)

    return dg.Definitions(asset_checks=[scorecard_checks])


def check_results(review: MonthReview, begins: str | None = None) -> list[dg.AssetCheckResult]:
    """A month from before the one in which the data `begins` has nothing to fail."""
    if begins:
        said = f"Nothing to check: the forecasts begin in {begins}."
        return [_result(name, [], said, [], review) for name in _DESCRIPTIONS]
    return [_overconfidence(review), _data_quality(review)]


def _overconfidence(review: MonthReview) -> dg.AssetCheckResult:
    agents = [agent for agent in review.agents if agent.status is Status.OVERCONFIDENT]
    problems = _naming("Overconfident:", agents)
    if not review.rows.scored:
        problems.append(sentences.headline(review))
    return _result(_OVERCONFIDENCE, problems, "No agent is overconfident.", agents, review)


def _data_quality(review: MonthReview) -> dg.AssetCheckResult:
    stopped = [agent for agent in review.agents if agent.has_stopped]
    # Even where no agent is over the notable share, the reader wants to know whose rows they were.
    losing = [agent for agent in review.agents if review.data_problems and agent.rows.lost]
    losing.sort(key=lambda agent: -agent.rows.lost)
    problems = [
        *review.data_problems,
        *_naming("Rows were lost by", losing),
        *_naming("Stopped forecasting:", stopped),
    ]
    agents = [*stopped, *(agent for agent in losing if not agent.has_stopped)]
    return _result(_DATA_QUALITY, problems, sentences.rows_scored(review), agents, review)


def _naming(opening: str, agents: list[AgentReview]) -> list[str]:
    return [f"{opening} {short_names((agent.name for agent in agents), _MOST_NAMES)}."] if agents else []


def _as_markdown(text: str) -> str:
    """The UI reads a description as Markdown, so one with names that could be markup becomes a code span."""
    if not _MARKUP.search(text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"


def _result(
    name: str, problems: list[str], all_well: str, agents: list[AgentReview], review: MonthReview
) -> dg.AssetCheckResult:
    summary = printable(f"{review.month}: {' '.join(problems) or all_well}")
    return dg.AssetCheckResult(
        check_name=name,
        passed=not problems,
        description=_as_markdown(summary),
        metadata={"summary": summary, **agents_table("agents", agents, review.month)},
    )
