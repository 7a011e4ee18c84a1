"""Demand that is frozen below its bands is a dead meter, and an overconfidence that it explains is a warning.

Frozen above them, it may be a full system, and is judged like any other.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

from scoring.schema.columns import PROMISE, SCOPE

# Some series explain a scorecard's verdict when they have this share of its excess misses.
EXPLAINED_SHARE = 2 / 3


def misses_mostly_below(series: Any) -> Any:
    """Of one row of `slices`, or of each."""
    return 2 * series.under_provisioned < series.periods - series.covered


def excuse_trends(
    trends: pd.DataFrame, gaps: pd.DataFrame, read: Callable[[str], pd.DataFrame]
) -> pd.DataFrame:
    """`trends` with the severity that alerts get. `read` gives a table of the same months."""
    if not (gaps["kind"] == "frozen").any():
        return trends
    keys = ["month", *SCOPE, *PROMISE]
    cards = trends[keys].merge(read("scorecards"), "left", keys)
    is_excused = explained_by_dead_meters(cards, read("slices"), gaps, keys).to_numpy()
    severity = trends["severity"]
    return trends.assign(severity=severity.mask(severity.notna() & is_excused, "warning"))


def explained_by_dead_meters(
    cards: pd.DataFrame, slices: pd.DataFrame, gaps: pd.DataFrame, keys: list[str]
) -> pd.Series:
    """For each scorecard. `keys` say which slices are its own; without `month`, it is of several months."""
    frozen = gaps.loc[gaps["kind"] == "frozen", ["month", "agent", "series"]].drop_duplicates()
    dead = slices[slices["dimension"] == "series"].merge(frozen.rename(columns={"series": "slice"}))
    dead = dead[misses_mostly_below(dead)]
    sums = (
        dead.assign(theirs=_excess_misses(dead)).groupby(keys, dropna=False, as_index=False)["theirs"].sum()
    )
    theirs = cards[keys].astype(sums.dtypes[keys]).merge(sums, "left")["theirs"].set_axis(cards.index)
    return theirs >= EXPLAINED_SHARE * _excess_misses(cards)


def _excess_misses(rows: pd.DataFrame) -> pd.Series:
    return (rows["periods"] * rows["target_pct"] / 100 - rows["covered"]).astype(float)
