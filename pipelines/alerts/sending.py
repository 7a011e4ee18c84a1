"""When alerts are sent: at the end of a month's run, between runs, and when a run fails.

A failure must get out even if the results store or the disk is what failed. While the store is down, its
alert goes in an outage ledger: a SQLite file on this machine.
"""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pipelines.alerts.alerting import Alerting, month_notifies
from pipelines.alerts.channels.base import request
from pipelines.alerts.events import event_for
from pipelines.alerts.outbox import Outcome, Sender, describe_failures, send_unrecorded
from pipelines.alerts.routing import filter_for_channel
from pipelines.alerts.stages import KnownAlerts
from pipelines.common.alert import Alert, Finding
from pipelines.common.errors import UncheckedError, UndeliveredError
from pipelines.common.redaction import redact
from pipelines.common.wording import listed, one_line
from pipelines.settings.model import ResultsSettings, Settings
from pipelines.store.alert_records import Delivery
from pipelines.store.ledger import Ledger
from pipelines.store.store import ResultsStore

_HEARTBEAT_SECONDS = 10
_OUTAGE_FILE, _OUTAGE_KEYS = "outage-alerts.db", "/outage"
_SUMMARIES: dict[type, str] = {
    UncheckedError: "Self-repair cannot check {}",
    UndeliveredError: "The run for {} could not deliver its alerts",
}
# A sensor's tick has a minute; what is left over stays pending.
_SECONDS_TO_SEND = 25
_log = logging.getLogger(__name__)


def send_month(alerting: Alerting, month: str, notify: bool | None, warn: Callable[[str], None]) -> int:
    """Send the month's alerts, close its `run_failed`, and tell the heartbeat if it scored anything.

    Returns how many events were sent. Raises if one is still owed; it stays in the ledger.
    """
    if unrouted := unrouted_warning(alerting, [month]):
        warn(unrouted)
    outcomes = _deliver(alerting, month, notify)
    if not describe_failures(outcomes):
        for each in resolve_failed_run(alerting, month):
            outcomes += _deliver(each, month, notify)
    if problem := describe_failures(outcomes):
        raise UndeliveredError(problem)
    url = (secret := alerting.settings.alerts.heartbeat_url) and secret.get_secret_value()
    if url and month_notifies(alerting.settings, month, notify):
        ping = partial(request, "GET", url, [url], timeout=_HEARTBEAT_SECONDS)
        has_scored = len(alerting.ledger.store.read("rows", [month], where={"reason": "scored"}))
        if has_scored and (error := Outcome("heartbeat").attempt(ping)):
            # Whoever watches the heartbeat raises that alarm.
            warn(f"The heartbeat was not delivered: {error}. Check alerts.heartbeat_url.")
    return sum(outcome.sent for outcome in outcomes)


def unrouted_warning(alerting: Alerting, months: Collection[str]) -> str | None:
    """Name the critical alerts that no channel takes, since silence is read as good news."""
    if not (channels := alerting.settings.channels):
        return None
    alerts = [alert for alert in alerting.ledger.open_alerts() if alert.month in months]
    taken = {delivery.key for delivery in alerting.ledger.deliveries(months)}
    taken |= {alert.key for channel in channels for alert in filter_for_channel(channel, alerts)}
    # An agent's alert and its groups' parts stand in for each other.
    covered = {(one.kind, one.agent, one.month, not one.is_group_part) for one in alerts if one.key in taken}
    left = (one for one in alerts if one.severity == "critical" and one.key not in taken)
    keys = [one.key for one in left if (one.kind, one.agent, one.month, one.is_group_part) not in covered]
    return f"No channel takes the critical alert {listed(keys)}. Widen a channel's filters." if keys else None


def is_sent_by_run(settings: Settings, month: str, notify: bool | None, owed: Delivery, alert: Alert) -> bool:
    """Whether the month's run sends this. One that notifies sends all, and any other only its month's."""
    is_own = alert.month == month and (notify is None or owed.action == "resolve")
    return is_own or month_notifies(settings, month, notify)


def _deliver(alerting: Alerting, month: str, notify: bool | None) -> list[Outcome]:
    settings, ledger = alerting.settings, alerting.ledger
    is_ours = partial(is_sent_by_run, settings, month, notify)
    outcomes = Sender(settings, ledger, is_ours, renew=month_notifies(settings, month, notify)).deliver()
    # An alert that was refused earlier is not sent again, but its month is not well until it arrives.
    for outcome in outcomes:
        for owed, alert in ledger.unsent(outcome.channel):
            is_refused = (owed.status, alert.state, alert.month) == ("refused", "open", month)
            if is_refused and alert.kind != "run_failed" and is_ours(owed, alert):
                advice = "`bandwatch alerts send --refused` tries again"
                outcome.errors.append(f"it refused one earlier ({owed.error}; {advice})")
    return outcomes


def send_pending(main: Alerting, **options: Any) -> list[Outcome]:
    """Send what is pending, end mutes, and renew open alerts. `options` are those of `Sender`."""

    def send(alerting: Alerting) -> list[Outcome]:
        if not alerting.ledger.store.exists():
            return []
        try:
            alerting.release_unmuted()
        finally:
            sent = Sender(main.settings, alerting.ledger, renew=True, **options).deliver()
        return sent

    # Either ledger may be down, which must not hold back what the other owes.
    try:
        of_outages = [outcome for alerting in for_each_ledger(main)[1:] for outcome in send(alerting)]
    finally:
        of_the_store = send(main)
    return of_outages + of_the_store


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
        if failed and (not only_check or _SUMMARIES[UncheckedError].format(month) in failed):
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
