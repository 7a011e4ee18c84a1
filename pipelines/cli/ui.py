"""`bandwatch ui`: the Dagster UI and daemon, on loopback."""

import os
import signal
import socket
import sys
from typing import TYPE_CHECKING

import click

from pipelines.cli.dagster_home import CODE_FOLDER, child_variables
from pipelines.cli.options import config_option, current_monitor
from pipelines.cli.terminal import say
from pipelines.common.errors import BandwatchError, UsageError
from pipelines.common.links import month_page

if TYPE_CHECKING:
    from pipelines.monitor import Monitor

_HOST = "127.0.0.1"
# Dagster recommends another command, which is not installed with Bandwatch.
_NO_ADVICE = "ignore:Function `dev_command` is superseded"


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@config_option
def command(port: int) -> None:
    """Serve the Dagster UI, and run the schedule and sensors."""
    monitor = current_monitor()
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise UsageError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Choose one with --port."
        ) from None
    code = ["--module-name", "pipelines.definitions", "--working-directory", CODE_FOLDER]
    serving = ["--host", _HOST, "--port", str(port), "--log-level", "error"]
    page = month_page(f"http://{_HOST}:{port}", _latest_month(monitor))
    say(f"Starting the UI, which takes a few seconds: {page}")
    say("While it runs, so do the monthly schedule and alert delivery. Ctrl-C stops it.")
    # A script's background job inherits an ignored SIGINT, by which Dagster also handles SIGTERM.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Dagster takes this process over, so that it gets the signals that stop its own children.
    arguments = [sys.executable, "-W", _NO_ADVICE, "-m", "dagster", "dev", *code, *serving]
    os.execve(sys.executable, arguments, {**os.environ, **child_variables(monitor.settings)})


def _latest_month(monitor: "Monitor") -> str | None:
    try:
        return max(monitor.store.months(), default=None)
    except BandwatchError as error:
        # The daemon is what reports a store that is down, so it starts all the same.
        say(str(error))
        return None
