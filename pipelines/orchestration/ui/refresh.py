"""Brings up to date what Dagster shows: later months, links that moved, and the months that it offers."""

import time
from collections.abc import Sequence
from contextlib import suppress

import dagster as dg

from pipelines.common.links import ALERTS_PATH, page_path
from pipelines.common.months import add_months
from pipelines.orchestration.execution.failures import metadata_or_warning
from pipelines.orchestration.execution.job import MORE_FOLLOW_TAG
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.metadata import live_page, summary_metadata, trend_metadata, watch_metadata
from pipelines.runs.month import refresh_reports
from pipelines.runs.watch import watch
from pipelines.settings.model import Settings
from pipelines.settings.months import first_month

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED]
_SECONDS_BETWEEN_LOOKS = 2
_RELOAD = {"query": "mutation { reloadWorkspace { __typename } }"}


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
    _refresh_watch(names, context)


def _refresh_watch(names: Namespace, context: dg.OpExecutionContext) -> None:
    """The month so far builds on the month before, so its last look is repeated when that is corrected."""
    store, month = names.monitor.store, context.partition_key
    revisions, as_of = store.current_revisions(), store.watched_days().get(add_months(month, 1))
    if as_of and revisions.get(month, 0) > 1 and month == max(revisions):
        shown = metadata_or_warning(context, lambda: watch_metadata(watch(names.monitor, as_of)))
        context.log_event(dg.AssetObservation(names.key("watch"), metadata=shown))


def refresh_links(settings: Settings, months: Sequence[str], instance: dg.DagsterInstance) -> None:
    """A run links to where the pages were then. If they are elsewhere now, say so for each month."""

    def key(asset: str) -> dg.AssetKey:
        return dg.AssetKey([*settings.dagster.key_parts, asset])

    fetches = instance.fetch_materializations, instance.fetch_observations
    records = [record for fetch in fetches for record in fetch(key("report"), 1).records]
    last = max(records, key=lambda record: record.timestamp, default=None)
    link = last and last.asset_event and last.asset_event.metadata.get("pages")
    if not (last and link) or link == live_page(settings, page_path(last.partition_key)):
        return
    for month in months:
        pages = {"pages": live_page(settings, page_path(month))}
        links = {"alerts": {"open_now": live_page(settings, ALERTS_PATH)}}
        for asset in ("scorecards", "trends", "alerts", "report"):
            moved = dg.AssetObservation(key(asset), partition=month, metadata=links.get(asset, pages))
            instance.report_runless_asset_event(moved)


def offer_new_months(settings: Settings, ui_url: str) -> None:
    """Dagster fixes its first month as it loads, so keep having it reload when there is an earlier one."""
    # Every run imports this module, and only `ui` should wait for httpx.
    import httpx

    offered = first_month(settings)
    while True:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        if (first := first_month(settings)) < offered:
            # The UI may still be starting.
            with suppress(httpx.HTTPError):
                httpx.post(f"{ui_url}/graphql", json=_RELOAD, timeout=180, trust_env=False).raise_for_status()
                offered = first
