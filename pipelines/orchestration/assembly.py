"""Puts the assets, checks, job, schedule and sensors together."""

import dagster as dg

from pipelines.monitor import Monitor
from pipelines.orchestration.assets.alerts import alert_definitions
from pipelines.orchestration.assets.checks import check_definitions
from pipelines.orchestration.assets.exam import exam_definitions
from pipelines.orchestration.assets.report import report_definitions
from pipelines.orchestration.assets.scorecards import scoring_definitions
from pipelines.orchestration.assets.sources import source_definitions
from pipelines.orchestration.automation.schedule import schedule_definitions
from pipelines.orchestration.automation.sensors import sensor_definitions
from pipelines.orchestration.execution.executors import choose_executor
from pipelines.orchestration.execution.job import MONTHLY_JOB, monthly_partitions
from pipelines.orchestration.execution.step_storage import STEP_STORAGE, StepStorage
from pipelines.settings.file import load_settings
from pipelines.settings.model import Settings


def build_definitions(settings: Settings) -> dg.Definitions:
    """Everything Dagster needs. Nothing connects to a database until a step runs."""
    partitions = monthly_partitions(settings)
    job = dg.define_asset_job(
        MONTHLY_JOB,
        dg.AssetSelection.groups("sources", "scoring", "delivery"),
        description="Pulls a month from the warehouse, scores it, raises its alerts and writes its report.",
    )
    monitor = Monitor(settings)
    # A plain object and not Dagster config, which the UI would show, secrets and all.
    resources = {"bandwatch": monitor, STEP_STORAGE: StepStorage(monitor.snapshots)}
    monthly = (
        source_definitions,
        scoring_definitions,
        check_definitions,
        alert_definitions,
        report_definitions,
    )
    return dg.Definitions.merge(
        dg.Definitions(jobs=[job], resources=resources, executor=choose_executor(settings.execution)),
        *(definitions(partitions) for definitions in monthly),
        schedule_definitions(settings, job),
        sensor_definitions(monitor, job),
        exam_definitions(settings),
    )


def monthly_job_in_a_worker() -> dg.JobDefinition:
    """How another process rebuilds the job: from its own settings."""
    return build_definitions(load_settings()).resolve_job_def(MONTHLY_JOB)
