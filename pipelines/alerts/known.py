"""A working copy of some alerts and their deliveries, so that the rules need no database."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import permutations

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, Subject
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Action, Delivery, Mute, find_mute


class KnownAlerts:
    """What the rules read and the stages update. `key_prefix` starts each new key."""

    def __init__(
        self, key_prefix: str, channels: Sequence[ChannelSettings] = (), mutes: Sequence[Mute] = ()
    ) -> None:
        self.key_prefix, self.channels, self.mutes, self.now = key_prefix, channels, mutes, clock.now()
        self._alerts: dict[tuple[str, str | None], dict[str, Alert]] = defaultdict(dict)
        self._deliveries: dict[str, list[Delivery]] = defaultdict(list)

    def add(self, alerts: Iterable[Alert] = (), deliveries: Iterable[Delivery] = ()) -> None:
        for alert in alerts:
            self._alerts[alert.kind, alert.agent][alert.key] = alert
        for delivery in deliveries:
            self._deliveries[delivery.key].append(delivery)

    @property
    def alerts(self) -> list[Alert]:
        return [alert for by_key in self._alerts.values() for alert in by_key.values()]

    @property
    def deliveries(self) -> list[Delivery]:
        return [delivery for of_one in self._deliveries.values() for delivery in of_one]

    def about(self, subject: Subject) -> list[Alert]:
        return [alert for alert in self.of_kind(*subject[:2]) if alert.subject == subject]

    def of_kind(self, kind: str, agent: str | None) -> list[Alert]:
        return list(self._alerts.get((kind, agent), {}).values())

    def of_fault(self, finding: Finding) -> list[Alert]:
        """The alerts on its subject and, since they are one fault, an agent's with its groups' parts."""
        return [
            alert
            for alert in self.of_kind(finding.kind, finding.agent)
            if alert.part == finding.part
            or any(
                whole.part is None and part.is_group_part for whole, part in permutations([alert, finding])
            )
        ]

    def is_muted(self, finding: Finding) -> bool:
        return bool(find_mute(self.mutes, finding))

    def deliveries_of(self, alert: Alert) -> list[Delivery]:
        return self._deliveries.get(alert.key, [])

    def owe(self, alert: Alert, channel: str, action: Action) -> None:
        """Note that the channel is owed the event, unless it was before."""
        if not any((one.channel, one.action) == (channel, action) for one in self.deliveries_of(alert)):
            self.add(deliveries=[Delivery(key=alert.key, channel=channel, action=action)])

    def recipients(self, alert: Alert) -> list[ChannelSettings]:
        """The channels that were sent its trigger or are still owed it, and have it still if it is open."""
        sent = {
            one.channel
            for one in self.deliveries_of(alert)
            if one.action == "trigger" and one.status != "refused"
        }
        sent -= {channel.name for channel in self.released(alert)}
        return [channel for channel in self.channels if channel.name in sent]

    def released(self, alert: Alert) -> list[ChannelSettings]:
        """The channels for which it is over, although it is open."""
        over = {one.channel for one in self.deliveries_of(alert) if one.action == "resolve"}
        return [channel for channel in self.channels if channel.name in over and alert.state == "open"]

    def new_alert(self, finding: Finding) -> Alert:
        number = sum(alert.first_month == finding.month for alert in self.about(finding.subject)) + 1
        key = alert_key(self.key_prefix, finding, number)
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
