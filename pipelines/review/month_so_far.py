"""The review of the month so far: which bands are under an early warning, and what to say of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.months import add_months
from pipelines.common.wording import command, count, month_name, share, short_day, short_name, short_names
from pipelines.review.figures.results import Coverage, Row, Status, typed
from pipelines.review.figures.tables import grouped, lookup
from pipelines.review.text.explanations import Explanation, stopped
from pipelines.review.text.sentences import in_scope, misses, outcome
from scoring.schema.columns import LEVEL
from scoring.schema.periods import parse_duration
from scoring.schema.scope import MAIN, Scope
from scoring.schema.tables import Tables, conform
from scoring.watch.month_so_far import DAYS_BETWEEN_BREAKS

# Worst first.
_STATUSES = {
    "warning": "▼\xa0early warning",
    "stopped": f"{Status.STOPPED.mark}\xa0{Status.STOPPED.label}",
    "alert_open": f"{Status.LOOK.mark}\xa0alert open",
    "no_data": "?\xa0nothing scored",
    "no_warning": "no warning",
}


class WatchedLevel(Coverage):
    """A row of `watch`."""

    status: str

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
    """The month up to the end of `as_of`, all of it provisional. The main scope speaks for all others.

    `alerts` are those that are open as it is read. `levels` are worst first, and `by_agent` has each agent's
    worst, the newest break first. `scopes` are all that were watched, the shortest lead first.
    """

    as_of: date
    tables: Tables = field(repr=False)
    scope: Scope = MAIN
    alerts: Sequence[Alert] = ()

    def __post_init__(self) -> None:
        self.month, day = f"{self.as_of:%Y-%m}", short_day(self.as_of)
        self.caveat = f"Provisional: {month_name(self.month)} up to {day}. It is not a verdict."
        # Stopped agents, and trouble with the data.
        self.problems = typed(Row, self.tables.get("watch_problems", pd.DataFrame()))
        # By agent and group, the most urgent. One about a group is also about all series.
        alerts = sorted((one for one in self.alerts if one.month <= self.month), key=lambda one: one.urgency)
        self._open = {(one.agent, at): one for one in alerts[::-1] if one.agent for at in (None, one.group)}
        self._rows, silent = typed(WatchedLevel, self.tables["watch"]), {one.agent for one in self.problems}
        # A stopped agent or an old fault draws no warning, which is no good news.
        for level in self._rows:
            if level.agent in silent and not level.is_warning:
                level.status = "stopped"
            elif level.status == "no_warning" and (level.agent, level.group) in self._open:
                level.status = "alert_open"
        self.levels = [level for level in self._rows if self.scope in (MAIN, level.scope)]
        self.levels.sort(key=lambda level: level.badness)
        # Another scope counts only under a warning.
        shown = (level for level in self.levels if level.is_warning or level.scope == self.scope)
        # An agent's newest break speaks for it while that is news, and after that its worst level.
        agents, news_from = grouped(shown, lambda level: level.agent).values(), add_months(self.month, -1)
        worst = [next((one for one in newest_break(own) if one.since >= news_from), own[0]) for own in agents]
        self.by_agent = sorted(worst, key=lambda one: (one.is_warning and one.since) or "", reverse=True)
        self.warnings = [level for level in self.by_agent if level.is_warning]
        watched = dict.fromkeys([MAIN, *(level.scope for level in self._rows)])
        self.scopes = sorted(watched, key=lambda one: (bool(one.lead), parse_duration(one.lead or "0h")))
        self.warned_scopes = {level.scope for level in self._rows if level.is_warning}

    @property
    def table(self) -> pd.DataFrame:
        """The rows of `watch` in every scope, as they stand now."""
        return conform("watch", pd.DataFrame(map(vars, self._rows)))

    def marked_status(self, level: WatchedLevel) -> str:
        return _STATUSES[level.status]

    def days(self, level: WatchedLevel, first: str) -> list[Coverage]:
        """Its rows of `watch_days`, from `first` on."""
        return [day for day in self._find_days(*level.level_key) if day.day >= first]

    @cached_property
    def _find_days(self) -> Callable[..., list[Coverage]]:
        return lookup(self.tables["watch_days"], *LEVEL)

    @property
    def headline(self) -> str:
        warned = [level.agent for level in self.warnings]
        said = [f"Early warning for {short_names(warned)}."] if warned else []
        if silent := [level.agent for level in self.by_agent if level.status == "stopped"]:
            said.append(f"{short_names(silent)} stopped forecasting.")
        here = {agent: alert for (agent, group), alert in self._open.items() if group == self.scope.group}
        if others := sorted(here.keys() - {*warned, *silent}):
            kind = "early warning" if all(here[name].kind == "early_warning" for name in others) else "alert"
            said.append(f"The {kind} for {short_names(others)} stays open.")
        if not (scored := {level.agent for level in self.levels if level.periods}):
            said.append("No band has been scored this month, so nothing was checked.")
        return " ".join(said) or f"No early warning for the {count(len(scored), 'agent')} with scored bands."

    def explain(self, level: WatchedLevel) -> Explanation:
        so_far = f"{outcome(level)} so far" if level.periods else "nothing has been scored this month"
        if level.is_warning:
            return self._explain_warning(level)
        if level.status == "stopped":
            return stopped(level.agent, so_far)
        if level.status == "alert_open":
            alert, did = self._open[level.agent, level.group], "has an alert that stays open"
            to_do = f"Follow the advice in `{command('show alerts', agent=level.agent, month=alert.month)}`."
            return Explanation(did, so_far, to_do, [f"{alert.summary}."], level.scope)
        return Explanation("has no early warning", so_far, scope=level.scope)

    def _explain_warning(self, level: WatchedLevel) -> Explanation:
        """Since when, where, and how the month is likely to end."""
        days = self.days(level, level.since)
        periods = sum(day.periods for day in days)
        above, below = sum(day.under_provisioned for day in days), sum(day.over_provisioned for day in days)
        details = [misses(periods, above, below)]
        if level.worst_series is not None:
            details.append(f"The worst series is {short_name(level.worst_series)}.")
        if level.projected_verdict != "insufficient_data":
            verdict = f"{'' if level.projected_verdict == 'overconfident' else 'not yet '}overconfident"
            details.append(f"If this goes on, {self.month} ends at about {level.projected_pct}%: {verdict}.")
        meanwhile = ", and until then hold more headroom than its bands say" if above > below else ""
        to_do = f"Look for what changed around {level.since} in the agent, its inputs or demand{meanwhile}."
        how = f"covered {share(periods - above - below, periods or 1)} in that time"
        did = f"has been missing its {level.band} since {level.since}"
        return Explanation(did, how, to_do, details, level.scope)


def is_new_break(since: str, older: str) -> bool:
    """Whether a break began so long after another that it is a fault of its own. Both are days."""
    return (date.fromisoformat(since) - date.fromisoformat(older)).days >= DAYS_BETWEEN_BREAKS


def newest_break(levels: Sequence[WatchedLevel]) -> list[WatchedLevel]:
    """Of one agent's levels, those that its newest break has put under a warning.

    Behind an older fault, the whole has failed for long, so a group says best what is new and comes first.
    """
    warned = [level for level in levels if level.is_warning]
    latest = max((level.since for level in warned), default="")
    newest = [level for level in warned if not is_new_break(latest, level.since)]
    return newest if len(newest) == len(warned) else sorted(newest, key=lambda level: not level.group)
