"""The channels. To add one: a file, a line here, its name in `CHANNEL_KINDS`, and a contract-test case."""

from pipelines.alerts.channels.alertmanager import Alertmanager
from pipelines.alerts.channels.apprise import Apprise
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


def open_channel(settings: ChannelSettings) -> Channel:
    return CHANNELS[settings.kind](settings)
