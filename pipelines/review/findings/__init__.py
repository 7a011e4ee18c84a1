"""What in a review is worth an alert.

To add a kind of finding: a function that finds it, a row of `KINDS`, its name in
`pipelines.common.finding.MonthKind`, and a test.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from pipelines.common.alert import Alert
from pipelines.common.finding import Finding
from pipelines.review.findings import missing_data
from pipelines.review.findings.broken_promises import find_hot_spots, find_off_levels, find_overconfidence
from pipelines.review.findings.common_causes import find_demand_shift
from pipelines.review.findings.recovery import PROMISE_KEPT, ROWS_BACK, SHIFT_OVER, TOP_HOLDS, Evidence
from pipelines.review.findings.worsening import covers_less_or_spreads, is_another_shift, reaches_other_series
from pipelines.review.month import MonthReview


@dataclass(frozen=True)
class FindingKind:
    """All that the rest of Bandwatch knows about one kind of finding.

    Attributes:
        find: The findings of this kind in a month.
        closed_by: What a month must show to close an alert, besides not finding the fault again.
        has_grown: Whether a later month's finding is news beside the open alert that it continues.
        notifies_in_any_month: Whether a finding is sent even from a month that does not notify.
        team_advice: Begins an alert that is cut down to one team's series, so it names none.
        names_only_its_series: A team that has all of its `series` may read the alert whole.
    """

    find: Callable[[MonthReview], Iterable[Finding]]
    closed_by: Evidence
    has_grown: Callable[[Alert, Finding], bool] = covers_less_or_spreads
    notifies_in_any_month: Callable[[MonthReview, Finding], bool] = lambda review, finding: False
    team_advice: str = "Where demand was above the band, hold more headroom than the bands say."
    names_only_its_series: bool = False


KINDS = {
    "overconfident": FindingKind(find_overconfidence, PROMISE_KEPT),
    "hot_spot": FindingKind(find_hot_spots, PROMISE_KEPT, reaches_other_series, names_only_its_series=True),
    "broken_within_tolerance": FindingKind(partial(find_off_levels, "broken_within_tolerance"), PROMISE_KEPT),
    "top_exceeded": FindingKind(partial(find_off_levels, "top_exceeded"), TOP_HOLDS),
    "demand_shift": FindingKind(
        find_demand_shift,
        SHIFT_OVER,
        is_another_shift,
        team_advice="Find out what moved demand. If a rise can return, hold that much above the bands.",
    ),
    "data_quality": FindingKind(
        missing_data.find_poor_data,
        ROWS_BACK,
        reaches_other_series,
        notifies_in_any_month=missing_data.explains_a_retraction,
        team_advice="Until the data is mended, do not rely on the verdicts for these series.",
    ),
    "agent_stopped": FindingKind(
        missing_data.find_stopped_agents,
        ROWS_BACK,
        reaches_other_series,
        team_advice="Ask the agent's owner why. Until it is back, these series are not checked.",
    ),
}


def findings(review: MonthReview) -> list[Finding]:
    """Of the main scope's review, which speaks for the other scopes too."""
    return [finding for kind in KINDS.values() for finding in kind.find(review)]
