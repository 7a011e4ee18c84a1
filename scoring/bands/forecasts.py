"""A forecast is one agent's bands, at all its levels, for one series and period."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scoring.arrays.codes import Coded, Flags, Floats, Ints, combine, compact
from scoring.arrays.segments import Segments
from scoring.bands.pairing import Pairs
from scoring.schema.rules import Rules


@dataclass(frozen=True)
class Forecasts:
    """Which forecast each scored row is part of.

    Attributes:
        task: Per row, what was forecast: a series and period, and with `forecasts = "all"` an issue time.
        forecast: Per row, an agent's answer to that. Its values are agent × number of tasks + task.
    """

    task: Coded
    forecast: Coded

    @property
    def agent_and_task(self) -> tuple[Ints, Ints]:
        """The two codes of each forecast."""
        return np.divmod(self.forecast.values, max(len(self.task.values), 1))


def group_forecasts(pairs: Pairs, rules: Rules) -> Forecasts:
    issue = [pairs.issue] if rules.forecasts == "all" else []
    task = compact(combine(pairs.per_row(pairs.series), pairs.period, *issue))
    return Forecasts(task, compact(combine(pairs.per_row(pairs.agent), task)))


def crossing_bands(pairs: Pairs, forecasts: Forecasts) -> Flags:
    """Rows that are not nested: another level of the forecast has a bound on the wrong side of theirs."""
    crossing = np.zeros(pairs.cells.rows, dtype=bool)
    levels = Segments.of(pairs.level.codes)
    if len(levels) < 2:
        return crossing
    edges = np.append(pairs.cells.starts[levels.starts], pairs.cells.rows)
    rows = [slice(start, end) for start, end in pairwise(edges)]
    target, below = pairs.target_pct[levels.starts], pairs.below_pct[levels.starts]
    for bound, quantiles in ((pairs.low, below), (pairs.high, np.round(below + target, 9))):
        under = _under_a_lower_quantile(bound, quantiles, rows, forecasts.forecast)
        if under.any():
            crossing |= under | _under_a_lower_quantile(-bound, -quantiles, rows, forecasts.forecast)
    return crossing


def _under_a_lower_quantile(bound: Floats, quantiles: Floats, rows: list[slice], forecast: Coded) -> Flags:
    """`rows` and `quantiles` have an entry per level."""
    under = np.zeros(len(bound), dtype=bool)
    highest = np.full(len(forecast.values), -np.inf)
    for quantile in np.unique(quantiles):
        peers = [rows[level] for level in np.flatnonzero(quantiles == quantile)]
        for level in peers:
            under[level] = bound[level] < highest[forecast.codes[level]]
        for level in peers:
            np.maximum.at(highest, forecast.codes[level], bound[level])
    return under
