"""Bands meet demand by series and period, and every band row is scored or counted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from scoring.arrays import codes
from scoring.arrays.codes import Coded, Flags, Floats, Ints, Key
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.formulas.verdict import covers
from scoring.pairing.actuals import find_actuals
from scoring.pairing.causes import Cause
from scoring.pairing.counts import count_rows
from scoring.pairing.diagnosis import find_misfits
from scoring.pairing.reasons import SCORED, SUPERSEDED, ForecastRows, take_flags
from scoring.pairing.timelines import BandPeriods
from scoring.schema.columns import NO_AGENT
from scoring.schema.levels import complete_levels, is_upper_bound, is_valid_level
from scoring.schema.own_rules import own_values
from scoring.schema.rules import AgentRules, Rules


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
        return codes.compact(codes.combine(self.series, self.quantity))

    def per_row(self, per_sequence: Coded) -> Coded:
        return Coded(self.sequences.repeat(per_sequence.codes), per_sequence.values)


class BandsWithActuals:
    """Bands of whole series with their actuals, sorted as `ScoredBands` are. One pairing serves all leads.

    This is the one place where rows are paired, each by the rules of its own agent and series. No agent's
    rows bear on another's. Given as a dict, the bands' columns are taken out of it, and so freed in turn.
    """

    def __init__(self, bands: pa.Table | dict, demand: pa.Table, timezone: str, rules: Rules) -> None:
        self.timezone, self.rules, self._demand = timezone, rules, demand
        take = (bands if isinstance(bands, dict) else {name: bands[name] for name in bands.column_names}).pop
        level = _code_levels(codes.code_column(take("target_pct")), codes.code_column(take("below_pct")))
        agent, series = codes.code_text(take("agent"), NO_AGENT), codes.code_text(take("series"))
        period, issue = codes.code_column(take("period")), codes.code_column(take("issued_at"))
        order, sequences = _sort_rows(codes.combine(level, agent, series), period, issue)
        level, agent, series = (each.take(order[sequences.starts]) for each in (level, agent, series))
        period, issue = period.take(order), issue.take(order)
        low, high, point = (codes.numbers(take(name))[order] for name in ("low", "high", "point"))
        self.given_rows = order = order.astype(np.int32)  # each row's place in `bands`
        self._level, self.bounds = level, (low, high, point)
        self.periods = periods = BandPeriods(sequences, series, agent, period)
        self.actuals = find_actuals(periods, demand, timezone, rules)
        entries, entry = self.actuals.entries, periods.of_row
        self.at_capacity = take_flags(entries["at_capacity"], entry)
        is_shifted = (entries["start"] != periods.times).any()
        is_new = np.diff(entry, prepend=np.int32(-1)) != 0
        is_new[sequences.starts] = True
        self.rows = ForecastRows(
            subject=Key(np.cumsum(is_new, dtype=np.int32), sequences.rows + 1),
            owner=Coded(periods.timeline_of_row, periods.names),
            issue=issue,
            period=period,
            start=codes.code_values(entries["start"]).take(entry) if is_shifted else period,
            values=list(self.bounds),
            excluded=take_flags(entries["excluded"], entry),
            fault=_check_bounds(sequences, level, (agent.codes == 0) | (series.codes == 0), low, high),
            disputed=take_flags(entries["disputed"], entry),
            actual=entries["actual"][entry],
            why_no_actual=lambda rows: (entries["cause"][entry[rows]], entries["amount"][entry[rows]]),
            is_daily=self.actuals.timelines["is_daily"],
            timezone=timezone,
        )

    def at(self, lead: str | None = None) -> tuple[ScoredBands, Columns]:
        """The rows scored at one of the `leads`, or else at `min_lead`; and the counts of `count_rows`.

        Agents that do not have the lead are left out of both.
        """
        reasons, have_lead = self.rows.assign_reasons(self.rules, lead), self.have_lead(lead)
        counts = count_rows(self.rows, reasons, self.rules, lead)
        counts |= self._facts.take(counts["timeline"])
        counts["cause"][(counts["reason"] == SCORED) & ~np.isnan(counts["ratio"])] = Cause.WRONG_SCALE
        scored = np.flatnonzero((reasons == SCORED) & self.periods.of_rows(have_lead))
        return self.scored(scored), counts.take(have_lead[counts["timeline"]])

    def every_issue(self, lead: str | None = None) -> ScoredBands:
        """The scored bands with the superseded ones, but for agents whose `leads` score those."""
        reasons = self.rows.assign_reasons(self.rules, lead)
        lack_leads = own_values(self.rules, self.periods.names["agent"], lambda own: not own.leads)
        earlier = (reasons == SUPERSEDED) & self.periods.of_rows(lack_leads) & ~np.isnan(self.rows.actual)
        have_lead = self.periods.of_rows(self.have_lead(lead))
        return self.scored(np.flatnonzero(((reasons == SCORED) | earlier) & have_lead))

    def have_lead(self, lead: str | None) -> Flags:
        """The timelines of the agents that are scored at a lead."""
        return own_values(self.rules, self.periods.names["agent"], lambda own: not lead or own.has_lead(lead))

    def promised_levels(self, owner: Coded, lead: str | None) -> Columns:
        """The valid levels of each `agent`, scored or not. `owner` numbers the agent of each timeline."""
        timeline, (target, below) = self.periods.of_sequence, self._level.values[self._level.codes].T
        is_asked = self.have_lead(lead) & (self.periods.agent.codes > 0)
        levels = Columns(agent=owner.codes[timeline].astype(np.int32), target_pct=target, below_pct=below)
        return levels.take(is_asked[timeline] & is_valid_level(target, below)).distinct(*levels)

    def scored(self, rows: Ints) -> ScoredBands:
        """Some rows that have an actual, by rising number. If that is all of them, nothing is copied."""
        periods, given, timelines = self.periods, self.rows, self.actuals.timelines
        some = slice(None) if len(rows) == periods.sequences.rows else rows
        starts = np.searchsorted(rows, periods.sequences.starts)
        kept = np.diff(starts, append=len(rows)) > 0
        timeline, period = periods.of_sequence[kept], given.period.take(some)
        return ScoredBands(
            sequences=Segments(starts[kept], len(rows)),
            level=self._level.take(kept),
            agent=periods.agent.take(timeline),
            series=Coded(periods.timeline_series[timeline], periods.series.values),
            timeline=timeline,
            quantity=codes.code_values(timelines["quantity"]).take(timeline),
            pool=timelines["pool"][timeline],
            period=period,
            start=period if given.start is given.period else given.start.take(some),
            issue=given.issue.take(some),
            low=self.bounds[0][some],
            high=self.bounds[1][some],
            point=self.bounds[2][some],
            actual=given.actual[some],
            demand=self.actuals.counted,
            at_capacity=self.at_capacity[some],
        )

    @cached_property
    def _facts(self) -> Columns:
        """By timeline, what the notes say about a wrong length or scale."""
        entries, timelines, _ = self.actuals
        unequal = ~np.isnan(timelines["band_step"])
        ratio, fit = find_misfits(self.periods, *self.bounds[:2], entries["actual"], unequal, self._aggregate)
        return Columns.of(timelines, ["band_step", "demand_step"]).assign(ratio=ratio, fit=fit)

    def _aggregate(self, some: BandPeriods, how: Any) -> Floats:
        agents = AgentRules(name="*", aggregate=how), *self.rules.agents
        rules = self.rules.model_copy(update={"agents": agents})
        return find_actuals(some, self._demand, self.timezone, rules).entries["actual"]


def _sort_rows(sequence: Key, period: Coded, issue: Coded) -> tuple[Ints, Segments]:
    """The rows in the order of these three, and each sequence's segment of that order."""
    order = codes.in_key_order(codes.combine(sequence, period, issue), np.arange(len(period.codes)))
    return order, Segments.of(sequence.numbers[order])


