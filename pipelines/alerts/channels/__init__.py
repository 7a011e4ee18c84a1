"""The channels. To add one: a file, a line here, its name in `CHANNEL_KINDS`, and a contract-test case."""

from pipelines.alerts.channels.alertmanager import Alertmanager
from pipelines.alerts.channels.apprise import INCIDENT_IDS, Apprise, AppriseIncidents
from pipelines.alerts.channels.base import Channel
from pipelines.alerts.channels.pagerduty import PagerDuty
from pipelines.alerts.channels.slack import Slack
from pipelines.alerts.channels.webhook import Webhook
from pipelines.settings.alerts import ChannelSettings

CHANNELS: dict[str, type[Channel]] = {
    "alertmanager": Alertmanager,
    "apprise": Apprise,
    "pagerduty": PagerDuty,
    "slack": Slack,
    "webhook": Webhook,
}


def channel_type(settings: ChannelSettings) -> type[Channel]:
    return AppriseIncidents if settings.url_scheme in INCIDENT_IDS else CHANNELS[settings.kind]


def open_channel(settings: ChannelSettings) -> Channel:
    return channel_type(settings)(settings)
