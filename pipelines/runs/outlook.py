"""The outlook of the warehouse's series: read what has changed, work it out, keep it and raise its alerts."""

import hashlib
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.common import clock
from pipelines.common.memory import release_memory
from pipelines.common.months import add_months, month_bounds
from pipelines.inputs.reader import ExpiredError
from pipelines.inputs.snapshots.batches import Plan
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import write_snapshot
from pipelines.review.figures.owners import Owners
from pipelines.review.findings.capacity import CapacityReview
from pipelines.runs.monitor import Monitor
from pipelines.runs.watch import report_failed_watch
from pipelines.settings.model import Settings
from pipelines.store.outlook import MonthDays, encode_days, read_month_days, save_outlook
from scoring.arrays.codes import Ints
from scoring.outlook.days import Horizon, summarise_days
from scoring.outlook.table import outlook_tables
from scoring.schema.labels import label_rows
from scoring.schema.periods import parse_duration
from scoring.schema.sources import BANDS, DEMAND, Source
from scoring.schema.tables import Tables

# A month that is read again with a smaller share of its actuals has been forgotten by its source.
_LEAST_SHARE_LEFT = 0.9
# So few rows are not worth sorting into batches on disk.
_FEW_ROWS = 100_000
_SOURCES = (BANDS, DEMAND)
_PAIRING_RULES = {"aggregate", "period_length", "period_label", "exclusions", "agents", "series"}


def horizon_of(settings: Settings, as_of: date | None = None) -> Horizon:
    """By default it begins today."""
    as_of = as_of or clock.today(settings.timezone) - timedelta(days=1)
    return Horizon.after(as_of, parse_duration(settings.outlook.horizon).days)


def work_out(settings: Settings, months: Iterable[pa.Table], horizon: Horizon) -> Tables:
    risk_pct, settle = settings.outlook.risk_pct, parse_duration(settings.watch.settle).days
    return outlook_tables(months, horizon, risk_pct, settings.scoring, settings.series, settle)


def warehouse_outlook(monitor: Monitor, as_of: date | None = None) -> pd.DataFrame:
    """Today's outlook with every month checked, or an earlier day's as it was known. Stores nothing."""
    horizon = horizon_of(monitor.settings, as_of)
    months = OutlookMonths(monitor, horizon, hindsight=not as_of)
    return work_out(monitor.settings, (months.read(one).days for one in horizon.months), horizon)["outlook"]


def is_outlook_due(monitor: Monitor) -> bool:
    """Whether the watch's `hour`, by which the night's rows are in, has struck since the last refresh."""
    now = clock.now().astimezone(ZoneInfo(monitor.settings.timezone))
    struck = now.replace(hour=monitor.settings.watch.hour, minute=0, second=0, microsecond=0)
    struck -= timedelta(days=struck > now)
    month = horizon_of(monitor.settings, struck.date() - timedelta(days=1)).month
    return monitor.store.last_checked("outlook", month) < struck.timestamp()


def refresh_outlook(monitor: Monitor) -> pd.DataFrame:
    """Bring the stored outlook and its alerts up to date, and return each series' first row.

    Alerts are only recorded. `send_pending` sends them.
    """
    settings, horizon, started = monitor.settings, horizon_of(monitor.settings), clock.now().timestamp()
    with monitor.counting_reads("outlook", horizon.month):
        source = OutlookMonths(monitor, horizon)
        months = source.update()
        release_memory()
        tables = work_out(settings, (one.days for one in months), horizon)
        rows = tables["outlook"].drop_duplicates("series")
        limited = pd.Index(rows.dropna(subset="limit")["series"])
        labels = label_rows(monitor.labels(horizon.month).of(limited) if len(limited) else pd.DataFrame())
    save_outlook(monitor.store, tables, months, source.stored)
    owners = Owners(settings, labels.assign(month=horizon.month))
    review = CapacityReview(rows, owners, monitor.ledger.open_alerts())
    monitor.alerting.record_watch(horizon.month, review.findings(), review.ending, outlook=True)
    monitor.store.note_reads("outlook", horizon.month, checked_at=started)
    return rows


def refresh_or_alert(monitor: Monitor) -> pd.DataFrame:
    """Refresh, and raise `run_failed` if that fails, since under cron nobody reads the error."""
    try:
        return refresh_outlook(monitor)
    except Exception as error:
        report_failed_watch(monitor, error, outlook=True)
        raise


