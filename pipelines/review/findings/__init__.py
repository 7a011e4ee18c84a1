"""What in a review is worth an alert. To add a finding: a file, a line in FINDERS, its `Kind`, and a test."""

from collections.abc import Callable, Iterable

from pipelines.common.finding import Finding
from pipelines.review.findings.data_quality import poor_data
from pipelines.review.findings.hot_spot import broken_within_tolerance, hot_spots
from pipelines.review.findings.overconfident import overconfident_agents
from pipelines.review.findings.stopped import stopped_agents
from pipelines.review.month import MonthReview

FINDERS: dict[str, Callable[[MonthReview], Iterable[Finding]]] = {
    "overconfident": overconfident_agents,
    "hot_spot": hot_spots,
    "broken_within_tolerance": broken_within_tolerance,
    "data_quality": poor_data,
    "agent_stopped": stopped_agents,
}


def findings(review: MonthReview) -> list[Finding]:
    """Of the main scope's review, which speaks for the other scopes too."""
    return [finding for find in FINDERS.values() for finding in find(review)]
