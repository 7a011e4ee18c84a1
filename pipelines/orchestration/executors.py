"""Where a run's steps are executed."""

import dagster as dg

from pipelines.errors import UsageError
from pipelines.settings import ExecutionSettings


def choose_executor(settings: ExecutionSettings) -> dg.ExecutorDefinition:
    if settings.executor == "in_process":
        return dg.in_process_executor
    if settings.executor == "multiprocess":
        return dg.multiprocess_executor
    try:
        from dagster_celery import celery_executor
    except ImportError:
        raise UsageError('executor = "celery" needs the extra: install bandwatch[celery].') from None
    broker = settings.broker_url and settings.broker_url.get_secret_value()
    return celery_executor.configured({"broker": broker, "backend": broker})
