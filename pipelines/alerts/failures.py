"""Alerts about failed runs, which must get out even when the results store or the disk is what failed.

While the store is down, they go in an outage ledger: a SQLite file on this machine.
"""

import logging
from contextlib import suppress
from dataclasses import replace

from pipelines.alerts.alerting import Alerting, month_notifies
from pipelines.alerts.events import event_for
from pipelines.alerts.outbox import Sender, describe_failures, send_unrecorded
from pipelines.alerts.stages import KnownAlerts
from pipelines.common.errors import UncheckedError, UndeliveredError
from pipelines.common.finding import Finding
from pipelines.common.redaction import redact
from pipelines.common.wording import one_line
from pipelines.settings.model import ResultsSettings, Settings
from pipelines.store.ledger import Ledger
from pipelines.store.store import ResultsStore

_OUTAGE_FILE, _OUTAGE_KEYS = "outage-alerts.db", "/outage"
_SUMMARIES: dict[type, str] = {
    UncheckedError: "Self-repair cannot check {}",
    UndeliveredError: "The run for {} could not deliver its alerts",
}
# A sensor's tick has a minute; what is left over stays pending.
_SECONDS_TO_SEND = 25
_log = logging.getLogger(__name__)


def outage_alerting(settings: Settings) -> Alerting:
    place = ResultsSettings.model_validate({"url": f"sqlite:///{settings.state_folder / _OUTAGE_FILE}"})
    store = ResultsStore(settings.model_copy(update={"results": place}))
    return Alerting(settings, Ledger(store), _OUTAGE_KEYS)


def outage_ledgers(settings: Settings) -> list[Ledger]:
    """The outage ledger, if it was ever needed."""
    return [outage_alerting(settings).ledger] if (settings.state_folder / _OUTAGE_FILE).exists() else []


def for_each_ledger(main: Alerting) -> list[Alerting]:
    """The alerting of the results store, and then that of any outage."""
    return [main, *(Alerting(main.settings, one, _OUTAGE_KEYS) for one in outage_ledgers(main.settings))]


def report_failed_run(main: Alerting, month: str, problem: Exception | str, notify: bool | None) -> None:
    """Raise the month's `run_failed` alert, unless it is open already. Never raises."""
    failure = Finding(
        month=month,
        kind="run_failed",
        severity="warning" if isinstance(problem, UncheckedError) else "critical",
        summary=_SUMMARIES.get(type(problem), "The run for {} failed").format(month),
        details=describe_cause(problem, f"run --month {month}"),
    )
    to_try = [main, outage := outage_alerting(main.settings)]
    with suppress(Exception):
        if any(alert.month == month for alert in outage.ledger.open_alerts()):
            # A second alert in the results store would page again for the same failure.
            to_try = [outage]
    for alerting in to_try:
        with suppress(Exception):
            _record_and_send(alerting, failure, notify, isinstance(problem, UndeliveredError))
            return
    try:
        if month_notifies(main.settings, month, notify):
            _send_without_a_ledger(main.settings, failure)
    except Exception as error:
        _log.error("The failure of %s could not be reported: %s", month, redact(str(error)))


def describe_cause(problem: Exception | str, command: str) -> list[str]:
    """The details of a `run_failed` alert."""
    return [one_line(redact(str(problem)), 1000), f"Mend the cause, then run `bandwatch {command}`."]


def resolve_failed_run(main: Alerting, month: str, only_check: bool = False) -> list[Alerting]:
    """Close the month's `run_failed`, or only one about a check. Returns the alertings that had one."""
    had_one = []
    for alerting in for_each_ledger(main):
        alerts = alerting.ledger.open_alerts([month])
        failed = [alert.summary for alert in alerts if alert.kind == "run_failed" and not alert.closed_at]
        if _SUMMARIES[UncheckedError].format(month) in failed if only_check else failed:
            alerting.record_run(month, None, None)
            had_one.append(alerting)
    return had_one


def _record_and_send(alerting: Alerting, failure: Finding, notify: bool | None, undelivered: bool) -> None:
    settings, ledger = alerting.settings, alerting.ledger
    ledger.store.migrate()
    # By the time a dead channel could be told that it was dead, that would be false.
    dead = [channel.name for channel in settings.channels if undelivered and ledger.unsent(channel.name)]
    alerting.record_run(failure.month, failure, notify, skip=dead)
    sender = Sender(settings, ledger, lambda _, alert: alert.kind == "run_failed", seconds=_SECONDS_TO_SEND)
    if notify is not False and (problem := describe_failures(sender.deliver())):
        _log.warning(problem)


def _send_without_a_ledger(settings: Settings, failure: Finding) -> None:
    """The last resort, which needs no disk."""
    details = [*failure.details, "It could not be recorded, so no resolve will follow."]
    alert = KnownAlerts(settings.deployment + _OUTAGE_KEYS).new_alert(replace(failure, details=details))
    takers = settings.model_copy(update={"channels": [one for one in settings.channels if one.wants(alert)]})
    for outcome in send_unrecorded(takers, [event_for(settings, alert, "trigger")]):
        for error in outcome.errors:
            _log.error("%s was not told that the run failed: %s", outcome.channel, error)
