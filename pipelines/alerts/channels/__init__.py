"""The channels, a file each. To add one: a file, a line in CHANNELS and a case in the contract test.

Settings are validated through this package, so slow imports wait until something is sent.
"""

from difflib import get_close_matches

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
    if settings.kind not in CHANNELS:
        nearest = get_close_matches(settings.kind.lower(), CHANNELS, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else "email, Teams and others go through 'apprise'"
        raise ValueError(f"kind {settings.kind!r} is not one of {', '.join(CHANNELS)}; {hint}")
    return CHANNELS[settings.kind](settings)
