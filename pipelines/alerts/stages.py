"""What happens to an alert, in order, on a working copy of the ledger. Nothing is stored or sent."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace

from pipelines.alerts.channels import channel_type
from pipelines.alerts.routing import filter_for_channel, series_of_team
from pipelines.alerts.transitions import Cause, Change, apply_change, keep_open
from pipelines.common import clock
from pipelines.common.alert import Alert, Finding, Subject
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Action, Delivery, Mute, find_mute


class KnownAlerts:
    """What the rules read and the stages update. `prefix` starts each new key."""

    def __init__(
        self, prefix: str, channels: Sequence[ChannelSettings] = (), mutes: Sequence[Mute] = ()
    ) -> None:
        self.prefix, self.channels, self.mutes, self.now = prefix, channels, mutes, clock.now()
        self._alerts: dict[tuple[str, str | None], dict[str, Alert]] = defaultdict(dict)
        self._deliveries: dict[tuple[str, str, Action], Delivery] = {}

    def add(self, alerts: Iterable[Alert] = (), deliveries: Iterable[Delivery] = ()) -> None:
        for alert in alerts:
            self._alerts[alert.kind, alert.agent][alert.key] = alert
        self._deliveries |= {(one.key, one.channel, one.action): one for one in deliveries}

    @property
    def alerts(self) -> list[Alert]:
        return [alert for by_key in self._alerts.values() for alert in by_key.values()]

    @property
    def deliveries(self) -> list[Delivery]:
        return list(self._deliveries.values())

    def of_kind(self, kind: str, agent: str | None) -> list[Alert]:
        return list(self._alerts.get((kind, agent), {}).values())

    def about(self, subject: Subject) -> list[Alert]:
        """In the order in which they were made."""
        alerts = [alert for alert in self.of_kind(*subject[:2]) if alert.subject == subject]
        return sorted(alerts, key=lambda alert: (alert.first_month, int(alert.key.rpartition("/")[2])))

    def of_fault(self, finding: Finding) -> list[Alert]:
        """The alerts on its subject and, since they are one fault, an agent's with its groups' parts."""
        alerts = self.of_kind(finding.kind, finding.agent)
        if finding.part is None:
            return [alert for alert in alerts if alert.part is None or alert.is_group_part]
        parts = {finding.part, None} if finding.is_group_part else {finding.part}
        return [alert for alert in alerts if alert.part in parts]

    def mute_of(self, finding: Finding) -> Mute | None:
        return find_mute(self.mutes, finding)

    def owe(self, alert: Alert, channel: str, action: Action) -> None:
        """Note that the channel is owed the event, unless it was before."""
        self._deliveries.setdefault((alert.key, channel, action), Delivery(alert.key, channel, action))

    def takers(self, finding: Finding) -> set[str]:
        """The names of the channels whose filters it passes."""
        return {channel.name for channel in self.channels if filter_for_channel(channel, [finding])}

    def recipients(self, alert: Alert) -> list[ChannelSettings]:
        """The channels that were sent its trigger or are still owed it, and have it still if it is open."""
        triggers = (self._deliveries.get((alert.key, channel.name, "trigger")) for channel in self.channels)
        names = {one.channel for one in triggers if one and one.status != "refused"} - self.released(alert)
        return [channel for channel in self.channels if channel.name in names]

    def released(self, alert: Alert) -> set[str]:
        """The names of the channels for which it is over, although it is open."""
        names = (channel.name for channel in self.channels if alert.state == "open")
        return {name for name in names if (alert.key, name, "resolve") in self._deliveries}

    def new_alert(self, finding: Finding) -> Alert:
        number = sum(alert.first_month == finding.month for alert in self.about(finding.subject)) + 1
        key = alert_key(self.prefix, finding, number)
        values = {field.name: getattr(finding, field.name) for field in fields(Finding)}
        return Alert(**values, key=key, state="recorded", raised_at=self.now)


def alert_key(prefix: str, finding: Finding, number: int) -> str:
    """The alert's id on every channel: readable, short whatever the agent is called, and repeatable."""
    segments = [prefix, finding.kind, finding.month]
    for name, longest in [(finding.agent, 60), (finding.part, 30)]:
        if name is not None:
            slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:longest]
            digest = hashlib.sha256(name.encode()).hexdigest()[:12]
            segments.append(slug if slug == name else f"{slug}~{digest}")
    return "/".join([*segments, str(number)])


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
