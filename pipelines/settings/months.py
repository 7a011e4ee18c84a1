"""Which months can be run, when each has settled, and how far back repairs reach."""

from datetime import datetime

from pipelines.common.files import write_whole
from pipelines.common.months import add_months, last_complete_month, month_bounds, month_range
from pipelines.settings.model import Settings

# Dagster needs the first month before any database is asked, so it is noted in the state folder.
_FOLDER = "first-month"
_MONTHS_ALWAYS_OFFERED = 12


def first_month(settings: Settings) -> str:
    """`start_month`, or else the earliest month loaded or run, and at least a year back."""
    a_year_back = add_months(last_complete_month(settings.timezone), 1 - _MONTHS_ALWAYS_OFFERED)
    return settings.start_month or min([*_noted(settings), a_year_back])


def note_month(settings: Settings, month: str) -> None:
    """Keep `month` runnable. Each note is a file of its own, so two commands at once lose nothing."""
    if not settings.start_month and all(month < noted for noted in _noted(settings)):
        write_whole(settings.state_folder / _FOLDER / month, b"")


def _noted(settings: Settings) -> list[str]:
    return [path.name for path in (settings.state_folder / _FOLDER).glob("[12]???-??")]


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
