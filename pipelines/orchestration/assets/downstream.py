"""The assets that follow from `scorecards`: `trends`, `report`, `alerts` and `corrections`."""

from collections.abc import Callable, Iterator
from inspect import getdoc
from typing import Any, NamedTuple

import dagster as dg

from pipelines.alerts.alerting import month_notifies
from pipelines.alerts.sending import unrouted_warning
from pipelines.common.errors import BandwatchError, UndeliveredError
from pipelines.common.links import ALERTS_PATH, page_path
from pipelines.orchestration.execution.failures import clean_failures, metadata_or_warning
from pipelines.orchestration.execution.job import notify_of_run
from pipelines.orchestration.internals import selected_assets
from pipelines.orchestration.namespace import Namespace
from pipelines.orchestration.ui.columns import column_schema
from pipelines.orchestration.ui.corrections import correction_metadata
from pipelines.orchestration.ui.metadata import live_page, trend_metadata
from pipelines.orchestration.ui.refresh import refresh_later_months
from pipelines.orchestration.ui.tables import bounded_table
from pipelines.runs.monitor import Monitor
from pipelines.runs.month import send_alerts
from pipelines.runs.reports import write_report

Metadata = dict[str, Any]
_ALERT_COLUMNS = {
    "month": "The month it is about, as YYYY-MM.",
    "agent": "The agent it is about. Empty for an alert about the whole month.",
    "kind": "What sort of fault it is, such as overconfident or run_failed.",
    "severity": "critical or warning.",
    "state": "open, recorded, muted, superseded, resolved or retracted.",
    "summary": "What is wrong, in one line.",
    "delivery": "What each channel was sent, or why nothing was.",
    "key": "The same in a trigger, its repeats and its resolve.",
}
_ALERT_SCHEMA = dg.TableSchema([dg.TableColumn(name, "text", text) for name, text in _ALERT_COLUMNS.items()])
_SHOWN = ["severity", "state", "summary", "delivery"]


def _trends(monitor: Monitor, context: dg.OpExecutionContext) -> Metadata:
    """Three-month evidence and streaks: a row per month, agent and level.

    They are stored in the same transaction as the scorecards, so the two never disagree.
    """
    if context.partition_key not in monitor.store.months():
        raise BandwatchError(f"{context.partition_key} is not scored. Materialise scorecards first.")
    return metadata_or_warning(
        context, lambda: trend_metadata(monitor.review(context.partition_key, for_charts=True))
    )


def _corrections(monitor: Monitor, context: dg.OpExecutionContext) -> Metadata:
    """How far to move each bound so that the promise holds: a row per month, agent, level and series.

    Scoring stores them, with the costs, unless that fails. Then this tries again, and shows why not.
    """
    month, rules = context.partition_key, monitor.store.rules()
    if month not in rules:
        raise BandwatchError(f"{month} is not scored. Materialise scorecards first.")
    monitor.store.retry_corrections(month)
    return correction_metadata(month, monitor.store.read("corrections", [month]), rules[month].tolerance_pct)


def _report(monitor: Monitor, context: dg.OpExecutionContext) -> Metadata:
    """One self-contained HTML file per month, to read or forward: summary, leaderboard and each agent."""
    path = write_report(monitor, context.partition_key)
    return {
        "pages": live_page(monitor.settings, page_path(context.partition_key)),
        "path": dg.MetadataValue.path(path),
        "get_a_copy": f"bandwatch report --month {context.partition_key} --out report.html",
        "size_kb": path.stat().st_size // 1000,
    }


def _alerts(monitor: Monitor, context: dg.OpExecutionContext) -> Metadata:
    """One alert per kind, agent and month, with its delivery. Only the last complete month notifies."""
    month, notify = context.partition_key, notify_of_run(monitor.settings, context)
    sent = send_alerts(monitor, month, notify, context.log.warning)
    notifies = month_notifies(monitor.settings, month, notify)
    return {**_ledger_metadata(monitor, month), "events_sent": sent, "notifies": notifies}


