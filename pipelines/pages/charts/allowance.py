"""The month so far: misses, added up day by day, against those that the promise allows."""

import calendar
from itertools import accumulate

from pipelines.common.wording import short_month
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.month_so_far import WatchedLevel, WatchReview

_PLOT_TOP, _PLOT_BOTTOM = 22, 160


def misses_against_allowance(review: WatchReview, level: WatchedLevel) -> Chart | None:
    if not (days := review.days(level, f"{review.month}-01")):
        return None
    misses = list(accumulate(day.under_provisioned + day.over_provisioned for day in days))
    allowed = list(accumulate(day.periods * (1 - level.target_pct / 100) for day in days))
    across = Axis(0, calendar.monthrange(review.as_of.year, review.as_of.month)[1], 0, 100)
    # At least six, so that the labels are whole misses.
    up = Axis(0, max(1.1 * misses[-1], 1.1 * allowed[-1], 6), _PLOT_BOTTOM, _PLOT_TOP)
    # A day's sum stands at its end.
    ends = [int(day.day[-2:]) for day in days]
    line, shade = (across.points([ends[0] - 1, *ends], up, [0, *sums]) for sums in (misses, allowed))
    warned = [(across.at(ends[at]), up.at(misses[at])) for at, day in enumerate(days) if day.warning]
    weeks = [(across.at(day), f"{day + 1} {short_month(review.month)}") for day in range(0, 28, 7)]
    caption = f"{misses[-1]:,} missed, {int(allowed[-1] + 1e-9):,} allowed"
    body = draw("allowance", up=up, weeks=weeks, line=line, shade=shade, warned=warned, caption=caption)
    note = "Line: misses so far. Shade: the misses that the promise allows."
    note += " ▼\xa0is a day under an early warning." if warned else ""
    return Chart("Misses against the allowance", f"{level.band}, provisional", note, body, _PLOT_BOTTOM + 24)
