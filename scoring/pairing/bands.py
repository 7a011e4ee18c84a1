"""Bands meet demand by series and period, and every band row is scored or counted."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import (
    Coded,
    Flags,
    Floats,
    Ints,
    Key,
    code_column,
    code_text,
    combine,
    compact,
    numbers,
)
from scoring.arrays.segments import Segments
from scoring.formulas.verdict import covers, under_provisions
from scoring.pairing.actuals import find_actuals
from scoring.pairing.causes import Cause
from scoring.pairing.counts import count_rows
from scoring.pairing.diagnosis import why_no_actual
from scoring.pairing.reasons import NO_ACTUAL, Candidates, assign_reasons
from scoring.pairing.rhythms import calendar_leads, unequal_periods
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.columns import NO_AGENT
from scoring.schema.levels import complete_levels, is_upper_bound
from scoring.schema.rules import Rules


@dataclass(frozen=True)
class ScoredBands:
    """The scored bands, each with its actual, sorted by level, agent, series, period and issue.

    A *cell* is the rows of one level, agent and series. `level`, `agent` and `series` hold
    a value per cell, and the rest one per row. `level.values` has a row (target_pct, below_pct) per level.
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
    at_capacity: Flags  # the actual means "at least this much"
    unforecast: list[str]  # the series that have demand but no bands

    @cached_property
    def covered(self) -> Flags:
        """Demand that was capped below `high` may have been inside the band, and counts so."""
        inside = covers(self.low, self.high, self.actual)
        return (
            np.where(self.at_capacity, self.actual < self.high, inside) if self.at_capacity.any() else inside
        )

    @cached_property
    def under_provisioned(self) -> Flags:
        """Demand that was capped at `high` would have passed it."""
        return under_provisions(self.high, self.actual) | (self.at_capacity & ~self.covered)

    @property
    def superseded(self) -> Flags:
        """The rows that a later issue for the same period follows."""
        followed = np.append(self.period.codes[:-1] == self.period.codes[1:], False)[: self.cells.rows]
        followed[self.cells.starts[1:] - 1] = False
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
        first_cells = Segments.of(self.level.codes).starts
        rows = Segments(self.cells.starts[first_cells], self.cells.rows).slices()
        return list(zip(rows, self.target_pct[first_cells], self.below_pct[first_cells], strict=True))

    def per_row(self, per_cell: Coded) -> Coded:
        return Coded(self.cells.repeat(per_cell.codes), per_cell.values)


def pair_bands(
    bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules
) -> tuple[ScoredBands, pd.DataFrame, pd.DataFrame]:
    """The scored rows; all rows as `count_rows` counts them; and each agent's valid levels."""
    pairing = BandsWithActuals(bands, demand, timezone, rules)
    return *pairing.at(rules), pairing.promises


