"""Old names, until their callers have moved."""

from pipelines.alerts.outbox import UNDELIVERED, Outcome, describe_failures  # noqa: F401
