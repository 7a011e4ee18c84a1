"""The monthly schedule."""

import dagster as dg

from pipelines.common.months import last_complete_month
from pipelines.orchestration.execution.job import Job
from pipelines.orchestration.namespace import Namespace
from pipelines.settings.months import first_month

SCHEDULE = "monthly_schedule"


def schedule_definitions(names: Namespace, job: Job) -> dg.Definitions:
    settings = names.settings

    @dg.schedule(
        name=names.name(SCHEDULE),
        job=job,
        cron_schedule=f"0 {settings.schedule.hour} {settings.schedule.day} * *",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Scores the last complete month, once its actuals have had time to settle.",
    )
    def monthly(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        month = last_complete_month(settings.timezone, context.scheduled_execution_time)
        if month < first_month(settings):
            return dg.SkipReason(f"{month} is before start_month.")
        return dg.RunRequest(partition_key=month)

    return dg.Definitions(schedules=[monthly])
