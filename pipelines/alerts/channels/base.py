"""What every channel is: one method that sends an event, and says whether a failure is worth retrying."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from urllib.parse import unquote

from pipelines.alerts.event import Event
from pipelines.common.redaction import MASK, redact
from pipelines.common.wording import one_line
from pipelines.settings.alerts import ChannelSettings
from scoring.schema.rules import parse_duration


class SendError(Exception):
    """An event did not arrive. `wait` is the service's Retry-After, in seconds."""

    def __init__(self, message: str, *, permanent: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.wait = wait


def is_permanent(status: int) -> bool:
    """Whether the same request would get the same HTTP status again."""
    return status < 500 and status not in (408, 425, 429)


def without_secrets(text: str, secrets: list[str]) -> str:
    """A service's own words, fit to keep. They may quote any piece of the request, such as its path."""
    spellings = " ".join(secrets + [unquote(secret) for secret in secrets])
    pieces = set(re.split(r"[\s/:@?&=]+", spellings)) - {"http", "https"}
    text = redact(text)
    for piece in sorted(pieces, key=len, reverse=True):
        if len(piece) >= 4:
            text = text.replace(piece, MASK)
    return one_line(text, 200)


class Channel(ABC):
    # People read it, so many events at once become a digest.
    is_chat = False
    # The pace that its rate limit allows over a long queue.
    seconds_apart = 0.0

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
