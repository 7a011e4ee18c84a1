"""Messages and progress, on stderr."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or recolour the terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) == "Cc" or char in _DIRECTION_OVERRIDES else char
        for char in text
    )


def say(message: str) -> None:
    """Tell the user one line that is not a result."""
    click.echo(printable(message), err=True)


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
