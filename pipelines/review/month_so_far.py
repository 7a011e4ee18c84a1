"""The review of the month so far: which bands are under an early warning, and what to say of them."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import pandas as pd

from pipelines.common.wording import count, month_name, short_day, short_name, short_names
from pipelines.review.figures.results import Coverage, Row, typed
from pipelines.review.figures.status import Status
from pipelines.review.text.sentences import in_scope
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.periods import parse_duration
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import scopes_in
from scoring.schema.tables import Tables

STAYS_OPEN = "stays open: rows that it rested on are gone, or the newer ones show no recovery"
_STATUSES = {"warning": "▼\xa0early warning", "no_data": "?\xa0nothing scored", "no_warning": "no warning"}


class WatchedLevel(Coverage):
    """A row of `watch`."""

    @property
    def scope(self) -> Scope:
        return Scope(self.lead, self.label, self.group)

    @property
    def key(self) -> tuple[object, ...]:
        """Its scope and promise, as `rows_by_level` has them."""
        return *(part or "" for part in self.scope), self.agent, *self.level

    @property
    def who(self) -> str:
        return short_name(self.agent) + in_scope(self.scope)

    @property
    def is_warning(self) -> bool:
        return self.status == "warning"

    @property
    def badness(self) -> tuple[int, bool, int, float]:
        """Sorts levels, worst first. Among equals, the main scope speaks for the others."""
        gap = self.covered / self.periods - self.target_pct / 100 if self.periods else 0
        return list(_STATUSES).index(self.status), self.scope != MAIN, -self.evidence_pct, gap


@dataclass
class WatchReview:
    """The month up to the end of `as_of`, all of it provisional. The main scope speaks for all others."""

    as_of: date
    tables: Tables = field(repr=False)
    scope: Scope = MAIN

    @property
    def month(self) -> str:
        return f"{self.as_of:%Y-%m}"

    @cached_property
    def levels(self) -> list[WatchedLevel]:
        """Worst first."""
        levels = [one for one in typed(WatchedLevel, self.tables["watch"]) if self.scope in (MAIN, one.scope)]
        return sorted(levels, key=lambda level: level.badness)

    @property
    def scopes(self) -> list[Scope]:
        """All that were watched, the shortest lead first."""
        watched = dict.fromkeys(scopes_in(self.tables["watch"]))
        return sorted(watched, key=lambda scope: (bool(scope.lead), parse_duration(scope.lead or "0h")))

    @property
    def warned_scopes(self) -> set[Scope]:
        rows = self.tables["watch"].query("status == 'warning'")[SCOPE]
        return {Scope(*row) for row in rows.to_numpy(object, na_value=None)}

    @cached_property
    def problems(self) -> list[Row]:
        """The rows of `watch_problems`: stopped agents, and trouble with the data."""
        return typed(Row, self.tables["watch_problems"])

    @cached_property
    def by_agent(self) -> list[WatchedLevel]:
        """Each agent's worst level, the newest break first. Another scope counts only under a warning."""
        worst: dict[str, WatchedLevel] = {}
        for level in self.levels:
            if level.is_warning or level.scope == self.scope:
                worst.setdefault(level.agent, level)
        return sorted(worst.values(), key=lambda level: level.since or "", reverse=True)

    @property
    def warnings(self) -> list[WatchedLevel]:
        return [level for level in self.by_agent if level.is_warning]

    def marked_status(self, level: WatchedLevel) -> str:
        """An agent that has stopped draws no warning, which must not read as good news."""
        has_stopped = not level.is_warning and any(one.agent == level.agent for one in self.problems)
        return f"{Status.STOPPED.mark}\xa0{Status.STOPPED.label}" if has_stopped else _STATUSES[level.status]

    def days(self, level: WatchedLevel, first: str) -> list[Row]:
        """Its rows of `watch_days`, from `first` on."""
        rows = self.tables["watch_days"].take(self._day_rows.get(level.key, []))
        return [day for day in typed(Row, rows) if day.day >= first]

    @cached_property
    def _day_rows(self) -> dict[tuple[object, ...], pd.Index]:
        return rows_by_level(self.tables["watch_days"])

    @property
    def caveat(self) -> str:
        return f"Provisional: {month_name(self.month)} up to {short_day(self.as_of)}. It is not a verdict."

    @property
    def headline(self) -> str:
        if self.warnings:
            return f"Early warning for {short_names(level.agent for level in self.warnings)}."
        if any(problem.summary.endswith(STAYS_OPEN) for problem in self.problems):
            return "An early warning stays open."
        scored = {level.agent for level in self.levels if level.periods}
        if not scored:
            return "No band has been scored this month, so nothing was checked."
        return f"No early warning for the {count(len(scored), 'agent')} with scored bands."

    def story(self, level: WatchedLevel) -> list[str]:
        """Of a level under a warning: since when, where, and how the month is likely to end."""
        if level.since is None:
            return []
        days = self.days(level, level.since)
        periods = sum(day.periods for day in days)
        above, below = sum(day.under_provisioned for day in days), sum(day.over_provisioned for day in days)
        lines = [
            f"Since {level.since}, its {level.band} has missed "
            f"{above + below:,} of {count(periods, 'period')}: {above:,} above it, {below:,} below."
        ]
        if level.worst_series is not None:
            lines.append(f"Worst series this month: {short_name(level.worst_series)}.")
        if level.projected_verdict != "insufficient_data":
            verdict = f"{'not yet ' * (level.projected_verdict != 'overconfident')}overconfident"
            lines.append(f"If this goes on, {self.month} ends at about {level.projected_pct}%: {verdict}.")
        return lines

    def advice(self, level: WatchedLevel) -> list[str]:
        if level.since is None:
            return []
        days = self.days(level, level.since)
        is_short = sum(day.under_provisioned - day.over_provisioned for day in days) > 0
        check = f"Look for what changed around {level.since}, in the agent, its inputs or demand."
        return [check, *(["Until then, hold more headroom than its bands say."] if is_short else [])]


def rows_by_level(frame: pd.DataFrame) -> dict[tuple[object, ...], pd.Index]:
    """The row numbers for each `WatchedLevel.key`."""
    return frame.fillna(dict.fromkeys(SCOPE, "")).groupby([*SCOPE, *AGENT_LEVEL]).indices
