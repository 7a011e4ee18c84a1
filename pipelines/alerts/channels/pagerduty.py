"""PagerDuty's Events API v2."""

from pipelines.alerts.channels.base import Channel, Event
from pipelines.common.wording import one_line

_DEFAULT_URL = "https://events.pagerduty.com/v2/enqueue"


class PagerDuty(Channel):
    # With the first burst, 120 events in a minute.
    seconds_apart = 0.6
    seconds_when_throttled = 30.0

    def send(self, event: Event) -> None:
        alert = event.alert
        body: dict[str, object] = {"routing_key": self.routing_key, "dedup_key": alert.key}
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
        self.post(body | {"event_action": event.action}, self.url or _DEFAULT_URL)
