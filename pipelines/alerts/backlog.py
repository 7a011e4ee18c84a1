"""Between runs: sends what is pending, ends mutes, and keeps open alerts alive where they would expire."""

from pipelines.alerts.delivery import Outcome, Sender
from pipelines.alerts.failures import outage_trackers
from pipelines.alerts.tracker import Tracker


def send_backlog(main: Tracker, retry_refused: bool = False, seconds: float = float("inf")) -> list[Outcome]:
    outcomes = []
    # The outage ledger comes first, since the results store may still be down.
    for tracker in (*outage_trackers(main.settings), main):
        if not tracker.ledger.store.exists():
            continue
        tracker.release_unmuted()
        outcomes += Sender(
            main.settings, tracker.ledger, retry_refused=retry_refused, renew=True, seconds=seconds
        ).deliver()
    return outcomes
