"""The monthly job: its partitions, its run tags, where its steps are executed, and how they retry."""

import multiprocessing
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import dagster as dg
from pydantic import SecretStr

from pipelines.alerts.alerting import notify_as_of
from pipelines.common import clock
from pipelines.common.errors import UsageError
from pipelines.orchestration.internals import SLOW_IMPORTS
from pipelines.settings.model import ExecutionSettings, Settings
from pipelines.settings.months import first_month

MONTHLY_JOB = "monthly"
PARTITION_TAG = "dagster/partition"
# "true" or "false". Without it, only the last complete month notifies.
NOTIFY_TAG = "bandwatch/notify"
# "true" publishes though rows are gone, or the scoring tag differs from the stored month's settings.
REPLACE_TAG = "bandwatch/replace"
# On each run of a range of months but the last.
MORE_FOLLOW_TAG = "bandwatch/more_follow"
# The `[scoring]` settings as JSON, for a run that was given other ones than the file's.
SCORING_TAG = "bandwatch/scoring"
# Which monitor a job's run is of, where several share an instance.
MONITOR_TAG = "bandwatch/monitor"
# On a failed run that the command which started it has told of.
TOLD_TAG = "bandwatch/failure_told"
# Why a month is run that nobody asked for.
REASON_TAG = "bandwatch/repair"
# What `dg.define_asset_job` returns has no public type.
Job = Any


def notify_choice(run_tags: Mapping[str, str]) -> bool | None:
    """What the run was told: to notify, not to, or nothing."""
    return {"true": True, "false": False}.get(run_tags.get(NOTIFY_TAG, "").lower())


def notify_of_run(settings: Settings, context: dg.OpExecutionContext) -> bool | None:
    """The same in each of the run's steps, however long it waited or took."""
    record = context.instance.get_run_record_by_id(context.run.run_id)
    started = record.create_timestamp if record else clock.now()
    return notify_as_of(settings, context.partition_key, notify_choice(context.run.tags), started)


class _Retry(dg.RetryPolicy):
    """Raises the step's own error where Dagster would wrap it.

    Dagster retries an interrupted step too, so that neither Ctrl-C nor the UI could stop a run. And after the
    last try, its UI would show "Exceeded max_retries" in place of the cause.
    """

    def calculate_delay(self, attempt_num: int) -> float:
        error = sys.exception()
        is_interrupted = isinstance(error, dg.DagsterExecutionInterruptedError | KeyboardInterrupt)
        if error and (is_interrupted or attempt_num > self.max_retries):
            raise error
        return super().calculate_delay(attempt_num)


RETRY = _Retry(max_retries=3, delay=1, backoff=dg.Backoff.EXPONENTIAL)


def monthly_partitions(settings: Settings) -> dg.TimeWindowPartitionsDefinition:
    """The complete months. Their keys are YYYY-MM."""
    return dg.MonthlyPartitionsDefinition(first_month(settings), timezone=settings.timezone, fmt="%Y-%m")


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
