"""The sums that are taken of a batch. Each is a function and a line in `SUMS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import pandas as pd

from scoring.arrays.codes import Ints, Key, row_numbers
from scoring.bands.optional import Warn, make_optional
from scoring.bands.tally import Tally
from scoring.bands.tally.cells import cell_sums
from scoring.bands.tally.days import day_sums
from scoring.bands.tally.errors import error_sketches
from scoring.bands.tally.forecasts import Forecasts, crossing_bands, group_forecasts
from scoring.bands.tally.hits import HIT_KEYS, at_peak, count_hits, no_hits
from scoring.bands.tally.leads import code_leads, count_leads
from scoring.bands.tally.skill import SkillSums, skill_sums
from scoring.bands.tally.traces import trace_rows
from scoring.pairing.scored import ScoredBands
from scoring.schema.columns import PROMISE
from scoring.schema.rules import Rules


@dataclass(frozen=True)
class ScoredBatch:
    """One batch's rows at one lead, with what several sums need.

    Attributes:
        counts: All rows, by agent and reason.
        every_issue: See `BandsWithActuals.every_issue`.
        boards: The number of each agent's leaderboard.
    """

    bands: ScoredBands
    counts: pd.DataFrame
    every_issue: ScoredBands
    promises: pd.DataFrame
    boards: Ints
    timezone: str
    rules: Rules

    @cached_property
    def forecasts(self) -> Forecasts:
        return group_forecasts(self.bands, self.rules)

    @cached_property
    def cells(self) -> pd.DataFrame:
        cells = cell_sums(self.bands, crossing_bands(self.bands, self.forecasts))
        return cells.assign(promise=row_numbers(self.promises, cells[PROMISE]))

    @cached_property
    def promise(self) -> Key:
        """Each scored row's."""
        return Key(self.bands.cells.repeat(self.cells["promise"].to_numpy()), len(self.promises))

    @cached_property
    def skill(self) -> SkillSums:
        return skill_sums(self.bands, self.forecasts, self.boards)


class Sum(NamedTuple):
    """A frame of the tally. It needs an `agent` or a `promise` column, by which a scope finds its rows.

    Attributes:
        keys: Batches' rows that agree on these columns are added up. Without keys they are only stacked.
        by_group: Whether groups need it, or only leads.
        optional: No verdict needs it.
    """

    compute: Callable[[ScoredBatch], pd.DataFrame]
    keys: list[str] | None = None
    by_group: bool = True
    optional: bool = False


def _count_hits(batch: ScoredBatch) -> pd.DataFrame:
    parts = {"": None, "peak_": at_peak(batch.bands)}
    return count_hits(batch.bands, batch.promise, batch.forecasts.lead, parts)


def _count_superseded(batch: ScoredBatch) -> pd.DataFrame:
    """Like the hits, of the bands that a later issue replaced."""
    bands = batch.every_issue
    if bands is batch.bands:
        return no_hits()
    of_cell = row_numbers(batch.promises, bands.cell_keys[PROMISE])
    promise = Key(bands.cells.repeat(of_cell), len(batch.promises))
    hits = count_hits(bands, promise, code_leads(bands.period, bands.issue), {"": bands.superseded})
    return hits[hits["periods"] > 0]


# The largest come last, so that they are not held while the others are worked out.
SUMS = {
    "counts": Sum(lambda batch: batch.counts),
    "own": Sum(lambda batch: batch.skill.own, ["agent"], optional=True),
    "pairwise": Sum(lambda batch: batch.skill.pairwise, ["agent", "rival"], optional=True),
    "answers": Sum(lambda batch: batch.skill.answers, optional=True),
    "questions": Sum(lambda batch: batch.skill.questions, ["agent"], optional=True),
    "losses": Sum(lambda batch: batch.skill.losses, ["agent", "day"], optional=True),
    "errors": Sum(lambda batch: error_sketches(batch.every_issue), by_group=False, optional=True),
    "cells": Sum(lambda batch: batch.cells),
    "days": Sum(lambda batch: day_sums(batch.bands, batch.promise, batch.timezone), ["promise", "day"]),
    "leads": Sum(lambda batch: count_leads(batch.promise, batch.forecasts.lead), ["promise", "minutes"]),
    "superseded": Sum(_count_superseded, HIT_KEYS, optional=True),
    "hits": Sum(_count_hits, HIT_KEYS),
    "traces": Sum(lambda batch: trace_rows(batch.bands, batch.cells), optional=True),
}


def take_sums(batch: ScoredBatch, warn: Warn | None) -> Tally:
    """Each of the `SUMS`. With `warn`, an optional one that fails is left out."""
    tally: Tally = {}
    for name, each in SUMS.items():
        tally |= make_sum(name, partial(each.compute, batch), warn)
    return tally


def make_sum(name: str, make: Callable[[], pd.DataFrame], warn: Warn | None) -> Tally:
    """A tally of that one frame. With `warn`, it is empty if an optional sum fails."""
    return make_optional({name: make}, warn if name in SUMS and SUMS[name].optional else None)
