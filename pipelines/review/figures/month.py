"""A judged month's tables as rows. Most are read only when a finding or a page first asks for them."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from statistics import fmean
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pipelines.review.figures.gaps import gaps_in, typed_gaps
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Coverage, Judgement, Level, Probabilities, RowCount, typed
from pipelines.review.figures.series import rank_series, without_dead_meters
from pipelines.review.figures.tables import Key, Read, by_key, grouped, lookup, pick, row_numbers
from pipelines.settings.model import Settings
from scoring.bands.hot_spots import telling_hot_spots
from scoring.formulas.surge import find_surge
from scoring.schema.columns import KEPT_ERRORS, LEVEL
from scoring.schema.own_rules import resolve_rules
from scoring.schema.rules import Rules
from scoring.schema.scope import MAIN, Scope, in_scope

HISTORY_MONTHS = 12
_SHORTEST_MONTH_HOURS = 28 * 24
# After so many ordinary days, a surge of misses is taken to be over.
_CALM_DAYS = 7


class MonthFigures:
    """The figures of every agent in one scope, over the last year.

    Those of the main scope also have this month of an agent in any other where it is in trouble or `alerted`.
    """

    def __init__(
        self, month: str, scope: Scope, read: Read, rules: Rules, settings: Settings, alerted: Collection[Key]
    ) -> None:
        self.month, self.scope, self.read, self.rules, self.settings = month, scope, read, rules, settings
        self.owners = Owners(settings, read("labels", 2))
        self.lookup_in = cache(lambda name, *more, **only: lookup(read(name, **only), *more))
        judged = typed(Judgement, in_scope(read("judged_agents"), None if scope == MAIN else scope))
        self.judged = {(one.scope, one.agent): one for one in judged}
        self.troubled = {*alerted, *(key for key, one in self.judged.items() if self._is_troubled(one))}
        self.results = by_key(results := self._read_results())
        # Only these get advice, so the largest tables are read for them alone.
        cautious = (one.agent for one in results if one.verdict == "underconfident")
        self._advised = frozenset([*cautious, *(name for _, name in self.troubled)])
        self.names = sorted({name for at, name in (*self.judged, *self.results, *alerted) if at == scope})
        self.other_scopes = grouped((key for key in self.results if key[0] != scope), lambda key: key[1])
        self.shifts = grouped(typed(Coverage, read("shifts")), lambda row: row.level_key)
        self.counts = typed(RowCount, in_scope(read("rows"), scope))
        self.counts_of = grouped(self.counts, lambda row: row.agent)
        gaps = gaps_in(scope, typed_gaps(read("judged_gaps"), settings.timezone), self.owners)
        self.gaps_of = grouped(gaps, lambda gap: gap.agent)

    def _is_troubled(self, judgement: Judgement) -> bool:
        is_doubtful = judgement.is_doubtful and (judgement.scope == self.scope or not judgement.group)
        return bool(judgement.severity or judgement.is_lost_lead or is_doubtful)

    def _read_results(self) -> list[Level | Probabilities]:
        """This month's come with their trend and their severity."""
        read, elsewhere = self.read, {key for key in self.troubled if key[0] != self.scope}
        levels = typed(Level, in_scope(read("scorecards", HISTORY_MONTHS), self.scope))
        levels += typed(Level, pick(read("scorecards"), elsewhere)) if elsewhere else []
        current = {level.level_key: level for level in levels if level.month == self.month}
        for trend in typed(Coverage, pick(read("trends"), {key[:2] for key in current})):
            if level := current.get(trend.level_key):
                vars(level).update(vars(trend))
        for dead in typed(Coverage, read("dead_meters")):
            if level := current.get(dead.level_key):
                level.is_due_to_frozen_demand = bool(level.severity and dead.explains_verdict)
        stated = typed(Probabilities, in_scope(read("probabilities", HISTORY_MONTHS), self.scope))
        for one in stated:
            if one.month == self.month and (judgement := self.judged.get((MAIN, one.agent))):
                one.severity = judgement.probabilities_severity
        return [*levels, *stated]

    @cached_property
    def presence(self) -> pd.DataFrame:
        """That table's rows for bands."""
        return (rows := self.read("presence"))[rows["feed"] == "bands"]

    @cached_property
    def checksums(self) -> dict[str, int]:
        """Of all of each agent's bands."""
        return self.presence.groupby("agent")["checksum"].sum().to_dict()

    @cached_property
    def _slices(self) -> pd.DataFrame:
        return without_dead_meters(pick(self.read("slices"), self.results), self.read("dead_meters"))

    @cached_property
    def hot_spots(self) -> Callable[..., list[Coverage]]:
        return lookup(telling_hot_spots(self._slices, self.rules))

    @cached_property
    def ranked_series(self) -> Callable[..., list[Coverage]]:
        return lookup(rank_series(pick(self._slices, self.troubled), self.settings.series))

    @cached_property
    def due_periods(self) -> dict[tuple[str, str], float]:
        """By agent and series, the periods that have a band or demand."""
        feeds = self.presence
        codes, distinct = resolve_rules(self.rules, feeds["agent"], feeds["series"])
        # Demand is then counted in samples, so go by how many of the bands' steps fit in any month.
        in_samples = np.array([bool(own.aggregate or own.period_length) for own in distinct])[codes]
        steps = (_SHORTEST_MONTH_HOURS // feeds["step_hours"]).fillna(1).where(in_samples)
        due = np.fmax(feeds["periods"].astype(float), feeds["demand_periods"].astype(float).clip(upper=steps))
        return due.set_axis(pd.MultiIndex.from_frame(feeds[["agent", "series"]])).to_dict()

    @cached_property
    def _errors(self) -> tuple[np.ndarray, dict[tuple[Any, ...], np.ndarray]]:
        rows = self.read("errors", agent=self._advised)
        rows = rows[((rows["lead_range"] == 0) | (self.rules.forecasts == "all")) & ~rows["zero_width"]]
        values = rows[["series", "periods", "covered", "unit", *KEPT_ERRORS]].to_records(index=False)
        return values, row_numbers(rows, *LEVEL)

    def errors(self, level: Level, series: Sequence[Coverage]) -> np.ndarray:
        """Those of its scored bands that have a width. With `series` or in a group, only theirs."""
        (table, numbers), names = self._errors, {one.slice for one in series}
        rows = table[numbers.get((Scope(level.lead), level.agent, *level.level), [])]
        return rows[[name in names for name in rows["series"]]] if names or level.group else rows

    def surge(self, level: Level, series: Sequence[Coverage]) -> tuple[str | None, str | None]:
        """The first day of misses that began within the month, and the last, unless they may be going on."""
        if level.verdict == "underconfident" and not series:
            return None, None
        days = self.lookup_in("days", *LEVEL, agent=self._advised)(*level.level_key)
        missed = {row.day: (row.under_provisioned + row.over_provisioned) / row.periods for row in days}
        # A few series would be lost among all, so go by the trace of the worst.
        traces = series and self.lookup_in("traces", *LEVEL, "series", agent=self._advised)
        if traces and (trace := traces(*level.level_key, series[0].slice)):
            by_day = grouped(trace, lambda row: row.period.astimezone(ZoneInfo(self.settings.timezone)).day)
            missed = {day: fmean(map(_is_missed, rows)) for day, rows in by_day.items()}
        in_order = sorted(missed)
        if not (run := find_surge(np.array([missed[day] for day in in_order]))) or run.start == 0:
            return None, None
        first, last = (f"{self.month}-{in_order[place]:02}" for place in (run[0], run[-1]))
        return first, last if len(in_order) - run.stop >= _CALM_DAYS else None


def _is_missed(row: Coverage) -> bool:
    return (row.high is not None and row.actual > row.high) or (row.low is not None and row.actual < row.low)
