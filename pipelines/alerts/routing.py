"""Which channel is owed which event after alerts change. Pure."""

from collections.abc import Sequence

from pipelines.alerts.channels import CHANNELS
from pipelines.results.alert_records import Alert, Delivery
from pipelines.settings.alerts import ChannelSettings


def route(
    alerts: Sequence[Alert], known: Sequence[Delivery], channels: Sequence[ChannelSettings]
) -> list[Delivery]:
    """The deliveries that `alerts` call for and that are not among the `known`."""
    status = {(delivery.key, delivery.channel, delivery.action): delivery.status for delivery in known}
    owed = []
    for channel in channels:
        opened = [alert for alert in alerts if alert.state == "open" and channel.wants(alert)]
        owed += [Delivery(key=alert.key, channel=channel.name, action="trigger") for alert in opened]
        # In a chat the newer alert says it all.
        told = {alert.subject for alert in opened} if CHANNELS[channel.kind].is_chat else set()
        # A resolve follows its trigger, whatever the channel's filters have become since.
        owed += [
            Delivery(key=alert.key, channel=channel.name, action="resolve")
            for alert in alerts
            if alert.state != "open"
            and status.get((alert.key, channel.name, "trigger")) in ("sent", "pending")
            and not (alert.state == "superseded" and alert.subject in told)
        ]
    return [delivery for delivery in owed if (delivery.key, delivery.channel, delivery.action) not in status]
