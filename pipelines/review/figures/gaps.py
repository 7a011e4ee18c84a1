"""Rows of the `gaps` table, and what they say in words."""

from collections.abc import Iterable, Sequence

import pandas as pd

from pipelines.common.wording import short_names, which_series
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Row, typed
from pipelines.review.figures.tables import grouped
from scoring.schema.scope import MAIN, UNLABELLED, Scope
from scoring.schema.tables import conform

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
_MOST_SENTENCES, _MOST_NAMES = 4, 5


class Gap(Row):
    """A row of `judged_gaps`, with times in the configured zone. Without `until`, it is still going on."""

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
        since = f"{self.since:%Y-%m-%d}"
        span = f"from {since} to {self.until:%Y-%m-%d}" if self.until else f"since {since}"
        is_retired = self.is_ordinary and self.kind in ("no_bands", "no_rows") and not self.until
        return f"{'No longer forecast' if is_retired else _WHAT[self.kind]} {span}"


def judge_gaps(gaps: pd.DataFrame, presence: pd.DataFrame, owners: Owners) -> pd.DataFrame:
    """Make `judged_gaps` from a month's `gaps`, and its `presence` of bands."""
    if gaps.empty:
        return conform("judged_gaps")
    presence = presence[presence["agent"].isin(gaps["agent"])]
    periods = presence[["agent", "series"]].assign(periods=paired_periods(presence))
    feeds = gaps.merge(periods, "outer", ["agent", "series"])
    lost = feeds["kind"].isin(_MAY_BE_RETIRED)
    is_many = lost.groupby(feeds["agent"]).transform("mean") > RETIRED_SHARE
    for team in owners.teams(feeds["series"]):
        is_many |= lost.groupby([feeds["agent"], team]).transform("mean") > RETIRED_SHARE
    feeds["is_ordinary"] = (lost & ~is_many) | (feeds["kind"] == "excluded")
    return conform("judged_gaps", feeds[feeds["kind"].notna()])


def typed_gaps(judged_gaps: pd.DataFrame, timezone: str) -> list[Gap]:
    local = {name: judged_gaps[name].dt.tz_convert(timezone) for name in ("since", "until")}
    return typed(Gap, judged_gaps.assign(**local))


def gaps_in(scope: Scope, gaps: list[Gap], owners: Owners) -> list[Gap]:
    """A gap holds at every lead, except that a series is found unscored in the main scope alone."""
    if label := scope.label:
        gaps = [gap for gap in gaps if owners.labels_of[gap.series].get(label, UNLABELLED) == scope.group]
    return [gap for gap in gaps if scope == MAIN or gap.kind != "unscored"]


def paired_periods(presence: pd.DataFrame) -> pd.Series:
    return presence[["periods", "demand_periods"]].min(axis=1).astype("Int64")


def gap_sentences(gaps: Iterable[Gap], with_agents: bool = False) -> list[str]:
    """Gaps that are alike share a sentence. The widest come first."""
    alike, sentences = sorted(grouped(gaps, lambda gap: gap.what).values(), key=len, reverse=True), []
    for same in alike[:_MOST_SENTENCES]:
        series = short_names(sorted(gap.series for gap in same), _MOST_NAMES)
        agents = short_names(sorted(gap.agent for gap in same), _MOST_NAMES)
        told, is_silence = f"{same[0].what} for {series}", same[0].kind in ("no_bands", "few_bands")
        named = f"From {agents}: {told}" if is_silence else f"{told}, forecast by {agents}"
        sentences.append(f"{named if with_agents else told}.")
    return sentences + (["There are other gaps too."] if len(alike) > _MOST_SENTENCES else [])


def earliest_gap(gaps: Sequence[Gap]) -> str:
    """For a summary, such as `no bands since 2026-11-17 for 4 series`."""
    first, series = min(gaps, key=lambda gap: gap.since), {gap.series for gap in gaps}
    return f"{first.what.lower()} for {which_series(series)}"
