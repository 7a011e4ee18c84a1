"""The `bandwatch` command."""

import click

from pipelines.cli import alerts, demo, doctor, exam, init, load, report, run, score, show, ui
from pipelines.cli.options import config_option
from pipelines.cli.terminal import printable
from pipelines.errors import BandwatchError


class _Group(click.Group):
    """Turns a failure that the user can act on into one message and an exit status."""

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


for _module in (alerts, demo, doctor, exam, init, load, report, run, score, show, ui):
    main.add_command(_module.command)
