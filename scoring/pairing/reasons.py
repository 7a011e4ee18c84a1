"""Gives every forecast row one reason: the rules that bands and probabilities share."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoring.arrays.codes import (
    NO_TIME,
    Coded,
    Flags,
    Floats,
    Ints,
    Key,
    combine,
    in_key_order,
    placed_by_key,
)
from scoring.arrays.segments import Segments
from scoring.schema.columns import REASONS
from scoring.schema.own_rules import resolve_rules
from scoring.schema.periods import DAY, is_whole_days, parse_duration
from scoring.schema.rules import Rules

EXCLUDED, INVALID, DUPLICATE, CONFLICTING, LATE, SUPERSEDED, NO_ACTUAL, SCORED = range(len(REASONS))
# For a row without an issue time, or whose period is under a day.
NO_DAYS = np.iinfo(np.int32).min


@dataclass(frozen=True)
class ForecastRows:
    """Forecast rows to give a reason, and what is already known of each.

    Attributes:
        subject: What is forecast, and by whom. Rows of one subject differ in `issue` only.
        start: When the period starts. Leads are measured to it.
        values: What two rows of one key must agree on to be duplicates.
        fault: The `Cause` of the row's being invalid, if it is.
        disputed: The newest actuals for the row disagree.
        why_no_actual: Gives the `Cause` for some rows without an actual, and the time or offset it is about.
        calendar: Gives each row's lead in calendar days, or `NO_DAYS`. None if no period lasts a day.
    """

    subject: Key
    agent: Coded
    issue: Coded
    period: Coded
    start: Coded
    values: list[Floats | Ints]
    excluded: Flags
    fault: Ints
    disputed: Flags
    actual: Floats
    why_no_actual: Callable[[Ints], tuple[Ints | int, Ints | int]]
    calendar: Callable[[], Ints | None] = lambda: None

    def assign_reasons(self, rules: Rules, lead: str | None = None) -> tuple[Ints, Ints]:
        """Each row's reason, as a place in `REASONS`; and the scored rows, by subject and then by issue.

        Without a `lead`, each agent's `min_lead` applies.
        """
        reasons, left = self._screened[0].copy(), self._screened[1]
        if not rules.allow_late:
            late = self._at_own_lead(self._is_late, self.agent, rules, lead)
            left = _set_aside(reasons, left, LATE, take_flags(late, left))
        if rules.forecasts == "latest" and len(self.issue.values) > 1:
            left = _set_aside(reasons, left, SUPERSEDED, _equals_the_next(self.subject.numbers[left]))
        return reasons, _set_aside(reasons, left, NO_ACTUAL, take_flags(np.isnan(self.actual), left))

    @cached_property
    def _screened(self) -> tuple[Ints, Ints]:
        """As `assign_reasons`, for the reasons that are the same at every lead."""
        reasons = np.full(len(self.actual), SCORED, dtype=np.int8)
        reasons[self.fault > 0] = INVALID
        reasons[self.excluded] = EXCLUDED
        valid = np.flatnonzero(reasons == SCORED)
        if (left := placed_by_key(self.subject, valid)) is None:
            key = combine(self.subject, self.issue)
            left = in_key_order(key, valid)
            if (repeats := _equals_a_neighbour(key.numbers[left])).any():
                columns = [column[left[repeats]] for column in (key.numbers, *self.values)]
                repeats[repeats] = pd.DataFrame(dict(enumerate(columns))).duplicated()
                left = _set_aside(reasons, left, DUPLICATE, repeats)
                left = _set_aside(reasons, left, CONFLICTING, _equals_a_neighbour(key.numbers[left]))
        return reasons, _set_aside(reasons, left, CONFLICTING, take_flags(self.disputed, left))

    @staticmethod
    def _at_own_lead(measure: Callable[[str], Any], agent: Coded, rules: Rules, lead: str | None) -> Any:
        """What `measure` gives each of some rows at the `lead`, or else at their agent's `min_lead`."""
        codes, distinct = resolve_rules(rules, agent.values)
        leads = np.array([lead or own.min_lead for own in distinct])[codes]
        first, *others = np.unique(leads).tolist()
        found = measure(first)
        for other in others:
            found = np.where((leads == other)[agent.codes], measure(other), found)
        return found

    def _is_late(self, lead: str) -> Flags:
        """A forecast without an issue time is taken to precede its period, but by no lead above zero."""
        least, untimed = parse_duration(lead) // timedelta(microseconds=1), self.issue.values == NO_TIME
        if untimed.all():
            return np.full(len(self.actual), least > 0)
        issued = np.where(untimed & (least > 0), np.iinfo(np.int64).max, self.issue.values)
        late = issued[self.issue.codes] > (self.start.values - least)[self.start.codes]
        days = self.calendar() if is_whole_days(lead) else None
        return late if days is None else np.where(days == NO_DAYS, late, days < least // DAY)

    @cached_property
    def first_issues(self) -> Ints:
        """Of the rows that pass the screen, the earliest of each subject: one with a time, if any has."""
        left = self._screened[1]
        subjects = Segments.of(self.subject.numbers[left])
        untimed = self.issue.values[self.issue.codes[left[subjects.starts]]] == NO_TIME
        return left[subjects.starts + (untimed & (subjects.lengths > 1))]

    def leads(self, rows: Ints, rules: Rules, lead: str | None) -> Ints:
        """These rows' `lead_times`, counted as `assign_reasons` counts them."""
        exact = lead_times(self.start.take(rows), self.issue.take(rows))

        def counted(lead: str) -> Ints:
            days = self.calendar() if is_whole_days(lead) else None
            return (
                exact if days is None else np.where(days[rows] == NO_DAYS, exact, days[rows] * np.int64(DAY))
            )

        return np.asarray(self._at_own_lead(counted, self.agent.take(rows), rules, lead))


def take_flags(flags: Flags, places: Ints) -> Flags:
    """`flags[places]`, but quick in the usual case that none is set."""
    return flags[places] if flags.any() else np.zeros(len(places), bool)


def _set_aside(reasons: Ints, rows: Ints, reason: int, chosen: Flags) -> Ints:
    """Gives the chosen of the rows that reason, and returns the others."""
    if not chosen.any():
        return rows
    reasons[rows[chosen]] = reason
    return rows[~chosen]


def _equals_the_next(keys: Ints) -> Flags:
    return np.append(keys[:-1] == keys[1:], False)[: len(keys)]


def _equals_a_neighbour(keys: Ints) -> Flags:
    equal = _equals_the_next(keys)
    return equal | np.roll(equal, 1)


def lead_times(period: Coded, issue: Coded) -> Ints:
    """Microseconds from issue to period, or `NO_TIME` where the issue's time is not given."""
    issued = issue.values[issue.codes]
    return np.where(issued == NO_TIME, NO_TIME, period.values[period.codes] - issued)
