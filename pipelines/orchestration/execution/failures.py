"""A `BandwatchError` on its way through Dagster: out of a step, and back from the run's events."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from pipelines.common.errors import BandwatchError, TransientError, UndeliveredError, UsageError
from pipelines.common.redaction import redact

# The kinds that whoever reads the run's events acts on.
_KINDS = {kind.__name__: kind for kind in (UsageError, UndeliveredError)}


@contextmanager
def clean_failures() -> Iterator[None]:
    """Fail the step with the error's one message. It is retried only if another try may help."""
    try:
        yield
    except BandwatchError as error:
        retry = isinstance(error, TransientError)
        raise dg.Failure(str(error), {"kind": type(error).__name__}, allow_retries=retry) from None


def metadata_or_warning(context: dg.OpExecutionContext, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """For a step that the alerts wait for, which must not fail over what it only shows."""
    try:
        return make()
    except Exception as error:
        context.log.warning(warning := redact(f"The month is stored, but cannot be shown here: {error!r}"))
        return {"warning": warning}


def first_failure(step_failures: Iterable[dg.DagsterEvent], month: str) -> BandwatchError | None:
    """The first failed step's own words. The steps that fail after it mostly repeat them."""
    for event in step_failures:
        error, stated = event.step_failure_data.error, event.step_failure_data.user_failure_data
        if stated and stated.description:
            kind = stated.metadata.get("kind")
            return _KINDS.get(str(kind and kind.value), BandwatchError)(stated.description)
        while error and error.cause:
            error = error.cause
        if error:
            cause = error.message.strip().removeprefix(f"{dg.Failure.__module__}.Failure: ")
            if "before the partitions definition start" in cause:
                return UsageError(f"The workers do not offer {month}. Set start_month, and restart them.")
            where = "" if error.cls_name == "Failure" else f"{event.step_key} failed for {month}: "
            return BandwatchError(where + cause)
    return None
