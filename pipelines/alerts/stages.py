"""What happens to an alert, in order. Nothing here reads, stores or sends."""

from collections.abc import Iterable
from dataclasses import replace

from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.routing import owed_deliveries
from pipelines.alerts.transitions import Cause, Change, apply_change


def silence(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Hold back what is found about a muted agent. What is held back replaces nothing."""
    return [
        replace(change, cause=Cause.FOUND_MUTED)
        if change.cause is Cause.FOUND and change.alert.agent in known.muted
        else change
        for change in changes
        if not (change.successor and change.successor.agent in known.muted)
    ]


def transition(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Move each alert to its next state."""
    applied = [apply_change(change, known.now) for change in changes]
    known.add(change.alert for change in applied)
    return applied


def route(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Note which channel is owed which event."""
    alerts = [change.alert for change in changes if change.action]
    known.add(deliveries=owed_deliveries(alerts, known.deliveries, known.channels))
    return changes


STAGES = [silence, transition, route]


def run_stages(changes: Iterable[Change], known: KnownAlerts) -> list[Change]:
    """Update `known`, and return the changes as they were applied."""
    changes = list(changes)
    for stage in STAGES:
        changes = stage(changes, known)
    return changes
