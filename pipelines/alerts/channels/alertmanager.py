"""Prometheus Alertmanager's API v2. Labels are an alert's identity, so only what never changes is one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from pipelines.alerts.channels.base import Channel, Event
from pipelines.common import clock

_PATH = "/api/v2/alerts"
_BATCH = 200
# Longer than the gap between two monthly runs: without the daemon, nothing else renews an alert.
_LIFETIME = timedelta(days=45)
# An end that is still to come by the server's clock resolves nothing, and ours may be ahead.
_BACKDATED = timedelta(minutes=1)
# Nobody is told of an alert that is resolved within `group_wait`, so the test alert is left to expire.
_TEST_LIFETIME = timedelta(minutes=15)


class Alertmanager(Channel):
    routes_by_labels = True

    def send(self, event: Event) -> None:
        if event.action == "trigger":
            self.renew([event])
        elif event.alert.kind != "test":
            ends = (event.alert.closed_at or clock.now()) - _BACKDATED
            now_there = self._post([event], ends)
            if now_there and now_there < ends:
                self._post([event], now_there - _BACKDATED)

    def renew(self, events: Sequence[Event]) -> None:
        for start in range(0, len(events), _BATCH):
            lifetime = _TEST_LIFETIME if events[start].alert.kind == "test" else _LIFETIME
            self._post(events[start : start + _BATCH], clock.now() + lifetime)

    def _post(self, events: Sequence[Event], ends: datetime) -> datetime | None:
        """Returns the time by the server's clock."""
        address = urlsplit(self.url)
        url = address._replace(path=address.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
        headers = self.post([_as_alert(event, ends) for event in events], url)
        with suppress(ValueError):
            return parsedate_to_datetime(headers.get("Date", "")).astimezone(UTC)
        return None


def _as_alert(event: Event, ends: datetime) -> dict[str, object]:
    alert = event.alert
    labels = {
        "alertname": "Bandwatch" + alert.kind.title().replace("_", ""),
        "deployment": event.deployment,
        "kind": alert.kind,
        "agent": _label_value(alert.agent),
        "month": alert.first_month,
        "severity": alert.severity,
        "key": alert.key,
        # These come from the ledger, so neither an upgrade nor a change of settings renames an open alert.
        "lead": alert.lead,
        "owner": _label_value(alert.owner),
    }
    for name, value in alert.labels.items():
        name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        labels[f"label_{name}" if name in labels else name] = _label_value(value)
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


def _label_value(text: str | None) -> str:
    """Open alerts are known by the result, so this rule never changes."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text or "").split())
    return line if len(line) <= 255 else line[:254] + "…"
