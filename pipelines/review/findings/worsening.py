"""Whether a fault that goes on has grown enough to be told again. Each rule holds a finding to its alert."""

from collections.abc import Sequence
from typing import Any

from pipelines.common.alert import Alert
from pipelines.common.finding import Finding, shortfall_pct

_CLEARLY_WORSE_POINTS = 20


def covers_less_or_spreads(alert: Alert, finding: Finding) -> bool:
    """Coverage is clearly under what the alert was sent with, or it is critical for a group that was well."""
    then = shortfall_pct(alert.first_figures)
    is_lower = any(
        shortfall_pct([now]) >= then + _CLEARLY_WORSE_POINTS
        and now["target_pct"] - 100 * (now.get("coverage_upper") or 1) > then
        for now in finding.figures
    )
    before = {(each.get("label"), each.get("group")) for each in (*alert.first_figures, *alert.figures)}
    groups = {
        (each.get("label"), each.get("group"))
        for each in finding.figures
        if each.get("severity") == "critical"
    }
    return is_lower or bool(before - {(None, None)} and groups - before - {(None, None)})


def reaches_other_series(alert: Alert, finding: Finding) -> bool:
    """It names a series that the alert has not, or a forecast or lead that is missing altogether."""

    def places(figures: Sequence[dict[str, Any]]) -> set[object]:
        return {
            (each.get("agent"), place)
            for each in figures or [{}]
            for place in each.get("series") or [(each.get("forecast"), each.get("lead"))]
        }

    return bool(places(finding.figures) - places(alert.first_figures) - places(alert.figures))


def is_another_shift(alert: Alert, finding: Finding) -> bool:
    """Only a shift that holds from the month's first day can be last month's."""
    began = any(each["since"] > f"{finding.month}-01" for each in finding.figures)
    return began or reaches_other_series(alert, finding)