def _ledger_metadata(monitor: Monitor, month: str) -> Metadata:
    """Alerts open and close between runs, so only the live page says which are open."""
    with monitor.store.database.one_connection():
        alerts, unrouted = monitor.ledger.alerts([month]), unrouted_warning(monitor.alerting, [month])
    whole = f"bandwatch show alerts --month {month}"
    return {
        "open_now": live_page(monitor.settings, ALERTS_PATH),
        "note": "Below is as this run left it. That page and `bandwatch show alerts` say what is open now.",
        **({"warning": unrouted} if unrouted else {}),
        **bounded_table("alerts", alerts[_SHOWN].to_dict("records"), dict, whole),
        "dagster/row_count": len(alerts),
        "open_alerts": int((alerts["state"] == "open").sum()),
    }


class _Downstream(NamedTuple):
    """`make` does the asset's work, and its docstring describes the asset."""

    name: str
    make: Callable[[Monitor, dg.OpExecutionContext], Metadata]
    group: str
    deps: list[str]
    schema: dg.TableSchema | None = None


# The report does not depend on the alerts, and comes first, so that a dead channel cannot hold it back.
_ASSETS = [
    _Downstream("trends", _trends, "scoring", ["scorecards"], column_schema("trends")),
    _Downstream("report", _report, "delivery", ["scorecards", "trends"]),
    _Downstream("alerts", _alerts, "delivery", ["scorecards", "trends"], _ALERT_SCHEMA),
    _Downstream("corrections", _corrections, "scoring", ["scorecards"], column_schema("corrections")),
]


def downstream_definitions(names: Namespace) -> dg.Definitions:
    def define(asset: _Downstream) -> dg.AssetsDefinition:
        @dg.asset(
            **names.monthly_asset(asset.name, asset.group, asset.deps),
            description=getdoc(asset.make),
            metadata={"dagster/column_schema": asset.schema} if asset.schema else None,
        )
        def materialize(
            context: dg.OpExecutionContext,
        ) -> Iterator[dg.AssetObservation | dg.AssetMaterialization | dg.MaterializeResult]:
            for event in _events(asset, names, context):
                if isinstance(event, dg.AssetMaterialization) and event.asset_key == names.key(asset.name):
                    yield dg.MaterializeResult(metadata=event.metadata)
                else:
                    yield event

        return materialize

    return dg.Definitions(assets=list(map(define, _ASSETS)))


def refresh_unselected(
    names: Namespace, context: dg.OpExecutionContext
) -> Iterator[dg.AssetMaterialization | dg.AssetObservation]:
    """Materialize on `scorecards` runs that asset alone, yet its alerts must be sent and its report made."""
    failures, selected = [], selected_assets(context)
    for asset in _ASSETS:
        if names.key("scorecards") in selected and names.key(asset.name) not in selected:
            try:
                yield from _events(asset, names, context)
            except Exception as error:
                # None may hold back the next. Scoring has warned if it could not store the corrections.
                failures += [] if asset.make is _corrections else [error]
    if failures:
        raise failures[-1]


def _events(
    asset: _Downstream, names: Namespace, context: dg.OpExecutionContext
) -> Iterator[dg.AssetMaterialization | dg.AssetObservation]:
    key, month = names.key(asset.name), context.partition_key
    with clean_failures():
        try:
            yield dg.AssetMaterialization(key, partition=month, metadata=asset.make(names.monitor, context))
        except UndeliveredError:
            # A failed step has no materialisation, and this is when the deliveries matter most.
            yield dg.AssetObservation(key, partition=month, metadata=_ledger_metadata(names.monitor, month))
            yield from refresh_later_months(names, context)
            raise
        # Last, so that no alert waits for it, and so that later months know which alerts this one closed.
        if asset.make is _alerts:
            yield from refresh_later_months(names, context)
