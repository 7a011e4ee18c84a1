"""`serve` and `ui`: the live pages, by themselves or beside Dagster's UI and daemon."""

import ipaddress
import os
import runpy
import signal
import socket
import sys
import warnings
from contextlib import suppress
from threading import Thread
from urllib.parse import urlsplit

import click
from click import option

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.links import DEFAULT_UI_URL, PAGES_PORT, UI_PORT, month_page
from pipelines.pages.server import web_server
from pipelines.runs.monitor import Monitor
from pipelines.settings.model import Settings

_PORT = click.IntRange(1, 65535)
_PAGES_PORT_HELP = f"The port of the pages. Default: {PAGES_PORT}, or that of a report_url on localhost."
_host_options = options.combine(
    option("--host", default="127.0.0.1", show_default=True, help="The address to listen on."),
    option("--behind-proxy", is_flag=True, help="Allow any --host, since a proxy with a login is in front."),
)


@click.command()
@_host_options
@option("--port", type=_PORT, help=_PAGES_PORT_HELP)
def serve(host: str, behind_proxy: bool, port: int | None) -> None:
    """Serve read-only pages of the results, and /metrics."""
    _check_host(host, behind_proxy)
    settings = options.current_settings()
    with listen(host, port or _pages_port(settings), "--port") as listener, suppress(KeyboardInterrupt):
        server = web_server(Monitor(settings).site(), host)
        say(f"Serving the pages at {_address(listener)}/. Ctrl-C stops it.")
        server.run([listener])


@click.command()
@_host_options
@option("--port", type=_PORT, default=UI_PORT, show_default=True, help="Dagster's port.")
@option("--report-port", type=_PORT, help=_PAGES_PORT_HELP)
def ui(host: str, behind_proxy: bool, port: int, report_port: int | None) -> None:
    """Serve the Dagster UI and the pages, and run the schedule and sensors."""
    _check_host(host, behind_proxy)
    # `serve` needs no Dagster.
    from pipelines.cli.dagster_runs import CODE_FOLDER, child_variables, move_links
    from pipelines.orchestration.ui.refresh import offer_new_months

    settings, months = options.current_settings(), []
    # Dagster cannot have its prefix taken off by a proxy, so it is served under that of ui_url.
    prefix = os.environ["DAGSTER_WEBSERVER_PATH_PREFIX"] = urlsplit(settings.ui_url).path.rstrip("/")
    # Held meanwhile, so that the pages cannot take the same port.
    with listen(host, port, "--port") as reserved:
        ui_url = _address(reserved) + prefix
        try:
            pages = listen(host, report_port or _pages_port(settings), "--report-port")
        except UsageError:
            # A port that nobody chose must not keep the schedule and alert delivery from starting.
            if report_port:
                raise
            say(f"Port {_pages_port(settings)} cannot be used, so the pages take another. See --report-port.")
            pages = listen(host, 0, "--report-port")
    os.environ.update(child_variables(settings))
    if not settings.report_url and settings.ui_url == DEFAULT_UI_URL:
        # So that links lead to the ports that are in use, which need not be the usual ones.
        os.environ.update(BANDWATCH_UI_URL=ui_url, BANDWATCH_REPORT_URL=_address(pages))
        settings = options.current_settings()
    Thread(target=web_server(Monitor(settings).site(), host).run, args=[[pages]], daemon=True).start()
    Thread(target=offer_new_months, args=[settings, ui_url], daemon=True).start()
    try:
        move_links(settings, months := Monitor(settings).store.months())
    except BandwatchError as error:
        # The daemon is what reports a store that is down, so it starts all the same.
        say(str(error))
    latest = month_page(ui_url, max(months, default=None), settings.dagster.key_parts)
    say(f"Starting the UI, in a few seconds: {latest}")
    say(f"The pages, for reading on any screen: {_address(pages)}/")
    say("While it runs, so do the monthly schedule and alert delivery. Ctrl-C stops it.")
    _run_dagster(host, port, CODE_FOLDER)


def _run_dagster(host: str, port: int, code_folder: str) -> None:
    """In this process, so that it gets the signals that stop its own children, and the pages end with it."""
    # A script's background job inherits an ignored SIGINT, by which Dagster also handles SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Dagster recommends another command, which is not installed with Bandwatch.
    warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
    code = ["--module-name", "pipelines.definitions", "--working-directory", code_folder]
    sys.argv = ["dagster", "dev", *code, "--host", host, "--port", str(port), "--log-level", "error"]
    runpy.run_module("dagster", run_name="__main__")


def _check_host(host: str, behind_proxy: bool) -> None:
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


def _pages_port(settings: Settings) -> int:
    """Where the links in alerts expect the pages, unless a proxy stands between."""
    public = urlsplit(settings.report_url or "")
    is_direct = public.scheme == "http" and public.hostname in ("127.0.0.1", "::1", "localhost")
    return (is_direct and public.port) or PAGES_PORT


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(f"Cannot use port {port} of {host}: {cause}. Change {flag} or --host.") from None


def _address(listener: socket.socket) -> str:
    """How a browser on this machine reaches it."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
