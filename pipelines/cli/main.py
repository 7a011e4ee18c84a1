"""The `bandwatch` command."""

import atexit
import gc
import os

import click

from pipelines.cli.commands import (
    alerts,
    catch_up,
    compare,
    correct,
    demo,
    doctor,
    exam,
    init,
    load,
    report,
    run,
    score,
    serve,
    show,
    ui,
    watch,
)
from pipelines.cli.options import config_option
from pipelines.cli.printing.terminal import printable
from pipelines.common.errors import BandwatchError

_TASKS = {
    "Try it": (demo, score),
    "Set up": (init, load, doctor),
    "Monitor": (run, watch, catch_up, alerts),
    "Read the results": (show, report, serve, ui),
    "Plan capacity and choose agents": (correct, compare, exam),
}


class _Group(click.Group):
    """Lists the commands by task, and turns a failure that the user can act on into one message."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, modules in _TASKS.items():
            commands = [module.command for module in modules]
            with formatter.section(task):
                formatter.write_dl([(f"{one.name:8}", one.get_short_help_str(80)) for one in commands])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BandwatchError as error:
            lines = [printable(line) for line in str(error).split("\n")]
            click.echo("Error: " + "\n".join(lines), err=True)
            ctx.exit(error.exit_status)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="bandwatch")
@config_option
def main() -> None:
    """Score forecast bands against realised demand, and alert on overconfident agents."""
    # The libraries make a million objects that last as long as the process, so searching them for garbage is
    # wasted. Without these two lines, `bandwatch run` on a month of 400 bands takes 7 CPU seconds, not 5.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # BLAS reads this when NumPy is imported. Its threads would only spin, since the matrices are small.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for _modules in _TASKS.values():
    for _module in _modules:
        main.add_command(_module.command)