class BandsWithActuals:
    """A batch's bands with their actuals. All but the choice among issues is done once, for every lead."""

    def __init__(self, bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules) -> None:
        self.timezone = timezone
        agent, series = code_text(bands["agent"], NO_AGENT), code_text(bands["series"])
        period, issue = code_column(bands["period"]), code_column(bands["issued_at"])
        self.level = level = _code_levels(bands)
        target, below = level.values.T
        valid_level = (target > 1) & (target <= 100) & (below >= 0) & (np.round(target + below, 9) <= 100)
        low, high, point = (numbers(bands[name]) for name in ("low", "high", "point"))
        if (below == 0).any():
            invalid_low = low > high
            unbounded = is_upper_bound(target, below)[level.codes] | (
                (below == 0)[level.codes] & np.isnan(low)
            )
            low = np.where(unbounded & ~invalid_low, -np.inf, low)
        self.bounds = low, high, point
        self.slots, self.samples = slots, samples = (
            BandPeriods.of(series, agent, period),
            Demand.of(demand, series),
        )
        self.actuals = actuals = find_actuals(slots, samples, timezone, rules)
        self.unequal = unequal_periods(slots, samples, timezone, rules)
        if len(self.unequal):
            actuals.actual[slots.timelines.repeat(self._unequal_causes > 0)] = np.nan
        self.rows = Candidates(
            subject=combine(level, agent, series, period),
            issue=issue,
            period=period,
            values=[low, high, point],
            excluded=self._of_rows(actuals.excluded),
            invalid=~(low <= high)
            | ~valid_level.take(level.codes)
            | (agent.codes == 0)
            | (series.codes == 0),
            disputed=self._of_rows(actuals.disputed),
            actual=actuals.actual[slots.of_row],
            calendar=cache(partial(calendar_leads, slots, samples, period, issue, timezone, rules)),
        )
        self.causes = np.zeros(len(bands), np.int8)
        if len(bad := np.flatnonzero(self.rows.invalid & ~self.rows.excluded)):
            faults = {
                Cause.FRACTION: ((target > 0) & (target <= 1))[level.codes[bad]],
                Cause.BAD_LEVEL: ~valid_level[level.codes[bad]],
                Cause.UNNAMED: (agent.codes[bad] == 0) | (series.codes[bad] == 0),
                Cause.LOW_ABOVE_HIGH: low[bad] > high[bad],
            }
            self.causes[bad] = np.select(list(faults.values()), list(faults), Cause.EMPTY_BOUND)
        given = compact(combine(Key(slots.timeline_of_row, len(slots.timelines)), level)).values
        timelines, levels = np.divmod(given, max(len(target), 1))
        promised = compact(combine(slots.agent.take(timelines), Key(levels, len(target)))).values
        agents, levels = np.divmod(promised, max(len(target), 1))
        self.promises = pd.DataFrame(
            {"agent": agent.values[agents], "target_pct": target[levels], "below_pct": below[levels]}
        )[valid_level[levels] & (agents > 0)]

    def at(self, rules: Rules) -> tuple[ScoredBands, pd.DataFrame]:
        """The rows scored at the rules' `min_lead`, and all rows as `count_rows` counts them."""
        reasons, scored = assign_reasons(self.rows, rules)
        causes, amounts, slots = self.causes.copy(), np.zeros(len(reasons), np.int64), self.slots
        if len(unmet := np.flatnonzero(reasons == NO_ACTUAL)):
            missing = compact(Key(slots.of_row[unmet], slots.timelines.rows))
            why, amount = why_no_actual(
                missing.values, slots, self.samples, self.actuals, self.timezone, rules
            )
            causes[unmet], amounts[unmet] = why[missing.codes], amount[missing.codes]
            unequal = self._unequal_causes[slots.timeline_of_row[unmet]]
            causes[unmet] = np.where(unequal, unequal, causes[unmet])
        owner = Coded(slots.timeline_of_row, slots.names)
        counts = count_rows(owner, reasons, self.rows, causes, amounts, rules.min_lead)
        if len(self.unequal):
            counts = counts.merge(self.unequal.drop(columns="cause"), how="left", on=["agent", "series"])
        return self._pairs(scored), counts

    def every_issue(self, rules: Rules) -> ScoredBands:
        """The superseded bands as well as the scored ones."""
        return self._pairs(assign_reasons(self.rows, rules.model_copy(update={"forecasts": "all"}))[1])

    @property
    def is_unequal(self) -> Flags:
        """Per row: it is set aside, since its actuals may be for periods of another length."""
        return self._unequal_causes[self.slots.timeline_of_row] > 0

    @cached_property
    def _unequal_causes(self) -> Ints:
        """Per timeline."""
        causes = np.zeros(len(self.slots.timelines), np.int8)
        causes[self.unequal.index] = self.unequal.get("cause", 0)
        return causes

    def _of_rows(self, of_slots: Flags, rows: Ints | None = None) -> Flags:
        if not of_slots.any():
            return np.zeros(len(self.slots.of_row if rows is None else rows), bool)
        return of_slots[self.slots.of_row if rows is None else self.slots.of_row[rows]]

    def _pairs(self, scored: Ints) -> ScoredBands:
        period = self.rows.period.take(scored)
        # The last part of a subject is its period.
        cell = self.rows.subject.numbers[scored]
        cell -= period.codes
        cells = Segments.of(cell)
        del cell
        first = scored[cells.starts]
        timeline = self.slots.timeline_of_row[first]
        low, high, point = (_take(values, scored) for values in self.bounds)
        return ScoredBands(
            cells=cells,
            level=self.level.take(first),
            agent=self.slots.agent.take(timeline),
            series=Coded(self.slots.timeline_series[timeline], self.slots.series.values),
            period=period,
            issue=self.rows.issue.take(scored),
            low=low,
            high=high,
            point=point,
            actual=self.rows.actual[scored],
            demand=self.actuals.counted,
            at_capacity=self._of_rows(self.actuals.at_capacity, scored),
            unforecast=self.samples.unforecast,
        )


def _take(values: Floats, rows: Ints) -> Floats:
    """An empty column is one NaN that stands for all rows, and takes no memory."""
    return values[rows] if values.strides[0] else values[: len(rows)]


def _code_levels(bands: pa.Table) -> Coded:
    target, below = code_column(bands["target_pct"]), code_column(bands["below_pct"])
    spelled = compact(combine(target, below))
    targets, belows = np.divmod(spelled.values, max(len(below.values), 1))
    completed = np.column_stack(complete_levels(target.values[targets], below.values[belows]))
    levels, level_of_spelling = np.unique(completed, axis=0, return_inverse=True)
    return Coded(level_of_spelling.astype(np.int32)[spelled.codes], levels)
