"""Failures that a user can act on. Each carries one message that names the cause and the fix.

Raise them `from None` when the cause may hold a secret: Dagster shows the whole chain.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pipelines.common.redaction import redact


class BandwatchError(Exception):
    """The work failed."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class UsageError(BandwatchError):
    """An option or a setting is wrong."""

    exit_status = 2


class TransientError(BandwatchError):
    """The work failed in a way that another try may not, such as a dropped connection."""


class UndeliveredError(BandwatchError):
    """The month is stored, but a channel did not take its alerts."""


class UncheckedError(BandwatchError):
    """Whether a month needs a run could not be found out."""


class StoppedError(BandwatchError):
    """A signal ended the run."""

    def __init__(self, month: str) -> None:
        super().__init__(f"The run for {month} was stopped. Run it again to finish it.")


class DamagedMonthError(BandwatchError):
    """What is stored of a month cannot be read."""

    def __init__(self, month: str) -> None:
        self.month = month
        super().__init__(
            f"The stored results of {month} are damaged. `bandwatch run --month {month}` replaces them."
        )


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For calls into `scoring`, which refuses a wrong choice with a ValueError, perhaps pydantic's."""
    try:
        yield
    except ValueError as error:
        problem = error.errors()[0]["msg"] if hasattr(error, "errors") else str(error)
        raise UsageError(problem.removeprefix("Value error, ")) from None
