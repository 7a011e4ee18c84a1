"""Where a run's steps are executed: in its own process, in a process each, or on Celery workers."""

import multiprocessing

import dagster as dg

from pipelines.common.errors import UsageError
from pipelines.orchestration.execution.celery_executor import celery_executor
from pipelines.orchestration.internals import SLOW_IMPORTS
from pipelines.settings.model import ExecutionSettings

_PRELOAD = ["pipelines.orchestration.assembly", *SLOW_IMPORTS]


def choose_executor(settings: ExecutionSettings) -> dg.ExecutorDefinition:
    if settings.executor == "in_process":
        return dg.in_process_executor
    if settings.snapshots.startswith("memory://"):
        raise UsageError("Other processes cannot read memory://. Set execution.snapshots to a shared place.")
    if settings.executor == "celery" and settings.broker_url:
        return celery_executor(settings.broker_url)
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return dg.multiprocess_executor
    # Importing takes longer than most steps, so it is done once.
    return dg.multiprocess_executor.configured(
        {"start_method": {"forkserver": {"preload_modules": _PRELOAD}}}
    )
