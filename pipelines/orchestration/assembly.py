"""Puts the assets, checks, job, schedule and sensors together."""

import dagster as dg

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
from pipelines.results.store import ResultsStore
from pipelines.settings.file import load_settings
from pipelines.settings.model import Settings
from pipelines.snapshots.folder import SnapshotFolder
from pipelines.warehouse.reader import Warehouse


def build_definitions(settings: Settings) -> dg.Definitions:
    """Everything Dagster needs. Nothing connects to a database until a step runs."""
    partitions = monthly_partitions(settings)
    job = dg.define_asset_job(
        MONTHLY_JOB,
        dg.AssetSelection.groups("sources", "scoring", "delivery"),
        description="Pulls a month from the warehouse, scores it, raises its alerts and writes its report.",
    )
    snapshots = SnapshotFolder(settings)
    # Plain objects and not Dagster config, which the UI would show, secrets and all.
    resources = {
        "settings": settings,
        "warehouse": Warehouse(settings.warehouse, settings.timezone),
        "store": ResultsStore(settings.results, settings.timezone),
        "snapshots": snapshots,
        STEP_STORAGE: StepStorage(snapshots),
    }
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
        sensor_definitions(settings, job),
        exam_definitions(settings),
    )


def monthly_job_in_a_worker() -> dg.JobDefinition:
    """How another process rebuilds the job: from its own settings."""
    return build_definitions(load_settings()).resolve_job_def(MONTHLY_JOB)
