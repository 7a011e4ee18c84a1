"""`bandwatch serve`: the live pages and `/metrics`."""

import socket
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
host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on. There is no login."
)


@click.command("serve")
@host_option
@click.option("--port", type=PORT, help=PAGES_PORT_HELP)
@options.config
def command(host: str, port: int | None) -> None:
    """Serve read-only pages of the results, and /metrics."""
    settings = options.current_settings()
    with listen(host, port or pages_port(settings), "--port") as listener, suppress(KeyboardInterrupt):
        server = pages_server(settings, host)
        say(f"Serving the pages at {address(listener)}/. Ctrl-C stops it.")
        server.run([listener])


def pages_server(settings: "Settings", host: str) -> "Server":
    from pipelines.pages.server import web_server
    from pipelines.runs.monitor import Monitor

    return web_server(Monitor(settings).site(), host)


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
