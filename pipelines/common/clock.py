"""The one clock. Tests and simulations set it, and nothing else asks the machine for the time of day."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

_readers: list[Callable[[], datetime]] = [lambda: datetime.now(UTC)]


def now() -> datetime:
    return _readers[-1]().astimezone(UTC)


def today(timezone: str) -> date:
    return now().astimezone(ZoneInfo(timezone)).date()


@contextmanager
def reading(read: Callable[[], datetime]) -> Iterator[None]:
    """Take the time from `read`, in every thread, until the block ends."""
    _readers.append(read)
    try:
        yield
    finally:
        _readers.pop()
