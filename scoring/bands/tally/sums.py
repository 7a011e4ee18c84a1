"""The sums that are taken of a batch. Each is a function and a line in `SUMS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints, Key, row_numbers
from scoring.bands.optional import Warn, leave_out_on_error
from scoring.bands.tally import Tally
from scoring.bands.tally.errors import error_sketches
from scoring.bands.tally.forecasts import Forecasts, crossing_bands, group_forecasts
from scoring.bands.tally.hits import HIT_KEYS, at_peak, count_days, count_hits
from scoring.bands.tally.leads import code_leads, count_leads
from scoring.bands.tally.series import series_sums
from scoring.bands.tally.shared_misses import shared_misses
from scoring.bands.tally.skill import SkillSums, skill_sums
from scoring.bands.tally.traces import trace_rows
from scoring.pairing.scored import ScoredBands
from scoring.schema.columns import AGENT_LEVEL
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
    agent_levels: pd.DataFrame
    boards: Ints
    timezone: str
    rules: Rules

    @cached_property
    def forecasts(self) -> Forecasts:
        return group_forecasts(self.bands, self.rules)

    @cached_property
    def sequence_levels(self) -> Ints:
        """Each sequence's `agent_level`."""
        return row_numbers(self.agent_levels, self.bands.sequence_keys[AGENT_LEVEL])

    @cached_property
    def series(self) -> pd.DataFrame:
        sums = series_sums(self.bands, crossing_bands(self.bands, self.forecasts))
        return sums.assign(agent_level=self.sequence_levels)

    @cached_property
    def agent_level(self) -> Key:
        """Each scored row's."""
        return Key(self.bands.sequences.repeat(self.sequence_levels), len(self.agent_levels))

    @cached_property
    def skill(self) -> SkillSums:
        return skill_sums(self.bands, self.forecasts, self.boards)


class Sum(NamedTuple):
    """A frame of the tally. A scope finds its rows by their `agent` or `agent_level`, so it needs one.

    Attributes:
        keys: Batches' rows that agree on these columns are added up. Without keys they are only stacked.
        by_group: Whether groups need it, or only leads.
        optional: No verdict needs it.
    """

    compute: Callable[[ScoredBatch], pd.DataFrame]
    keys: Sequence[str] = ()
    by_group: bool = True
    optional: bool = False


def _count_hits(batch: ScoredBatch) -> pd.DataFrame:
    return count_hits(batch.bands, batch.agent_level, batch.forecasts.lead, peak=at_peak(batch.bands))


def _count_superseded(batch: ScoredBatch) -> pd.DataFrame:
    """Like the hits, of the bands that a later issue replaced."""
    bands = batch.every_issue
    if bands is batch.bands:
        return pd.DataFrame(columns=[*HIT_KEYS, "periods", "covered"], dtype=np.int32)
    numbers = bands.sequences.repeat(row_numbers(batch.agent_levels, bands.sequence_keys[AGENT_LEVEL]))
    agent_level, lead = Key(numbers, len(batch.agent_levels)), code_leads(bands.start, bands.issue)
    hits = count_hits(bands, agent_level, lead, old=bands.superseded)
    return (
        hits[HIT_KEYS].assign(periods=hits["old_periods"], covered=hits["old_covered"]).query("periods > 0")
    )


# The largest come last, so that they are not held while the others are worked out.
SUMS = {
    "counts": Sum(lambda batch: batch.counts),
    "shared_misses": Sum(
        lambda batch: shared_misses(batch.bands, batch.sequence_levels, batch.timezone), optional=True
    ),
    "own": Sum(lambda batch: batch.skill.own, ["agent"], optional=True),
    "pairwise": Sum(lambda batch: batch.skill.pairwise, ["agent", "rival"], optional=True),
    "answers": Sum(lambda batch: batch.skill.answers, optional=True),
    "questions": Sum(lambda batch: batch.skill.questions, ["agent", "rival", "quantity"], optional=True),
    "losses": Sum(lambda batch: batch.skill.losses, ["agent", "day"], optional=True),
    "errors": Sum(lambda batch: error_sketches(batch.every_issue), by_group=False, optional=True),
    "series": Sum(lambda batch: batch.series),
    "days": Sum(
        lambda batch: count_days(batch.bands, batch.agent_level, batch.timezone), ["agent_level", "day"]
    ),
    "leads": Sum(
        lambda batch: count_leads(batch.agent_level, batch.forecasts.lead), ["agent_level", "minutes"]
    ),
    "superseded": Sum(_count_superseded, HIT_KEYS, optional=True),
    "hits": Sum(_count_hits, HIT_KEYS),
    "traces": Sum(lambda batch: trace_rows(batch.bands, batch.series), optional=True),
}


def take_sums(batch: ScoredBatch, warn: Warn | None) -> Tally:
    """Each of the `SUMS`. With `warn`, an optional one that fails is left out."""
    tally: Tally = {}
    for name, each in SUMS.items():
        with leave_out_on_error(name, warn if each.optional else None):
            tally[name] = each.compute(batch)
    return tally
