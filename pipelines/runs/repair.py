"""Whether a settled month needs a run: it was missed, left unfinished or damaged, or its rows changed."""

from contextlib import closing
from typing import Literal, NamedTuple

import pandas as pd

from pipelines.alerts.failures import outage_trackers
from pipelines.common import clock
from pipelines.common.errors import BandwatchError, DamagedMonthError
from pipelines.common.months import add_months
from pipelines.common.redaction import redact
from pipelines.inputs.reader import ExpiredError
from pipelines.review.findings import findings
from pipelines.runs.monitor import Monitor
from pipelines.runs.rereading import current_fingerprint
from pipelines.settings.settling import settled_months
from scoring.schema.labels import label_rows
from scoring.schema.sources import BANDS, PROBABILITIES


class Diagnosis(NamedTuple):
    """`state` stands for the month's results and rows, so that tries at the same ones can be counted."""

    outcome: Literal["run", "leave", "unchecked"]
    reason: str
    state: str = ""


MISSED = Diagnosis("run", "it was never scored", "missed")


def diagnose(monitor: Monitor, month: str) -> Diagnosis:
    try:
        scored = monitor.store.months()
        if month in scored:
            return _recheck(monitor, month)
        if _follows_data(monitor, month, scored) or _has_forecasts(monitor, month):
            return MISSED
    except Exception as error:
        # Whatever it is: one that ended every tick would go unheard.
        cause = error if isinstance(error, BandwatchError) else redact(repr(error))
        return Diagnosis("unchecked", f"{month} could not be checked. {cause}")
    return Diagnosis("leave", f"{month} has no forecasts.")


def months_to_keep_up(monitor: Monitor) -> list[str]:
    """Where there is no daemon: the month that its schedule would score, and those that it would repair."""
    settings = monitor.settings
    return settled_months(settings, clock.now(), max(1, settings.schedule.look_back_months))


def diagnose_unscheduled(monitor: Monitor, month: str) -> Diagnosis:
    """Where there is no schedule, which runs the month that has just settled whatever the warehouse holds.

    Raises if the results store cannot be read, since then a month that is due cannot be run either.
    """
    is_scored = month in monitor.store.months()
    if not is_scored and month == months_to_keep_up(monitor)[-1] and is_in_use(monitor):
        return MISSED
    if is_scored and not monitor.settings.schedule.look_back_months:
        return Diagnosis("leave", f"{month} is scored, and repairs are turned off.")
    return diagnose(monitor, month)


def is_in_use(monitor: Monitor) -> bool:
    """One that is still being set up may well have no forecasts yet, which is no fault."""
    try:
        return bool(monitor.settings.start_month or monitor.store.months())
    except BandwatchError:
        return True


def alerts_are_behind(monitor: Monitor, month: str) -> bool:
    """Its run did not finish, or an earlier month's results have made one of its warnings critical."""
    outages = [alert for each in outage_trackers(monitor.settings) for alert in each.ledger.open_alerts()]
    if month in {*monitor.ledger.unfinished_months(), *(alert.month for alert in outages)}:
        return True
    latest = {alert.subject: alert for alert in monitor.ledger.open_alerts([month]) if alert.month == month}
    warned = {subject for subject, one in latest.items() if (one.state, one.severity) == ("open", "warning")}
    found = findings(monitor.review(month)) if warned else []
    return any(finding.subject in warned and finding.severity == "critical" for finding in found)


def _recheck(monitor: Monitor, month: str) -> Diagnosis:
    revision, kept = monitor.store.revisions([month]).iloc[-1], monitor.kept(month)
    is_damaged = monitor.store.is_damaged(month)
    if is_damaged and not kept:
        if not _has_forecasts(monitor, month):
            raise DamagedMonthError(month)
        return Diagnosis("run", "its stored results are damaged", f"{revision['revision']}:damaged")
    try:
        fingerprint = current_fingerprint(monitor.with_rules(revision["settings"]), month)
    except ExpiredError:
        fingerprint = None
    state, why_left = f"{revision['revision']}:{fingerprint}", f"{month} is unchanged."
    if fingerprint is None:
        why_left = f"{month} is past the retention of its source; its results are kept."
    elif kept and fingerprint == kept.fingerprint:
        why_left = kept.reason
    elif kept or fingerprint != revision["fingerprint"]:
        if _has_forecasts(monitor, month):
            return Diagnosis("run", "its source rows changed", state)
        why_left = f"{month} has no forecasts in the warehouse; its results are kept."
    elif month == monitor.store.months()[-1] and _labels_changed(monitor, month):
        return Diagnosis("run", "its labels changed", state)
    if is_damaged:
        raise BandwatchError(f"Its stored results are damaged, and no run can mend them. {why_left}")
    if alerts_are_behind(monitor, month):
        return Diagnosis("run", "its alerts are behind its results", state)
    return Diagnosis("leave", why_left)


def _labels_changed(monitor: Monitor, month: str) -> bool:
    """Asked of the newest month only, whose alerts go by them. A reorganisation leaves the past as it was."""
    labels, stored = monitor.labels(month), monitor.store.read("labels", [month])
    if stored.empty and not labels.names:
        return False
    scored = monitor.store.read("slices", [month]).query("dimension == 'series'")["slice"]
    now = label_rows(labels.of(pd.Index(scored).union(stored["series"]).unique()))
    return now.to_numpy().tolist() != stored[now.columns].to_numpy().tolist()


def _follows_data(monitor: Monitor, month: str, scored: list[str]) -> bool:
    """An empty month is a fault only in a deployment that was running with data until then."""
    earlier = [other for other in scored if other < month]
    return add_months(month, -1) in scored and not monitor.store.read("rows", earlier).empty


def _has_forecasts(monitor: Monitor, month: str) -> bool:
    for source in (BANDS, PROBABILITIES):
        with closing(monitor.read_month(source, month)) as chunks:  # type: ignore[type-var]
            if next(chunks, None) is not None:
                return True
    return False
