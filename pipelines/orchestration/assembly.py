"""Puts one monitor's assets, checks, jobs, schedule and sensors together."""

import dagster as dg

from pipelines.orchestration.assets.checks import check_definitions
from pipelines.orchestration.assets.downstream import downstream_definitions
from pipelines.orchestration.assets.exam import exam_definitions
from pipelines.orchestration.assets.scorecards import scoring_definitions
from pipelines.orchestration.assets.sources import source_definitions
from pipelines.orchestration.assets.watch import watch_definitions
from pipelines.orchestration.automation.schedule import schedule_definitions
from pipelines.orchestration.automation.self_repair import self_repair_definitions
from pipelines.orchestration.automation.sensors import sensor_definitions
from pipelines.orchestration.execution.executors import choose_executor
from pipelines.orchestration.execution.job import MONTHLY_JOB, Job
from pipelines.orchestration.namespace import MONTHLY_ASSETS, Namespace
from pipelines.runs.monitor import Monitor
from pipelines.settings.file import load_settings
from pipelines.settings.model import Settings


def build_definitions(settings: Settings, own_location: bool = True) -> dg.Definitions:
    """Everything Dagster needs. Nothing connects to a database until a step runs.

    A code location has one default executor, which Materialize uses, so a guest in another's sets none.
    """
    names = Namespace(Monitor(settings))
    job = _job(names)
    return dg.Definitions.merge(
        dg.Definitions(executor=job.executor_def if own_location else None),
        _monthly_definitions(names, job),
        schedule_definitions(names, job),
        self_repair_definitions(names, job),
        watch_definitions(names),
        sensor_definitions(names),
        exam_definitions(names) if settings.dagster.exam else dg.Definitions(),
    )


def monthly_job(monitor: Monitor) -> dg.JobDefinition:
    names = Namespace(monitor)
    return _monthly_definitions(names, _job(names)).resolve_job_def(names.name(MONTHLY_JOB))


def monthly_job_in_a_worker() -> dg.JobDefinition:
    """How another process rebuilds the job: from its own settings."""
    return monthly_job(Monitor(load_settings()))


def _job(names: Namespace) -> Job:
    return dg.define_asset_job(
        names.name(MONTHLY_JOB),
        # By key, since a host may have groups of the same names.
        dg.AssetSelection.assets(*map(names.key, MONTHLY_ASSETS)),
        description="Pulls a month from the warehouse, scores it, raises its alerts and writes its report.",
        tags=names.run_tags,
        executor_def=choose_executor(names.settings.execution),
    )


def _monthly_definitions(names: Namespace, job: Job) -> dg.Definitions:
    parts = (source_definitions, scoring_definitions, check_definitions, downstream_definitions)
    return dg.Definitions.merge(dg.Definitions(jobs=[job]), *(part(names) for part in parts))
