"""The outlook of the warehouse's series: read what has changed, work it out, keep it and raise its alerts."""

import hashlib
import io
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.common.months import add_months, month_bounds
from pipelines.common.redaction import redact
from pipelines.common.wording import one_line
from pipelines.inputs.reader import ExpiredError
from pipelines.inputs.snapshots.batches import Plan, release_memory
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import write_snapshot
from pipelines.review.figures.owners import Owners
from pipelines.review.findings.capacity import CapacityReview, failed_outlook
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings
from pipelines.store.outlook import MonthDays, read_month_days, save_outlook
from pipelines.store.source_reads import last_checked, note_reads
from scoring.outlook.days import Horizon, summarise_days
from scoring.outlook.table import outlook_tables
from scoring.schema.labels import label_rows
from scoring.schema.periods import parse_duration
from scoring.schema.sources import BANDS, DEMAND, Source
from scoring.schema.tables import Tables

# A month that is read again with a smaller share of its actuals has been forgotten by its source.
_LEAST_SHARE_LEFT = 0.9
_PAIRING_RULES = {"aggregate", "period_length", "period_label", "exclusions", "agents", "series"}


def horizon_of(settings: Settings, as_of: date | None = None) -> Horizon:
    """By default it begins today."""
    as_of = as_of or clock.today(settings.timezone) - timedelta(days=1)
    return Horizon.after(as_of, parse_duration(settings.outlook.horizon).days)


def work_out(settings: Settings, months: Iterable[pd.DataFrame], horizon: Horizon) -> Tables:
    settle = parse_duration(settings.watch.settle).days
    return outlook_tables(
        months, horizon, settings.outlook.risk_pct, settings.scoring, settings.series, settle
    )


def warehouse_outlook(monitor: Monitor, as_of: date | None = None) -> pd.DataFrame:
    """Today's outlook with every month checked, or an earlier day's as it was known. Stores nothing."""
    horizon = horizon_of(monitor.settings, as_of)
    stored = {} if as_of else read_month_days(monitor.store)
    months = [
        _month_days(monitor, one, horizon, stored.get(one), hindsight=not as_of) for one in horizon.months
    ]
    return work_out(monitor.settings, map(_days_of, months), horizon)["outlook"]


def is_outlook_due(monitor: Monitor) -> bool:
    """Whether the watch's `hour`, by which the night's rows are in, has struck since the last refresh."""
    now = clock.now().astimezone(ZoneInfo(monitor.settings.timezone))
    struck = now.replace(hour=monitor.settings.watch.hour, minute=0, second=0, microsecond=0)
    struck -= timedelta(days=struck > now)
    month = horizon_of(monitor.settings, struck.date() - timedelta(days=1)).month
    return last_checked(monitor.store, "outlook", month) < struck.timestamp()


def refresh_outlook(monitor: Monitor) -> pd.DataFrame:
    """Bring the stored outlook and its alerts up to date, and return each series' first row.

    Alerts are only recorded. `send_pending` sends them.
    """
    settings, horizon, started = monitor.settings, horizon_of(monitor.settings), clock.now().timestamp()
    with monitor.counting_reads("outlook", horizon.month):
        months = _update_months(monitor, horizon)
        tables = work_out(settings, map(_days_of, months), horizon)
        rows = tables["outlook"].drop_duplicates("series")
        limited = pd.Index(rows.dropna(subset="limit")["series"])
        labels = label_rows(monitor.labels(horizon.month).of(limited) if len(limited) else pd.DataFrame())
    save_outlook(monitor.store, tables, months)
    owners = Owners(settings, labels.assign(month=horizon.month))
    review = CapacityReview(rows, owners, monitor.ledger.open_alerts())
    monitor.alerting.record_outlook(horizon.month, review.findings(), review.ending)
    note_reads(monitor.store, "outlook", horizon.month, {}, checked_at=started)
    return rows


def refresh_or_alert(monitor: Monitor) -> pd.DataFrame:
    """Refresh, and raise `run_failed` if that fails, since under cron nobody reads the error."""
    try:
        return refresh_outlook(monitor)
    except Exception as error:
        report_failed_outlook(monitor, error)
        raise


