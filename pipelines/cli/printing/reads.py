"""What a command cost its sources."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from pipelines.cli.printing.terminal import say
from pipelines.common.errors import BandwatchError
from pipelines.store.source_reads import total_reads
from pipelines.store.store import ResultsStore


@contextmanager
def saying_reads(store: ResultsStore, months: Collection[str] | None = None) -> Iterator[None]:
    """The counts come from the store, since other processes may do the reading."""
    before = _total(store, months)
    yield
    if before is not None and (after := _total(store, months)) is not None:
        after.subtract(before)
        say(f"Queries made: {after['queries']:,}. Rows pulled: {after['rows']:,}.")


def _total(store: ResultsStore, months: Collection[str] | None) -> Counter[str] | None:
    """None if the store is down, which the command's own work reports."""
    with suppress(BandwatchError):
        return sum(total_reads(store, months).values(), Counter())
    return None
