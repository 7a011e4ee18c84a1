"""What in a review is worth an alert, and when a fault that goes on has grown enough to be told again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pipelines.common.alert import Alert, Finding, scope_of, shortfall_pct
from pipelines.review.findings.broken_promises import find_hot_spots, find_off_levels, find_overconfidence
from pipelines.review.findings.demand_shift import find_demand_shift
from pipelines.review.findings.missing_data import explains_a_retraction, find_poor_data, find_stopped_agents
from pipelines.review.findings.recovery import PROMISE_KEPT, ROWS_BACK, SHIFT_OVER, TOP_HOLDS, Evidence
from pipelines.review.month import MonthReview

_CLEARLY_WORSE_POINTS = 20


def _is_worse(alert: Alert, finding: Finding) -> bool:
    """Coverage is clearly under what the alert was sent with, or it is critical for a group that was well."""
    then = shortfall_pct(alert.first_figures)
    lower = [now for now in finding.figures if shortfall_pct([now]) >= then + _CLEARLY_WORSE_POINTS]
    if any(now["target_pct"] - 100 * (now.get("coverage_upper") or 1) > then for now in lower):
        return True
    before = {scope_of(old)[1:] for old in (*alert.first_figures, *alert.figures) if old.get("group")}
    critical = [now for now in finding.figures if now.get("group") and now["severity"] == "critical"]
    return bool(before) and any(scope_of(now)[1:] not in before for now in critical)


def _has_spread(alert: Alert, finding: Finding) -> bool:
    """It names a series that the alert has not, or a forecast or lead that is missing altogether."""

    def places(figures: list[dict[str, Any]]) -> set[object]:
        return {
            (each.get("agent"), place)
            for each in figures or [{}]
            for place in each.get("series") or [(each.get("forecast"), each.get("lead"))]
        }

    return bool(places(finding.figures) - places(alert.first_figures) - places(alert.figures))


def _is_another_shift(alert: Alert, finding: Finding) -> bool:
    """Only a shift that holds from the month's first day can be last month's."""
    began = any(each["since"] > f"{finding.month}-01" for each in finding.figures)
    return began or _has_spread(alert, finding)


@dataclass(frozen=True)
class FindingKind:
    """All that the rest of Bandwatch knows about one kind of finding.

    Attributes:
        closed_by: What a month must show to close an alert, besides not finding the fault again.
        has_grown: Whether a later month's finding is news beside the open alert that it continues.
        team_advice: Begins an alert that is cut down to one team's series, so it names none.
        notifies_in_any_month: Whether a finding is sent even from a month that does not notify.
        names_only_its_series: A team that has all of its `series` may read the alert whole.
    """

    find: Callable[[MonthReview], Iterable[Finding]]
    closed_by: Evidence
    has_grown: Callable[[Alert, Finding], bool] = _is_worse
    team_advice: str = "Where demand was above the band, hold more headroom than the bands say."
    notifies_in_any_month: Callable[[MonthReview, Finding], bool] = lambda review, finding: False
    names_only_its_series: bool = False


_ON_A_SHIFT = "Find out what moved demand. If a rise can return, hold that much above the bands."
_ON_POOR_DATA = "Until the data is mended, do not rely on the verdicts for these series."
_ON_A_STOP = "Ask the agent's owner why. Until it is back, these series are not checked."
KINDS = {
    "overconfident": FindingKind(find_overconfidence, PROMISE_KEPT),
    "hot_spot": FindingKind(find_hot_spots, PROMISE_KEPT, _has_spread, names_only_its_series=True),
    "broken_within_tolerance": FindingKind(partial(find_off_levels, "broken_within_tolerance"), PROMISE_KEPT),
    "top_exceeded": FindingKind(partial(find_off_levels, "top_exceeded"), TOP_HOLDS),
    "demand_shift": FindingKind(find_demand_shift, SHIFT_OVER, _is_another_shift, _ON_A_SHIFT),
    "data_quality": FindingKind(find_poor_data, ROWS_BACK, _has_spread, _ON_POOR_DATA, explains_a_retraction),
    "agent_stopped": FindingKind(find_stopped_agents, ROWS_BACK, _has_spread, _ON_A_STOP),
}


def findings(review: MonthReview) -> list[Finding]:
    """Of the main scope's review, which speaks for the other scopes too."""
    return [finding for kind in KINDS.values() for finding in kind.find(review)]
