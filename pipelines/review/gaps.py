"""Rows of the `gaps` table, and what they say in words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from pipelines.common.wording import short_names, which_series
from pipelines.review.results import typed
from pipelines.review.series import Owners

_WHAT = {
    "no_bands": "No bands",
    "few_bands": "Under half the usual bands",
    "no_demand": "No demand",
    "few_demand": "Under half the usual demand",
    "no_rows": "Neither bands nor demand",
    "frozen": "Demand stood at one value",
    "unscored": "No band could be scored",
    "excluded": "Under an exclusion",
}
# Up to this share of an agent's series, and of those that it forecasts for a team, may have been retired.
RETIRED_SHARE = 0.2
_MAY_BE_RETIRED = ("no_bands", "few_bands", "no_rows", "unscored")
_MOST_SENTENCES = 4
_MOST_NAMES = 5


@dataclass
class Gap:
    """Its times are in the configured zone.

    Attributes:
        until: None if the series has not come back.
        is_ordinary: It is shown and raises nothing, as when a few series are retired.
        periods: How many of the series' periods had both a band and demand, at most.
    """

    agent: str
    series: str
    kind: str
    since: datetime
    until: datetime | None
    is_ordinary: bool = False
    periods: int | None = None

    @property
    def is_stop(self) -> bool:
        """The agent is at fault."""
        return self.kind in ("no_bands", "few_bands") and not self.is_ordinary

    @property
    def is_data_fault(self) -> bool:
        return not (self.is_stop or self.is_ordinary)

    @property
    def what(self) -> str:
        """Such as `No demand since 2026-11-17`."""
        span = (
            f"from {self.since:%Y-%m-%d} to {self.until:%Y-%m-%d}"
            if self.until
            else f"since {self.since:%Y-%m-%d}"
        )
        is_retired = self.is_ordinary and self.kind in ("no_bands", "no_rows") and not self.until
        return f"{'No longer forecast' if is_retired else _WHAT[self.kind]} {span}"


def read_gaps(gaps: pd.DataFrame, presence: pd.DataFrame, owners: Owners, timezone: str) -> list[Gap]:
    """From a month's `gaps`, and its `presence` of bands."""
    if gaps.empty:
        return []
    presence = presence[presence["agent"].isin(gaps["agent"])]
    feeds = gaps.merge(
        presence[["agent", "series"]].assign(periods=paired_periods(presence)), "outer", ["agent", "series"]
    )
    lost = feeds["kind"].isin(_MAY_BE_RETIRED)
    is_many = lost.groupby(feeds["agent"]).transform("mean") > RETIRED_SHARE
    for team in owners.teams(feeds["series"]):
        is_many |= lost.groupby([feeds["agent"], team]).transform("mean") > RETIRED_SHARE
    feeds["is_ordinary"] = (lost & ~is_many) | (feeds["kind"] == "excluded")
    local = {
        name: pd.to_datetime(feeds[name], utc=True).dt.tz_convert(timezone) for name in ("since", "until")
    }
    return typed(Gap, feeds.assign(**local)[feeds["kind"].notna()])


def paired_periods(presence: pd.DataFrame) -> pd.Series:
    return presence[["periods", "demand_periods"]].min(axis=1).astype("Int64")


def gap_sentences(gaps: Iterable[Gap], with_agents: bool = False) -> list[str]:
    """Gaps that are alike share a sentence. The widest come first."""
    alike = defaultdict(list)
    for gap in gaps:
        alike[gap.what].append(gap)
    sentences = []
    for what, same in sorted(alike.items(), key=lambda pair: -len(pair[1]))[:_MOST_SENTENCES]:
        series = short_names(sorted(gap.series for gap in same), _MOST_NAMES)
        agents = short_names(sorted(gap.agent for gap in same), _MOST_NAMES)
        sentences.append(f"{what} for {series}{f', forecast by {agents}' if with_agents else ''}.")
    return sentences + (["There are other gaps too."] if len(alike) > _MOST_SENTENCES else [])


def earliest_gap(gaps: Sequence[Gap]) -> str:
    """For a summary, such as `no bands since 2026-11-17 for 4 series`."""
    first, series = min(gaps, key=lambda gap: gap.since), {gap.series for gap in gaps}
    return f"{first.what.lower()} for {which_series(series)}"
