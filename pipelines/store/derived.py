"""The derived step: trends, gaps, corrections, costs and the judgement, made from the stored revisions.

It runs in the transaction that publishes a month, for that month and for the later ones that depend on it.
So the order in which months are published does not matter.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

import pandas as pd
import sqlalchemy as sa

from pipelines.common import clock
from pipelines.common.errors import DamagedMonthError
from pipelines.common.months import add_months
from pipelines.common.redaction import redact
from pipelines.review.figures.tables import Read, history_months
from pipelines.review.judgement import MONTHS_EXPECTED, judge_month
from pipelines.settings.model import Settings
from pipelines.store.corrections import group_by_lead, learn_corrections
from pipelines.store.revisions import Revisions
from pipelines.store.sql_tables import replace_sql_rows
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps
from scoring.bands.severity import severity
from scoring.bands.trends import History
from scoring.planning.corrections import MONTHS_NEEDED
from scoring.planning.costs import cost_totals_table, costs_table
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import scored_alike
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables

REVISED_MONTHS = sa.table("revised_months", sa.column("month"), sa.column("revised_at"))
# So many months, its own included, take their gaps and their stopped agents from a month.
_MONTHS_JUDGED_FROM = max(PRESENCE_MONTHS, MONTHS_EXPECTED + 1)


@dataclass
class DerivedStep:
    """`at_hand` has tables that need not be read back, by month."""

    revisions: Revisions
    settings: Settings
    warn: Callable[[str], None] = logging.getLogger(__name__).warning
    at_hand: dict[str, Tables] = field(default_factory=dict)

    def after_publish(self, month: str, is_changed: bool) -> None:
        """A month that has not changed is still judged and priced again, since the settings may have."""
        if is_changed:
            for later in self._months_from(month, MONTHS_NEEDED):
                self.revisions.delete_derived(later, ["corrections"])
            self._mark_later_months_revised(month)
            self._update_from(month, list(self.revisions.current))
        else:
            self.revisions.write(month, {"trends": self.trends_of(month)})
            self._judge(month)
        self._price(month)
        self.learn_from(month)

    def after_migration(self) -> None:
        """Judge every month of a store from an earlier release, and learn the corrections that it lacks."""
        for month in self.revisions.current:
            # A damaged month is judged when it is repaired, and so are those that depend on it.
            with suppress(DamagedMonthError):
                self._update_severity(month)
                self._judge(month)
        self._learn(list(self.revisions.current))

    def learn_from(self, month: str) -> None:
        """Store the corrections that the month or a later one lacks."""
        # Apart, so that a later month that is damaged does not cost this one its corrections.
        self._learn([month])
        self._learn([later for later in self.revisions.current if later > month])

    def _update_from(self, changed: str, months: list[str]) -> None:
        """Make the gaps, trends and judgement of a changed month, and of those `months` that it reaches."""
        try:
            rules = self.revisions.rules(months)
            near = [month for month in self._months_from(changed, _MONTHS_JUDGED_FROM) if month in months]
            for month in near:
                presence = self._reader(month)("presence", PRESENCE_MONTHS)
                gaps = find_gaps(presence, month, self.settings.timezone, rules[month])
                self.revisions.write(month, {"gaps": gaps})
            with_new_trends = [
                each for alike in group_by_lead(rules) for each in self._trends(changed, alike, rules)
            ]
            for month in sorted({*near, *with_new_trends}):
                self._judge(month)
        except DamagedMonthError as error:
            if error.month <= changed:
                raise
            # Its own repair will go on from there. Two damaged months must not each wait for the other.
            self._update_from(changed, [month for month in months if month < error.month])

    def _trends(self, changed: str, months: list[str], rules: dict[str, Rules]) -> Iterator[str]:
        """Store the trends that follow from the changed month, and yield each month that got new ones."""
        if max(months) < changed:
            return
        history, beyond = self._history(rules, months[0]), []
        for month in (month for month in months if month >= changed):
            if history.reaches(month, changed):
                self.revisions.write(month, {"trends": history.trends([month])})
                yield month
            else:
                beyond.append(month)
        # Only a streak can run on from that far back.
        if beyond:
            trends = history.with_streaks(stored := self._read("trends", *beyond))
            for month in stored.loc[trends["streak"] != stored["streak"], "month"].unique():
                self.revisions.write(month, {"trends": trends[trends["month"] == month]})

    def _history(self, rules: dict[str, Rules], month: str) -> History:
        """Each agent's months at the lead that it had in this one."""

        def read(name: str, *months: str) -> pd.DataFrame:
            return scored_alike(
                self._read(name, *months), {each: rules[each] for each in months}, rules[month]
            )

        return History(read("scorecards", *rules), read, self.settings.alerts.false_pages_per_year)

    def trends_of(self, month: str) -> pd.DataFrame:
        """The month's trends under today's settings. Stores nothing."""
        rules = self.revisions.rules([each for each in self.revisions.current if each <= month])
        return self._history(rules, month).trends([month])

    def _judge(self, month: str) -> None:
        judgement = judge_month(month, self._reader(month), self.revisions.rules_of(month), self.settings)
        self.revisions.write(month, judgement)

    def _update_severity(self, month: str) -> None:
        """Hold the severity that an earlier release stored to today's rule. Its test of chance stands."""
        read = self._reader(month)
        trends, keys = read("trends"), ["month", *SCOPE, *AGENT_LEVEL]
        cards = trends[keys].merge(read("scorecards"), "left")
        graded = severity(cards.assign(beyond_chance=trends["severity"] == "critical"), read)
        if not graded.equals(trends["severity"]):
            self.revisions.write(month, {"trends": trends.assign(severity=graded)})

    def _price(self, month: str) -> None:
        with self._optional("costs", month):
            costs = costs_table(self._read("slices", month), self.settings.series)
            for name, rows in {"costs": costs, "cost_totals": cost_totals_table(costs)}.items():
                replace_sql_rows(self.revisions.connection, name, rows, self.revisions.current[month], month)

    def _learn(self, months: Sequence[str]) -> None:
        """Store the corrections of those months that lack them. The latest month's also go to SQL."""
        revisions = self.revisions
        if not (lacking := [month for month in months if "corrections" not in revisions.table_names(month)]):
            return
        with self._optional("corrections", lacking[0]):
            rules = revisions.rules([month for month in revisions.current if month <= lacking[-1]])
            learnt = learn_corrections(lacking, rules, lambda some: self._read("errors", *some))
            for month in lacking:
                revisions.write(month, {"corrections": (own := learnt[learnt["month"] == month])})
                if month == max(revisions.current):
                    replace_sql_rows(revisions.connection, "corrections", own, revisions.current[month])

    def _mark_later_months_revised(self, changed: str) -> None:
        """Each of them shows the changed month in its history."""
        connection, now = self.revisions.connection, clock.now().timestamp()
        connection.execute(sa.delete(REVISED_MONTHS).where(REVISED_MONTHS.c.month >= changed))
        for month in (month for month in self.revisions.current if month > changed):
            connection.execute(sa.insert(REVISED_MONTHS), {"month": month, "revised_at": now})

    @contextmanager
    def _optional(self, what: str, month: str) -> Iterator[None]:
        """Whatever goes wrong with these, the verdicts and their alerts can do without them."""
        try:
            with self.revisions.connection.begin_nested():
                yield
        except Exception as error:
            self.warn(redact(f"The {what} of {month} were not stored: {error!r}"))

    def _months_from(self, first: str, count: int) -> list[str]:
        return [month for month in self.revisions.current if first <= month < add_months(first, count)]

    def _reader(self, month: str) -> Read:
        return cache(lambda name, months=1: self._read(name, *history_months(month, months)))

    def _read(self, name: str, *months: str) -> pd.DataFrame:
        if len(months) == 1 and name in self.at_hand.get(months[0], {}):
            return self.at_hand[months[0]][name]
        return self.revisions.read(name, months)
