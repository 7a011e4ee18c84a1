"""`bandwatch init`: write a commented settings file."""

import os
from pathlib import Path

import click

from pipelines.cli import options
from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError
from pipelines.common.files import write_whole


@click.command("init")
@options.config
def command() -> None:
    """Write a commented bandwatch.toml that lists every setting."""
    from pipelines.settings.file import CONFIG_VARIABLE, FILE_NAME

    path = options.config_path() or Path(os.environ.get(CONFIG_VARIABLE) or FILE_NAME)
    if path.exists():
        raise BandwatchError(f"{path} exists already. Move it away, or name another file with --config.")
    write_whole(path, Path(__file__).with_name("settings_template.toml").read_bytes())
    say(f"Wrote {path}. Edit it, then check it with `bandwatch doctor`.")
