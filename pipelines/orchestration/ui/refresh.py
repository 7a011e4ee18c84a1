"""Brings Dagster's pages of later months up to date after an earlier month has changed."""

import dagster as dg

from pipelines.orchestration.execution.job import MORE_FOLLOW_TAG
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.metadata import summary_metadata, trend_metadata
from pipelines.runs.reports import refresh_reports

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED]


def refresh_later_months(names: Namespace, context: dg.OpExecutionContext) -> None:
    """In a backfill only the last run does it, or each month would redo all those after it."""
    backfill = context.run.tags.get("dagster/backfill")
    siblings = dg.RunsFilter(tags={"dagster/backfill": backfill or ""}, statuses=_WAITING)
    if MORE_FOLLOW_TAG in context.run.tags or (backfill and context.instance.get_runs_count(siblings)):
        return
    scorecards, trends = names.key("scorecards"), names.key("trends")
    for month, since in names.monitor.store.revised_times().items():
        shown = dg.AssetRecordsFilter(trends, asset_partitions=[month])
        if any(one.timestamp < since for one in context.instance.fetch_materializations(shown, 1).records):
            review = names.monitor.review(month, for_charts=True)
            # A materialisation would hide the results of the month's checks.
            context.log_event(
                dg.AssetObservation(scorecards, partition=month, metadata=summary_metadata(review))
            )
            context.log_event(
                dg.AssetMaterialization(trends, partition=month, metadata=trend_metadata(review))
            )
    refresh_reports(names.monitor)
