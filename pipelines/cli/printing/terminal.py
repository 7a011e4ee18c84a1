"""Lines of text for the terminal. Messages and progress go to stderr."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from pipelines.common.wording import printable


def say(*messages: str | None) -> None:
    """Tell the user what is not a result, a line for each message that there is."""
    for message in filter(None, messages):
        click.echo(printable(message), err=True)


def fail_gate(reason: str) -> NoReturn:
    """End with the exit status of `--fail-on`, which a release can be gated on."""
    say(f"Failed: {reason}.")
    click.get_current_context().exit(3)


def print_line(result: str) -> None:
    """Print one line of a result on stdout."""
    click.echo(printable(result))


def line_width() -> int:
    """Only a terminal wraps: in a log, a message stays on one line, where it can be searched for."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal. Yields the function that advances it."""
    hidden = total < 2 or not sys.stderr.isatty()
    with click.progressbar(length=total, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield bar.update
