"""The monthly schedule, and when a month has settled."""

from datetime import datetime
from typing import Any

import dagster as dg

from pipelines.common.months import add_months, last_complete_month, month_bounds
from pipelines.settings.first_month import first_month
from pipelines.settings.model import Settings

SCHEDULE = "monthly_schedule"
# What `dg.define_asset_job` returns has no public type.
Job = Any


def settles_at(settings: Settings, month: str) -> datetime:
    """When the month's actuals are taken to be in, and the schedule scores it."""
    _, end = month_bounds(month, settings.timezone)
    return end.replace(day=settings.schedule.day, hour=settings.schedule.hour)


def last_settled_month(settings: Settings, now: datetime) -> str:
    month = last_complete_month(settings.timezone, now)
    return month if settles_at(settings, month) <= now else add_months(month, -1)


def schedule_definitions(settings: Settings, job: Job) -> dg.Definitions:
    @dg.schedule(
        name=SCHEDULE,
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
