"""The first month that can be run. Dagster needs it up front, before any database is asked."""

from pipelines.common.files import write_whole
from pipelines.common.months import add_months, last_complete_month
from pipelines.settings.model import Settings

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
