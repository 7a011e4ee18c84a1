"""Prometheus Alertmanager's API v2. Labels are an alert's identity, so only what never changes is one."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from pipelines.alerts.channels.base import Channel
from pipelines.alerts.channels.http import post
from pipelines.alerts.event import Event
from pipelines.common.wording import one_line

_PATH = "/api/v2/alerts"
_BATCH = 200
# Longer than the gap between two monthly runs: without the daemon, nothing else renews an alert.
_LIFETIME = timedelta(days=45)


class Alertmanager(Channel):
    def send(self, event: Event) -> None:
        self.renew([event])

    def renew(self, events: Sequence[Event]) -> None:
        address = urlsplit(self.url)
        url = address._replace(path=address.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
        for start in range(0, len(events), _BATCH):
            post(self, [_as_alert(event) for event in events[start : start + _BATCH]], url)


def _as_alert(event: Event) -> dict[str, object]:
    alert = event.alert
    now = datetime.now(UTC)
    ends = now + _LIFETIME if event.action == "trigger" else alert.closed_at or now
    labels = {
        "alertname": "Bandwatch" + alert.kind.title().replace("_", ""),
        "deployment": event.deployment,
        "kind": alert.kind,
        "agent": one_line(alert.agent or "", 255),
        "month": alert.month,
        "severity": alert.severity,
        "key": alert.key,
    }
    annotations = {
        "summary": alert.summary,
        "description": "\n".join(event.lines),
        "owner": event.owner,
        "runbook_url": event.runbook,
    }
    return {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": min(alert.raised_at, ends).isoformat(),
        "endsAt": ends.isoformat(),
        "generatorURL": event.link,
    }
