"""When the outbox is emptied: at the end of a month's run, and between runs."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from pipelines.alerts.alerting import Alerting, month_notifies
from pipelines.alerts.channels.base import request
from pipelines.alerts.failures import for_each_ledger, resolve_failed_run
from pipelines.alerts.outbox import Outcome, Sender, describe_failures
from pipelines.alerts.routing import filter_for_channel
from pipelines.common.alert import Alert
from pipelines.common.errors import UndeliveredError
from pipelines.common.wording import listed
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Delivery

_HEARTBEAT_SECONDS = 10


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
