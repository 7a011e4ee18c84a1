"""Puts one monitor's assets, checks, jobs, schedule and sensors together."""

import dagster as dg

from pipelines.orchestration.assets import checks, downstream, exam, scorecards, sources, watch
from pipelines.orchestration.automation import schedule, self_repair, sensors
from pipelines.orchestration.execution.job import MONTHLY_JOB, Job, choose_executor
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
        schedule.schedule_definitions(names, job),
        self_repair.self_repair_definitions(names, job),
        watch.watch_definitions(names),
        sensors.sensor_definitions(names),
        exam.exam_definitions(names) if settings.dagster.exam else dg.Definitions(),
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
    return dg.Definitions.merge(
        dg.Definitions(sources.source_assets(names), jobs=[job]),
        scorecards.scoring_definitions(names),
        checks.check_definitions(names),
        downstream.downstream_definitions(names),
    )
