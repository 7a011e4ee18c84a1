"""Gives every forecast row one reason: the rules that bands and probabilities share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from scoring.arrays.codes import NO_TIME, Coded, Flags, Floats, Ints, Key
from scoring.pairing.clocks import calendar_days
from scoring.schema.columns import REASONS
from scoring.schema.own_rules import matching, own_values
from scoring.schema.periods import DAY, lead_key
from scoring.schema.rules import Exclusion, Rules

EXCLUDED, INVALID, DUPLICATE, CONFLICTING, LATE, SUPERSEDED, NO_ACTUAL, SCORED = range(len(REASONS))


@dataclass(frozen=True)
class ForecastRows:
    """Forecast rows, sorted by `subject` and `issue`, with what is already known of each."""

    subject: Key  # what is forecast, and by whom: rows of one subject differ in `issue` only
    owner: Coded  # a place in a frame of `agent` and `series`, which may be an event
    issue: Coded
    period: Coded
    start: Coded  # when the period starts, which leads are measured to
    values: list[Floats | Ints]  # what two rows of one key must agree on to be duplicates
    excluded: Flags
    fault: Ints  # the `Cause` of the row's being invalid, if it is
    disputed: Flags  # the newest actuals for the row disagree
    actual: Floats
    # Gives the `Cause` for some rows without an actual, and the time or offset that it is about.
    why_no_actual: Callable[[Ints], tuple[Ints | int, Ints | int]]
    is_daily: Flags | bool = False  # per owner: periods last a day or longer, by the calendar of `timezone`
    timezone: str = "UTC"

    def assign_reasons(self, rules: Rules, lead: str | None = None) -> Ints:
        """Each row's reason, as a place in `REASONS`. Without a `lead`, each agent's `min_lead` applies."""
        reasons, subject = self._screened.copy(), self.subject.numbers
        if not rules.allow_late:
            given, needed = self.leads(slice(None), rules, lead)
            # A forecast without an issue time is taken to precede its period, but by no lead above zero.
            reasons[(reasons == SCORED) & (given < needed) & ((given != NO_TIME) | (needed > 0))] = LATE
        if rules.forecasts == "latest" and _equals_the_next(subject).any():
            left = np.flatnonzero(reasons == SCORED)
            reasons[left[_equals_the_next(subject[left])]] = SUPERSEDED
        reasons[(reasons == SCORED) & np.isnan(self.actual)] = NO_ACTUAL
        return reasons

    @cached_property
    def _screened(self) -> Ints:
        """The reasons that are the same at every lead."""
        reasons = np.full(len(self.actual), SCORED, dtype=np.int8)
        reasons[self.fault > 0] = INVALID
        reasons[self.excluded] = EXCLUDED
        key = self.subject.numbers, self.issue.codes
        is_repeated = _equals_the_next(key[0]) & _equals_the_next(key[1])
        if len(rows := np.flatnonzero((is_repeated | np.roll(is_repeated, 1)) & (reasons == SCORED))):
            columns = [column[rows] for column in (*key, *self.values)]
            distinct = pd.DataFrame(dict(enumerate(columns)), rows).drop_duplicates()
            reasons[rows] = DUPLICATE
            reasons[distinct.index] = np.where(distinct.duplicated([0, 1], keep=False), CONFLICTING, SCORED)
        reasons[(reasons == SCORED) & self.disputed] = CONFLICTING
        return reasons

    def leads(self, rows: Ints | slice, rules: Rules, lead: str | None) -> tuple[Ints, Ints]:
        """Some rows' `lead_times`, in whole days where the calendar counts; and the leads that they need."""
        agents = self.owner.values["agent"]
        needed, in_days = own_values(rules, agents, lambda own: lead_key(lead or own.min_lead)).T
        start, issue, owner = self.start.take(rows), self.issue.take(rows), self.owner.codes[rows]
        given = lead_times(start, issue)
        if (by_calendar := (in_days > 0) & self.is_daily).any():
            days = calendar_days(start, issue, self.timezone)
            np.multiply(days, np.int64(DAY), out=given, where=by_calendar[owner] & (given != NO_TIME))
        return given, needed[:1] if (needed == needed[:1]).all() else needed[owner]


def _equals_the_next(keys: Ints) -> Flags:
    return np.append(keys[:-1] == keys[1:], False)[: len(keys)]


def take_flags(flags: Flags, places: Ints) -> Flags:
    """`flags[places]`, but quick in the usual case that none is set."""
    return flags[places] if flags.any() else np.zeros(len(places), bool)


def lead_times(period: Coded, issue: Coded) -> Ints:
    """Microseconds from issue to period, or `NO_TIME` where the issue's time is not given."""
    untimed = issue.values == NO_TIME
    if untimed.all():
        return np.full(len(issue.codes), NO_TIME)
    leads = period.values[period.codes] - issue.values[issue.codes]
    leads[take_flags(untimed, issue.codes)] = NO_TIME
    return leads


def is_excluded(name: Coded, first: Ints, last: Ints, timezone: str, rules: Rules) -> Flags:
    """Whether each row's series or event is excluded at any instant from its `first` to its `last`."""
    excluded = np.zeros(len(first), dtype=bool)
    for exclusion in rules.exclusions:
        start, end = exclusion_edges(exclusion, timezone)
        if (during := (last >= start) & (first < end)).any():
            excluded |= during & matching(exclusion.series, name.values)[name.codes]
    return excluded


def exclusion_edges(exclusion: Exclusion, timezone: str) -> list[int]:
    """Its start and its end, in microseconds since 1970. Those without an offset are in the zone."""
    return [round(edge.timestamp() * 1e6) for edge in exclusion.edges(ZoneInfo(timezone))]
