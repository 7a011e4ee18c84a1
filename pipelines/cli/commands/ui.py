"""`bandwatch ui`: the Dagster UI and daemon, with the live pages beside them."""

import os
import runpy
import signal
import socket
import sys
import threading
import warnings
from typing import TYPE_CHECKING

import click

from pipelines.cli.commands.serve import (
    PAGES_PORT_HELP,
    PORT,
    address,
    host_option,
    listen,
    pages_port,
    pages_server,
)
from pipelines.cli.dagster_home import CODE_FOLDER, child_variables
from pipelines.cli.options import config_option, current_monitor
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.links import DEFAULT_UI_URL, UI_PORT, month_page

if TYPE_CHECKING:
    from pipelines.runs.monitor import Monitor


@click.command("ui")
@host_option
@click.option("--port", type=PORT, default=UI_PORT, show_default=True, help="Dagster's port.")
@click.option("--report-port", type=PORT, help=f"The port of the pages. {PAGES_PORT_HELP}")
@config_option
def command(host: str, port: int, report_port: int | None) -> None:
    """Serve the Dagster UI and the pages, and run the schedule and sensors."""
    from pipelines.orchestration.automation.new_months import offer_new_months

    monitor = current_monitor()
    settings = monitor.settings
    # Held meanwhile, so that the pages cannot take the same port.
    with listen(host, port, "--port") as reserved:
        ui_url = address(reserved)
        pages = _pages_listener(host, report_port, pages_port(settings))
    os.environ.update(child_variables(settings))
    if not settings.report_url and settings.ui_url == DEFAULT_UI_URL:
        # So that links lead to the ports that are in use, which need not be the usual ones.
        os.environ.update(BANDWATCH_UI_URL=ui_url, BANDWATCH_REPORT_URL=address(pages))
        settings = settings.model_copy(update={"ui_url": ui_url})
    threading.Thread(target=pages_server(settings, host).run, args=[[pages]], daemon=True).start()
    threading.Thread(target=offer_new_months, args=[settings, ui_url], daemon=True).start()
    latest = month_page(ui_url, _latest_month(monitor), settings.dagster.key_parts)
    say(f"Starting the UI, which takes a few seconds: {latest}")
    say(f"The pages, for reading on any screen: {address(pages)}/")
    say("While it runs, so do the monthly schedule and alert delivery. Ctrl-C stops it.")
    _run_dagster("--host", host, "--port", str(port))


def _pages_listener(host: str, chosen: int | None, usual: int) -> socket.socket:
    """A port that nobody chose must not keep the schedule and alert delivery from starting."""
    try:
        return listen(host, chosen or usual, "--report-port")
    except UsageError:
        if chosen:
            raise
        say(f"Port {usual} cannot be used, so the pages take another. Choose one with --report-port.")
        return listen(host, 0, "--report-port")


def _run_dagster(*options: str) -> None:
    """In this process, so that it gets the signals that stop its own children, and the pages end with it."""
    # A script's background job inherits an ignored SIGINT, by which Dagster also handles SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Dagster recommends another command, which is not installed with Bandwatch.
    warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
    code = ["--module-name", "pipelines.definitions", "--working-directory", CODE_FOLDER]
    sys.argv = ["dagster", "dev", *code, *options, "--log-level", "error"]
    runpy.run_module("dagster", run_name="__main__")


def _latest_month(monitor: "Monitor") -> str | None:
    try:
        return max(monitor.store.months(), default=None)
    except BandwatchError as error:
        # The daemon is what reports a store that is down, so it starts all the same.
        say(str(error))
        return None
