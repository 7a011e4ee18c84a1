"""All that the alerts ask of a month's review."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, Subject
from pipelines.review.findings import KINDS, findings
from pipelines.review.findings.recovery import against_ending_a_warning, series_still_short
from pipelines.review.month import MonthReview


@dataclass(frozen=True)
class MonthEvidence:
    """What a month shows. That it does not find a fault is no proof that the fault is over.

    Each `why_…` gives a reason to keep an alert open, as a clause, or None.
    """

    month: str
    findings: Sequence[Finding] = ()
    # The findings that are sent even from a backfill, and the agents that have a verdict on their bands.
    always_notify: Collection[Subject] = ()
    judged_agents: Collection[str | None] = ()
    why_not_recovered: Callable[[Alert], str | None] = lambda alert: None
    why_not_replaced: Callable[[Alert], str | None] = lambda alert: None
    why_warning_stands: Callable[[Alert], str | None] = lambda alert: None
    why_series_still_fail: Callable[[Alert], str | None] = lambda alert: None
    has_grown: Callable[[Alert, Finding], bool] = lambda alert, finding: False

    @classmethod
    def of(cls, review: MonthReview) -> "MonthEvidence":
        found = findings(review)
        return cls(
            review.month,
            found,
            {one.subject for one in found if KINDS[one.kind].notifies_in_any_month(review, one)},
            {agent.name for agent in review.agents if agent.worst_level},
            lambda alert: next(KINDS[alert.kind].closed_by.against_recovery(review, alert), None),
            lambda alert: next(KINDS[alert.kind].closed_by.against_replacing(review, alert), None),
            lambda alert: next(against_ending_a_warning(review, alert), None),
            lambda alert: next(series_still_short(review, alert), None),
            lambda alert, finding: KINDS[alert.kind].has_grown(alert, finding),
        )