@dataclass
class OutlookMonths:
    """Each month's days, from the store or the sources. With `hindsight`, later corrections count too."""

    monitor: Monitor
    horizon: Horizon
    hindsight: bool = True

    def __post_init__(self) -> None:
        store, self._settings = self.monitor.store, self.monitor.settings
        self.stored = read_month_days(store) if self.hindsight else {}
        self._revisions = store.current_revisions() if self.hindsight else {}

    def update(self) -> list[MonthDays]:
        """Check the months from the last one on, and of the older ones as few as will do."""
        horizon, months = self.horizon, self.horizon.months
        older = [one for one in months if one < add_months(horizon.month, -1)]
        recent = [self.read(one, is_kept=True) for one in months[len(older) :]]
        # Checking a month scans it, so the older ones take turns.
        due = older[horizon.as_of % len(older)]
        # Bands for the next few days alone give no outlook, so their year is not fetched.
        ahead = (_days_with("high", one.days) for one in recent[1:])
        if not any((days > horizon.as_of + horizon.days // 4).any() for days in ahead):
            older = [one for one in older if one in self.stored]
        return [self.read(one, is_checked=one == due) for one in older] + recent

    def read(self, month: str, is_checked: bool = True, is_kept: bool = False) -> MonthDays:
        """The stored days while they hold, or else fresh ones. `is_kept` pulls only changed days."""
        horizon, zone, rules = self.horizon, self._settings.timezone, self._settings.scoring
        has_ended = rules.demand_bounds(*month_bounds(month, zone))[1] <= horizon.known_until(zone)
        made_by = zone, horizon.days, has_ended or horizon.as_of, rules.model_dump(include=_PAIRING_RULES)
        key = month, hashlib.sha256(repr(made_by).encode()).hexdigest(), self._revisions.get(month, 0)
        stored = self.stored.get(month)
        stored = stored if has_ended and stored and stored[: len(key)] == key else None
        if stored and not is_checked:
            return stored
        is_summed = has_ended and self.hindsight
        sums = [self.monitor.reader_of(one).checksum(one, month) for one in _SOURCES if is_summed]
        checksum = "/".join(map(str, sums)) if sums and all(sums) else None
        if stored and checksum and stored.checksum == checksum:
            return stored
        batches = _in_batches(self._settings, month, [self._pull(one, month, is_kept) for one in _SOURCES])
        parts = [
            summarise_days(bands, demand, horizon, zone, rules, self.hindsight) for bands, demand in batches
        ]
        days = pa.concat_tables(parts, promote_options="permissive")
        actuals = len(_days_with("peak", days))
        if stored and actuals < _LEAST_SHARE_LEFT * stored.actuals:
            return stored._replace(checksum=checksum)
        return MonthDays(*key, checksum, actuals, encode_days(days))

    def _pull(self, source: Source, month: str, is_kept: bool) -> Iterator[pa.Table]:
        with suppress(ExpiredError):
            if source == BANDS or month <= self.horizon.month:
                yield from (self.monitor.reread_month if is_kept else self.monitor.read_month)(source, month)


def _days_with(figure: str, days: pa.Table) -> Ints:
    return days["day"].to_numpy()[np.isfinite(days[figure].to_numpy()) if figure in days.column_names else []]


def _in_batches(settings: Settings, month: str, pulls: list[Iterator[pa.Table]]) -> Iterator[list[pa.Table]]:
    """The bands and demand of whole series, so that memory follows the batch."""
    heads = [[source.schema.empty_table()] for source in _SOURCES]
    if all(map(_gather_if_few, heads, pulls)):
        yield list(map(pa.concat_tables, heads))
        return
    with tempfile.TemporaryDirectory(prefix="bandwatch-outlook-") as place:
        folder, run_id = SnapshotFolder(settings.with_stores_in(Path(place))), str(uuid.uuid4())
        snapshots = {
            source.name: write_snapshot(folder, source, month, run_id, chain(heads.pop(0), rest))
            for source, rest in zip(_SOURCES, pulls, strict=True)
        }
        plan = Plan(month, snapshots, settings.timezone, settings.scoring)
        for batch in plan.batches(settings.execution.batch_rows):
            yield [snapshot.read(folder, batch) for snapshot in snapshots.values()]
            release_memory()


def _gather_if_few(head: list[pa.Table], chunks: Iterator[pa.Table]) -> bool:
    """Move chunks to `head` while its rows are few, and say whether those were all."""
    for chunk in chunks:
        head.append(chunk)
        if sum(map(len, head)) > _FEW_ROWS:
            return False
    return True
