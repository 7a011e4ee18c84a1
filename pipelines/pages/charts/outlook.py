"""The outlook of a series: recent daily peaks, the bands ahead, the level to hold and the limit."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from pipelines.common.wording import number, short_day
from pipelines.pages.charts.drawing import Axis, Chart, draw

_PLOT_TOP, _PLOT_BOTTOM = 20, 190


def outlook_chart(row: dict[str, Any], stored: Any) -> Chart | None:
    """`row` is of `outlook`, and `stored` the series' row of `outlook_charts`."""
    peak, low, high = (np.frombuffer(each, "<f4").astype(float) for each in stored[1:])
    if not np.isfinite([*peak, *high]).any():
        return None
    levels = {name: row[name] for name in ("needed", "limit") if row[name] is not None}
    values = np.ma.masked_invalid([*peak, *low, *high, *levels.values()])
    up = Axis.around(values.min(), values.max(), _PLOT_BOTTOM, _PLOT_TOP)
    across, ahead = Axis(1 - len(peak), len(high), 0, 100), range(1, len(high) + 1)
    # An open side of the band runs to the edge of the plot.
    floor = np.where(np.isfinite(high), np.nan_to_num(low, nan=up.least), np.nan)
    as_of, note = date.fromisoformat(row["as_of"]), "Line: each day's peak. Shaded: the bands ahead."
    if breach := row["breach_date"] and (date.fromisoformat(row["breach_date"]) - as_of).days:
        note += " ●\xa0is the first day on which the chance of passing the limit is over the risk."
    body = draw(
        "outlook",
        across=across,
        up=up,
        days={day: short_day(as_of + timedelta(days=day)) for day in range(-55, len(high) - 7, 28)},
        line=across.points(range(1 - len(peak), 1), up, peak),
        band=across.points([*ahead, *ahead[::-1]], up, [*high, *floor[::-1]]),
        levels={name: (up.at(value), number(value)) for name, value in levels.items()},
        breach=breach,
    )
    return Chart("Demand and the weeks ahead", row["series"], note, body, _PLOT_BOTTOM + 24, left=48)
