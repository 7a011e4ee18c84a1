"""The channels. To add one: a file, its class here, its name in `CHANNEL_KINDS`, and a test case."""

from pipelines.alerts.channels.alertmanager import Alertmanager
from pipelines.alerts.channels.apprise import INCIDENT_IDS, Apprise, AppriseIncidents
from pipelines.alerts.channels.base import Channel
from pipelines.alerts.channels.pagerduty import PagerDuty
from pipelines.alerts.channels.slack import Slack
from pipelines.alerts.channels.webhook import Webhook
from pipelines.settings.alerts import ChannelSettings

CHANNELS = {kind.__name__.lower(): kind for kind in (Alertmanager, Apprise, PagerDuty, Slack, Webhook)}


def channel_type(settings: ChannelSettings) -> type[Channel]:
    return AppriseIncidents if settings.url_scheme in INCIDENT_IDS else CHANNELS[settings.kind]


def open_channel(settings: ChannelSettings) -> Channel:
    return channel_type(settings)(settings)
