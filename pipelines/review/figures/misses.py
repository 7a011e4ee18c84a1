"""A closer look at a level that is off: where and when it missed, and by how much."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import pandas as pd

from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Level, Slice
from pipelines.review.figures.status import Status
from pipelines.review.figures.tables import Read, level_key, rows_by_level
from scoring.bands.stakes import add_stakes, worst_first
from scoring.formulas.surge import find_surge
from scoring.schema.columns import SCOPE
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope

# After so many ordinary days, a surge of misses is taken to be over.
_CALM_DAYS = 7


def rank_series(series: pd.DataFrame, owners: Owners) -> pd.DataFrame:
    """Sort series' rows of `slices`, worst first. Where a shortfall has a price, money is at stake."""
    prices = pd.Series(owners.of_series("shortfall_cost", series["slice"].tolist()), series.index, float)
    staked = add_stakes(series.assign(series=series["slice"]))
    staked["at_stake"] *= prices.fillna(prices.median() if prices.count() else 1)
    return worst_first(staked).drop(columns="excess_misses")


class Surge(NamedTuple):
    """Days as YYYY-MM-DD. Without a `last_day`, it may be going on."""

    first_day: str
    last_day: str | None


class Misses:
    """Finds a level's rows in the month's large tables, which are indexed only once any are asked for."""

    def __init__(self, read: Read, rules: Rules, timezone: str) -> None:
        self._rules, self._timezone = rules, timezone
        self._index = cache(lambda name: rows_by_level(read(name)))
        # Text columns are the slowest to pick rows from.
        self._values = cache(lambda name: read(name).drop(columns=["month", *SCOPE, "agent"]))

    def errors(self, scope: Scope, level: Level, series: Sequence[Slice]) -> pd.DataFrame:
        """The `errors` of its scored bands that have a width. With `series`, of those alone."""
        rows = self._rows("errors", Scope(scope.lead), level)
        is_scored = (rows["lead_range"] == 0) | (self._rules.forecasts == "all")
        is_named = rows["series"].isin([one.slice for one in series]) | (not series and not scope.group)
        return rows[is_scored & is_named & ~rows["zero_width"]]

    def surge(self, scope: Scope, level: Level, series: Sequence[Slice]) -> Surge | None:
        """The misses that began within the month. A few `series` would be lost among all, so use a trace."""
        if level.status is Status.UNDERCONFIDENT and not series:
            return None
        traces = self._rows("traces", scope, level) if series else None
        if traces is not None and len(trace := traces[traces["series"] == series[0].slice]):
            is_missed = (trace["actual"] > trace["high"]) | (trace["actual"] < trace["low"])
            missed = is_missed.groupby(trace["period"].dt.tz_convert(self._timezone).dt.day).mean()
        else:
            days = self._rows("days", scope, level).set_index("day").sort_index()
            missed = (days["under_provisioned"] + days["over_provisioned"]) / days["periods"]
        if not (run := find_surge(missed.to_numpy(float))) or run.start == 0:
            return None
        first, last = (f"{level.month}-{day:02}" for day in missed.index[[run[0], run[-1]]])
        return Surge(first, last if len(missed) - run.stop >= _CALM_DAYS else None)

    def _rows(self, name: str, scope: Scope, level: Level) -> pd.DataFrame:
        return self._values(name).take(self._index(name).get(level_key(scope, level), []))
