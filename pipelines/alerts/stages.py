"""What happens to an alert, in order. Nothing here reads, stores or sends."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipelines.alerts.channels import channel_type
from pipelines.alerts.known import KnownAlerts
from pipelines.alerts.routing import filter_for_channel, series_of_team
from pipelines.alerts.transitions import Cause, Change, apply_change, keep_open
from pipelines.common.alert import Alert
from pipelines.settings.alerts import ChannelSettings


def silence(changes: list[Change], known: KnownAlerts) -> Iterator[Change]:
    """Hold back what is found while it is muted."""
    for change in changes:
        if change.cause is Cause.FOUND and (mute := known.mute_of(change.finding or change.alert)):
            reason = change.reason if change.alert.state == "open" else f"Muted {mute.terms}"
            change = replace(change, cause=Cause.FOUND_MUTED, reason=reason)
        yield change


def transition(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Move each alert to its next state. One that has a successor waits until that one is routed."""
    applied = [change if change.successor else apply_change(change, known.now) for change in changes]
    known.add(change.alert for change in applied if not change.successor)
    return applied


def route(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """Note which channel is owed a trigger. A team gets the agent's alert or its part, not both."""
    opened = [change.alert for change in changes if change.action == "trigger"]
    leaving = {change.alert.key for change in changes if change.successor}
    for channel in known.channels:
        may_be_muted = known.mutes and channel.is_narrowed
        unmuted = [alert for alert in opened if not (may_be_muted and _is_muted_for(channel, alert, known))]
        for alert in filter_for_channel(channel, unmuted):
            others = known.of_fault(alert) if channel.is_narrowed else []
            others = [one for one in others if one.part != alert.part and one.key not in leaving]
            if not any(one.state == "open" and channel in known.recipients(one) for one in others):
                known.owe(alert, channel.name, "trigger")
    return changes


def hand_over(changes: list[Change], known: KnownAlerts) -> Iterator[Change]:
    """End an alert on each channel that has its successor. It closes once no channel is left."""
    for change in changes:
        if newer := change.successor:
            told = [one for one in known.of_fault(newer) if one.state == "open" or one.resolved_by_hand]
            if newer.key not in {one.key for one in told}:
                continue
            told = [one for one in told if one.key != change.alert.key and one.month >= newer.month]
            served = {*change.releases, *(channel.name for one in told for channel in known.recipients(one))}
            holders = [channel.name for channel in known.recipients(change.alert)]
            if left := [name for name in holders if name not in served]:
                why = f"the channel {left[0]} is not sent the alert that would replace it"
                kept = keep_open(change.alert, newer.month, why)
                change = replace(kept, finding=change.finding, releases=tuple(served.intersection(holders)))
            change = apply_change(change, known.now)
            known.add([change.alert])
        yield change


def resolve(changes: list[Change], known: KnownAlerts) -> list[Change]:
    """A resolve follows its trigger, whatever the channel's filters have become since."""
    for change in changes:
        for channel in known.recipients(change.alert):
            # In a chat the newer alert says it all.
            successor_suffices = change.successor and channel_type(channel).is_chat
            if (change.action == "resolve" and not successor_suffices) or channel.name in change.releases:
                known.owe(change.alert, channel.name, "resolve")
    return changes


def _is_muted_for(channel: ChannelSettings, alert: Alert, known: KnownAlerts) -> bool:
    """An alert that is sent for other teams' sake does not reach the channel of a team that is muted."""
    theirs = replace(alert, series=series_of_team(channel, alert), labels=channel.labels, figures=[])
    return bool(known.mute_of(theirs))


def run_stages(changes: Iterable[Change], known: KnownAlerts) -> list[Change]:
    """Update `known`, and return the changes as they were applied."""
    for stage in (silence, transition, route, hand_over, resolve):
        changes = stage(list(changes), known)
    return list(changes)
