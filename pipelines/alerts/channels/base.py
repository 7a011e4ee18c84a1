"""What every channel is: one method that sends an event, and says whether a failure is worth retrying."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from pipelines.common import clock
from pipelines.common.alert import Alert
from pipelines.common.http import NoReplyError, exchange, is_permanent
from pipelines.common.redaction import redact_reply
from pipelines.common.wording import one_line
from pipelines.settings.alerts import ChannelSettings
from pipelines.store.alert_records import Action
from scoring.schema.periods import parse_duration

Headers = Mapping[str, str]
# A wrong Retry-After must not silence a channel for days.
_LONGEST_WAIT_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class Event:
    """A change to an alert, as a channel is told of it."""

    action: Action
    alert: Alert
    link: str
    ui_link: str
    owner: str | None = None
    runbook: str | None = None

    @property
    def deployment(self) -> str:
        # From the key, so that a resolve still matches its trigger after the deployment is renamed.
        return self.alert.key.partition("/")[0]

    @property
    def title(self) -> str:
        label = self.alert.severity if self.action == "trigger" else self.alert.state
        return f"[{self.deployment}] {label.upper()}: {self.alert.summary}"

    @property
    def lines(self) -> list[str]:
        if self.action == "resolve" and self.alert.closed_because:
            return [self.alert.closed_because]
        return [*self.alert.details, *filter(None, [self.owner and f"Owner: {self.owner}"])]

    @property
    def links(self) -> dict[str, str]:
        own = self.link if self.link != self.ui_link else None
        pages = {"Open in Bandwatch": own, "Open in Dagster": self.ui_link, "Runbook": self.runbook}
        return {text: url for text, url in pages.items() if url}


class SendError(Exception):
    """An event did not arrive. `wait` is the service's Retry-After, in seconds."""

    def __init__(self, message: str, *, permanent: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.permanent, self.wait = permanent, wait


class Channel(ABC):
    # People read it, so many events at once become a digest.
    is_chat = False
    # It hands alerts on by their labels, so it gets each group's part of a fault.
    routes_by_labels = False
    # The pace that its rate limit allows over a long queue.
    seconds_apart = 0.0
    # The pause that it advises after a 429 without Retry-After.
    seconds_when_throttled: float | None = None

    def __init__(self, settings: ChannelSettings) -> None:
        self.settings, self.name = settings, settings.name
        self.url = settings.url.get_secret_value() if settings.url else ""
        self.headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        self.routing_key = settings.routing_key.get_secret_value() if settings.routing_key else ""
        self.secrets = [self.url, self.routing_key, *self.headers.values()]
        self.timeout = parse_duration(settings.timeout).total_seconds()
        # Sixteen bits: enough to notice a changed address, and too few to give a secret away.
        self.checksum = hashlib.sha256(repr([settings.kind, *self.secrets]).encode()).hexdigest()[:4]

    @abstractmethod
    def send(self, event: Event) -> None:
        """Try once. Raise SendError if the event was not accepted."""

    def renew(self, events: Sequence[Event]) -> None:  # noqa: B027
        """Repeat the triggers of open alerts, if the service forgets them. Most do not."""

    def post(self, payload: object, url: str | None = None) -> Headers:
        options = {"json": payload, "headers": self.headers, "timeout": self.timeout}
        return request("POST", url or self.url, self.secrets, self.seconds_when_throttled, **options)


def without_secrets(text: str, secrets: list[str]) -> str:
    return one_line(redact_reply(text, secrets), 200)


def request(method: str, url: str, secrets: list[str], pause: float | None = None, **options: Any) -> Headers:
    """The answer's headers. Raises SendError unless it is 2xx. `pause` is for a 429 without Retry-After."""

    def read(response: Any) -> Headers:
        if response.is_success:
            return response.headers
        # The start says enough, and the body may have no end.
        words = next(response.iter_text(2000), "")
        usual_wait = pause if response.status_code == 429 else None
        raise SendError(
            f"HTTP {response.status_code} {without_secrets(words, secrets)}".strip(),
            permanent=is_permanent(response.status_code),
            wait=_seconds_to_wait(response.headers.get("Retry-After", "")) or usual_wait,
        )

    try:
        return exchange(method, url, read, **options)
    except NoReplyError as error:
        raise SendError(without_secrets(str(error), secrets), permanent=error.permanent) from None


def _seconds_to_wait(retry_after: str) -> float | None:
    """The header is a number of seconds or a date."""
    seconds = None
    with suppress(ValueError, TypeError):
        seconds = (parsedate_to_datetime(retry_after) - clock.now()).total_seconds()
    with suppress(ValueError):
        seconds = float(retry_after)
    return min(seconds, _LONGEST_WAIT_SECONDS) if seconds and seconds > 0 else None
