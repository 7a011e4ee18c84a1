"""When a month's actuals are taken to be in, and how far back repairs reach."""

from datetime import datetime

from pipelines.common.months import add_months, last_complete_month, month_bounds, month_range
from pipelines.settings.first_month import first_month
from pipelines.settings.model import Settings


def settles_at(settings: Settings, month: str) -> datetime:
    """When the schedule scores the month."""
    _, end = month_bounds(month, settings.timezone)
    return end.replace(day=settings.schedule.day, hour=settings.schedule.hour)


def last_settled_month(settings: Settings, now: datetime) -> str:
    month = last_complete_month(settings.timezone, now)
    return month if settles_at(settings, month) <= now else add_months(month, -1)


def settled_months(settings: Settings, now: datetime, count: int) -> list[str]:
    """The last `count` of them, oldest first, but none before the first month."""
    last = last_settled_month(settings, now)
    return month_range(max(add_months(last, 1 - count), first_month(settings)), last)
