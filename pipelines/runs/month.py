"""A month's run: pull, plan, tally, publish, send the alerts, write the report.

`run_month` shows the order. Each of Dagster's steps calls one of these stages, so that it can be retried
alone, or run on another machine.
"""

import dataclasses
import logging
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from pipelines.alerts.alerting import notify_as_of
from pipelines.alerts.sending import send_month
from pipelines.common import clock
from pipelines.common.background import running_ahead
from pipelines.common.database import make_engine
from pipelines.common.errors import BandwatchError
from pipelines.common.files import write_whole
from pipelines.common.memory import release_memory
from pipelines.common.months import month_bounds
from pipelines.inputs.reader import ExpiredError
from pipelines.inputs.snapshots.batches import Batch, Plan, finish_month, tally_batches
from pipelines.inputs.snapshots.snapshot import Snapshot, find_snapshot, write_snapshot
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings
from pipelines.settings.months import note_month
from pipelines.store.keeping import Attempt, Kept, settled_events, why_keep_stored
from pipelines.store.store import Published
from scoring.bands.tally import Tally, Warn
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source
from scoring.schema.tables import Tables

_log = logging.getLogger(__name__)


def run_month(
    monitor: Monitor, month: str, notify: bool | None = None, replace: bool = False, send: bool = True
) -> Published | Kept:
    """Run every stage in this process. Without `notify`, only the last complete month notifies."""
    notify = notify_as_of(monitor.settings, month, notify, clock.now())
    outcome = score_month(monitor, month, notify, replace)
    deliver_month(monitor, month, notify, send)
    return outcome


def score_month(
    monitor: Monitor,
    month: str,
    notify: bool | None = None,
    replace: bool = False,
    is_repair: bool = False,
    run_id: str | None = None,
) -> Published | Kept:
    """Run the stages up to publishing. Nothing is sent."""
    plan = plan_month(monitor, month, run_id or str(uuid.uuid4()), is_repair)
    return publish_month(monitor, plan, [tally_month(monitor, plan)], notify, replace=replace)


def deliver_month(monitor: Monitor, month: str, notify: bool | None, send: bool = True) -> None:
    """Send the month's alerts and write its report. Without `send`, the alerts are left pending."""
    try:
        if send:
            send_alerts(monitor, month, notify)
        else:
            _record_alerts(monitor, month, notify)
            monitor.alerting.record_run(month, None, notify)
    finally:
        # A dead channel must not hold the report back.
        write_report(monitor, month)
        refresh_reports(monitor)


def pull_source(
    monitor: Monitor, source: Source, month: str, run_id: str, is_repair: bool = False
) -> Snapshot:
    """Copy a source's rows for the month into a snapshot, which the later stages read.

    A repair follows a check, which has pulled the days that changed. Any other run pulls every row.
    """
    if wait := monitor.pulls_ahead.pop((source.name, run_id), None):
        return wait()
    return _write_snapshot(monitor, source, month, run_id, is_repair)


@contextmanager
def pulling_ahead(monitor: Monitor, month: str, run_id: str, is_repair: bool) -> Iterator[None]:
    """Begin a run's pull of the bands while Dagster starts. In the fleet benchmark that saves over 1 s."""
    # Dagster imports the database's dialect too, and two threads that do so at once can deadlock.
    with suppress(BandwatchError):
        make_engine(monitor.settings.warehouse.url)
    with running_ahead(partial(_write_snapshot, monitor, BANDS, month, run_id, is_repair)) as wait:
        monitor.pulls_ahead[BANDS.name, run_id] = wait
        yield


def _write_snapshot(monitor: Monitor, source: Source, month: str, run_id: str, is_repair: bool) -> Snapshot:
    read = monitor.reread_month if is_repair else monitor.read_month
    try:
        return write_snapshot(monitor.snapshots, source, month, run_id, read(source, month))
    except ExpiredError:
        if month not in monitor.store.months():
            raise
        # Publishing will find that the rows are gone, and keep the stored month.
        return write_snapshot(monitor.snapshots, source, month, run_id, [])


def plan_month(monitor: Monitor, month: str, run_id: str, is_repair: bool = False) -> Plan:
    """Fix the rows, rules and labels to score by, pulling any source that the run has not pulled yet."""
    with monitor.counting_reads("run", month):
        labels = monitor.labels(month)
        snapshots = {
            name: find_snapshot(monitor.snapshots, source, month, run_id)
            or pull_source(monitor, source, month, run_id, is_repair)
            for name, source in SOURCES.items()
        }
    # A repair must not let a reorganisation rewrite the past.
    if is_repair and month < max(monitor.store.months(), default=""):
        labels = labels.keeping(monitor.store.read("labels", [month]))
    return Plan(month, snapshots, monitor.settings.timezone, monitor.settings.scoring, labels)


