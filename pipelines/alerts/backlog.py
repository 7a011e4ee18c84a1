"""Between runs: sends what is pending, ends mutes, and keeps open alerts alive where they would expire."""

from pipelines.alerts.delivery import Courier, Outcome
from pipelines.alerts.failures import main_desk, outage_desks
from pipelines.settings.model import Settings


def send_backlog(
    settings: Settings, retry_refused: bool = False, seconds: float = float("inf")
) -> list[Outcome]:
    outcomes = []
    # The outage ledger comes first, since the results store may still be down.
    for desk in (*outage_desks(settings), main_desk(settings)):
        if not desk.ledger.store.exists():
            continue
        desk.release_unmuted()
        outcomes += Courier(
            settings, desk.ledger, retry_refused=retry_refused, renew=True, seconds=seconds
        ).deliver()
    return outcomes
