"""One HTTP request, with its failures sorted into passing and permanent ones."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from pipelines.alerts.channels.base import Channel, SendError, is_permanent, without_secrets

if TYPE_CHECKING:
    import httpx

# A wrong Retry-After must not silence a channel for days.
_LONGEST_WAIT_SECONDS = 3600


@cache
def _client() -> "httpx.Client":
    import httpx

    # They log each request's URL, which for a webhook is the secret.
    for name in ("httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.WARNING)
    return httpx.Client(headers={"User-Agent": "bandwatch"})


def post(channel: Channel, payload: object, url: str | None = None) -> None:
    options = {"json": payload, "headers": channel.headers, "timeout": channel.timeout}
    request("POST", url or channel.url, channel.secrets, **options)


def request(method: str, url: str, secrets: list[str], **options: Any) -> None:
    """Raise SendError unless the answer is 2xx."""
    import httpx

    try:
        with _client().stream(method, url, **options) as response:
            if response.is_success:
                return
            # The first piece says enough, and an endless body cannot hold the run.
            words = next(response.iter_text(), "")
    except httpx.TimeoutException:
        raise SendError(f"no answer within {options['timeout']:g} s") from None
    except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
        raise SendError("its url or a header holds characters that HTTP forbids", permanent=True) from None
    except httpx.HTTPError as error:
        raise SendError(f"no connection ({without_secrets(str(error), secrets)})") from None
    raise SendError(
        f"HTTP {response.status_code} {without_secrets(words, secrets)}".strip(),
        permanent=is_permanent(response.status_code),
        wait=_seconds_to_wait(response.headers.get("Retry-After", "")),
    )


def _seconds_to_wait(retry_after: str) -> float | None:
    """The header is a number of seconds or a date."""
    seconds = None
    with suppress(ValueError, TypeError):
        seconds = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    with suppress(ValueError):
        seconds = float(retry_after)
    return min(seconds, _LONGEST_WAIT_SECONDS) if seconds and seconds > 0 else None
