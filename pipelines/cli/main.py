"""The `bandwatch` command."""

import atexit
import gc
import os
import tomllib
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import click

from pipelines.cli import options
from pipelines.common.errors import BandwatchError
from pipelines.common.wording import printable

# Each is the `command` of the file of its name in `commands`.
COMMANDS_BY_TASK = {
    "Try it": ["demo", "score"],
    "Set up": ["init", "load", "doctor"],
    "Monitor": ["run", "watch", "catch-up", "alerts"],
    "Read the results": ["show", "report", "serve", "ui"],
    "Plan capacity and choose agents": ["outlook", "correct", "compare", "exam"],
}


class _Group(click.Group):
    """Lists the commands by task, and turns a failure that the user can act on into one message."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, names in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl([(f"{one:8}", self.commands[one].get_short_help_str(80)) for one in names])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BandwatchError as error:
            click.echo("Error: " + printable(str(error), keep="\n"), err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="bandwatch")
@options.config
def main() -> None:
    """Score forecast bands against realised demand, and alert on overconfident agents."""
    # The libraries make a million objects that last as long as the process, so searching them for garbage is
    # wasted. Without these two lines, `bandwatch run` on a month of 400 bands takes 7 CPU seconds, not 5.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # BLAS reads this when NumPy is imported. Its threads would only spin, since the matrices are small.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for _name in chain(*COMMANDS_BY_TASK.values()):
    main.add_command(import_module(f"pipelines.cli.commands.{_name.replace('-', '_')}").command)
for _path, _examples in tomllib.loads(Path(__file__).with_name("examples.toml").read_text()).items():
    _command: Any = main
    for _name in _path.split():
        _command = _command.commands[_name]
    # After \b, Click keeps the lines as they are.
    _command.epilog = f"For example:\n\n\b\n{_examples}"
