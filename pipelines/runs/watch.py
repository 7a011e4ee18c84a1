"""The daily watch: score the month so far, test it, keep the result and raise its alerts."""

import math
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from pipelines.alerts.sending import describe_cause
from pipelines.common import clock
from pipelines.common.alert import Finding
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.months import add_months
from pipelines.inputs.snapshots.batches import Plan, finish_month, tally_batches
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import write_snapshot
from pipelines.review.figures.gaps import judge_gaps, typed_gaps
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.tables import history_months
from pipelines.review.findings.so_far import SoFar
from pipelines.review.month_so_far import WatchReview
from pipelines.runs.monitor import Monitor
from pipelines.runs.repair import is_in_use, was_checked_lately
from pipelines.store.reviews import known_alerts
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps
from scoring.schema.own_rules import scored_alike
from scoring.schema.periods import HOUR, parse_duration, parse_length
from scoring.schema.rules import Rules
from scoring.schema.sources import SOURCES
from scoring.schema.tables import Tables, conform, stack
from scoring.watch.month_so_far import MONTHS_WATCHED, watch_tables

_DAY = timedelta(days=1)
# How many months of each table the watch needs, this one included.
_MONTHS = {"days": MONTHS_WATCHED, "presence": PRESENCE_MONTHS, "labels": 2}
_WATCH_FAILED = "The daily watch failed, so a broken forecast draws no early warning"
_OUTLOOK_FAILED = "The outlook failed, so a limit at risk draws no warning"


def last_settled_day(monitor: Monitor) -> date:
    """Return the last day whose actuals have had their time to arrive."""
    now = clock.now().astimezone(ZoneInfo(monitor.settings.timezone))
    return (now - parse_duration(monitor.settings.watch.settle)).date() - _DAY


def watch(monitor: Monitor, as_of: date | None = None) -> WatchReview:
    """Look at the month up to the last settled day, or up to an earlier `as_of`, which changes no alert.

    Alerts are only recorded, with what each channel is owed. `send_pending` sends them.
    """
    latest, today = last_settled_day(monitor), clock.today(monitor.settings.timezone)
    if as_of and not date(1900, 2, 1) <= as_of <= today:
        raise UsageError(f"Cannot watch {as_of}: give a day up to today, {today}.")
    as_of = min(as_of or latest, latest)
    with monitor.counting_reads("watch", f"{as_of:%Y-%m}"):
        so_far = _review_month_so_far(monitor, as_of)
    review = so_far.review
    # A look back does not replace a later one.
    if as_of >= min(latest, monitor.store.watched_days().get(review.month, as_of)):
        monitor.store.save_watch(as_of, review.tables)
    if as_of >= latest:
        monitor.alerting.record_watch(review.month, so_far.findings, so_far.ending)
    return replace(review, alerts=monitor.ledger.open_headlines())


def watch_if_due(monitor: Monitor) -> WatchReview | None:
    """For cron: watch once another day has settled, and otherwise once per `recheck_every`."""
    as_of, started = last_settled_day(monitor), clock.now().timestamp()
    month = f"{as_of:%Y-%m}"
    if was_checked_lately(monitor, "watch", month) and monitor.store.watched_days().get(month) == as_of:
        return None
    review = watch_or_alert(monitor)
    monitor.store.note_reads("watch", month, checked_at=started)
    return review


def watch_or_alert(monitor: Monitor) -> WatchReview:
    """Watch, and raise `run_failed` if that fails, since under cron nobody reads the error."""
    try:
        return watch(monitor)
    except Exception as error:
        report_failed_watch(monitor, error)
        raise


def report_failed_watch(monitor: Monitor, cause: Exception | str, outlook: bool = False) -> None:
    """Raise `run_failed` for the watch or its `outlook`, which are silent both when well and when stopped."""
    as_of, part = last_settled_day(monitor), "outlook" if outlook else "watch"
    failure = Finding(
        month=f"{as_of:%Y-%m}",
        kind="run_failed",
        part=part,
        severity="warning",
        summary=_OUTLOOK_FAILED if outlook else _WATCH_FAILED,
        details=describe_cause(cause, "watch"),
        figures=[{"provisional": True, "outlook": outlook, "as_of": as_of.isoformat()}],
    )
    # A results store that is down is for self-repair to report.
    with suppress(BandwatchError):
        others = (one for one in monitor.ledger.open_alerts() if one.part not in (part, "outlook"))
        is_told = any(one.kind == "run_failed" and failure.details[0] in one.details[0] for one in others)
        if not is_told and (outlook or is_in_use(monitor) or monitor.store.watched_days()):
            monitor.store.migrate()
            monitor.alerting.record_watch(failure.month, [failure], lambda alert: None, outlook)


