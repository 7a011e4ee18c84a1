"""Gives every forecast row one reason: the rules that bands and probabilities share."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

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
from scoring.schema.periods import DAY, is_whole_days, parse_duration
from scoring.schema.rules import Rules

EXCLUDED, INVALID, DUPLICATE, CONFLICTING, LATE, SUPERSEDED, NO_ACTUAL, SCORED = range(len(REASONS))
# For a row without an issue time, or whose period is under a day.
NO_DAYS = np.iinfo(np.int32).min
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class ForecastRows:
    """Forecast rows to give a reason, and what is already known of each.

    Attributes:
        subject: What is forecast, and by whom. Rows of one subject differ in `issue` only.
        values: What two rows of one key must agree on to be duplicates.
        disputed: The newest actuals for the row disagree.
        calendar: Gives each row's lead in calendar days, or `NO_DAYS`. None if no period lasts a day.
    """

    subject: Key
    issue: Coded
    period: Coded
    values: list[Floats | Ints]
    excluded: Flags
    invalid: Flags
    disputed: Flags
    actual: Floats
    calendar: Callable[[], Ints | None] = lambda: None

    @cached_property
    def screened(self) -> "Reasons":
        """The reasons that are the same at every lead."""
        return _screen(self)

    @cached_property
    def first_issues(self) -> Ints:
        """Of the rows that pass the screen, the earliest of each subject: one with a time, if any has."""
        left = self.screened.left
        subjects = Segments.of(self.subject.numbers[left])
        untimed = self.issue.values[self.issue.codes[left[subjects.starts]]] == NO_TIME
        return left[subjects.starts + (untimed & (subjects.lengths > 1))]

    def days_ahead(self, lead: str) -> Ints | None:
        """The `calendar`, if this lead is counted by it."""
        return self.calendar() if is_whole_days(lead) else None

    def leads(self, rows: Ints, lead: str) -> Ints:
        """These rows' `lead_times`, counted as that lead counts them."""
        exact, days = lead_times(self.period.take(rows), self.issue.take(rows)), self.days_ahead(lead)
        return exact if days is None else np.where(days[rows] == NO_DAYS, exact, days[rows] * np.int64(DAY))


class Reasons:
    """Rows being given their reasons.

    Attributes:
        codes: Each row's place in `REASONS`.
        left: The rows that are still to be scored, by subject and then by issue.
    """

    def __init__(self, codes: Ints, left: Ints) -> None:
        self.codes, self.left = codes, left

    def set_aside(self, reason: int, of_those_left: Flags) -> None:
        if of_those_left.any():
            self.codes[self.left[of_those_left]] = reason
            self.left = self.left[~of_those_left]

    def set_aside_where(self, reason: int, of_all_rows: Flags) -> None:
        if of_all_rows.any():
            self.set_aside(reason, of_all_rows[self.left])


def assign_reasons(rows: ForecastRows, rules: Rules) -> tuple[Ints, Ints]:
    """Each row's reason, as a place in `REASONS`; and the scored rows, by subject and then by issue."""
    reasons = Reasons(rows.screened.codes.copy(), rows.screened.left)
    if not rules.allow_late:
        reasons.set_aside_where(LATE, _is_late(rows, rules.min_lead))
    if rules.forecasts == "latest" and len(rows.issue.values) > 1:
        reasons.set_aside(SUPERSEDED, _equals_the_next(rows.subject.numbers[reasons.left]))
    reasons.set_aside_where(NO_ACTUAL, np.isnan(rows.actual))
    return reasons.codes, reasons.left


def _is_late(rows: ForecastRows, lead: str) -> Flags:
    """A forecast without an issue time is taken to precede its period, but by no lead above zero."""
    least, untimed = parse_duration(lead) // _MICROSECOND, rows.issue.values == NO_TIME
    if untimed.all():
        return np.full(len(rows.actual), least > 0)
    issued = np.where(untimed & (least > 0), np.iinfo(np.int64).max, rows.issue.values)
    late = issued[rows.issue.codes] > (rows.period.values - least)[rows.period.codes]
    days = rows.days_ahead(lead)
    return late if days is None else np.where(days == NO_DAYS, late, days < least // DAY)


def _screen(rows: ForecastRows) -> Reasons:
    codes = np.full(len(rows.actual), SCORED, dtype=np.int8)
    codes[rows.invalid] = INVALID
    codes[rows.excluded] = EXCLUDED
    valid = np.flatnonzero(codes == SCORED)
    if (ordered := placed_by_key(rows.subject, valid)) is not None:
        reasons = Reasons(codes, ordered)
    else:
        key = combine(rows.subject, rows.issue)
        reasons = Reasons(codes, in_key_order(key, valid))
        _set_repeats_aside(reasons, key.numbers, rows.values)
    reasons.set_aside_where(CONFLICTING, rows.disputed)
    return reasons


def _set_repeats_aside(reasons: Reasons, key: Ints, values: list[Floats | Ints]) -> None:
    shared = _equals_a_neighbour(key[reasons.left])
    if shared.any():
        columns = [column[reasons.left[shared]] for column in (key, *values)]
        shared[shared] = pd.DataFrame(dict(enumerate(columns))).duplicated()
        reasons.set_aside(DUPLICATE, shared)
        reasons.set_aside(CONFLICTING, _equals_a_neighbour(key[reasons.left]))


def _equals_the_next(keys: Ints) -> Flags:
    equal = np.zeros(len(keys), dtype=bool)
    equal[:-1] = keys[:-1] == keys[1:]
    return equal


def _equals_a_neighbour(keys: Ints) -> Flags:
    equal = _equals_the_next(keys)
    return equal | np.roll(equal, 1)


def lead_times(period: Coded, issue: Coded) -> Ints:
    """Microseconds from issue to period, or `NO_TIME` where the issue's time is not given."""
    issued = issue.values[issue.codes]
    return np.where(issued == NO_TIME, NO_TIME, period.values[period.codes] - issued)
