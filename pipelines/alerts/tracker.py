"""Old names, until their callers have moved."""

from pipelines.alerts.alerting import Alerting as Tracker  # noqa: F401
from pipelines.alerts.alerting import month_notifies, notify_as_of  # noqa: F401