def tally_month(
    monitor: Monitor, plan: Plan, batches: Sequence[Batch] | None = None, warn: Warn = _log.warning
) -> Tally:
    """Tally some of the month's batches, or all of them."""
    # Scoring needs the memory, and publishing judges the month again.
    monitor.last_review = None
    batches = batches or plan.batches(monitor.settings.execution.batch_rows)
    return tally_batches(monitor.snapshots, plan, batches, warn)


def publish_month(
    monitor: Monitor,
    plan: Plan,
    tallies: Iterable[Tally],
    notify: bool | None = None,
    warn: Warn = _log.warning,
    *,
    has_options: bool = False,
    replace: bool = False,
) -> Published | Kept:
    """Store the month with its alerts and the deliveries that they owe, all or nothing.

    Unless `replace` is set, a stored month is kept if rows that it scored are gone, and a run is refused if
    it `has_options` of its own that differ from the stored month's.
    """
    store, month = monitor.store, plan.month
    tables = _result_tables(monitor, plan, tallies, warn)
    attempt = Attempt(month, plan.fingerprint, plan.rules, plan.timezone, plan.read_at, has_options, replace)
    # A worker may have no folder of its own to write to.
    with suppress(BandwatchError):
        note_month(monitor.settings, month)
    with monitor.counting_reads("run", month), store.publishing():
        kept = why_keep_stored(store, attempt, tables, partial(_rescore, monitor, plan))
        outcome = kept or store.publish(month, tables, plan.fingerprint, plan.rules, warn)
        del tables
        release_memory()
        if not kept:
            monitor.alerting.record_month(month, notify)
        try:
            monitor.snapshots.prune()
        except BandwatchError as error:
            warn(str(error))
    monitor.just_recorded = None if kept else (month, notify)
    return outcome


def send_alerts(monitor: Monitor, month: str, notify: bool | None = None, warn: Warn = _log.warning) -> int:
    """Send what the month's alerts owe, and return how many events that was."""
    _record_alerts(monitor, month, notify)
    return send_month(monitor.alerting, month, notify, warn)


def _record_alerts(monitor: Monitor, month: str, notify: bool | None) -> None:
    """Bring the alerts in line with the month's results, unless this process has just done so."""
    recorded, monitor.just_recorded = monitor.just_recorded, None
    if recorded != (month, notify):
        monitor.alerting.record_month(month, notify)


def _result_tables(monitor: Monitor, plan: Plan, tallies: Iterable[Tally], warn: Warn) -> Tables:
    stated, outcomes = (plan.snapshots[one.name].read(monitor.snapshots) for one in (PROBABILITIES, OUTCOMES))
    return finish_month(monitor.snapshots, plan, tallies, warn) | {"events": settled_events(stated, outcomes)}


def _rescore(monitor: Monitor, plan: Plan, rules: Rules) -> tuple[str, Tables]:
    """Score the plan's rows by a stored month's rules, without groups, so that the two can be compared."""
    bounds, snapshots = month_bounds(plan.month, plan.timezone), dict(plan.snapshots)
    if monitor.settings.prometheus or rules.demand_bounds(*bounds) != plan.rules.demand_bounds(*bounds):
        other = monitor.with_rules(rules.model_dump_json())
        snapshots[DEMAND.name] = pull_source(other, DEMAND, plan.month, str(uuid.uuid4()))
    plan = dataclasses.replace(plan, snapshots=snapshots, rules=rules.model_copy(update={"group_by": ()}))
    return plan.fingerprint, _result_tables(monitor, plan, [tally_month(monitor, plan)], _log.warning)


def report_path(settings: Settings, month: str) -> Path:
    return settings.state_folder / "reports" / f"{month}.html"


def write_report(monitor: Monitor, month: str) -> Path:
    path = report_path(monitor.settings, month)
    write_whole(path, monitor.site().report(monitor.review(month, for_charts=True)).encode())
    return path


def refresh_reports(monitor: Monitor) -> None:
    """Write again the reports that an earlier month's results have made stale."""
    for month, since in monitor.store.revised_times().items():
        if (path := report_path(monitor.settings, month)).exists() and path.stat().st_mtime < since:
            write_report(monitor, month)
