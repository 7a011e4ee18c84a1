"""A `BandwatchError` on its way through Dagster: out of a step, and back from the run's events."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import dagster as dg

from pipelines.common.errors import BandwatchError, TransientError, UsageError


@contextmanager
def clean_failures() -> Iterator[None]:
    """Fail the step with the error's one message. It is retried only if another try may help."""
    try:
        yield
    except BandwatchError as error:
        retry = isinstance(error, TransientError)
        raise dg.Failure(str(error), {"exit_status": error.exit_status}, allow_retries=retry) from None


def first_failure(step_failures: Iterable[dg.DagsterEvent], month: str) -> BandwatchError | None:
    """The first failed step's own words. The steps that fail after it mostly repeat them."""
    for event in step_failures:
        error, stated = event.step_failure_data.error, event.step_failure_data.user_failure_data
        if stated and stated.description:
            status = stated.metadata.get("exit_status")
            usage = status is not None and status.value == UsageError.exit_status
            return (UsageError if usage else BandwatchError)(stated.description)
        while error and error.cause:
            error = error.cause
        if error:
            cause = error.message.strip().removeprefix(f"{dg.Failure.__module__}.Failure: ")
            if "before the partitions definition start" in cause:
                return UsageError(f"The workers do not offer {month}. Set start_month, and restart them.")
            where = "" if error.cls_name == "Failure" else f"{event.step_key} failed for {month}: "
            return BandwatchError(where + cause)
    return None
