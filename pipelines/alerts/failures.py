"""Alerts about failed runs, which must get out even when the results store is what failed."""

import logging
import tempfile
from contextlib import suppress
from pathlib import Path

from pipelines.alerts.delivery import UNDELIVERED, Sender, describe_failures
from pipelines.alerts.tracker import Tracker
from pipelines.common.errors import BandwatchError
from pipelines.common.finding import Finding
from pipelines.common.redaction import redact
from pipelines.common.wording import one_line
from pipelines.results.ledger import Ledger
from pipelines.results.store import ResultsStore
from pipelines.settings.model import ResultsSettings, Settings

_OUTAGE_FILE = "outage-alerts.db"
# A sensor's tick has a minute; what is left over stays pending.
_SECONDS_TO_SEND = 25
_log = logging.getLogger(__name__)


def outage_trackers(settings: Settings) -> list[Tracker]:
    """The ledger that stood in for the results store on this machine, if one ever had to."""
    exists = (settings.state_folder / _OUTAGE_FILE).exists()
    return [_outage_tracker(settings, settings.state_folder)] if exists else []


def _outage_tracker(settings: Settings, folder: Path) -> Tracker:
    place = ResultsSettings.model_validate({"url": f"sqlite:///{folder / _OUTAGE_FILE}"})
    # Always UTC: it holds no months' edges, and must open even when a changed zone is the failure.
    return Tracker(settings, Ledger(ResultsStore(place, "UTC")), key_suffix="/outage")


def note_failed_run(main: Tracker, month: str, cause: str, notify: bool | None) -> None:
    """Raise the month's `run_failed` alert, unless it is open already. Never raises."""
    try:
        _raise_anywhere(main, month, cause, notify)
    except Exception as error:
        _log.error("The failure of %s could not be reported: %s", month, redact(str(error)))


def _raise_anywhere(main: Tracker, month: str, cause: str, notify: bool | None) -> None:
    settings, told_in_outage = main.settings, False
    with suppress(BandwatchError):
        alerts = [alert for tracker in outage_trackers(settings) for alert in tracker.ledger.open_alerts()]
        told_in_outage = any(alert.month == month for alert in alerts)
    trackers = [] if told_in_outage else [main]
    for tracker in [*trackers, _outage_tracker(settings, settings.state_folder)]:
        with suppress(BandwatchError, OSError):
            return _raise(tracker, month, cause, notify)
    with tempfile.TemporaryDirectory() as folder:
        return _raise(_outage_tracker(settings, Path(folder)), month, cause, notify)


def _raise(tracker: Tracker, month: str, cause: str, notify: bool | None) -> None:
    settings = tracker.settings
    undelivered = UNDELIVERED in cause
    failure = Finding(
        month=month,
        kind="run_failed",
        severity="critical",
        summary=f"The run for {month} " + ("could not deliver its alerts" if undelivered else "failed"),
        details=[one_line(redact(cause), 1000), f"Mend the cause, then run `bandwatch run --month {month}`."],
    )
    tracker.ledger.store.migrate()
    # By the time a dead channel could be told that it was dead, that would be false.
    dead = [c.name for c in settings.channels if undelivered and tracker.ledger.unsent(c.name)]
    tracker.review_run(month, failure, notify, skip=dead)
    if notify is not False:
        sender = Sender(
            settings, tracker.ledger, lambda _, alert: alert.kind == "run_failed", seconds=_SECONDS_TO_SEND
        )
        if problem := describe_failures(sender.deliver()):
            _log.warning(problem)
