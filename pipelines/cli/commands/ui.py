"""`bandwatch ui`: the Dagster UI and daemon, with the live pages beside them."""

import os
import runpy
import signal
import socket
import sys
import threading
import warnings
from urllib.parse import urlsplit

import click

from pipelines.cli import options
from pipelines.cli.commands import serve
from pipelines.cli.dagster_home import CODE_FOLDER, child_variables
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.links import DEFAULT_UI_URL, UI_PORT, month_page


@click.command("ui")
@serve.host_options
@click.option("--port", type=serve.PORT, default=UI_PORT, show_default=True, help="Dagster's port.")
@click.option("--report-port", type=serve.PORT, help=f"The port of the pages. {serve.PAGES_PORT_HELP}")
@options.config
def command(host: str, behind_proxy: bool, port: int, report_port: int | None) -> None:
    """Serve the Dagster UI and the pages, and run the schedule and sensors."""
    serve.check_host(host, behind_proxy)
    from pipelines.cli.dagster_runs import move_links
    from pipelines.orchestration.automation.new_months import offer_new_months

    monitor = options.current_monitor()
    settings = monitor.settings
    # Dagster cannot have its prefix taken off by a proxy, so it is served under that of ui_url.
    prefix = os.environ["DAGSTER_WEBSERVER_PATH_PREFIX"] = urlsplit(settings.ui_url).path.rstrip("/")
    # Held meanwhile, so that the pages cannot take the same port.
    with serve.listen(host, port, "--port") as reserved:
        ui_url = serve.address(reserved) + prefix
        pages = _pages_listener(host, report_port, serve.pages_port(settings))
    os.environ.update(child_variables(settings))
    if not settings.report_url and settings.ui_url == DEFAULT_UI_URL:
        # So that links lead to the ports that are in use, which need not be the usual ones.
        os.environ.update(BANDWATCH_UI_URL=ui_url, BANDWATCH_REPORT_URL=serve.address(pages))
        settings = settings.model_copy(update={"ui_url": ui_url, "report_url": serve.address(pages)})
    threading.Thread(target=serve.pages_server(settings, host).run, args=[[pages]], daemon=True).start()
    threading.Thread(target=offer_new_months, args=[settings, ui_url], daemon=True).start()
    try:
        latest = max(monitor.store.months(), default=None)
        move_links(settings, monitor.store.months())
    except BandwatchError as error:
        # The daemon is what reports a store that is down, so it starts all the same.
        say(str(error))
        latest = None
    say(f"Starting the UI, in a few seconds: {month_page(ui_url, latest, settings.dagster.key_parts)}")
    say(f"The pages, for reading on any screen: {serve.address(pages)}/")
    say("While it runs, so do the monthly schedule and alert delivery. Ctrl-C stops it.")
    _run_dagster("--host", host, "--port", str(port))


def _pages_listener(host: str, chosen: int | None, usual: int) -> socket.socket:
    """A port that nobody chose must not keep the schedule and alert delivery from starting."""
    try:
        return serve.listen(host, chosen or usual, "--report-port")
    except UsageError:
        if chosen:
            raise
        say(f"Port {usual} cannot be used, so the pages take another. Choose one with --report-port.")
        return serve.listen(host, 0, "--report-port")


def _run_dagster(*options: str) -> None:
    """In this process, so that it gets the signals that stop its own children, and the pages end with it."""
    # A script's background job inherits an ignored SIGINT, by which Dagster also handles SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Dagster recommends another command, which is not installed with Bandwatch.
    warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
    code = ["--module-name", "pipelines.definitions", "--working-directory", CODE_FOLDER]
    sys.argv = ["dagster", "dev", *code, *options, "--log-level", "error"]
    runpy.run_module("dagster", run_name="__main__")
