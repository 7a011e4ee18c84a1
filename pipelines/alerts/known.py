"""A working copy of some alerts and their deliveries, so that the rules need no database."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields

from pipelines.alerts.routing import filter_for_channel
from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, Subject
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