def report_failed_outlook(monitor: Monitor, cause: Exception | str) -> None:
    """Raise `run_failed`, unless an open alert gives the same cause."""
    failure = failed_outlook(str(horizon_of(monitor.settings).as_of_date), one_line(redact(str(cause)), 1000))
    # A results store that is down is for self-repair to report.
    with suppress(BandwatchError):
        failed = [alert for alert in monitor.ledger.open_alerts() if alert.kind == "run_failed"]
        if monitor.store.exists() and not any(failure.details[0] in alert.details[0] for alert in failed):
            monitor.alerting.record_outlook(failure.month, [failure], lambda alert: None)


def _update_months(monitor: Monitor, horizon: Horizon) -> list[MonthDays]:
    """Check the months from the last one on, and of the older ones as few as will do."""
    stored = read_month_days(monitor.store)
    older = [one for one in horizon.months if one < add_months(horizon.month, -1)]
    recent = [
        _month_days(monitor, one, horizon, stored.get(one), is_kept=True)
        for one in horizon.months[len(older) :]
    ]
    # Checking a month scans it, so the older ones take turns.
    due = older[horizon.as_of % len(older)]
    # Bands for the next few days alone give no outlook, so their year is not fetched.
    ahead = (_days_of(one).reindex(columns=["day", "high"]).dropna()["day"] for one in recent[1:])
    if not any((days > horizon.as_of + horizon.days // 4).any() for days in ahead):
        older = [one for one in older if one in stored]
    return [
        _month_days(monitor, one, horizon, stored.get(one), is_checked=one == due) for one in older
    ] + recent


def _days_of(month: MonthDays) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(month.parquet))


def _month_days(
    monitor: Monitor,
    month: str,
    horizon: Horizon,
    stored: MonthDays | None,
    *,
    is_checked: bool = True,
    is_kept: bool = False,
    hindsight: bool = True,
) -> MonthDays:
    """The stored days while they hold, or else fresh ones. With `is_kept`, only changed days are pulled."""
    settings, zone = monitor.settings, monitor.settings.timezone
    has_ended = settings.scoring.demand_bounds(*month_bounds(month, zone))[1] <= horizon.known_until(zone)
    made_by = (
        zone,
        horizon.days,
        has_ended or horizon.as_of,
        settings.scoring.model_dump(include=_PAIRING_RULES),
    )
    key = hashlib.sha256(repr(made_by).encode()).hexdigest()
    revision = monitor.store.current_revisions().get(month, 0) if hindsight else 0
    if not (has_ended and stored and (stored.settings, stored.revision) == (key, revision)):
        stored = None
    if stored and not is_checked:
        return stored
    sums = [monitor.reader_of(one).checksum(one, month) for one in (BANDS, DEMAND) if has_ended and hindsight]
    checksum = "/".join(map(str, sums)) if sums and all(sums) else None
    if stored and checksum and stored.checksum == checksum:
        return stored
    days = _read_days(monitor, month, horizon, is_kept, hindsight)
    actuals = int(days["peak"].count()) if "peak" in days else 0
    if stored and actuals < _LEAST_SHARE_LEFT * stored.actuals:
        return stored._replace(checksum=checksum)
    return MonthDays(
        month, key, revision, checksum, actuals, days.to_parquet(compression="zstd", index=False)
    )


def _read_days(
    monitor: Monitor, month: str, horizon: Horizon, is_kept: bool, hindsight: bool
) -> pd.DataFrame:
    """Summarise a month in batches of whole series, so that memory follows the batch."""
    settings = monitor.settings

    def read(source: Source) -> Iterator[pa.Table]:
        with suppress(ExpiredError):
            if source == BANDS or month <= horizon.month:
                yield from (monitor.reread_month if is_kept else monitor.read_month)(source, month)

    with tempfile.TemporaryDirectory(prefix="bandwatch-outlook-") as place:
        folder, run_id = SnapshotFolder(settings.with_stores_in(Path(place))), str(uuid.uuid4())
        snapshots = {
            one.name: write_snapshot(folder, one, month, run_id, read(one)) for one in (BANDS, DEMAND)
        }
        plan, parts = Plan(month, snapshots, settings.timezone, settings.scoring), []
        for batch in plan.batches(settings.execution.batch_rows):
            bands, demand = (snapshot.read(folder, batch) for snapshot in snapshots.values())
            parts.append(summarise_days(bands, demand, horizon, plan.timezone, plan.rules, hindsight))
    release_memory()
    return pd.concat(parts)
