"""Small months whose results can be counted by hand, and ways to read the report."""

import html
import re

import numpy as np
import pandas as pd

from pipelines.pages.page import render_report
from pipelines.review.reading import review_month
from pipelines.settings.model import Settings
from pipelines.store.store import ResultsStore
from scoring.api import score_months, score_sources
from scoring.schema.columns import MONTH_TABLES
from scoring.schema.rules import Rules

MONTH, MONTH_BEFORE = "2026-03", "2026-02"
AWKWARD_NAMES = [
    '<script>document.title="hacked"</script><img src=x>',
    "**bold** [link](http://127.0.0.1:9/) ![x](y) `code`",
    "$5 $x^2$ a|b|c {{ 7*7 }} &amp;",
    "需要予測エージェント الطلب спрос",
    "W" * 200,
    "bell\x07 \u202eturned",
]


def bands(agent, target_pct=90, above=0, below=0, periods=600, series="api", month=MONTH, freq="h"):
    """Bands 20 wide that a rising demand is `above` and `below` so often, at seeded random times."""
    shift = np.repeat([-20.0, 20.0, 0.0], [above, below, periods - above - below])
    np.random.default_rng(0).shuffle(shift)
    times = pd.date_range(month, periods=periods, freq=freq, tz="UTC")
    columns = {"agent": agent, "series": series, "period": times, "target_pct": target_pct}
    actual = 100.0 * np.arange(1, periods + 1)
    return pd.DataFrame(
        {**columns, "low": actual + shift - 10, "high": actual + shift + 10, "actual": actual}
    )


def probabilities(agent, stated, month=MONTH):
    """200 events given `stated`, of which 70% happen, and 200 given its opposite, of which 30% do."""
    return pd.DataFrame(
        {
            "agent": agent,
            "event": [f"{month} event {number}" for number in range(400)],
            "period": pd.date_range(month, periods=400, freq="h", tz="UTC"),
            "probability": np.repeat([stated, 1 - stated], 200),
            # Spread over the days, since surprises that come in one run count as one cause.
            "outcome": np.concatenate([np.arange(200) % 10 < 7, np.arange(200) % 10 >= 7]).astype(int),
        }
    )


def _sources(parts):
    frames = {}
    for column, sources in (
        ("low", ["forecast_bands", "realised_demand"]),
        ("probability", ["forecast_probabilities", "realised_outcomes"]),
    ):
        if chosen := [part for part in parts if column in part]:
            frames |= dict.fromkeys(sources, pd.concat(chosen, ignore_index=True))
    return frames


def score(*parts, timezone="UTC", **rules):
    return score_sources(_sources(parts), timezone, Rules(**rules))


def review(*parts, month=MONTH, timezone="UTC", **rules):
    tables = score(*parts, timezone=timezone, **rules)
    return review_month(month, tables, Rules(**rules), Settings(timezone=timezone))


def report(*parts, **options):
    return render_report(review(*parts, **options))


def stored(*parts, months=(MONTH_BEFORE, MONTH), **rules):
    """The default store of the current folder, with the months published."""
    store, tables = (
        ResultsStore(Settings()),
        score_months(_sources(parts), "UTC", Rules(**rules)),
    )
    for month in months:
        own = {name: tables[name][tables[name]["month"] == month] for name in MONTH_TABLES}
        store.publish(month, own, month, Rules(**rules))
    return store


def section(page, name):
    """The markup of the section with this id."""
    return re.search(rf'<section[^>]* id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())
