"""The review of a range of months, from its pooled tables."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import pandas as pd

from pipelines.common.wording import count, month_name
from pipelines.review.figures.results import Level, Row, typed
from pipelines.review.figures.tables import grouped
from pipelines.review.text.sentences import in_scope
from scoring.schema.rules import Rules
from scoring.schema.scope import Scope
from scoring.schema.tables import Tables


class Choice(NamedTuple):
    """The agent to buy on among its peers, at its surest level, and that level in the months `before`.

    `costs` says, by agent, what holding the top of that band would have cost on the same series.
    """

    level: Level
    peer_group: str | None
    costs: dict[str, float]
    before: Level | None


@dataclass
class RangeReview:
    """The `months` that have scorecards, which are `monthly`, together. `notes` are to be told beside them.

    `before` is the review of as many months before, if any of them was scored alike.
    The agents that are `alerted` have an open alert about a broken promise or a stop.
    """

    first: str
    last: str
    scope: Scope
    rules: Rules
    months: list[str]
    tables: Tables
    notes: list[str]
    monthly: pd.DataFrame
    before: "RangeReview | None" = None
    alerted: frozenset[str | None] = frozenset()
    # A cost turns on a few large misses, so a saving this small is no reason to pass over a better rank.
    NOISE_PCT = 5

    def __post_init__(self) -> None:
        self.name = " to ".join(map(month_name, sorted({self.first, self.last})))
        self.typical_lead_hours = self.monthly["typical_lead_hours"].dropna().tolist()
        # By agent, the last month in which it has a scorecard.
        self.last_months: dict[str, str] = self.monthly.groupby("agent")["month"].max().to_dict()
        self.levels = typed(Level, self.tables["scorecards"])
        self.levels.sort(key=lambda level: (not level.periods, level.badness))
        of_agents = grouped(self.levels, lambda level: level.agent).values()
        self.worst_levels = [own[0] for own in of_agents if own[0].periods]
        # The agents that broke a promise.
        self.broken = {level.agent for level in self.levels if level.is_broken}

    @cached_property
    def choices(self) -> list[Choice]:
        """Of each set of peers, the best ranked of the cheapest that kept their promises and go on."""
        sound = {agent for agent, last in self.last_months.items() if last == max(self.months)} - self.broken
        board = typed(Row, self.tables["leaderboard"].sort_values(["peer_group", "rank"]))
        candidates, choices = [row for row in board if row.rank and row.agent in sound], []
        for peers, rows in grouped(candidates, lambda row: row.peer_group).items():
            ranked = [row.agent for row in [row for row in rows if row.agent not in self.alerted] or rows]
            own = (level for level in self.levels if level.agent == ranked[0] and level.periods)
            best = max(own, key=lambda level: level.level)
            costs = self._costs_beside(best)
            most = min(costs.get(agent, inf) for agent in ranked) * (1 + self.NOISE_PCT / 100)
            agent = next(agent for agent in ranked if costs.get(agent, inf) <= most)
            before = self.before.level_of(agent, best) if self.before else None
            choices.append(Choice(self.level_of(agent, best) or best, peers, costs, before))
        return choices

    def level_of(self, agent: str, like: Level) -> Level | None:
        return next((one for one in self.levels if (one.agent, one.level) == (agent, like.level)), None)

    def _costs_beside(self, level: Level) -> dict[str, float]:
        """Cheapest first, of the agents that forecast all of its priced series, for as many periods."""
        costs = self.tables["costs"].dropna(subset="cost")
        costs = costs[(costs["target_pct"] == level.target_pct) & (costs["below_pct"] == level.below_pct)]
        own = costs[costs["agent"] == level.agent]
        shared = costs.merge(own[["series", "periods"]]).groupby("agent")["cost"]
        return shared.sum()[shared.size() == len(own)].sort_values().to_dict()

    @property
    def headline(self) -> str:
        if not (agents := len(self.worst_levels)):
            return f"No band was scored{in_scope(self.scope)}, so nothing was checked."
        who = f"{len(self.broken):,} of {count(agents, 'agent')}" if self.broken else "no agent"
        months = count(len(self.months), "month")
        return f"Over {months} together, {who} broke a promise{in_scope(self.scope)}."
