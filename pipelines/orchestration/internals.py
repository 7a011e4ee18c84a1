"""Every use of Dagster's private names, which is why its version is pinned. Check these when it moves."""

from collections.abc import Set
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.events import RunFailureReason
from dagster._core.execution.plan.objects import StepFailureData, UserFailureData
from dagster._core.execution.retries import RetryMode as RetryMode
from dagster._core.instance.ref import InstanceRef
from dagster._utils.error import SerializableErrorInfo as SerializableErrorInfo

SLOW_IMPORTS = ["dagster._core.storage.sqlite_storage", "dagster._daemon.daemon"]
_QUIET = {
    # Capturing this process's output would take the terminal away from the progress bar.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
    # A step's own process would announce itself.
    "python_logs": {"python_log_level": "INFO"},
}


def quiet_instance(home: Path) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_QUIET))


def was_stopped(event: dg.DagsterEvent) -> bool:
    stopped = RunFailureReason.UNEXPECTED_TERMINATION
    return event.is_job_failure and event.job_failure_data.failure_reason == stopped


def stated_failure(step_context: Any, cause: SerializableErrorInfo) -> dg.DagsterEvent:
    """The event of a step that raised `dg.Failure`."""
    stated = UserFailureData("intentional-failure", cause.message)
    return dg.DagsterEvent.step_failure_event(step_context, StepFailureData(cause, stated))


def submit_to_celery(*arguments: Any) -> Any:
    from dagster_celery.executor import _submit_task

    return _submit_task(*arguments)


def selected_assets(context: dg.OpExecutionContext) -> Set[dg.AssetKey]:
    """All that the run materialises. A context's own selection is only that of its step."""
    return context.job_def.asset_layer.selected_asset_keys


def tick_is_owed(context: dg.SensorEvaluationContext, schedule: str, due: float) -> bool:
    """Whether a schedule beside the sensor, running since before `due`, has yet to finish its tick for it."""
    instance, here = context.instance, context.code_location_origin
    for state in instance.all_instigator_state():
        is_here = not here or state.origin.location_name == here.location_name
        if is_here and state.instigator_name == schedule and state.is_running:
            ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)
            done = any(tick.timestamp >= due and tick.status.value != "STARTED" for tick in ticks)
            if not done and (getattr(state.instigator_data, "start_timestamp", None) or due) < due:
                return True
    return False
