"""Sums and tables that no verdict needs, and whose failure must therefore not cost a month its verdicts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Warn = Callable[[str], None]


@contextmanager
def leave_out_on_error(name: str, warn: Warn | None) -> Iterator[None]:
    """Tell `warn` of an error in the block, and go on. Without `warn`, the error is raised."""
    try:
        yield
    except Exception as error:
        if not warn:
            raise
        warn(f"Left out {name}, which could not be made: {error!r}")
