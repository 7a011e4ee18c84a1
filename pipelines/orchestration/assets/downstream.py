"""The assets that follow from `scorecards`. Each is a function whose docstring describes it in the UI."""

from collections.abc import Callable
from inspect import getdoc

import dagster as dg

from pipelines.common.errors import BandwatchError, UndeliveredError
from pipelines.orchestration.execution.failures import clean_failures, metadata_or_warning
from pipelines.orchestration.execution.job import notify_of_run
from pipelines.orchestration.internals import selected_assets
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui import metadata as ui
from pipelines.orchestration.ui.refresh import refresh_later_months
from pipelines.orchestration.ui.tables import Metadata, column_schema
from pipelines.runs.month import send_alerts, write_report


def trends(names: Namespace, context: dg.OpExecutionContext) -> Metadata:
    """Three-month evidence and streaks: a row per month, agent and level.

    They are stored in the same transaction as the scorecards, so the two never disagree.
    """
    month = _scored_month(names, context)
    return metadata_or_warning(
        context, lambda: ui.trend_metadata(names.monitor.review(month, for_charts=True))
    )


def report(names: Namespace, context: dg.OpExecutionContext) -> Metadata:
    """One self-contained HTML file per month, to read or forward: summary, leaderboard and each agent."""
    month = context.partition_key
    return ui.report_metadata(names.settings, month, write_report(names.monitor, month))


def alerts(names: Namespace, context: dg.OpExecutionContext) -> Metadata:
    """One alert per kind, agent and month, with its delivery. Only the last complete month notifies."""
    monitor, month = names.monitor, context.partition_key
    try:
        sent = send_alerts(monitor, month, notify_of_run(names.settings, context), context.log.warning)
    except UndeliveredError:
        # A failed step has no materialisation, and this is when the deliveries matter most.
        shown = ui.alert_metadata(monitor, month)
        context.log_event(dg.AssetObservation(names.key("alerts"), partition=month, metadata=shown))
        refresh_later_months(names, context)
        raise
    # Last, so that no alert waits for it, and so that later months know which alerts this one closed.
    refresh_later_months(names, context)
    return {**ui.alert_metadata(monitor, month), "events_sent": sent}


def corrections(names: Namespace, context: dg.OpExecutionContext) -> Metadata:
    """How far to move each bound so that the promise holds: a row per month, agent, level and series.

    Scoring stores them, with the costs, unless that fails. Then this tries again, and shows why not.
    """
    store, month = names.monitor.store, _scored_month(names, context)
    store.retry_corrections(month)
    return ui.correction_metadata(month, store.read("corrections", [month]))


# The report does not depend on the alerts, and comes first, so that a dead channel cannot hold it back.
_ASSETS = (trends, report, alerts, corrections)


def downstream_definitions(names: Namespace) -> dg.Definitions:
    def define(make: Callable[..., Metadata], group: str, deps: list[str]) -> dg.AssetsDefinition:
        @dg.asset(
            **names.monthly_asset(make.__name__, group, deps),
            description=getdoc(make),
            metadata=column_schema(make.__name__) if group == "scoring" else None,
        )
        def materialize(context: dg.OpExecutionContext) -> dg.MaterializeResult:
            with clean_failures():
                return dg.MaterializeResult(metadata=make(names, context))

        return materialize

    scoring = [define(make, "scoring", ["scorecards"]) for make in (trends, corrections)]
    delivery = [define(make, "delivery", ["scorecards", "trends"]) for make in (report, alerts)]
    return dg.Definitions(assets=[*scoring, *delivery])


def make_unselected(names: Namespace, context: dg.OpExecutionContext) -> None:
    """Materialize on `scorecards` runs that asset alone, yet its alerts must be sent and its report made."""
    failures, selected = [], selected_assets(context)
    for make in _ASSETS:
        if names.key("scorecards") in selected and (key := names.key(make.__name__)) not in selected:
            try:
                shown = make(names, context)
                context.log_event(
                    dg.AssetMaterialization(key, partition=context.partition_key, metadata=shown)
                )
            except Exception as error:
                # None may hold back the next. Scoring has warned if it could not store the corrections.
                failures += [] if make is corrections else [error]
    if failures:
        with clean_failures():
            raise failures[-1]


def _scored_month(names: Namespace, context: dg.OpExecutionContext) -> str:
    if context.partition_key not in names.monitor.store.months():
        raise BandwatchError(f"{context.partition_key} is not scored. Materialise scorecards first.")
    return context.partition_key
