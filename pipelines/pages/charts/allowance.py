"""The month so far: misses, added up day by day, against those that the promise allows."""

import calendar
from itertools import accumulate

from pipelines.common.wording import short_month
from pipelines.pages.charts.drawing import Axis, Chart, draw
from pipelines.review.month_so_far import WatchedLevel, WatchReview

_PLOT_TOP, _PLOT_BOTTOM = 22, 160
_NOTE = "Line: misses so far. Shade: the misses that the promise allows."


def misses_against_allowance(review: WatchReview, level: WatchedLevel) -> Chart | None:
    days = review.days(level, f"{review.month}-01")
    if not days:
        return None
    misses = list(accumulate(day.under_provisioned + day.over_provisioned for day in days))
    allowed = list(accumulate(day.periods * (1 - level.target_pct / 100) for day in days))
    across = Axis(0, calendar.monthrange(review.as_of.year, review.as_of.month)[1], 0, 100)
    # At least six, so that the labels are whole misses.
    up = Axis(0, max(1.1 * misses[-1], 1.1 * allowed[-1], 6), _PLOT_BOTTOM, _PLOT_TOP)
    # A day's sum stands at its end.
    ends = [across.at(int(day.day[-2:])) for day in days]
    start = across.at(int(days[0].day[-2:]) - 1)

    def path(values: list[int] | list[float]) -> str:
        points = "".join(f"L{x} {up.at(value)}" for x, value in zip(ends, values, strict=True))
        return f"M{start} {_PLOT_BOTTOM}{points}"

    warned = [(x, up.at(total)) for x, total, day in zip(ends, misses, days, strict=True) if day.warning]
    body = draw(
        "allowance",
        ticks=up.labels(),
        weeks=[(across.at(day), f"{day + 1} {short_month(review.month)}") for day in range(0, 28, 7)],
        misses=path(misses),
        allowance=f"{path(allowed)}V{_PLOT_BOTTOM}z",
        warned=warned,
        caption=f"{misses[-1]:,} missed, {int(allowed[-1] + 1e-9):,} allowed",
        top=_PLOT_TOP,
        bottom=_PLOT_BOTTOM,
    )
    note = f"{_NOTE} ▼\xa0is a day under an early warning." if warned else _NOTE
    return Chart("Misses against the allowance", f"{level.band}, provisional", note, body, _PLOT_BOTTOM + 24)
