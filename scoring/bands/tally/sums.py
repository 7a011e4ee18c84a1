"""Boils a batch of whole series down to sums that can be added to those of other batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import pandas as pd

from scoring.arrays.codes import (
    Ints,
    Key,
    row_numbers,
)
from scoring.bands.leaderboard import SkillSums, skill_sums
from scoring.bands.optional import Warn, make_optional
from scoring.bands.slices import at_peak
from scoring.bands.tally import Tally
from scoring.bands.tally.cells import cell_sums
from scoring.bands.tally.days import day_sums
from scoring.bands.tally.errors import error_sketches
from scoring.bands.tally.forecasts import Forecasts, crossing_bands, group_forecasts
from scoring.bands.tally.hits import HIT_KEYS, count_hits, no_hits
from scoring.bands.tally.leads import code_leads, count_leads
from scoring.bands.tally.traces import trace_rows
from scoring.bands.widening import count_factors
from scoring.pairing.bands import BandsWithActuals, ScoredBands
from scoring.pairing.reasons import SUPERSEDED
from scoring.schema.columns import PROMISE
from scoring.schema.rules import Rules


@dataclass(frozen=True)
class ScoredBatch:
    """One batch's scored rows, with what several sums need. `counts` has all rows, by agent and reason.

    Attributes:
        every_issue: `pairs` with the superseded bands. Not with the `leads` setting, which scores those.
        boards: For each of `pairs.agent.values`, its leaderboard, if there are several.
    """

    pairs: ScoredBands
    counts: pd.DataFrame
    every_issue: ScoredBands
    promises: pd.DataFrame
    timezone: str
    rules: Rules
    boards: Ints | None = None

    @classmethod
    def of(cls, pairing: BandsWithActuals, rules: Rules) -> "ScoredBatch":
        """At the rules' `min_lead`. It does not keep `pairing`, which is as large again, in memory."""
        pairs, counts = pairing.at(rules)
        has_others = not rules.leads and (counts["reason"] == SUPERSEDED).any()
        every_issue = pairing.every_issue(rules) if has_others else pairs
        return cls(pairs, counts, every_issue, pairing.promises, pairing.timezone, rules)

    @cached_property
    def forecasts(self) -> Forecasts:
        return group_forecasts(self.pairs, self.rules)

    @cached_property
    def cells(self) -> pd.DataFrame:
        cells = cell_sums(self.pairs, crossing_bands(self.pairs, self.forecasts))
        return cells.assign(promise=row_numbers(self.promises, cells[PROMISE]))

    @cached_property
    def promise(self) -> Key:
        """Each scored row's."""
        return Key(self.pairs.cells.repeat(self.cells["promise"].to_numpy()), len(self.promises))

    @cached_property
    def skill(self) -> SkillSums:
        return skill_sums(self.pairs, self.forecasts, self.boards)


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
    parts = {"": None, "peak_": at_peak(batch.pairs)}
    return count_hits(batch.pairs, batch.promise, batch.forecasts.lead, parts)


def _count_superseded(batch: ScoredBatch) -> pd.DataFrame:
    """Like the hits, of the bands that a later issue replaced."""
    pairs = batch.every_issue
    if pairs is batch.pairs:
        return no_hits()
    levels = {"target_pct": pairs.target_pct, "below_pct": pairs.below_pct}
    of_cell = row_numbers(
        batch.promises, pd.DataFrame({"agent": pairs.agent.values[pairs.agent.codes], **levels})
    )
    promise = Key(pairs.cells.repeat(of_cell), len(batch.promises))
    hits = count_hits(pairs, promise, code_leads(pairs.period, pairs.issue), {"": pairs.superseded})
    return hits[hits["periods"] > 0]


# The largest come last, so that they are not held while the others are worked out.
SUMS = {
    "counts": Sum(lambda batch: batch.counts),
    "unforecast": Sum(lambda batch: pd.DataFrame({"series": batch.pairs.unforecast}, dtype="str")),
    "own": Sum(lambda batch: batch.skill.own, ["agent"], optional=True),
    "pairwise": Sum(lambda batch: batch.skill.pairwise, ["agent", "rival"], optional=True),
    "answers": Sum(lambda batch: batch.skill.answers, optional=True),
    "tasks": Sum(lambda batch: batch.skill.tasks, ["agent"], optional=True),
    "losses": Sum(lambda batch: batch.skill.daily, ["agent", "day"], optional=True),
    "errors": Sum(lambda batch: error_sketches(batch.every_issue), by_group=False, optional=True),
    "cells": Sum(lambda batch: batch.cells),
    "days": Sum(lambda batch: day_sums(batch.pairs, batch.promise, batch.timezone), ["promise", "day"]),
    "leads": Sum(lambda batch: count_leads(batch.promise, batch.forecasts.lead), ["promise", "minutes"]),
    "spread": Sum(lambda batch: count_factors(batch.pairs, batch.promise), ["promise", "bin"]),
    "superseded": Sum(_count_superseded, HIT_KEYS, optional=True),
    "hits": Sum(_count_hits, HIT_KEYS),
    "traces": Sum(lambda batch: trace_rows(batch.pairs, batch.cells), optional=True),
}


def tally_pairs(batch: ScoredBatch, warn: Warn | None = None) -> Tally:
    """Each of the `SUMS`. With `warn`, an optional one that fails is left out."""
    tally = {"promises": batch.promises.reset_index(drop=True)}
    for name, each in SUMS.items():
        tally |= make_sum(name, partial(each.compute, batch), warn)
    return tally


def make_sum(name: str, make: Callable[[], pd.DataFrame], warn: Warn | None) -> Tally:
    """A tally of that one frame. With `warn`, it is empty if an optional sum fails."""
    return make_optional({name: make}, warn if name in SUMS and SUMS[name].optional else None)
