"""Old names, until their callers have moved."""

from pipelines.alerts.sending import is_sent_by_run, send_month  # noqa: F401
from pipelines.alerts.sending import unrouted_warning as untaken_warning  # noqa: F401


def alert_on_month(*args):  # type: ignore  # noqa
    return send_month(*args[:4])
