"""Bands meet demand by series and period, and every band row is scored or counted."""

from collections.abc import Callable
from functools import cache, cached_property, partial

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
    code_values,
    combine,
    compact,
    numbers,
)
from scoring.arrays.segments import Segments
from scoring.pairing.actuals import find_actuals
from scoring.pairing.causes import Cause
from scoring.pairing.counts import count_rows
from scoring.pairing.period_lengths import calendar_leads
from scoring.pairing.reasons import SCORED, ForecastRows, take_flags
from scoring.pairing.scale import find_misfits
from scoring.pairing.scored import ScoredBands
from scoring.pairing.timelines import BandPeriods
from scoring.schema.columns import NO_AGENT
from scoring.schema.levels import complete_levels, is_upper_bound, is_valid_level
from scoring.schema.own_rules import resolve_rules
from scoring.schema.rules import Rules


class BandsWithActuals:
    """Bands of whole series with their actuals. All but the choice among issues is done once, for all leads.

    This is the one place where rows are paired, each by the rules of its own agent and series. No agent's
    rows bear on another's.
    """

    def __init__(self, bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules) -> None:
        self.timezone, self.rules, self._demand = timezone, rules, demand
        agent, series = code_text(bands["agent"], NO_AGENT), code_text(bands["series"])
        period, issue = code_column(bands["period"]), code_column(bands["issued_at"])
        self.level = _code_levels(bands)
        self.bounds = _read_bounds(bands, self.level)
        self.periods = periods = BandPeriods(series, agent, period)
        self.actuals = actuals = find_actuals(periods, demand, timezone, rules)
        self._at_capacity = take_flags(actuals.at_capacity, periods.of_row)
        is_shifted = (actuals.start != periods.times).any()
        start = code_values(actuals.start).take(periods.of_row) if is_shifted else period
        daily = Coded(periods.timeline_of_row, actuals.timelines["is_daily"].to_numpy())
        self.rows = ForecastRows(
            subject=combine(self.level, agent, series, period),
            agent=agent,
            issue=issue,
            period=period,
            start=start,
            values=list(self.bounds),
            excluded=take_flags(actuals.excluded, periods.of_row),
            fault=_find_faults(self.level, agent, series, *self.bounds[:2]),
            disputed=take_flags(actuals.disputed, periods.of_row),
            actual=actuals.actual[periods.of_row],
            why_no_actual=lambda rows: (
                actuals.cause[periods.of_row[rows]],
                actuals.amount[periods.of_row[rows]],
            ),
            calendar=cache(partial(calendar_leads, daily, start, issue, timezone)),
        )

    def at(self, lead: str | None = None) -> tuple[ScoredBands, pd.DataFrame]:
        """The rows scored at one of the `leads`, or else at `min_lead`; and the counts of `count_rows`.

        Agents that do not have the lead are left out of both.
        """
        reasons, scored = self.rows.assign_reasons(self.rules, lead)
        owner = Coded(self.periods.timeline_of_row, self.periods.names)
        counts = count_rows(owner, reasons, self.rows, self.rules, lead).join(self._facts, on="timeline")
        counts.loc[(counts["reason"] == SCORED) & counts["ratio"].notna(), "cause"] = Cause.WRONG_SCALE
        return self.scored(self._of_agents_at(lead, scored)), counts[self.have_lead(lead)[counts["timeline"]]]

    def every_issue(self, lead: str | None = None) -> ScoredBands:
        """The scored bands with the superseded ones, but for agents whose `leads` score those."""
        has_leads = self._timelines_where(lambda own: bool(own.leads))
        if lead or has_leads.all():
            return self.scored(self._of_agents_at(lead, self.rows.assign_reasons(self.rules, lead)[1]))
        _, every = self.rows.assign_reasons(self.rules.model_copy(update={"forecasts": "all"}))
        if has_leads.any():
            is_scored = self.rows.assign_reasons(self.rules)[0][every] == SCORED
            every = every[is_scored | ~has_leads[self.periods.timeline_of_row[every]]]
        return self.scored(every)

    def have_lead(self, lead: str | None) -> Flags:
        """The timelines of the agents that are scored at a lead."""
        if lead is None:
            return np.ones(len(self.periods.names), bool)
        return self._timelines_where(lambda own: own.has_lead(lead))

    def promised_levels(self, owner: Coded, lead: str | None) -> pd.DataFrame:
        """The valid levels of each `agent`, scored or not. `owner` numbers the agent of each timeline."""
        periods, count = self.periods, len(self.level.values)
        given = compact(combine(Key(periods.timeline_of_row, len(periods.timelines)), self.level)).values
        timelines, levels = np.divmod(given, max(count, 1))
        valid = (
            is_valid_level(*self.level.values.T)[levels]
            & (periods.agent.codes[timelines] > 0)
            & self.have_lead(lead)[timelines]
        )
        promised = compact(combine(owner.take(timelines[valid]), Key(levels[valid], count))).values
        agents, levels = np.divmod(promised, max(count, 1))
        target, below = self.level.values[levels].T
        return pd.DataFrame({"agent": agents.astype(np.int32), "target_pct": target, "below_pct": below})

    def scored(self, rows: Ints) -> ScoredBands:
        """Some of the rows that `ForecastRows.assign_reasons` scored, in its order."""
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
            quantity=Coded(*pd.factorize(self.actuals.timelines["quantity"], sort=True)).take(timeline),
            pool=self.actuals.timelines["pool"].to_numpy()[timeline],
            period=period,
            start=period if self.rows.start is self.rows.period else self.rows.start.take(rows),
            issue=self.rows.issue.take(rows),
            low=low,
            high=high,
            point=point,
            actual=self.rows.actual[rows],
            demand=self.actuals.counted,
            at_capacity=take_flags(self._at_capacity, rows),
        )

    @cached_property
    def _facts(self) -> pd.DataFrame:
        """By timeline, what the notes say about a wrong length or scale."""
        low, high, _ = self.bounds
        misfits = find_misfits(self.periods, low, high, self.actuals, self._demand, self.timezone, self.rules)
        facts = self.actuals.timelines[["band_step", "demand_step"]]
        return facts.join(misfits.reindex(columns=["ratio", "fit"]).astype({"fit": "str"}))

    def _timelines_where(self, holds: Callable[[Rules], bool]) -> Flags:
        codes, distinct = resolve_rules(self.rules, self.periods.agent.values)
        return np.array([holds(own) for own in distinct])[codes][self.periods.agent.codes]

    def _of_agents_at(self, lead: str | None, rows: Ints) -> Ints:
        have = self.have_lead(lead)
        return rows if have.all() else rows[have[self.periods.timeline_of_row[rows]]]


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
    bad_level, unnamed = (
        ~is_valid_level(*level.values.T).take(level.codes),
        (agent.codes == 0) | (series.codes == 0),
    )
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
