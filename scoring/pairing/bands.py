"""Bands meet demand by series and period, and every band row is scored or counted."""

from functools import cache, partial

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
from scoring.pairing.actuals import find_actuals
from scoring.pairing.causes import Cause
from scoring.pairing.counts import count_rows
from scoring.pairing.diagnosis import why_no_actual
from scoring.pairing.reasons import ForecastRows, take_flags
from scoring.pairing.rhythms import calendar_leads
from scoring.pairing.scored import ScoredBands
from scoring.pairing.timelines import BandPeriods, Demand
from scoring.schema.columns import NO_AGENT
from scoring.schema.levels import complete_levels, is_upper_bound
from scoring.schema.rules import Rules


class BandsWithActuals:
    """Bands of whole series with their actuals. All but the choice among issues is done once, for all leads.

    This is the one place where rows are paired. `find_actuals` applies `aggregate`, `period_length` and
    `period_label`, and `at` a lead. No agent's rows bear on another's.
    """

    def __init__(self, bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules) -> None:
        self.timezone, self.rules = timezone, rules
        agent, series = code_text(bands["agent"], NO_AGENT), code_text(bands["series"])
        period, issue = code_column(bands["period"]), code_column(bands["issued_at"])
        self.level = _code_levels(bands)
        self.bounds = _read_bounds(bands, self.level)
        periods, demanded = BandPeriods(series, agent, period), Demand(demand, series)
        self.periods, self.demand = periods, demanded
        self.actuals = actuals = find_actuals(periods, demanded, timezone, rules)
        self._at_capacity = take_flags(actuals.at_capacity, periods.of_row)
        self.rows = ForecastRows(
            subject=combine(self.level, agent, series, period),
            issue=issue,
            period=period,
            values=list(self.bounds),
            excluded=take_flags(actuals.excluded, periods.of_row),
            fault=_find_faults(self.level, agent, series, *self.bounds[:2]),
            disputed=take_flags(actuals.disputed, periods.of_row),
            actual=actuals.actual[periods.of_row],
            why_no_actual=partial(why_no_actual, periods, demanded, actuals, timezone, rules),
            calendar=cache(partial(calendar_leads, periods, demanded, period, issue, timezone, rules)),
        )

    def at(self, lead: str | None = None) -> tuple[ScoredBands, pd.DataFrame]:
        """The rows scored at a lead, or else at `min_lead`; and all rows as `count_rows` counts them."""
        rules = self._rules_at(lead)
        reasons, scored = self.rows.assign_reasons(rules)
        owner = Coded(self.periods.timeline_of_row, self.periods.names)
        counts = count_rows(owner, reasons, self.rows, rules.min_lead)
        if len(self.actuals.unequal):
            counts = counts.join(self.actuals.unequal, on="timeline")
        return self._scored(scored), counts

    def every_issue(self, lead: str | None = None) -> ScoredBands:
        """The scored bands with the superseded ones, unless the `leads` setting scores those."""
        rules = self._rules_at(lead, **({} if self.rules.leads else {"forecasts": "all"}))
        return self._scored(self.rows.assign_reasons(rules)[1])

    def promised_levels(self, owner: Coded) -> pd.DataFrame:
        """The valid levels of each `agent`, scored or not. `owner` numbers the agent of each timeline."""
        periods, count = self.periods, len(self.level.values)
        given = compact(combine(Key(periods.timeline_of_row, len(periods.timelines)), self.level)).values
        timelines, levels = np.divmod(given, max(count, 1))
        valid = _is_valid(self.level)[levels] & (periods.agent.codes[timelines] > 0)
        promised = compact(combine(owner.take(timelines[valid]), Key(levels[valid], count))).values
        agents, levels = np.divmod(promised, max(count, 1))
        target, below = self.level.values[levels].T
        return pd.DataFrame({"agent": agents.astype(np.int32), "target_pct": target, "below_pct": below})

    def _rules_at(self, lead: str | None, **others: str) -> Rules:
        return self.rules.model_copy(update={"min_lead": lead or self.rules.min_lead, **others})

    def _scored(self, rows: Ints) -> ScoredBands:
        period = self.rows.period.take(rows)
        # The last part of a subject is its period.
        sequences = Segments.of(self.rows.subject.numbers[rows] - period.codes)
        first = rows[sequences.starts]
        timeline = self.periods.timeline_of_row[first]
        # An empty column is one NaN that stands for all rows, and takes no memory.
        low, high, point = (each[rows] if each.strides[0] else each[: len(rows)] for each in self.bounds)
        return ScoredBands(
            sequences=sequences,
            level=self.level.take(first),
            agent=self.periods.agent.take(timeline),
            series=Coded(self.periods.timeline_series[timeline], self.periods.series.values),
            timeline=timeline,
            period=period,
            issue=self.rows.issue.take(rows),
            low=low,
            high=high,
            point=point,
            actual=self.rows.actual[rows],
            demand=self.actuals.counted,
            at_capacity=take_flags(self._at_capacity, rows),
        )


def _is_valid(level: Coded) -> Flags:
    """For each of its values."""
    target, below = level.values.T
    return (target > 1) & (target <= 100) & (below >= 0) & (np.round(target + below, 9) <= 100)


def _read_bounds(bands: pa.Table, level: Coded) -> tuple[Floats, Floats, Floats]:
    """`low`, `high` and `point`. An upper bound's `low` is −inf."""
    low, high, point = (numbers(bands[name]) for name in ("low", "high", "point"))
    target, below = level.values.T
    if (below == 0).any():
        unbounded = is_upper_bound(target, below)[level.codes] | ((below == 0)[level.codes] & np.isnan(low))
        low = np.where(unbounded & ~(low > high), -np.inf, low)
    return low, high, point


def _find_faults(level: Coded, agent: Coded, series: Coded, low: Floats, high: Floats) -> Ints:
    """The `Cause` of each row's being invalid, if it is."""
    bad_level, unnamed = ~_is_valid(level).take(level.codes), (agent.codes == 0) | (series.codes == 0)
    bad, causes = np.flatnonzero(~(low <= high) | bad_level | unnamed), np.zeros(len(low), np.int8)
    target = level.values[level.codes[bad], 0]
    faults = {
        Cause.FRACTION: (target > 0) & (target <= 1),
        Cause.BAD_LEVEL: bad_level[bad],
        Cause.UNNAMED: unnamed[bad],
        Cause.LOW_ABOVE_HIGH: low[bad] > high[bad],
    }
    causes[bad] = np.select(list(faults.values()), list(faults), Cause.EMPTY_BOUND)
    return causes


def _code_levels(bands: pa.Table) -> Coded:
    target, below = code_column(bands["target_pct"]), code_column(bands["below_pct"])
    spelled = compact(combine(target, below))
    targets, belows = np.divmod(spelled.values, max(len(below.values), 1))
    completed = np.column_stack(complete_levels(target.values[targets], below.values[belows]))
    levels, level_of_spelling = np.unique(completed, axis=0, return_inverse=True)
    return Coded(level_of_spelling.astype(np.int32)[spelled.codes], levels)
