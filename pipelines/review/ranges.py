"""The review of a range of months, from its pooled tables."""

from dataclasses import dataclass
from functools import cached_property

from pipelines.common.wording import count, month_name
from pipelines.review.figures.results import Coverage, Level, Row, typed
from pipelines.review.figures.status import VERDICTS, Status
from pipelines.review.text.sentences import in_scope
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables


class PooledRank(Row):
    """A row of the pooled leaderboard. Its place could be anywhere from `best_rank` to `worst_rank`."""

    @property
    def status(self) -> Status:
        return VERDICTS[self.verdict]


@dataclass
class RangeReview:
    """`months` are those that have scorecards, and `notes` what a reader must be told beside the figures."""

    first: str
    last: str
    scope: Scope
    rules: Rules
    months: list[str]
    tables: Tables
    notes: list[str]
    typical_lead_hours: list[float]

    @cached_property
    def levels(self) -> list[Level]:
        levels = typed(Level, self.tables["scorecards"])
        return sorted(levels, key=lambda level: (not level.periods, level.badness))

    @property
    def worst_levels(self) -> list[Level]:
        """Each agent's worst with anything scored, worst first."""
        worst: dict[str, Level] = {}
        for level in self.levels:
            if level.periods:
                worst.setdefault(level.agent, level)
        return list(worst.values())

    @cached_property
    def ranks(self) -> list[PooledRank]:
        return typed(PooledRank, self.tables["leaderboard"])

    def costliest(self, most: int) -> list[Coverage]:
        costs = self.tables["costs"].sort_values(["cost", "shortfall_sum"], ascending=False)
        return typed(Coverage, costs.head(most))

    @property
    def name(self) -> str:
        return f"{month_name(self.first)} to {month_name(self.last)}"

    @property
    def headline(self) -> str:
        agents = {level.agent for level in self.levels if level.periods}
        if not agents:
            return f"No band was scored{in_scope(self.scope)}, so nothing was checked."
        broken = {level.agent for level in self.levels if level.status is Status.OVERCONFIDENT}
        who = f"{len(broken):,} of {count(len(agents), 'agent')}" if broken else "no agent"
        return (
            f"Over {count(len(self.months), 'month')} together, {who} broke a promise{in_scope(self.scope)}."
        )
