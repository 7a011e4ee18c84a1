"""The review of a month: its agents, worst first, and what is wrong with its data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pipelines.common.months import month_range
from pipelines.results.alert_records import Alert
from pipelines.review.agent import AgentReview
from pipelines.review.quality import Rows, rows_problem
from pipelines.review.status import Status
from pipelines.settings.model import Settings
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables


@dataclass
class MonthReview:
    """One month in one scope. `pipelines.review.reading` makes it.

    Attributes:
        rules: Those that the month was scored with, which may not be today's settings.
        tables: What it was read from.
        alerts: The ledger's, up to this month.
        everyone: Each agent with a result in the year up to this month, or an open alert.
        rows: Of all agents, and of rows that name none.
    """

    month: str
    scope: Scope
    rules: Rules
    settings: Settings
    tables: Tables
    alerts: Sequence[Alert]
    everyone: dict[str, AgentReview]
    rows: Rows

    @cached_property
    def agents(self) -> list[AgentReview]:
        """Those with something to say this month, worst first."""
        return sorted(
            (agent for agent in self.everyone.values() if agent.current or agent.stopped or agent.still_open),
            key=lambda agent: (
                agent.status.order,
                agent.current[0].badness if agent.current else (),
                agent.name,
            ),
        )

    @property
    def gone(self) -> list[AgentReview]:
        """Those with history only."""
        shown = {agent.name for agent in self.agents}
        return [agent for agent in self.everyone.values() if agent.name not in shown]

    @cached_property
    def months(self) -> list[str]:
        """From the first with a result up to this one."""
        seen = (month for agent in self.everyone.values() for month in agent.results)
        return month_range(min(seen, default=self.month), self.month)

    @cached_property
    def tally(self) -> Counter[Status]:
        """Agents per status, worst first."""
        return Counter(agent.status for agent in self.agents)

    @cached_property
    def troubled(self) -> list[AgentReview]:
        return [agent for agent in self.agents if agent.status.order <= Status.LOOK.order]

    @cached_property
    def data_problems(self) -> list[str]:
        """Why the verdicts do not speak for the whole month, as sentences."""
        problem = rows_problem(self.rows, self.settings.alerts.max_unscorable_pct)
        return [problem] if problem else []