def _review_month_so_far(monitor: Monitor, as_of: date) -> SoFar:
    settings, month = monitor.settings, f"{as_of:%Y-%m}"
    monitor.store.check_timezone()
    end = datetime.combine(as_of + _DAY, time(), ZoneInfo(settings.timezone))
    tables = _with_earlier_months(monitor, month, _score_until(monitor, month, end), end)
    tables["days"] = _without_running_periods(tables, as_of, settings.scoring)
    gaps = find_gaps(presence := tables["presence"], month, settings.timezone, settings.scoring, end)
    bands = presence[(presence["month"] == month) & (presence["feed"] == "bands")]
    owners = Owners(settings, tables["labels"])
    going_on = typed_gaps(judge_gaps(gaps[gaps["until"].isna()], bands, owners), settings.timezone)
    review = WatchReview(as_of, watch_tables(tables, as_of, settings.scoring))
    return SoFar(review, tables, going_on, settings, owners, known_alerts(monitor.ledger, month))


def _without_running_periods(tables: Tables, as_of: date, rules: Rules) -> pd.DataFrame:
    """The `days` without the weeks and months that are not over, whose actuals are still adding up."""
    rows, presence = tables["days"], tables["presence"]
    steps = presence[presence["feed"] == "bands"].groupby("agent")["step_hours"].min()

    def hours(agent: str) -> float:
        if (own := rules.of(agent)).aggregate == "instant" or own.period_label == "end":
            return 0
        return parse_length(own.period_length) / HOUR if own.period_length else steps.get(agent, math.nan)

    # Rounded, since a change of the clocks makes a week an hour longer or shorter.
    length = (rows["agent"].map(cache(hours)).astype(float) / 24).round()
    # A month holds only one month-long period, which so has no step.
    starts, is_month = pd.to_datetime(rows["month"]), (rows["day"] == 1) & (length.fillna(30) == 30)
    age = (pd.Timestamp(as_of) - starts).dt.days + 2 - rows["day"]
    return rows[age >= length.mask(is_month, starts.dt.days_in_month).fillna(0)]


def _with_earlier_months(monitor: Monitor, month: str, tables: Tables, end: datetime) -> Tables:
    before, read = add_months(month, -1), partial(monitor.store.read, scope=None)
    stored = {name: read(name, history_months(before, count - 1)) for name, count in _MONTHS.items()}
    parts, is_stored = [stored, tables], stored["days"]["month"] == before
    stored["days"] = scored_alike(stored["days"], monitor.store.rules(), monitor.settings.scoring)
    # In a month's first days, the one before is not scored yet. Or it was, but at another lead.
    if not 0 < is_stored.sum() == (stored["days"]["month"] == before).sum():
        older = {name: rows[rows["month"] != before] for name, rows in stored.items()}
        parts = [older, _score_until(monitor, before, end), tables]
    return tables | {name: stack(name, [conform(name, one.get(name)) for one in parts]) for name in _MONTHS}


def _score_until(monitor: Monitor, month: str, end: datetime) -> Tables:
    """Return the month's tables from the periods before `end`. Only new and changed days are pulled."""
    settings, labels = monitor.settings, monitor.labels(month)
    with tempfile.TemporaryDirectory(prefix="bandwatch-watch-") as place:
        folder = SnapshotFolder(settings.with_stores_in(Path(place)))
        snapshots = {
            name: write_snapshot(folder, source, month, "watch", monitor.reread_month(source, month, end))
            for name, source in SOURCES.items()
        }
        plan = Plan(month, snapshots, settings.timezone, settings.scoring, labels)
        tally = tally_batches(folder, plan, plan.batches(settings.execution.batch_rows))
        return finish_month(folder, plan, [tally])
