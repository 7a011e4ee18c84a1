"""The `bandwatch` command. It imports only the subcommand that is called, so that it starts quickly."""

import atexit
import gc
import os
import tomllib
from collections import UserDict
from functools import cache
from importlib import import_module
from pathlib import Path

import click

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.common.wording import printable

# Each command's name, its file in `commands`, and what it does.
COMMANDS_BY_TASK = {
    "Try it": [
        ("demo", "demo", "Run the whole pipeline on generated data."),
        ("score", "score", "Score files directly, all their months."),
    ],
    "Set up": [
        ("init", "set_up", "Write a commented bandwatch.toml that lists every setting."),
        ("load", "set_up", "Put files into the warehouse's source tables."),
        ("doctor", "set_up", "Check the settings, both databases and a month of data."),
    ],
    "Monitor": [
        ("run", "monitoring", "Score a month from the warehouse, store it and raise its alerts."),
        ("watch", "monitoring", "Look at the month so far, and warn of a broken forecast."),
        ("catch-up", "monitoring", "Do once all that the daemon does, for cron."),
        ("alerts", "alerts", "Test channels; mute, resolve, send or replay alerts."),
    ],
    "Read the results": [
        ("show", "results", "Show stored results."),
        ("report", "results", "Write a month's report as one self-contained HTML file."),
        ("serve", "servers", "Serve read-only pages of the results, and /metrics."),
        ("ui", "servers", "Serve the Dagster UI and the pages, and run the schedule and sensors."),
    ],
    "Plan capacity and choose agents": [
        ("outlook", "planning", "Say how much to hold for the next weeks, at a checked risk."),
        ("correct", "planning", "Correct the bands in files, or the warehouse's for --month."),
        ("compare", "planning", "Say whether one agent is better than another."),
        ("exam", "exam", "Test an agent's calibration on generated code."),
    ],
}
CONFIG_PATH = "bandwatch.config"
_EXAMPLES = tomllib.loads(Path(__file__).with_name("examples.toml").read_text())
config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    callback=lambda ctx, _, path: path and ctx.meta.update({CONFIG_PATH: path}),
    expose_value=False,
    help="The settings file. Default: $BANDWATCH_CONFIG, or bandwatch.toml here.",
)


@cache
def _finish_command(command: click.Command, path: str) -> click.Command:
    """Give a command, and any below it, its examples and `--config`."""
    # After \b, Click keeps the lines as they are.
    command.epilog = f"For example:\n\n\b\n{_EXAMPLES[path]}"
    for name, inner in getattr(command, "commands", {}).items() if path else ():
        _finish_command(inner, f"{path} {name}")
    return command if path.startswith(("demo", "exam")) else config_option(command)


class _LazyCommands(UserDict):
    """Holds each command's file, and gives the command."""

    def __getitem__(self, name: str) -> click.Command:
        module = import_module(f"pipelines.cli.commands.{self.data[name]}")
        return _finish_command(getattr(module, name.replace("-", "_")), name)


class _Group(click.Group):
    """Lists the commands by task, and turns a failure that the user can act on into one message."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, commands in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl([(f"{name:8}", summary) for name, _, summary in commands])

    def invoke(self, ctx: click.Context) -> object:
        # When the user gave the command. A month may end during the imports.
        ctx.obj = clock.now()
        # The libraries make a million objects that last as long as the process, so searching them for garbage
        # is wasted. Without these two lines, `run` on a month of 400 bands takes 7 CPU seconds, not 5.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # BLAS reads this when NumPy is imported. Its threads would only spin, since the matrices are small.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except BandwatchError as error:
            click.echo("Error: " + printable(str(error), keep="\n"), err=True)
            ctx.exit(error.exit_status)


main = _Group(
    "bandwatch",
    _LazyCommands({name: file for commands in COMMANDS_BY_TASK.values() for name, file, _ in commands}),
    help="Score forecast bands against realised demand, and alert on overconfident agents.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_finish_command(click.version_option(package_name="bandwatch")(main), "")
