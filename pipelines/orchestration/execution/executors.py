"""Where a run's steps are executed: in its own process, in a process each, or on Celery workers."""

import multiprocessing
from importlib.util import find_spec

import dagster as dg
from pydantic import SecretStr

from pipelines.common.errors import UsageError
from pipelines.orchestration.internals import SLOW_IMPORTS
from pipelines.settings.model import ExecutionSettings


def choose_executor(settings: ExecutionSettings) -> dg.ExecutorDefinition:
    if settings.executor == "in_process":
        return dg.in_process_executor
    if settings.snapshots.startswith("memory://"):
        raise UsageError("Other processes cannot read memory://. Set execution.snapshots to a shared place.")
    if settings.executor == "celery" and settings.broker_url:
        return _celery_executor(settings.broker_url)
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return dg.multiprocess_executor
    # Importing takes longer than most steps, so it is done once.
    preload = {"preload_modules": ["pipelines.orchestration.assembly", *SLOW_IMPORTS]}
    return dg.multiprocess_executor.configured({"start_method": {"forkserver": preload}})


def _celery_executor(url: SecretStr) -> dg.ExecutorDefinition:
    if not (find_spec("dagster_celery") and find_spec("redis")):
        raise UsageError('executor = "celery" needs the extra: install bandwatch[celery].')
    if not url.get_secret_value().startswith(("redis://", "rediss://")):
        raise UsageError("execution.broker_url must name Redis, as in redis://:password@host:6379/0.")

    # The URL is no Dagster config, which the UI would show.
    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def celery(_: dg.InitExecutorContext) -> dg.Executor:
        from pipelines.orchestration.execution.celery_executor import WatchedCelery

        return WatchedCelery(url)

    return celery
