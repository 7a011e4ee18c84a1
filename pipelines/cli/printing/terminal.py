"""Lines of text for the terminal. Messages and progress go to stderr."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from pipelines.common.wording import printable

_LABEL_WIDTH = 9


def say(message: str) -> None:
    """Tell the user one line that is not a result."""
    click.echo(printable(message), err=True)


def line_width() -> int:
    """Only a terminal wraps: in a log, a message stays on one line, where it can be searched for."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def print_wrapped(label: str, text: str, colour: str) -> None:
    """Print a short label in colour on stdout, with the text beside it."""
    room = max(line_width() - _LABEL_WIDTH, 1)
    lines = [line for part in text.split("\n") for line in textwrap.wrap(printable(part), room)]
    click.echo(click.style(label.ljust(_LABEL_WIDTH), fg=colour) + ("\n" + " " * _LABEL_WIDTH).join(lines))


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal. Yields the function that advances it."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()]
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task(printable(label), total=total)
        yield lambda steps: progress.advance(task, steps)
