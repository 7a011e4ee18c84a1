"""All that the rest of Bandwatch knows about one kind of finding."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pipelines.common.finding import Finding
from pipelines.review.findings.recovery import Evidence
from pipelines.review.month import MonthReview


@dataclass(frozen=True, kw_only=True)
class FindingKind:
    """Each kind's file sets one as `KIND`.

    Attributes:
        find: The findings of this kind in a month.
        closed_by: What a month must show to close an alert, besides not finding the fault again.
        notifies_in_any_month: Whether a finding is sent even from a month that does not notify.
        team_advice: Ends an alert that is cut down to one team's series, so it names none.
        names_only_its_series: A team that has all of its `series` may read the alert whole.
    """

    find: Callable[[MonthReview], Iterable[Finding]]
    closed_by: Evidence
    notifies_in_any_month: Callable[[MonthReview, Finding], bool] = lambda review, finding: False
    team_advice: str = "Where demand was above the band, hold more headroom than the bands say."
    names_only_its_series: bool = False
