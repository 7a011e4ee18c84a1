"""The daily watch: score the month so far, test it, keep the result and raise its alerts."""

import tempfile
import uuid
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.common.months import add_months
from pipelines.monitor import Monitor
from pipelines.results.watches import save_watch, watched_days
from pipelines.review.reading import history_months
from pipelines.review.watch import WatchReview
from pipelines.settings.model import Settings
from pipelines.snapshots.batches import finish_month
from scoring.bands.watch import MONTHS_WATCHED, watch_tables
from scoring.schema.sources import Source
from scoring.schema.tables import SCOPED, Tables, conform, stack

_DAY = timedelta(days=1)
# What the watch needs of earlier months.
_CARRIED = ("days", SCOPED + "days")


def yesterday(monitor: Monitor) -> date:
    return datetime.now(ZoneInfo(monitor.settings.timezone)).date() - _DAY


def watch(monitor: Monitor, as_of: date | None = None) -> WatchReview:
    """Look at the month up to the end of `as_of`. A day before yesterday changes no alert."""
    latest = yesterday(monitor)
    as_of = as_of or latest
    if not date(1900, 2, 1) <= as_of <= latest + _DAY:
        raise UsageError(f"Cannot watch {as_of}: give a day up to today, {latest + _DAY}.")
    review = _look(monitor, as_of)
    # A look back does not replace a later one.
    if as_of >= min(latest, watched_days(monitor.store).get(review.month, as_of)):
        save_watch(monitor.store, as_of, review.tables)
    return review


def _look(monitor: Monitor, as_of: date) -> WatchReview:
    settings, month = monitor.settings, f"{as_of:%Y-%m}"
    monitor.store.check_timezone()
    end = datetime.combine(as_of + _DAY, time(), ZoneInfo(settings.timezone))
    tables = _with_earlier_months(monitor, month, _score(monitor, month, end), end)
    found = watch_tables(tables, as_of, settings.scoring.tolerance_pct)
    return WatchReview(as_of, found | {"watch_problems": conform("watch_problems")})


def _with_earlier_months(monitor: Monitor, month: str, tables: Tables, end: datetime) -> Tables:
    before = add_months(month, -1)
    stored = {name: monitor.store.read(name, history_months(before, MONTHS_WATCHED - 1)) for name in _CARRIED}
    # In a month's first days, the one before is not scored yet.
    unstored = {} if before in set(stored["days"]["month"]) else _score(monitor, before, end)
    return tables | {
        name: stack(name, [conform(name, part.get(name)) for part in (stored, unstored, tables)])
        for name in _CARRIED
    }


def _score(monitor: Monitor, month: str, end: datetime) -> Tables:
    """The month's tables from the periods before `end`. Nothing is left behind."""
    with tempfile.TemporaryDirectory(prefix="bandwatch-watch-") as folder:
        part = _UpTo(monitor.settings.with_stores_in(Path(folder)), end)
        plan = part.plan(month, str(uuid.uuid4()))
        tally = part.tally(plan, plan.batches(monitor.settings.execution.batch_rows))
        return finish_month(part.snapshots, plan, [tally])


class _UpTo(Monitor):
    """A monitor that sees no period from `end` on."""

    def __init__(self, settings: Settings, end: datetime) -> None:
        super().__init__(settings)
        self.end = end

    def read_month(self, source: Source, month: str) -> Iterator[pa.Table]:
        for chunk in super().read_month(source, month):
            if "period" in source.columns:
                chunk = chunk.filter(pc.less(chunk["period"], pa.scalar(self.end, chunk["period"].type)))
            yield chunk
