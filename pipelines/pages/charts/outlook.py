"""The outlook of a series: recent daily peaks, the bands ahead, the level to hold and the limit."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from pipelines.common.wording import number, short_day
from pipelines.pages.charts.drawing import Axis, Chart, draw

_PLOT_TOP, _PLOT_BOTTOM = 20, 190


def outlook_chart(row: dict[str, Any], stored: Any) -> Chart | None:
    """`row` is of `outlook`, and `stored` the series' row of `outlook_charts`, if it has one."""
    if not stored:
        return None
    peak, low, high = (np.frombuffer(each, "<f4").astype(float) for each in stored[1:])
    if not np.isfinite([*peak, *high]).any():
        return None
    levels = {name: row[name] for name in ("needed", "limit") if row[name] is not None}
    values = np.ma.masked_invalid([*peak, *low, *high, *levels.values()])
    up, across = (
        Axis.around(values.min(), values.max(), _PLOT_BOTTOM, _PLOT_TOP),
        Axis(1 - len(peak), len(high), 0, 100),
    )

    def points(first_day: int, values: np.ndarray) -> list[str]:
        return [
            f"{across.at(day)} {up.at(one)}" for day, one in enumerate(values, first_day) if np.isfinite(one)
        ]

    as_of = date.fromisoformat(row["as_of"])
    # An open side of the band runs to the edge of the plot.
    floor = np.where(np.isfinite(high), np.nan_to_num(low, nan=up.least), np.nan)
    body = draw(
        "outlook",
        ticks=up.labels(),
        days=[
            (across.at(day), short_day(as_of + timedelta(days=day))) for day in range(-55, len(high) - 7, 28)
        ],
        line=points(1 - len(peak), peak),
        band=points(1, high) + points(1, floor)[::-1],
        today=across.at(1),
        levels={name: (up.at(value), number(value)) for name, value in levels.items()},
        breach=row["breach_date"] and across.at((date.fromisoformat(row["breach_date"]) - as_of).days),
        top=_PLOT_TOP,
        bottom=_PLOT_BOTTOM,
    )
    note = "Line: each day's peak. Shaded: the bands ahead."
    if row["breach_date"]:
        note += " ●\xa0is the first day on which the chance of passing the limit is over the risk."
    return Chart("Demand and the weeks ahead", row["series"], note, body, _PLOT_BOTTOM + 24, left=48)
