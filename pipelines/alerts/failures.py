"""Alerts about failed runs, which must get out even when the results store or the disk is what failed.

While the store is down, they go in an outage ledger: a SQLite file on this machine.
"""

import logging
from contextlib import suppress
from dataclasses import replace

from pipelines.alerts.alerting import Alerting, month_notifies
from pipelines.alerts.events import event_for
from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.outbox import Sender, describe_failures, send_unrecorded
from pipelines.alerts.transitions import Cause, Change, apply_change
from pipelines.common import clock
from pipelines.common.errors import UncheckedError, UndeliveredError
from pipelines.common.finding import Finding
from pipelines.common.redaction import redact
from pipelines.common.wording import one_line
from pipelines.settings.model import ResultsSettings, Settings
from pipelines.settings.settling import last_settled_month
from pipelines.store.ledger import Ledger
from pipelines.store.store import ResultsStore

_OUTAGE_FILE, _OUTAGE_KEYS = "outage-alerts.db", "/outage"
_UNCHECKED = "Self-repair cannot check {}"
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
    failure, outage = _as_finding(month, problem), outage_alerting(main.settings)
    to_try = [main, outage]
    with suppress(Exception):
        if any(alert.month == month for alert in outage.ledger.open_alerts()):
            # A second alert in the results store would page again for the same failure.
            to_try = [outage]
    try:
        for alerting in to_try:
            with suppress(Exception):
                return _record_and_send(alerting, failure, notify, isinstance(problem, UndeliveredError))
        if month_notifies(main.settings, month, notify):
            _send_without_a_ledger(main.settings, failure)
    except Exception as error:
        _log.error("The failure of %s could not be reported: %s", month, redact(str(error)))
    return None


def report_failed_check(main: Alerting, month: str, problem: Exception) -> None:
    """Warn that self-repair cannot check the month. That is sent if it is the newest that has settled."""
    is_newest = month == last_settled_month(main.settings, clock.now())
    report_failed_run(main, month, problem, is_newest or None)


def resolve_failed_check(main: Alerting, month: str) -> None:
    """Resolve the warning that the month cannot be checked, where no run will follow to do so."""
    for alerting in for_each_ledger(main):
        alerts = alerting.ledger.open_alerts(and_months=[month])
        if any(alert.summary == _UNCHECKED.format(month) and not alert.closed_at for alert in alerts):
            alerting.record_run(month, None, None)


def _as_finding(month: str, problem: Exception | str) -> Finding:
    failure = Finding(
        month=month,
        kind="run_failed",
        severity="critical",
        summary=f"The run for {month} failed",
        details=[
            one_line(redact(str(problem)), 1000),
            f"Mend the cause, then run `bandwatch run --month {month}`.",
        ],
    )
    if isinstance(problem, UndeliveredError):
        return replace(failure, summary=f"The run for {month} could not deliver its alerts")
    if isinstance(problem, UncheckedError):
        return replace(failure, severity="warning", summary=_UNCHECKED.format(month))
    return failure


def _record_and_send(alerting: Alerting, failure: Finding, notify: bool | None, undelivered: bool) -> None:
    settings, ledger = alerting.settings, alerting.ledger
    ledger.store.migrate()
    # By the time a dead channel could be told that it was dead, that would be false.
    dead = [channel.name for channel in settings.channels if undelivered and ledger.unsent(channel.name)]
    alerting.record_run(failure.month, failure, notify, skip=dead)
    if notify is not False:
        sender = Sender(
            settings, ledger, lambda _, alert: alert.kind == "run_failed", seconds=_SECONDS_TO_SEND
        )
        if problem := describe_failures(sender.deliver()):
            _log.warning(problem)


def _send_without_a_ledger(settings: Settings, failure: Finding) -> None:
    """The last resort, which needs no disk."""
    failure = replace(
        failure, details=[*failure.details, "It could not be recorded, so no resolve will follow."]
    )
    new = KnownAlerts(settings.deployment + _OUTAGE_KEYS).new_alert(failure)
    alert = apply_change(Change(new, Cause.FOUND), clock.now()).alert
    trigger = event_for(settings, alert, "trigger")
    for outcome in send_unrecorded(settings, lambda channel: [trigger] if channel.wants(alert) else []):
        for error in outcome.errors:
            _log.error("%s was not told that the run failed: %s", outcome.channel, error)
