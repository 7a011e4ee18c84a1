"""An agent that no longer forecasts. Each stop is told once."""

from collections.abc import Iterator

from pipelines.common.finding import Finding
from pipelines.common.wording import short_name
from pipelines.review.month import MonthReview


def stopped_agents(review: MonthReview) -> Iterator[Finding]:
    # An empty month is one fault, not one for each agent.
    if not review.rows.read:
        return
    told = {
        (alert.agent, figures["forecast"], figures["last_month"])
        for alert in review.alerts
        if alert.kind == "agent_stopped" and alert.month < review.month and alert.was_opened
        for figures in alert.figures
    }
    for agent in review.everyone.values():
        stopped = sorted(agent.stopped.items())
        if any((agent.name, *stop) not in told for stop in stopped):
            what = " or ".join(name for name, _ in stopped)
            yield Finding(
                month=review.month,
                kind="agent_stopped",
                agent=agent.name,
                severity="warning",
                summary=f"{short_name(agent.name)} stopped forecasting: no {what} for {review.month}",
                details=[
                    f"Its last were for {max(agent.stopped.values())}.",
                    "Check its job. If it was retired, close this with `bandwatch alerts resolve`.",
                ],
                figures=[{"forecast": name, "last_month": last} for name, last in stopped],
            )
