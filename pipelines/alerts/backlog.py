"""Between runs: sends what is pending, ends mutes, and keeps open alerts alive where they would expire."""

from pipelines.alerts.delivery import Outcome, Sender
from pipelines.alerts.failures import outage_trackers
from pipelines.alerts.tracker import Tracker


def send_backlog(main: Tracker, retry_refused: bool = False, seconds: float = float("inf")) -> list[Outcome]:
    def send(tracker: Tracker) -> list[Outcome]:
        if not tracker.ledger.store.exists():
            return []
        sender = Sender(
            main.settings, tracker.ledger, retry_refused=retry_refused, renew=True, seconds=seconds
        )
        try:
            tracker.release_unmuted()
        finally:
            sent = sender.deliver()
        return sent

    # Either ledger may be down, which must not hold back what the other owes.
    try:
        outcomes = [outcome for tracker in outage_trackers(main.settings) for outcome in send(tracker)]
    finally:
        of_the_store = send(main)
    return outcomes + of_the_store
