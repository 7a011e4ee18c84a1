"""PagerDuty's Events API v2."""

from pipelines.alerts.channels.base import Channel
from pipelines.alerts.channels.http import post
from pipelines.alerts.model import Event, one_line
from pipelines.settings.alerts import require_web_address

_DEFAULT_URL = "https://events.pagerduty.com/v2/enqueue"


class PagerDuty(Channel):
    seconds_apart = 0.5

    def check(self) -> None:
        if not self.routing_key:
            raise ValueError(
                "kind 'pagerduty' needs routing_key, the integration key of an Events v2 service"
            )
        # An empty url is a variable that was not filled in, not a wish for the default.
        if self.settings.url is not None:
            require_web_address(self.settings.url)

    def send(self, event: Event) -> None:
        alert = event.alert
        body: dict[str, object] = {
            "routing_key": self.routing_key,
            "event_action": event.action,
            "dedup_key": alert.key,
        }
        if event.action == "trigger":
            body["links"] = [{"href": url, "text": text} for text, url in event.links.items()]
            body["payload"] = {
                "summary": one_line(alert.summary, 1024),
                "source": event.deployment,
                "severity": alert.severity,
                "timestamp": alert.raised_at.isoformat(),
                "component": one_line(alert.agent or "pipeline", 255),
                "class": alert.kind,
                "custom_details": {"month": alert.month, "details": "\n".join(event.lines)},
            }
        post(self, body, self.url or _DEFAULT_URL)
