"""When the outbox is emptied: at the end of a month's run, and between runs."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from pipelines.alerts.alerting import Alerting, month_notifies
from pipelines.alerts.channels.base import SendError
from pipelines.alerts.channels.http import request
from pipelines.alerts.failures import for_each_ledger
from pipelines.alerts.outbox import Outcome, Sender, describe_failures, with_retries
from pipelines.alerts.routing import filter_for_channel
from pipelines.common.alert import Alert
from pipelines.common.errors import UndeliveredError
from pipelines.common.wording import listed
from pipelines.settings.model import Settings
from pipelines.store.alert_records import Delivery

_HEARTBEAT_SECONDS = 10


def send_month(alerting: Alerting, month: str, notify: bool | None, warn: Callable[[str], None]) -> int:
    """Send the month's alerts, close its `run_failed`, and tell the heartbeat.

    Returns how many events were sent. Raises if one is still owed; it stays in the ledger.
    """
    if unrouted := unrouted_warning(alerting, [month]):
        warn(unrouted)
    outcomes = _deliver(alerting, month, notify)
    if not describe_failures(outcomes):
        outcomes += _resolve_failed_runs(alerting, month, notify)
    if problem := describe_failures(outcomes):
        raise UndeliveredError(problem)
    if month_notifies(alerting.settings, month, notify):
        _send_heartbeat(alerting, month, warn)
    return sum(outcome.sent for outcome in outcomes)


def _resolve_failed_runs(main: Alerting, month: str, notify: bool | None) -> Iterator[Outcome]:
    for alerting in for_each_ledger(main):
        alerts = alerting.ledger.open_alerts(and_months=[month])
        if any(alert.kind == "run_failed" and not alert.closed_at for alert in alerts):
            alerting.record_run(month, None, notify)
            yield from _deliver(alerting, month, notify)


def _send_heartbeat(alerting: Alerting, month: str, warn: Callable[[str], None]) -> None:
    """Tell the heartbeat's URL that the month has run, unless it scored nothing."""
    settings, store = alerting.settings, alerting.ledger.store
    if settings.alerts.heartbeat_url and "scored" in set(store.read("rows", [month])["reason"]):
        url = settings.alerts.heartbeat_url.get_secret_value()
        try:
            with_retries(lambda: request("GET", url, [url], timeout=_HEARTBEAT_SECONDS))
        except SendError as error:
            # Whoever watches the heartbeat raises that alarm.
            warn(f"The heartbeat was not delivered: {error}. Check alerts.heartbeat_url.")


def unrouted_warning(alerting: Alerting, months: Collection[str]) -> str | None:
    """Name the critical alerts that no channel takes, since silence is read as good news."""
    channels, known = alerting.settings.channels, alerting.ledger.deliveries(months)
    alerts = [alert for alert in alerting.ledger.open_alerts() if alert.month in months]
    taken = {each.key for each in known} | {
        one.key for c in channels for one in filter_for_channel(c, alerts)
    }
    # An agent's alert and its groups' parts stand in for each other.
    covered = {(a.kind, a.agent, a.month, not a.is_group_part) for a in alerts if a.key in taken}
    unrouted = [
        alert.key
        for alert in alerts
        if alert.severity == "critical"
        and alert.key not in taken
        and (alert.kind, alert.agent, alert.month, alert.is_group_part) not in covered
    ]
    if not (channels and unrouted):
        return None
    return f"No channel takes the critical alert {listed(unrouted, 3)}. Widen a channel's filters."


def is_sent_by_run(
    settings: Settings, month: str, notify: bool | None, delivery: Delivery, alert: Alert
) -> bool:
    """Whether the month's run sends this. One that notifies sends all, and any other only its month's."""
    is_own = alert.month == month and (notify is None or delivery.action == "resolve")
    return is_own or month_notifies(settings, month, notify)


def _deliver(alerting: Alerting, month: str, notify: bool | None) -> list[Outcome]:
    notifies = month_notifies(alerting.settings, month, notify)
    is_ours = partial(is_sent_by_run, alerting.settings, month, notify)
    outcomes = Sender(alerting.settings, alerting.ledger, is_ours, renew=notifies).deliver()
    # An alert that was refused earlier is not sent again, but its month is not well until it arrives.
    for outcome in outcomes:
        outcome.errors += [
            f"it refused one earlier ({delivery.error}; `bandwatch alerts send --refused` tries again)"
            for delivery, alert in alerting.ledger.unsent(outcome.channel)
            if (delivery.status, alert.state, alert.month) == ("refused", "open", month)
            and alert.kind != "run_failed"
            and is_ours(delivery, alert)
        ]
    return outcomes


def send_pending(main: Alerting, retry_refused: bool = False, seconds: float = float("inf")) -> list[Outcome]:
    """Send what is pending, end mutes, and keep open alerts alive where they would expire."""

    def send(alerting: Alerting) -> list[Outcome]:
        if not alerting.ledger.store.exists():
            return []
        sender = Sender(
            main.settings, alerting.ledger, retry_refused=retry_refused, renew=True, seconds=seconds
        )
        try:
            alerting.release_unmuted()
        finally:
            sent = sender.deliver()
        return sent

    # Either ledger may be down, which must not hold back what the other owes.
    try:
        of_outages = [outcome for alerting in for_each_ledger(main)[1:] for outcome in send(alerting)]
    finally:
        of_the_store = send(main)
    return of_outages + of_the_store
