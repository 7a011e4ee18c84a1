"""Whether Bandwatch itself is keeping up. Only then does the lack of an alert mean that all is well."""

from datetime import datetime
from typing import NamedTuple

from pipelines.common import clock
from pipelines.common.months import add_months
from pipelines.common.wording import month_name
from pipelines.settings.model import Settings
from pipelines.settings.months import last_settled_month, settles_at
from pipelines.store.ledger import Ledger


class Health(NamedTuple):
    """A run is good once its month is stored and its alerts are decided, whatever the verdicts.

    Attributes:
        next_month: The one after the latest with a good run. Backfilling an old month does not move it.
        due_at: When the schedule scores that month.
    """

    last_good_run: datetime | None
    next_month: str
    due_at: datetime

    @property
    def warning(self) -> str | None:
        if self.due_at > clock.now():
            return None
        due = f"{self.due_at.day} {self.due_at:%B %Y}"
        return f"{month_name(self.next_month)} was due on {due} and has not been checked yet."


def health(ledger: Ledger, settings: Settings) -> Health:
    runs = ledger.review_times()
    month = add_months(max(runs), 1) if runs else last_settled_month(settings, clock.now())
    month = max(month, settings.start_month or month)
    return Health(max(runs.values(), default=None), month, settles_at(settings, month))
