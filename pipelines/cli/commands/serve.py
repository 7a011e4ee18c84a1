"""`bandwatch serve`: the live pages and `/metrics`."""

import ipaddress
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import UsageError
from pipelines.common.links import PAGES_PORT

if TYPE_CHECKING:
    from uvicorn import Server

    from pipelines.settings.model import Settings

PORT = click.IntRange(1, 65535)
PAGES_PORT_HELP = f"Default: {PAGES_PORT}, or that of a report_url on localhost."


def host_options(command: Callable) -> Callable:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
    meaning = "Allow a --host other than loopback, since a proxy with a login stands in front."
    return host(click.option("--behind-proxy", is_flag=True, help=meaning)(command))


@click.command("serve")
@host_options
@click.option("--port", type=PORT, help=PAGES_PORT_HELP)
@options.config
def command(host: str, behind_proxy: bool, port: int | None) -> None:
    """Serve read-only pages of the results, and /metrics."""
    check_host(host, behind_proxy)
    settings = options.current_settings()
    with listen(host, port or pages_port(settings), "--port") as listener, suppress(KeyboardInterrupt):
        server = pages_server(settings, host)
        say(f"Serving the pages at {address(listener)}/. Ctrl-C stops it.")
        server.run([listener])


def check_host(host: str, behind_proxy: bool) -> None:
    """Refuse an address that other machines can reach, unless something else asks for a login."""
    try:
        found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise UsageError(f"--host {host} is not an address or the name of one.") from None
    if not (behind_proxy or all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)):
        raise UsageError(
            f"There is no login, so anyone who can reach {host or 'this machine'} would be let in. Put a "
            "proxy with a login in front, as docs/guides/run-in-production.md shows, and add --behind-proxy."
        )


def pages_server(settings: "Settings", host: str) -> "Server":
    from pipelines.pages.server import keep_pages_prepared, web_server
    from pipelines.runs.monitor import Monitor

    site = Monitor(settings).site()
    server = web_server(site, host)
    threading.Thread(target=keep_pages_prepared, args=[site], daemon=True).start()
    return server


def pages_port(settings: "Settings") -> int:
    """Where the links in alerts expect the pages, unless a proxy stands between."""
    public = urlsplit(settings.report_url or "")
    is_direct = public.scheme == "http" and public.hostname in ("127.0.0.1", "::1", "localhost")
    return (is_direct and public.port) or PAGES_PORT


def listen(host: str, port: int, port_option: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(
            f"Cannot use port {port} of {host}: {cause}. Choose another with {port_option} or --host."
        ) from None


def address(listener: socket.socket) -> str:
    """How a browser on this machine reaches it."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
