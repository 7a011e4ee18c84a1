"""What scoring takes for a fault, going by one month's rows, and a gap shows to be something else."""

from collections.abc import Sequence

import pandas as pd

from pipelines.review.agent import AgentReview
from pipelines.review.gaps import Gap
from scoring.schema.columns import SCOPED
from scoring.schema.tables import Tables

# Steps that differ by less than this share are the same, as days are when the clocks change.
_SAME_STEP = 0.25


def excuse_dead_meters(agent: AgentReview) -> None:
    """Demand stuck below its bands is a dead meter. Stuck above them, it may be a full system."""
    if not (frozen := {gap.series for gap in agent.gaps if gap.kind == "frozen"}):
        return
    for there in agent.scopes:
        for level in there.levels:
            dead = [
                one
                for one in there.series_at(level)
                if one.slice in frozen and 2 * one.under_provisioned < one.periods - one.covered
            ]
            for one in dead:
                one.clear_failure = False
            if level.severity and level.is_explained_by(dead):
                level.severity, level.is_due_to_frozen_demand = "warning", True


def without_false_mismatches(
    tables: Tables, month: str, gaps: Sequence[Gap], presence: pd.DataFrame
) -> Tables:
    """The tables without `period_length` where its only ground is a series that stopped after one band.

    By itself, one band on the 1st looks like a whole month's.
    """
    if not (agents := _with_only_lone_bands_amiss(gaps, presence)):
        return tables

    def is_theirs(rows: pd.DataFrame) -> pd.Series:
        return rows["agent"].isin(agents) & (rows["month"] == month)

    mended = {}
    for name in tables.keys() & {"scorecards", SCOPED + "scorecards"}:
        cards = tables[name]
        others = cards["findings"].str.replace("^period_length,?|,period_length", "", regex=True)
        mended[name] = cards.assign(
            findings=cards["findings"].mask(is_theirs(cards), others.where(others != ""))
        )
    if (rows := tables.get("rows")) is not None:
        is_false = is_theirs(rows) & (rows["cause"] == "period_length")
        mended["rows"] = rows.assign(cause=rows["cause"].mask(is_false), note=rows["note"].mask(is_false))
    return tables | mended


def _with_only_lone_bands_amiss(gaps: Sequence[Gap], presence: pd.DataFrame) -> set[str]:
    """The agents with a series that stopped after one band, and none with another step than its demand."""
    stopped = {(gap.agent, gap.series) for gap in gaps if gap.kind in ("no_bands", "no_rows")}
    if not stopped:
        return set()
    bands, demand = (presence[presence["feed"] == feed] for feed in ("bands", "demand"))
    lone = bands[bands["periods"] == 1]
    steps = bands.merge(demand, on="series", suffixes=("", "_of_demand"))
    differ = (steps["step_hours"] / steps["step_hours_of_demand"] - 1).abs() > _SAME_STEP
    agents = {agent for agent, _ in stopped.intersection(zip(lone["agent"], lone["series"], strict=True))}
    return agents - set(steps["agent"][differ])
