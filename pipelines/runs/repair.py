"""The repair policy: which months need a run that nobody asked for, and when to alert or give up.

The `self_repair` sensor and `bandwatch catch-up` both call `diagnose` and then `decide_repair`. They differ
only in what they remember.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

from pipelines.alerts.sending import describe_cause, outage_ledgers, report_failed_run, resolve_failed_run
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, DamagedMonthError, UncheckedError
from pipelines.common.months import add_months, month_range
from pipelines.common.redaction import redact
from pipelines.inputs.reader import ExpiredError
from pipelines.inputs.snapshots.fingerprint import digest_of, fingerprint
from pipelines.review.findings import findings
from pipelines.runs.monitor import Monitor
from pipelines.settings.months import last_settled_month
from pipelines.store.keeping import last_kept
from pipelines.store.reviews import is_before_any_rows
from pipelines.store.revisions import Revision
from scoring.schema.labels import label_rows
from scoring.schema.periods import parse_duration
from scoring.schema.sources import BANDS, DEMAND, PROBABILITIES, SOURCES, Source

# So many runs are tried on the same rows, and so many checks in a row must fail to raise an alert.
_MOST_TRIES = 3


class Diagnosis(NamedTuple):
    """What to do about a month, and why. `state` changes whenever its results or its source rows do.

    A month is `unchecked` if its check failed, and `blocked` if it is due and cannot be run either.
    """

    outcome: Literal["run", "leave", "unchecked", "blocked"]
    reason: str
    state: str = ""

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("unchecked", "blocked")


@dataclass
class Attempts:
    """The runs tried while a month was in one `state`, and the checks of it that have failed in a row."""

    state: str = ""
    tries: int = 0
    failed_checks: int = 0


def check_from_cron(monitor: Monitor, month: str, is_newest: bool) -> Diagnosis:
    """Stand in for both self-repair and the schedule, which runs the newest month whatever it holds."""
    started, every = clock.now().timestamp(), monitor.settings.schedule.recheck_every
    if was_checked_lately(monitor, "check", month):
        return Diagnosis("leave", f"{month} was checked less than {every} ago.")
    found = diagnose(monitor, month, is_due=is_newest and is_in_use(monitor))
    # No call remembers what earlier ones tried. So it never gives up, and tells of a failed check at once.
    found = decide_repair(monitor, month, found, Attempts(failed_checks=_MOST_TRIES))
    # A deployment's first forecasts should not have to wait.
    if found.outcome == "leave" and is_in_use(monitor):
        monitor.store.note_reads("check", month, checked_at=started)
    return found


def was_checked_lately(monitor: Monitor, task: str, month: str) -> bool:
    """Whether `recheck_every` has yet to pass. A time that is still to come was noted by a wrong clock."""
    age = clock.now().timestamp() - monitor.store.last_checked(task, month)
    return 0 <= age < parse_duration(monitor.settings.schedule.recheck_every).total_seconds()


def diagnose(monitor: Monitor, month: str, is_due: bool = False) -> Diagnosis:
    """Find out whether a settled month needs a run. One that `is_due` does even if it has no forecasts."""
    try:
        revision = monitor.store.newest(month)
    except BandwatchError as error:
        return Diagnosis("blocked" if is_due else "unchecked", str(error))
    try:
        with monitor.counting_reads("check", month):
            if revision:
                return _diagnose_scored(monitor, revision)
            return _diagnose_unscored(monitor, month, is_due)
    except Exception as error:
        # An error that ended every tick of the sensor would go unheard.
        cause = error if isinstance(error, BandwatchError) else redact(repr(error))
        return Diagnosis("unchecked", f"{month} could not be checked. {cause}")


def decide_repair(monitor: Monitor, month: str, found: Diagnosis, attempts: Attempts) -> Diagnosis:
    """Count the attempt, raise or resolve the alert about failed checks, and return what is left to do."""
    attempts.failed_checks = attempts.failed_checks + 1 if found.has_failed else 0
    if attempts.failed_checks >= _MOST_TRIES:
        kind = UncheckedError if found.outcome == "unchecked" else BandwatchError
        is_newest = month == last_settled_month(monitor.settings, clock.now())
        report_failed_run(monitor.alerting, month, kind(found.reason), is_newest or None)
    elif found.outcome == "leave":
        attempts.state = ""
        resolve_failed_run(monitor.alerting, month, only_check=True)
    elif found.outcome == "run":
        if (tries := attempts.tries if attempts.state == found.state else 0) >= _MOST_TRIES:
            advice = f"Run `bandwatch run --month {month}`."
            return Diagnosis("leave", f"Gave up on {month} after {tries} runs. {advice}")
        attempts.state, attempts.tries = found.state, tries + 1
    return found


def is_in_use(monitor: Monitor) -> bool:
    """A deployment that is still being set up may well have no forecasts yet, which is no fault."""
    try:
        return bool(monitor.settings.start_month or monitor.store.months())
    except BandwatchError:
        return True


def data_begins(monitor: Monitor, month: str) -> str | None:
    """The first month with forecasts, if that is after an empty `month` and no stored one before had any."""
    later = month_range(add_months(month, 1), f"{clock.today(monitor.settings.timezone):%Y-%m}")
    is_empty = is_before_any_rows(monitor.store, month)
    return next((each for each in later if is_empty and _has_rows(monitor, each)), None)


def _diagnose_unscored(monitor: Monitor, month: str, is_due: bool) -> Diagnosis:
    # An empty month is a fault only in a deployment that was running with data until then.
    follows = add_months(month, -1) in monitor.store.months() and not is_before_any_rows(monitor.store, month)
    if not (is_due or follows or _has_rows(monitor, month)):
        return Diagnosis("leave", f"{month} has no forecasts.")
    # If a failed run has already reported that the month's demand is gone, another would fail too.
    alerts = monitor.ledger.open_alerts([month])
    if told := [alert.details[0] for alert in alerts if (alert.month, alert.kind) == (month, "run_failed")]:
        try:
            _has_rows(monitor, month, [DEMAND])
        except BandwatchError as error:
            if isinstance(error, ExpiredError) and describe_cause(error, "run")[0] in told:
                return Diagnosis("leave", f"{month} was never scored, and is past the retention of its rows.")
    return Diagnosis("run", "it was never scored", "missed")


def _diagnose_scored(monitor: Monitor, stored: Revision) -> Diagnosis:
    month = stored.month
    if not monitor.settings.schedule.look_back_months:
        return Diagnosis("leave", f"{month} is scored, and repairs are turned off.")
    is_damaged, kept = monitor.store.is_damaged(month), last_kept(monitor.store, month)
    if is_damaged and not kept:
        if not _has_rows(monitor, month):
            raise DamagedMonthError(month)
        return Diagnosis("run", "its stored results are damaged", f"{stored.revision}:damaged")
    try:
        current = current_fingerprint(monitor.with_rules(stored.settings), month)
    except ExpiredError:
        current = None
    state, skip_reason = f"{stored.revision}:{current}", f"{month} is unchanged."
    if current is None:
        skip_reason = f"{month} is past the retention of its source; its results are kept."
    elif kept and current == kept.fingerprint:
        skip_reason = kept.reason
    elif kept or current != stored.fingerprint:
        if _has_rows(monitor, month):
            return Diagnosis("run", "its source rows changed", state)
        skip_reason = f"{month} has no forecasts in the warehouse; its results are kept."
    elif month == monitor.store.months()[-1] and _labels_changed(monitor, month):
        return Diagnosis("run", "its labels changed", state)
    if is_damaged:
        raise BandwatchError(f"Its stored results are damaged, and no run can mend them. {skip_reason}")
    if alerts_are_behind(monitor, month):
        return Diagnosis("run", "its alerts are behind its results", state)
    return Diagnosis("leave", skip_reason)


def alerts_are_behind(monitor: Monitor, month: str) -> bool:
    """Whether its run did not finish, or an earlier month has made one of its warnings critical."""
    outages = [alert for ledger in outage_ledgers(monitor.settings) for alert in ledger.open_alerts()]
    if month in {*monitor.ledger.unfinished_months(), *(alert.month for alert in outages)}:
        return True
    latest = {alert.subject: alert for alert in monitor.ledger.open_alerts([month]) if alert.month == month}
    warned = {subject for subject, one in latest.items() if (one.state, one.severity) == ("open", "warning")}
    found = findings(monitor.review(month)) if warned else []
    return any(finding.subject in warned and finding.severity == "critical" for finding in found)


def current_fingerprint(monitor: Monitor, month: str) -> str:
    """Return the fingerprint that a run would record for the month now."""
    return fingerprint(digest_of(source, monitor.reread_month(source, month)) for source in SOURCES.values())


def _labels_changed(monitor: Monitor, month: str) -> bool:
    """Asked of the newest month only, whose alerts go by them. A reorganisation leaves the past as it was."""
    labels, stored = monitor.labels(month), monitor.store.read("labels", [month])
    if stored.empty and not labels.names:
        return False
    scored = monitor.store.read("slices", [month], columns=["slice"], where={"dimension": "series"})["slice"]
    now = label_rows(labels.of(pd.Index(scored).union(stored["series"]).unique()))
    return now.to_numpy().tolist() != stored[now.columns].to_numpy().tolist()


def _has_rows(monitor: Monitor, month: str, sources: Sequence[Source] = (BANDS, PROBABILITIES)) -> bool:
    # Read to the end, so that the days are kept for the run that may follow.
    return any(sum(map(len, monitor.reread_month(source, month))) for source in sources)
