"""The review of a month: its agents, worst first, and what is wrong with its data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.months import month_range
from pipelines.review.agent import AgentReview
from pipelines.review.figures import leads
from pipelines.review.figures.gaps import gap_sentences
from pipelines.review.figures.month import MonthFigures
from pipelines.review.figures.results import Status
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.series import series_figures
from scoring.schema.scope import MAIN, in_scope, without_scope
from scoring.schema.tables import conform

_OF_A_STANDING = ["target_pct", "below_pct", "coverage_pct"]


class MonthReview:
    """One month in one scope. `pipelines.review.reading` makes it.

    Attributes:
        rules: Those that the month was scored with, which may not be today's settings.
        alerts: The ledger's, up to this month.
        everyone: Each agent with a result in the year up to this month, or an open alert.
        months: From the first with a result up to this one.
        rows: Of all agents, and of rows that name none.
        left_out: A sentence, if the month was stored without an optional table that failed.
        still_open: Why each earlier alert about the data stays open, as a sentence.
    """

    def __init__(self, figures: MonthFigures, alerts: Sequence[Alert]) -> None:
        self.figures, self.alerts, self.month, self.scope = figures, alerts, figures.month, figures.scope
        self.rules, self.settings, self.owners = figures.rules, figures.settings, figures.owners
        self.everyone = {name: AgentReview(figures, name, self.scope) for name in figures.names}
        seen = (month for agent in self.everyone.values() for month in agent.results)
        self.months = month_range(min(seen, default=self.month), self.month)
        self.rows = Rows(figures.counts)
        self.data_gaps = [gap for one in self.everyone.values() for gap in one.gaps if gap.is_data_fault]
        self.left_out: list[str] = []
        self.still_open: list[str] = []
        if self.scope == MAIN and self.rules.all_leads:
            for name, notes in leads.unscored_leads(figures.read("rows")).items():
                self.agent(name).unscored_leads = notes

    def read(self, name: str, *months: int) -> pd.DataFrame:
        """A table's rows in its scope: of this month, or of so many `months` up to it."""
        return in_scope(self.figures.read(name, *months, scope=self.scope), self.scope)

    def agent(self, name: str | None) -> AgentReview:
        return self.everyone.get(name or "") or AgentReview(self.figures, name or "", self.scope)

    @cached_property
    def agents(self) -> list[AgentReview]:
        """Those with something to say this month, worst first, and among equals by name."""
        shown = [one for one in self.everyone.values() if one.current or one.stopped or one.still_open]
        return sorted(shown, key=lambda one: (one.status.order, [worst.badness for worst in one.current[:1]]))

    @cached_property
    def tally(self) -> Counter[Status]:
        """Agents per status, worst first."""
        return Counter(agent.status for agent in self.agents)

    @property
    def troubled(self) -> list[AgentReview]:
        return [agent for agent in self.agents if agent.status.order <= Status.LOOK.order]

    @property
    def standings(self) -> pd.DataFrame:
        """The leaderboard, with each agent's status and the promise that earned it."""
        rows = [
            [agent.name, agent.status.label, *(getattr(level, name, None) for name in _OF_A_STANDING)]
            for agent in self.agents
            if agent.levels or "bands" in agent.stopped
            for level in [(agent.failing_scopes or [agent])[0].worst_level or agent.worst_level]
        ]
        standings = pd.DataFrame(rows, columns=["agent", "status", *_OF_A_STANDING])
        standings["status"] = pd.Categorical(standings["status"], [status.label for status in Status])
        board = without_scope(conform("leaderboard", self.read("leaderboard"))).drop(columns="month")
        return standings.merge(board, "left").sort_values(["peer_group", "rank"], kind="stable")

    @property
    def series(self) -> pd.DataFrame:
        tables = self.read("slices"), self.read("corrections")
        return series_figures(*tables, self.figures.read, self.rules, self.settings.series)

    @property
    def typical_lead_hours(self) -> list[float]:
        return [hours for agent in self.agents for hours in agent.typical_lead_hours]

    @property
    def longer_leads(self) -> str | None:
        """A sentence, if bands issued further ahead are in the data unscored, and do worse."""
        return leads.longer_leads_sentence(self.read("longer_leads"))

    @property
    def data_problems(self) -> list[str]:
        """Why the verdicts do not speak for the whole month, as sentences."""
        return [*self.own_data_problems, *self.still_open]

    @cached_property
    def own_data_problems(self) -> list[str]:
        # The one band that an agent gave before it stopped shows no length. The stop is the fault to tell.
        stopped = {name for name, agent in self.everyone.items() if agent.has_stopped and self.rows.scored}
        rest = [row for row in self.rows.counts if row.cause != "unknown_length" or row.agent not in stopped]
        limits = (one.max_unscorable_pct for one in self.figures.judged.values())
        of_rows = Rows(rest).problem(next(limits, self.settings.alerts.max_unscorable_pct))
        gaps = gap_sentences(self.data_gaps, with_agents=True)
        return list(filter(None, [self.rows.periods_problem(), *gaps, of_rows, *self.lead_problems]))

    @cached_property
    def lead_problems(self) -> list[str]:
        """A lead that checks no agent at all is a fault of the set-up, unless an agent's stop explains it."""
        if any(agent.lost_leads or agent.is_still_missed for agent in self.everyone.values()):
            return []
        scored = [agent for agent in self.everyone.values() if any(level.periods for level in agent.levels)]
        notes: dict[str, dict[str, str]] = defaultdict(dict)
        for lead in self.rules.all_leads:
            asked = [agent for agent in scored if self.rules.of(agent.name).has_lead(lead)]
            for agent in asked if all(lead in agent.unscored_leads for agent in asked) else ():
                notes[agent.name][lead] = agent.unscored_leads[lead]
        return leads.unscored_leads_sentences(notes)
