"""Bands meet demand by series and period, and every band row is scored or counted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import (
    Coded,
    Flags,
    Floats,
    code_column,
    code_text,
    combine,
    compact,
    instants,
    numbers,
)
from scoring.arrays.segments import Segments
from scoring.formulas.verdict import covers
from scoring.rows.counts import count_rows
from scoring.rows.reasons import Candidates, assign_reasons, is_excluded, newest_actuals
from scoring.schema.levels import complete_levels
from scoring.schema.rules import Rules
from scoring.schema.tables import NO_AGENT


@dataclass(frozen=True)
class Pairs:
    """The scored bands, each with its actual, sorted by level, agent, series, period and issue.

    A *cell* is the rows of one level, agent and series. `level`, `agent` and `series` hold a code per
    cell, and the rest a value per row. `level.values` has a row (target_pct, below_pct) per level.
    """

    cells: Segments
    level: Coded
    agent: Coded
    series: Coded
    period: Coded
    issue: Coded
    low: Floats  # −inf for an upper bound
    high: Floats
    point: Floats
    actual: Floats
    # The month's actuals that count, sorted by series: columns `series` (a code) and `actual`.
    demand: pd.DataFrame

    @cached_property
    def covered(self) -> Flags:
        return covers(self.low, self.high, self.actual)

    @property
    def target_pct(self) -> Floats:
        return self.level.values[self.level.codes, 0]

    @property
    def below_pct(self) -> Floats:
        return self.level.values[self.level.codes, 1]

    @property
    def is_upper_bound(self) -> Flags:
        return _is_upper_bound(self.target_pct, self.below_pct)

    def per_row(self, per_cell: Coded) -> Coded:
        return Coded(self.cells.repeat(per_cell.codes), per_cell.values)


def _is_upper_bound(target_pct: Floats, below_pct: Floats) -> Flags:
    # At 100% nothing is promised below by default, and yet the band has two sides.
    return (below_pct == 0) & (target_pct < 100)


def pair_bands(
    bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules
) -> tuple[Pairs, pd.DataFrame, pd.DataFrame]:
    """The scored rows; all rows counted by agent and reason; and each agent's valid levels."""
    agent, series = code_text(bands["agent"], NO_AGENT), code_text(bands["series"])
    period, issue = code_column(bands["period"]), code_column(bands["issued_at"])
    level = _code_levels(bands)
    target, below = level.values.T
    valid_level = (target > 1) & (target <= 100) & (below >= 0) & (np.round(target + below, 9) <= 100)
    low, high, point = (numbers(bands[name]) for name in ("low", "high", "point"))
    if (below == 0).any():
        invalid_low = low > high
        unbounded = _is_upper_bound(target, below)[level.codes] | ((below == 0)[level.codes] & np.isnan(low))
        low = np.where(unbounded & ~invalid_low, -np.inf, low)
    actual, disputed, counted = _meet_demand(series, period, demand, timezone, rules)
    cell = combine(level, agent, series)
    rows = Candidates(
        subject=combine(cell, period),
        issue=issue,
        period=period,
        values=[low, high, point],
        excluded=is_excluded(series, period, timezone, rules),
        invalid=~(low <= high) | ~valid_level[level.codes] | (agent.codes == 0) | (series.codes == 0),
        disputed=disputed,
        actual=actual,
    )
    reasons, scored = assign_reasons(rows, rules)
    cells = Segments.of(cell.numbers[scored])
    first = scored[cells.starts]
    pairs = Pairs(
        cells=cells,
        level=level.take(first),
        agent=agent.take(first),
        series=series.take(first),
        period=period.take(scored),
        issue=issue.take(scored),
        low=low[scored],
        high=high[scored],
        point=point[scored],
        actual=actual[scored],
        demand=counted,
    )
    counts = count_rows(agent, reasons, rows, fractions=((target > 0) & (target <= 1))[level.codes])
    agents, levels = np.divmod(compact(combine(agent, level)).values, max(len(target), 1))
    promises = pd.DataFrame(
        {"agent": agent.values[agents], "target_pct": target[levels], "below_pct": below[levels]}
    )
    return pairs, counts, promises[valid_level[levels] & (agents > 0)]


def _code_levels(bands: pa.Table) -> Coded:
    target, below = code_column(bands["target_pct"]), code_column(bands["below_pct"])
    spelled = compact(combine(target, below))
    targets, belows = np.divmod(spelled.values, max(len(below.values), 1))
    completed = np.column_stack(complete_levels(target.values[targets], below.values[belows]))
    levels, level_of_spelling = np.unique(completed, axis=0, return_inverse=True)
    return Coded(level_of_spelling[spelled.codes], levels)


def _meet_demand(
    series: Coded, period: Coded, demand: pa.Table, timezone: str, rules: Rules
) -> tuple[Floats, Flags, pd.DataFrame]:
    """Each band's actual, whether that is disputed, and all the actuals that count for the bands' series."""
    named, timed = code_text(demand["series"]), code_column(demand["period"])
    codes = series.values.get_indexer(named.values)[named.codes]
    wanted = (codes > 0) & ~is_excluded(named, timed, timezone, rules)
    times = np.union1d(period.values, timed.values)
    width = max(len(times), 1)
    key = codes * width + np.searchsorted(times, timed.values)[timed.codes]
    newest = newest_actuals(
        key[wanted], instants(demand["recorded_at"])[wanted], numbers(demand["actual"])[wanted]
    )
    slot = compact(combine(series, Coded(np.searchsorted(times, period.values)[period.codes], times)))
    met = newest.index.get_indexer(slot.values)
    actual = np.append(newest["actual"], np.nan)[met][slot.codes]
    disputed = np.append(newest["disputed"], False)[met][slot.codes]
    counted = newest["actual"].dropna()
    return actual, disputed, pd.DataFrame({"series": counted.index // width, "actual": counted.to_numpy()})
