"""All that the alerts ask of a month's review."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, Subject
from pipelines.review.findings import KINDS, findings
from pipelines.review.findings.recovery import against_ending_a_warning, series_still_short
from pipelines.review.month import MonthReview

# Gives a reason to keep an alert open, as a clause, or None.
WhyNot = Callable[[Alert], str | None]


@dataclass(frozen=True)
class MonthEvidence:
    """What a month shows. That it does not find a fault is no proof that the fault is over.

    Attributes:
        always_notify: The findings that are sent even from a month that is backfilled.
        judged_agents: Those that have a verdict on their bands.
        has_grown: Whether a finding is clearly worse than the alert that it continues.
        why_not_recovered: Why the month does not show that an alert's fault is over.
        why_not_replaced: Why the month's own finding does not stand for all of an alert.
        why_warning_stands: Why the month does not show that an early warning's fault is over.
        why_series_still_fail: Which of an alert's series covers too little in the month.
    """

    month: str
    findings: Sequence[Finding] = ()
    always_notify: Collection[Subject] = ()
    judged_agents: Collection[str | None] = ()
    why_not_recovered: WhyNot = lambda alert: None
    why_not_replaced: WhyNot = lambda alert: None
    why_warning_stands: WhyNot = lambda alert: None
    why_series_still_fail: WhyNot = lambda alert: None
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
