"""Waits on another system for a limited time.

A driver's own timeout bounds one read at best, and some drivers are deaf to Ctrl-C while they wait. So a
thread waits instead, and is left behind if it cannot be interrupted.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, Queue
from threading import Lock, Thread, current_thread
from time import monotonic
from typing import Any, TypeVar

Item = TypeVar("Item")
_SECONDS_TO_WIND_UP = 2.0


class OutOfTimeError(Exception):
    """The time allowed for waiting is used up."""


def call_within(seconds: float, call: Callable[[], Item]) -> Item:
    with running_ahead(call) as wait:
        return wait(seconds)


@contextmanager
def running_ahead(call: Callable[[], Item]) -> Iterator[Callable[..., Item]]:
    """Start the call now, and yield a function that waits for its result. Leaving gives the call up."""
    with closing(_Fetcher(call() for _ in range(1))) as fetcher:
        yield fetcher.take


def fetch_within(seconds: float, items: Generator[Item, None, None]) -> Iterator[Item]:
    """Yield the items, fetching the next while the caller works. Only time spent waiting for them counts."""
    with closing(_Fetcher(items)) as fetcher, suppress(StopIteration):
        while True:
            since = monotonic()
            item = fetcher.take(max(seconds, 0))
            seconds -= monotonic() - since
            yield item


@contextmanager
def interrupted_by(interrupt: Callable[[], object]) -> Iterator[None]:
    """In work that this module runs: have another thread call `interrupt` if the wait is given up."""
    fetcher = current_thread()
    if not isinstance(fetcher, _Fetcher):
        yield
        return
    fetcher.interrupts.append(interrupt)
    try:
        yield
    finally:
        # What is being interrupted must not be closed meanwhile.
        with fetcher.interrupting:
            fetcher.interrupts.pop()


def is_given_up() -> bool:
    """In work that this module runs: whether nobody waits for it any more."""
    return not getattr(current_thread(), "is_wanted", True)


class _Fetcher(Thread):
    def __init__(self, items: Generator[Any, None, None]) -> None:
        super().__init__(daemon=True)
        self.items = items
        self.fetched: Queue[Any] = Queue(maxsize=1)
        self.interrupts: list[Callable[[], object]] = []
        self.interrupting = Lock()
        self.is_wanted = True
        self.start()

    def run(self) -> None:
        end: BaseException = StopIteration()
        try:
            with closing(self.items):
                for item in self.items:
                    self.fetched.put(item)
                    if not self.is_wanted:
                        break
        except BaseException as error:
            end = error
        self.fetched.put(end)

    def take(self, seconds: float | None = None) -> Any:
        """Wait for the next item. Raises what ended the items, which may be StopIteration."""
        item = OutOfTimeError()
        # The caller may itself run under a time limit, and be given up.
        with interrupted_by(lambda: self.fetched.put_nowait(OutOfTimeError())), suppress(Empty):
            if not is_given_up():
                item = self.fetched.get(timeout=seconds)
        if isinstance(item, BaseException):
            raise item
        return item

    def close(self) -> None:
        self.is_wanted = False
        # Asking a dead server to cancel a query can hang too.
        stopper = Thread(target=self._wind_up, daemon=True)
        stopper.start()
        stopper.join(_SECONDS_TO_WIND_UP)

    def _wind_up(self) -> None:
        """Again and again, since an interrupt that falls between two statements does nothing."""
        pause = 0.05
        while self.is_alive():
            with suppress(Empty):
                self.fetched.get_nowait()
            with self.interrupting, suppress(Exception):
                for interrupt in self.interrupts[-1:]:
                    interrupt()
            self.join(pause)
            pause *= 1.5
