"""The derived step: trends, gaps, corrections, costs and the judgement, made from the stored revisions.

It runs in the transaction that publishes a month, for that month and for the later ones that depend on it.
So the order in which months are published does not matter.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import pandas as pd
import sqlalchemy as sa

from pipelines.common.errors import BandwatchError, DamagedMonthError
from pipelines.common.months import add_months
from pipelines.common.redaction import redact
from pipelines.review.figures.tables import Read, history_months
from pipelines.review.judgement import MONTHS_EXPECTED, judge_month
from pipelines.settings.model import Settings
from pipelines.store.planning import Results
from pipelines.store.revisions import (
    current_revisions,
    delete_derived,
    note_revised,
    read_table,
    rules_of,
    stored_names,
    write_tables,
)
from pipelines.store.sql_tables import replace_sql_rows
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps
from scoring.bands.severity import severity
from scoring.bands.trends import History
from scoring.planning.corrections import MONTHS_NEEDED
from scoring.planning.costs import cost_totals_table, costs_table
from scoring.schema.columns import PROMISE, SCOPE
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables

Warn = Callable[[str], None]
# So many months, its own included, take their gaps and their stopped agents from a month.
_MONTHS_JUDGED_FROM = max(PRESENCE_MONTHS, MONTHS_EXPECTED + 1)


def derive_after_publish(
    connection: sa.Connection, month: str, tables: Tables, is_changed: bool, settings: Settings, warn: Warn
) -> None:
    """Bring the derived tables in line with the month, whose results are `tables`.

    A month that has not changed is still judged and priced again, since the settings may have.
    """
    step = _Step(connection, settings, current_revisions(connection), warn, {month: tables})
    if is_changed:
        learnt_from_it = step.revisions_from(month, MONTHS_NEEDED)
        delete_derived(connection, "corrections", learnt_from_it)
        note_revised(connection, after=month)
        step.follow(month)
    else:
        step.judge(month)
    step.price(month)
    # Apart, so that a later month that is damaged does not cost this one its corrections.
    step.learn([month])
    step.learn([later for later in step.revisions if later > month])


def derive_after_migration(connection: sa.Connection, settings: Settings, warn: Warn) -> None:
    """Judge every month of a store from an earlier release, and learn the corrections that it lacks."""
    step = _Step(connection, settings, current_revisions(connection), warn)
    for month in step.revisions:
        # A damaged month is judged when it is repaired, and so are those that depend on it.
        with suppress(DamagedMonthError):
            step.grade_again(month)
            step.judge(month)
    step.learn(list(step.revisions))


def retry_corrections(connection: sa.Connection, month: str, settings: Settings) -> None:
    def fail(problem: str) -> None:
        raise BandwatchError(problem)

    step = _Step(connection, settings, current_revisions(connection), fail)
    step.learn([later for later in step.revisions if later >= month])


@dataclass
class _Step:
    """`revisions` are the current ones. `at_hand` has tables that need not be read back, by month."""

    connection: sa.Connection
    settings: Settings
    revisions: dict[str, int]
    warn: Warn
    at_hand: dict[str, Tables] = field(default_factory=dict)

    def follow(self, month: str) -> None:
        """Make the gaps, trends and judgement of a changed month, and of the later ones that it reaches."""
        try:
            near = self.revisions_from(month, _MONTHS_JUDGED_FROM)
            for each in near:
                presence = self._reader(each)("presence", PRESENCE_MONTHS)
                self._write(
                    each, {"gaps": find_gaps(presence, each, self.settings.timezone, self._rules(each))}
                )
            with_new_trends = [each for alike in self._alike_months for each in self._trends(month, alike)]
            for each in sorted({*near, *with_new_trends}):
                self.judge(each)
        except DamagedMonthError as error:
            if error.month <= month:
                raise
            # Its own repair will go on from there. Two damaged months must not each wait for the other.
            intact = {each: number for each, number in self.revisions.items() if each < error.month}
            replace(self, revisions=intact).follow(month)

    def judge(self, month: str) -> None:
        self._write(month, judge_month(month, self._reader(month), self._rules(month), self.settings))

    def grade_again(self, month: str) -> None:
        """Hold the severity that an earlier release stored to today's rule. Its test of chance stands."""
        read = self._reader(month)
        trends, keys = read("trends"), ["month", *SCOPE, *PROMISE]
        cards = trends[keys].merge(read("scorecards"), "left")
        graded = severity(cards.assign(beyond_chance=trends["severity"] == "critical"), read)
        if not graded.equals(trends["severity"]):
            self._write(month, {"trends": trends.assign(severity=graded)})

    def price(self, month: str) -> None:
        with self._optional("costs", month):
            costs = costs_table(self._read("slices", month), self.settings.series)
            for name, rows in {"costs": costs, "cost_totals": cost_totals_table(costs)}.items():
                replace_sql_rows(self.connection, name, rows, self.revisions[month], month)

    def learn(self, months: Sequence[str]) -> None:
        """Store the corrections of those months that lack them. The latest month's also go to SQL."""
        lacking = [
            month
            for month in months
            if "corrections" not in stored_names(self.connection, month, self.revisions[month])
        ]
        if not lacking:
            return
        with self._optional("corrections", lacking[0]):
            rules = {month: self._rules(month) for month in self.revisions if month <= lacking[-1]}
            results = Results(lambda name, among, *_: self._read(name, *among or ()), rules.copy)
            learnt = results.corrections(lacking)
            for month in lacking:
                self._write(month, {"corrections": (own := learnt[learnt["month"] == month])})
                if month == max(self.revisions):
                    replace_sql_rows(self.connection, "corrections", own, self.revisions[month])

    def revisions_from(self, first: str, count: int) -> dict[str, int]:
        end = add_months(first, count)
        return {month: number for month, number in self.revisions.items() if first <= month < end}

    def _trends(self, changed: str, months: Collection[str]) -> Iterator[str]:
        """Store the trends that follow from the changed month, and yield each month that got new ones."""
        if max(months) < changed:
            return
        history, beyond = History(self._read("scorecards", *months), self._read), []
        for month in (month for month in months if month >= changed):
            if history.reaches(month, changed):
                self._write(month, {"trends": history.trends([month])})
                yield month
            else:
                beyond.append(month)
        # Only a streak can run on from that far back.
        if beyond:
            trends = history.with_streaks(stored := self._read("trends", *beyond))
            for month in stored.loc[trends["streak"] != stored["streak"], "month"].unique():
                self._write(month, {"trends": trends[trends["month"] == month]})

    @cached_property
    def _alike_months(self) -> list[list[str]]:
        """Months that were scored at other leads say nothing about each other."""
        alike = defaultdict(list)
        for month in self.revisions:
            alike[self._rules(month).leads_scored].append(month)
        return list(alike.values())

    @contextmanager
    def _optional(self, what: str, month: str) -> Iterator[None]:
        """Whatever goes wrong with these, the verdicts and their alerts can do without them."""
        try:
            with self.connection.begin_nested():
                yield
        except Exception as error:
            self.warn(redact(f"The {what} of {month} were not stored: {error!r}"))

    def _rules(self, month: str) -> Rules:
        return rules_of(self.connection, month, self.revisions[month])

    def _reader(self, month: str) -> Read:
        return cache(lambda name, months=1: self._read(name, *history_months(month, months)))

    def _read(self, name: str, *months: str) -> pd.DataFrame:
        if len(months) == 1 and name in self.at_hand.get(months[0], {}):
            return self.at_hand[months[0]][name]
        chosen = {month: self.revisions[month] for month in months if month in self.revisions}
        return read_table(self.connection, name, chosen, None)

    def _write(self, month: str, tables: Tables) -> None:
        write_tables(self.connection, month, self.revisions[month], tables)
