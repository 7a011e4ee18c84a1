"""What pairing hands to the tally: the scored bands as sorted arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scoring.arrays.codes import Coded, Flags, Floats, Ints, combine, compact
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.formulas.verdict import covers
from scoring.schema.levels import is_upper_bound


@dataclass(frozen=True)
class ScoredBands:
    """The scored bands, each with its actual, sorted by level, agent, series, period and issue.

    The rows of one level, agent and series are one of the `sequences`. The fields from `level` to `pool`
    hold a value per sequence, and the rest one per row. They may be views, and are only for reading.
    """

    sequences: Segments
    level: Coded  # its values have a row (target_pct, below_pct) per level
    agent: Coded
    series: Coded
    timeline: Ints  # see `BandPeriods`
    quantity: Coded  # this, `pool` and `demand`: see `Actuals`
    pool: Ints
    period: Coded
    start: Coded
    issue: Coded
    low: Floats  # −inf for an upper bound
    high: Floats
    point: Floats
    actual: Floats
    demand: Columns
    at_capacity: Flags  # the actual means "at least this much"

    @cached_property
    def covered(self) -> Flags:
        """Demand that was capped below `high` may have been inside the band, and counts so."""
        inside, capped = covers(self.low, self.high, self.actual), self.at_capacity
        return np.where(capped, self.actual < self.high, inside) if capped.any() else inside

    @cached_property
    def under_provisioned(self) -> Flags:
        """Demand that was capped at `high` would have passed it."""
        return (self.actual > self.high) | (self.at_capacity & ~self.covered)

    @property
    def superseded(self) -> Flags:
        """The rows that a later issue for the same period follows."""
        followed = np.append(self.period.codes[:-1] == self.period.codes[1:], False)[: self.sequences.rows]
        followed[self.sequences.starts[1:] - 1] = False
        return followed

    @property
    def target_pct(self) -> Floats:
        return self.level.values[self.level.codes, 0]

    @property
    def below_pct(self) -> Floats:
        return self.level.values[self.level.codes, 1]

    @property
    def is_upper_bound(self) -> Flags:
        return is_upper_bound(self.target_pct, self.below_pct)

    @cached_property
    def levels(self) -> list[tuple[slice, Any, Any]]:
        """Each level's rows, with its `target_pct` and `below_pct`."""
        firsts = Segments.of(self.level.codes).starts
        rows = Segments(self.sequences.starts[firsts], self.sequences.rows).slices()
        return list(zip(rows, self.target_pct[firsts], self.below_pct[firsts], strict=True))

    @cached_property
    def sequence_keys(self) -> Columns:
        """Each sequence's level and series, and the number of its agent."""
        agent = self.agent.codes.astype(np.int32)
        series = self.series.values.to_numpy(object)[self.series.codes]
        return Columns(agent=agent, target_pct=self.target_pct, below_pct=self.below_pct, series=series)

    @cached_property
    def subject(self) -> Coded:
        """Per sequence, its series and quantity. Only agents that agree on both forecast the same thing."""
        return compact(combine(self.series, self.quantity))

    def per_row(self, per_sequence: Coded) -> Coded:
        return Coded(self.sequences.repeat(per_sequence.codes), per_sequence.values)
