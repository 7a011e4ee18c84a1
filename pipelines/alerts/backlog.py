"""Old names, until their callers have moved."""

from pipelines.alerts.sending import send_pending as send_backlog  # noqa: F401
