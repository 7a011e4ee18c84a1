"""The `alerts` asset."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from pipelines.alerts.tracker import month_notifies
from pipelines.common.errors import BandwatchError, TransientError
from pipelines.monitor import Monitor
from pipelines.orchestration.execution.failures import clean_failures
from pipelines.orchestration.execution.job import NOTIFY_TAG, RETRY
from pipelines.orchestration.ui.tables import bounded_table

_COLUMNS = {
    "month": "The month it is about, as YYYY-MM.",
    "agent": "The agent it is about. Empty for an alert about the whole month.",
    "kind": "overconfident, agent_stopped, data_quality or run_failed.",
    "severity": "critical or warning.",
    "state": "open, recorded, muted, superseded, resolved or retracted.",
    "summary": "What is wrong, in one line.",
    "delivery": "What each channel was sent, or why nothing was.",
    "key": "The same in a trigger, its repeats and its resolve.",
}
_SHOWN = ["severity", "state", "summary", "delivery"]


def notify_choice(run_tags: Mapping[str, str]) -> bool | None:
    """What the run was told: to notify, not to, or nothing."""
    return {"true": True, "false": False}.get(run_tags.get(NOTIFY_TAG, "").lower())


def alert_definitions(partitions: dg.PartitionsDefinition) -> dg.Definitions:
    schema = dg.TableSchema(
        [dg.TableColumn(name, "text", description=text) for name, text in _COLUMNS.items()]
    )

    @dg.asset(
        deps=["trends"],
        partitions_def=partitions,
        group_name="delivery",
        retry_policy=RETRY,
        metadata={"dagster/column_schema": schema},
    )
    def alerts(
        context: dg.AssetExecutionContext, bandwatch: dg.ResourceParam[Monitor]
    ) -> Iterator[dg.AssetObservation | dg.MaterializeResult]:
        """One alert per kind, agent and month, with its delivery. Only the last complete month notifies."""
        month, notify = context.partition_key, notify_choice(context.run.tags)
        with clean_failures():
            try:
                sent = bandwatch.alert(month, notify, context.log.warning)
            except BandwatchError as error:
                if not isinstance(error, TransientError):
                    # A failed step has no materialisation, and this is when the deliveries matter most.
                    yield dg.AssetObservation("alerts", partition=month, metadata=_metadata(bandwatch, month))
                raise
            notifies = month_notifies(bandwatch.settings, month, notify)
            yield dg.MaterializeResult(
                metadata={**_metadata(bandwatch, month), "events_sent": sent, "notifies": notifies}
            )

    return dg.Definitions(assets=[alerts])


def _metadata(monitor: Monitor, month: str) -> dict[str, Any]:
    alerts = monitor.ledger.alerts([month])
    whole = f"bandwatch show alerts --month {month}"
    return {
        **bounded_table("alerts", alerts[_SHOWN].to_dict("records"), dict, whole),
        "dagster/row_count": len(alerts),
        "open_alerts": int((alerts["state"] == "open").sum()),
    }
