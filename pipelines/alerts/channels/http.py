"""Posts to a channel's service, and sorts the failures into passing and permanent ones."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from pipelines.alerts.channels.base import Channel, SendError, without_secrets
from pipelines.common import clock
from pipelines.common.http import NoReplyError, exchange, is_permanent

if TYPE_CHECKING:
    import httpx

# A wrong Retry-After must not silence a channel for days.
_LONGEST_WAIT_SECONDS = 3600


def post(channel: Channel, payload: object, url: str | None = None) -> Mapping[str, str]:
    options = {"json": payload, "headers": channel.headers, "timeout": channel.timeout}
    return request("POST", url or channel.url, channel.secrets, channel.seconds_when_throttled, **options)


def request(
    method: str, url: str, secrets: list[str], seconds_when_throttled: float | None = None, **options: Any
) -> Mapping[str, str]:
    """The answer's headers. Raises SendError unless it is 2xx."""

    def read(response: "httpx.Response") -> Mapping[str, str]:
        if response.is_success:
            return response.headers
        # The start says enough, and the body may have no end.
        words = next(response.iter_text(2000), "")
        usual_wait = seconds_when_throttled if response.status_code == 429 else None
        raise SendError(
            f"HTTP {response.status_code} {without_secrets(words, secrets)}".strip(),
            permanent=is_permanent(response.status_code),
            wait=_seconds_to_wait(response.headers.get("Retry-After", "")) or usual_wait,
        )

    try:
        return exchange(method, url, read, **options)
    except NoReplyError as error:
        raise SendError(without_secrets(str(error), secrets), permanent=error.permanent) from None


def server_time(headers: Mapping[str, str]) -> datetime | None:
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("Date", "")).astimezone(UTC)
    return None


def _seconds_to_wait(retry_after: str) -> float | None:
    """The header is a number of seconds or a date."""
    seconds = None
    with suppress(ValueError, TypeError):
        seconds = (parsedate_to_datetime(retry_after) - clock.now()).total_seconds()
    with suppress(ValueError):
        seconds = float(retry_after)
    return min(seconds, _LONGEST_WAIT_SECONDS) if seconds and seconds > 0 else None
