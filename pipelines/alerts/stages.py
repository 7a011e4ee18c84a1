"""What happens to an alert, in order. Nothing here reads, stores or sends."""

from collections.abc import Iterable
from dataclasses import replace

from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.routing import owed_deliveries, series_of_team
from pipelines.alerts.transitions import Cause, Change, apply_change
from pipelines.common.alert import Alert
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import find_mute


def silence(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Hold back what is found while it is muted. What is held back replaces nothing."""

    def hold_back(change: Change) -> Change:
        if not (
            change.cause is Cause.FOUND and (mute := find_mute(known.mutes, change.finding or change.alert))
        ):
            return change
        reason = change.reason if change.alert.state == "open" else f"Muted {mute.terms}"
        return replace(change, cause=Cause.FOUND_MUTED, reason=reason)

    return [hold_back(one) for one in changes if not (one.successor and known.is_muted(one.successor))]


def transition(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Move each alert to its next state."""
    applied = [apply_change(change, known.now) for change in changes]
    known.add(change.alert for change in applied)
    return applied


def route(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Note which channel is owed which event."""
    alerts = [change.alert for change in changes if change.action]
    for channel in known.channels:
        theirs = [alert for alert in alerts if not _is_muted_for(channel, alert, known)]
        known.add(deliveries=owed_deliveries(theirs, known.deliveries, [channel]))
    return changes


def _is_muted_for(channel: ChannelSettings, alert: Alert, known: KnownAlerts) -> bool:
    """An alert that is sent for other teams' sake does not reach the channel of a team that is muted."""
    if not (known.mutes and channel.is_narrowed and alert.state == "open"):
        return False
    own = series_of_team(channel, alert)
    return known.is_muted(replace(alert, series=own, labels=channel.labels, figures=[]))


STAGES = [silence, transition, route]


def run_stages(changes: Iterable[Change], known: KnownAlerts) -> list[Change]:
    """Update `known`, and return the changes as they were applied."""
    changes = list(changes)
    for stage in STAGES:
        changes = stage(changes, known)
    return changes
