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
    shown = [row.series for row in LongTable("outlook", rows, site.query).rows]
    return site.page(
        "outlook_page", outlook=_values(site, rows, rows.set_index("series", drop=False).loc[shown])
    )


def series_outlook(site: Site, name: str) -> dict[str, Any]:
    """What `outlook_of_series.html` needs as `outlook`."""
    rows = read_outlook(site.store, name)
    return _values(site, rows, rows.head(1))


def _values(site: Site, rows: pd.DataFrame, charted: pd.DataFrame) -> dict[str, Any]:
    stored = read_charts(site.store, list(charted["series"]))
    cards = [(row, outlook_chart(row, stored.get(row["series"]))) for row in records(charted)]
    oldest = clock.today(site.settings.timezone) - _OLDEST_CURRENT
    return {"rows": rows, "cards": cards, "is_stale": (rows["as_of"] < str(oldest)).any(), "words": capacity}
