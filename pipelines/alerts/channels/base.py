"""What every channel is: one method that sends an event, and says whether a failure is worth retrying."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pipelines.alerts.channels.event import Event
from pipelines.common.redaction import redact_reply
from pipelines.common.wording import one_line
from pipelines.settings.alerts import ChannelSettings
from scoring.schema.rules import parse_duration


class SendError(Exception):
    """An event did not arrive. `wait` is the service's Retry-After, in seconds."""

    def __init__(self, message: str, *, permanent: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.wait = wait


def without_secrets(text: str, secrets: list[str]) -> str:
    return one_line(redact_reply(text, secrets), 200)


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
        self.settings = settings
        self.url = settings.url.get_secret_value() if settings.url else ""
        self.headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
        self.routing_key = settings.routing_key.get_secret_value() if settings.routing_key else ""
        self.secrets = [self.url, self.routing_key, *self.headers.values()]
        self.timeout = parse_duration(settings.timeout).total_seconds()

    @abstractmethod
    def send(self, event: Event) -> None:
        """Try once. Raise SendError if the event was not accepted."""

    def renew(self, events: Sequence[Event]) -> None:  # noqa: B027
        """Repeat the triggers of open alerts, if the service forgets them. Most do not."""
