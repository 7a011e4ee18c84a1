"""The outlook's page, and its part of a series' page."""

from datetime import timedelta
from typing import Any

import pandas as pd

from pipelines.common import clock
from pipelines.common.records import records
from pipelines.pages.charts.outlook import outlook_chart
from pipelines.pages.site import Site
from pipelines.pages.tables import LongTable
from pipelines.review.findings import capacity
from pipelines.store.outlook import read_charts, read_outlook

# Until the watch's hour, the newest outlook is that of the day before yesterday.
_OLDEST_CURRENT = timedelta(days=2)


def outlook_page(site: Site) -> str:
    rows = read_outlook(site.store, first_agent=True)
    shown = [vars(row) for row in LongTable("outlook", rows, site.query).rows]
    return site.page("outlook_page", outlook=_values(site, rows, shown))


def series_outlook(site: Site, name: str) -> dict[str, Any]:
    """What `outlook_of_series.html` needs as `outlook`."""
    rows = read_outlook(site.store, name)
    return _values(site, rows, records(rows[:1]))


def _values(site: Site, rows: pd.DataFrame, charted: list[dict[str, Any]]) -> dict[str, Any]:
    stored = read_charts(site.store, [row["series"] for row in charted])
    cards = [(row, (own := stored.get(row["series"])) and outlook_chart(row, own)) for row in charted]
    oldest = clock.today(site.settings.timezone) - _OLDEST_CURRENT
    return {"rows": rows, "cards": cards, "is_stale": (rows["as_of"] < str(oldest)).any(), "words": capacity}