def _check_bounds(sequences: Segments, level: Coded, unnamed: Flags, low: Floats, high: Floats) -> Ints:
    """Sets each upper bound's `low` to −inf, and gives the `Cause` of each row's being invalid, if it is."""
    target, below = level.values[level.codes].T
    if (below == 0).any():
        lacks_low = sequences.repeat(below == 0) & np.isnan(low)
        low[lacks_low | (sequences.repeat(is_upper_bound(target, below)) & ~(low > high))] = -np.inf
    holds = [(target > 0) & (target <= 1), ~is_valid_level(target, below), unnamed]
    of_sequences = np.select(holds, [Cause.FRACTION, Cause.BAD_LEVEL, Cause.UNNAMED])
    causes = sequences.repeat(of_sequences.astype(np.int8))
    bad = np.flatnonzero(~(low <= high) & (causes == 0))
    causes[bad] = np.where(low[bad] > high[bad], Cause.LOW_ABOVE_HIGH, Cause.EMPTY_BOUND)
    return causes


def _code_levels(target: Coded, below: Coded) -> Coded:
    """Its values have a row (target_pct, below_pct) for each level, however that is spelled."""
    spelled = codes.group_by(target=target, below=below)
    completed = np.column_stack(complete_levels(*spelled.values.to_numpy().T))
    levels, level_of_spelling = np.unique(completed, axis=0, return_inverse=True)
    return Coded(level_of_spelling.astype(np.int32)[spelled.codes], levels)
