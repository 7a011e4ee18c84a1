"""Whether a month shows that what an alert is about is now fine. Not finding a fault is no such evidence."""

from pipelines.results.alert_records import Alert
from pipelines.review.month import MonthReview
from pipelines.review.status import Status


def why_still_open(review: MonthReview, alert: Alert) -> str | None:
    """What keeps the month from being evidence about the alert, as a clause. None if nothing does."""
    if not review.rows.read:
        return f"{review.month} has no forecasts"
    if alert.agent is None:
        return None
    agent = review.everyone.get(alert.agent)
    current = agent.current if agent else []
    if alert.month == review.month and not current:
        # The month was scored again without this agent, which may have been loaded by mistake.
        return None
    judged = {
        name
        for result in current
        for name in (result.kind, result.promise)
        if result.status is not Status.INSUFFICIENT_DATA or alert.kind == "agent_stopped"
    }
    for figures in alert.figures:
        if figures["forecast"] not in judged:
            return f"it has no verdict on its {figures['forecast']} in {review.month}"
    return None
