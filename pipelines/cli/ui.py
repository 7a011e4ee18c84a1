"""`bandwatch ui`: the Dagster UI and daemon, on loopback."""

import os
import socket
import sys

import click

from pipelines.cli.dagster_home import CODE_FOLDER, child_variables
from pipelines.cli.options import config_option, current_settings
from pipelines.cli.terminal import say
from pipelines.errors import UsageError

_HOST = "127.0.0.1"
# Dagster recommends another command, which is not installed with Bandwatch.
_NO_ADVICE = "ignore:Function `dev_command` is superseded"


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@config_option
def command(port: int) -> None:
    """Serve the Dagster UI, and run the schedule and sensors, until interrupted."""
    settings = current_settings()
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise UsageError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}. Choose one with --port."
        ) from None
    code = ["--module-name", "pipelines.definitions", "--working-directory", CODE_FOLDER]
    serving = ["--host", _HOST, "--port", str(port), "--log-level", "error"]
    say(f"Starting the UI at http://{_HOST}:{port}/assets/scorecards (it takes a few seconds to answer).")
    say("The monthly schedule and alert delivery run while it does. Ctrl-C stops all three.")
    # Dagster takes this process over, so that it gets the signals that stop its own children.
    arguments = [sys.executable, "-W", _NO_ADVICE, "-m", "dagster", "dev", *code, *serving]
    os.execve(sys.executable, arguments, {**os.environ, **child_variables(settings)})
