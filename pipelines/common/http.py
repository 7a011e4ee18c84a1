"""One HTTP request, which takes no longer than it is given, whatever the server or the proxy does."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from pipelines.common.background import OutOfTimeError, call_within, interrupted_by
from pipelines.common.redaction import register_url_secrets

if TYPE_CHECKING:
    import httpx

Reply = TypeVar("Reply")


class NoReplyError(Exception):
    """The message may quote the request. `permanent` if the request itself can never be made."""

    def __init__(self, message: str, *, permanent: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent


def is_permanent(status: int) -> bool:
    """Whether the same request would get the same status again. 407 comes from a proxy, not the service."""
    return status < 500 and status not in (407, 408, 425, 429)


def exchange(
    method: str, url: str, read: Callable[["httpx.Response"], Reply], timeout: float, **options: Any
) -> Reply:
    """What `read` makes of the streamed response. `options` are those of httpx, and `timeout` in seconds."""
    import httpx

    # They log each request's URL, which for a webhook is the secret.
    for name in ("httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.WARNING)

    def ask() -> Reply:
        with interrupted_by(client.close), client.stream(method, url, timeout=timeout, **options) as response:
            return read(response)

    try:
        with _client(httpx.URL(url)) as client:
            return call_within(timeout, ask)
    except (OutOfTimeError, httpx.TimeoutException):
        raise NoReplyError(f"no answer within {timeout:g} s") from None
    except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
        raise NoReplyError("its url or a header holds characters that HTTP forbids", permanent=True) from None
    except httpx.HTTPError as error:
        raise NoReplyError(f"no connection ({error})") from None


def _client(url: "httpx.URL") -> "httpx.Client":
    """requests chooses the proxy: httpx fails on any variable that it cannot parse, even `NO_PROXY=[::1]`."""
    import httpx

    # The whole package: a module of it would be found half made while another channel's thread imports it.
    import requests

    if proxy := requests.utils.select_proxy(str(url), requests.utils.get_environ_proxies(str(url))):
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        register_url_secrets(proxy)
    try:
        # No redirect is followed, so a plain URL meets no certificate.
        transport = httpx.HTTPTransport(proxy=proxy, verify=url.scheme == "https")
    except ImportError:
        raise NoReplyError("a SOCKS proxy is set, which needs the package socksio") from None
    except OSError as error:
        raise NoReplyError(f"SSL_CERT_FILE cannot be read: {error.strerror}") from None
    except (httpx.InvalidURL, ValueError):
        variables = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise NoReplyError(f"{variables} is not a proxy's address, such as http://proxy:3128") from None
    return httpx.Client(headers={"User-Agent": "bandwatch"}, transport=transport)
