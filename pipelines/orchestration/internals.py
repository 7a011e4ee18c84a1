"""Every use of Dagster's private names, which is why its version is pinned. Check these when it moves."""

import sqlite3
from collections.abc import Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.events import RunFailureReason
from dagster._core.execution.plan.objects import StepFailureData, UserFailureData
from dagster._core.execution.retries import RetryMode as RetryMode
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.sql import create_engine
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
    _keep_engines()
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_QUIET))


def _keep_engines() -> None:
    """On SQLite, Dagster makes an engine for each event, and so compiles the same SQL again and again.

    These engines pool no connections, so keeping one holds nothing open.
    """
    engines: dict[str, Any] = {}

    def engine_for(url: str, **options: Any) -> Any:
        if url not in engines:
            engines[url] = create_engine(url, **options)
        return engines[url]

    sqlite_event_log.create_engine = engine_for  # type: ignore[assignment]


@contextmanager
def event_log_held_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite checkpoints whenever its last connection closes."""
    storage = instance.event_log_storage
    with ExitStack() as held:
        if isinstance(storage, SqliteEventLogStorage):
            # This creates the run's file.
            storage.get_logs_for_run(run_id)
            for shard in ("index", run_id):
                connection = held.enter_context(closing(sqlite3.connect(storage.path_for_shard(shard))))
                connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield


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
