"""The derived step: trends, gaps, corrections, costs and the judgement, made from the stored revisions.

It runs in the transaction that publishes a month, for that month and for the later ones that depend on it.
So the order in which months are published does not matter.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

import pandas as pd

from pipelines.common import clock
from pipelines.common.errors import DamagedMonthError
from pipelines.common.months import add_months
from pipelines.common.redaction import redact
from pipelines.review.figures.tables import Read, history_months
from pipelines.review.judgement import MONTHS_EXPECTED, judge_month
from pipelines.settings.model import Settings
from pipelines.store.results import group_by_lead, learn_corrections
from pipelines.store.revisions import Revisions
from scoring.bands.gaps import PRESENCE_MONTHS, find_gaps
from scoring.bands.severity import severity
from scoring.bands.trends import History
from scoring.planning.corrections import MONTHS_NEEDED
from scoring.planning.costs import cost_totals_table, costs_table
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.own_rules import scored_alike
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform

# So many months, its own included, take their gaps and their stopped agents from a month.
_MONTHS_JUDGED_FROM = max(PRESENCE_MONTHS, MONTHS_EXPECTED + 1)
_MARK_REVISED = "INSERT INTO revised_months SELECT DISTINCT month, :now FROM revisions WHERE month > :month"


@dataclass
class DerivedStep:
    """`at_hand` has tables that need not be read back, by month."""

    store: Revisions
    settings: Settings
    warn: Callable[[str], None] = logging.getLogger(__name__).warning
    at_hand: dict[str, Tables] = field(default_factory=dict)

    def after_publish(self, month: str, is_changed: bool) -> None:
        """A month that has not changed is still judged and priced again, since the settings may have."""
        if is_changed:
            months, revised = self.store.months(), {"month": month, "now": clock.now().timestamp()}
            for later in (each for each in months if month < each < add_months(month, MONTHS_NEEDED)):
                self.store.delete_derived(later, ["corrections"])
            # Each later month shows this one in its history.
            self.store.database.write("DELETE FROM revised_months WHERE month >= :month", revised)
            self.store.database.write(_MARK_REVISED, revised)
            self._update_from(month, months)
        else:
            self.store.write(month, {"trends": self.trends_of(month)})
            self._judge(month)
        with self._optional("costs", month):
            costs = costs_table(self._read("slices", month), self.settings.series)
            # Only the other scopes' totals are stored.
            has_scopes = len(self._read("scopes", month))
            totals = cost_totals_table(costs) if has_scopes else conform("cost_totals")
            self.store.write_sql(month, {"costs": costs, "cost_totals": totals})
        self.learn_from(month)

    def after_migration(self) -> None:
        """Judge every month of a store from an earlier release, and learn the corrections that it lacks."""
        for month in (months := self.store.months()):
            # A damaged month is judged when it is repaired, and so are those that depend on it.
            with suppress(DamagedMonthError):
                # The stored severity is held to today's rule. Its test of chance stands.
                trends = (read := self._reader(month))("trends")
                cards = trends[["month", *SCOPE, *AGENT_LEVEL]].merge(read("scorecards"), "left")
                graded = severity(cards.assign(beyond_chance=trends["severity"] == "critical"), read)
                if not graded.equals(trends["severity"]):
                    self.store.write(month, {"trends": trends.assign(severity=graded)})
                self._judge(month)
        self._learn(months)

    def learn_from(self, month: str) -> None:
        """Store the corrections that the month or a later one lacks."""
        # Apart, so that a later month that is damaged does not cost this one its corrections.
        self._learn([month])
        self._learn([later for later in self.store.months() if later > month])

    def trends_of(self, month: str) -> pd.DataFrame:
        """The month's trends under today's settings. Stores nothing."""
        return self._history(self._rules_up_to(month), month).trends([month])

    def _update_from(self, changed: str, months: list[str]) -> None:
        """Make the gaps, trends and judgement of a changed month, and of those `months` that it reaches."""
        try:
            rules = self.store.rules(months)
            to_judge = {each for each in months if changed <= each < add_months(changed, _MONTHS_JUDGED_FROM)}
            for month in sorted(to_judge):
                presence = self._reader(month)("presence", PRESENCE_MONTHS)
                gaps = find_gaps(presence, month, self.settings.timezone, rules[month])
                self.store.write(month, {"gaps": gaps})
            for alike in group_by_lead(rules):
                if later := [month for month in alike if month >= changed]:
                    to_judge.update(self._update_trends(changed, later, self._history(rules, later[0])))
            for month in sorted(to_judge):
                self._judge(month)
        except DamagedMonthError as error:
            if error.month <= changed:
                raise
            # Its own repair will go on from there. Two damaged months must not each wait for the other.
            self._update_from(changed, [month for month in months if month < error.month])

    def _update_trends(self, changed: str, months: list[str], history: History) -> list[str]:
        """Store the trends that follow from the changed month, and return the months that got new ones."""
        reached = [month for month in months if history.reaches(month, changed)]
        for month in reached:
            self.store.write(month, {"trends": history.trends([month])})
        # Only a streak can run on from further back.
        if beyond := [month for month in months if month not in reached]:
            trends = history.with_streaks(stored := self._read("trends", *beyond))
            for month in stored.loc[trends["streak"] != stored["streak"], "month"].unique():
                self.store.write(month, {"trends": trends[trends["month"] == month]})
        return reached

    def _history(self, rules: dict[str, Rules], month: str) -> History:
        """Each agent's months at the lead that it had in this one."""

        def read(name: str, *months: str) -> pd.DataFrame:
            return scored_alike(self._read(name, *months), {one: rules[one] for one in months}, rules[month])

        return History(read("scorecards", *rules), read, self.settings.alerts.false_pages_per_year)

    def _judge(self, month: str) -> None:
        rules = self.store.rules([month])[month]
        self.store.write(month, judge_month(month, self._reader(month), rules, self.settings))

    def _learn(self, months: list[str]) -> None:
        """Store the corrections of those months that lack them. The latest month's also go to SQL."""
        if not (lacking := [month for month in months if "corrections" not in self.store.table_names(month)]):
            return
        with self._optional("corrections", lacking[0]):
            rules = self._rules_up_to(lacking[-1])
            learnt = learn_corrections(lacking, rules, lambda some: self._read("errors", *some))
            for month in lacking:
                self.store.write(month, own := {"corrections": learnt[learnt["month"] == month]})
                if month == self.store.months()[-1]:
                    self.store.write_sql(month, own)

    @contextmanager
    def _optional(self, what: str, month: str) -> Iterator[None]:
        """Whatever goes wrong with these, the verdicts and their alerts can do without them."""
        try:
            with self.store.database.transaction() as connection, connection.begin_nested():
                yield
        except Exception as error:
            self.warn(redact(f"The {what} of {month} were not stored: {error!r}"))

    def _rules_up_to(self, last: str) -> dict[str, Rules]:
        return self.store.rules([month for month in self.store.months() if month <= last])

    def _reader(self, month: str) -> Read:
        return cache(lambda name, months=1: self._read(name, *history_months(month, months)))

    def _read(self, name: str, *months: str) -> pd.DataFrame:
        if len(months) == 1 and name in self.at_hand.get(months[0], {}):
            return self.at_hand[months[0]][name]
        rows = self.store.read(name, months, scope=None)
        del rows["revision"]
        return rows
