"""Messages and progress, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from pipelines.common.wording import printable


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
