"""The review of the month so far: which bands are under an early warning, and what to say of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property

import pandas as pd

from pipelines.common.alert import Alert
from pipelines.common.wording import command, count, month_name, share, short_day, short_name, short_names
from pipelines.review.figures.results import Coverage, Row, typed
from pipelines.review.figures.status import Status
from pipelines.review.figures.tables import level_key, rows_by_level
from pipelines.review.text.explanations import Explanation, check_its_job
from pipelines.review.text.sentences import in_scope, misses, outcome
from scoring.schema.columns import SCOPE
from scoring.schema.periods import parse_duration
from scoring.schema.scope import MAIN, Scope
from scoring.schema.selection import scopes_in
from scoring.schema.tables import Tables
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

    @property
    def scope(self) -> Scope:
        return Scope(self.lead, self.label, self.group)

    @property
    def key(self) -> tuple[object, ...]:
        return level_key(self.scope, self)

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

    `alerts` are those that are open as it is read.
    """

    as_of: date
    tables: Tables = field(repr=False)
    scope: Scope = MAIN
    alerts: Sequence[Alert] = ()

    @property
    def month(self) -> str:
        return f"{self.as_of:%Y-%m}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of `watch`. A stopped agent or an old fault draws no warning, which is no good news."""
        rows = self.tables["watch"]
        has_stopped = rows["agent"].isin(self.tables["watch_problems"]["agent"]) & (
            rows["status"] != "warning"
        )
        is_alerted = pd.MultiIndex.from_frame(rows[["agent", "group"]].fillna("")).isin(
            list(self._open_alerts)
        )
        status = rows["status"].mask(is_alerted & (rows["status"] == "no_warning"), "alert_open")
        return rows.assign(status=status.mask(has_stopped, "stopped"))

    @cached_property
    def _open_alerts(self) -> dict[tuple[str, str], Alert]:
        """By agent and group, the most urgent. One about a group is also about all series."""
        alerts = sorted((one for one in self.alerts if one.month <= self.month), key=lambda one: one.urgency)
        return {
            (one.agent, group): one for one in alerts[::-1] if one.agent for group in ("", one.group or "")
        }

    @cached_property
    def levels(self) -> list[WatchedLevel]:
        """Worst first."""
        levels = [one for one in typed(WatchedLevel, self.table) if self.scope in (MAIN, one.scope)]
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
        own = defaultdict(list)
        for level in self.levels:
            if level.is_warning or level.scope == self.scope:
                own[level.agent].append(level)
        worst = [(newest_break(levels) or levels)[0] for levels in own.values()]
        return sorted(worst, key=lambda level: (level.is_warning and level.since) or "", reverse=True)

    @property
    def warnings(self) -> list[WatchedLevel]:
        return [level for level in self.by_agent if level.is_warning]

    def marked_status(self, level: WatchedLevel) -> str:
        return _STATUSES[level.status]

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
        warned, said = [level.agent for level in self.warnings], []
        if warned:
            said.append(f"Early warning for {short_names(warned)}.")
        if stopped := [level.agent for level in self.by_agent if level.status == "stopped"]:
            said.append(f"{short_names(stopped)} stopped forecasting.")
        group, told = self.scope.group or "", {*warned, *stopped}
        if alerts := [
            one for key, one in self._open_alerts.items() if key[1] == group and key[0] not in told
        ]:
            kind = "early warning" if all(one.kind == "early_warning" for one in alerts) else "alert"
            said.append(f"The {kind} for {short_names(sorted(str(one.agent) for one in alerts))} stays open.")
        if not (scored := {level.agent for level in self.levels if level.periods}):
            said.append("No band has been scored this month, so nothing was checked.")
        return " ".join(said) or f"No early warning for the {count(len(scored), 'agent')} with scored bands."

    def explain(self, level: WatchedLevel) -> Explanation:
        so_far = f"{outcome(level)} so far" if level.periods else "nothing has been scored this month"
        if level.is_warning:
            return self._explain_warning(level)
        if level.status == "stopped":
            return Explanation("stopped forecasting", so_far, check_its_job(level.agent))
        if level.status == "alert_open":
            alert = self._open_alerts[level.agent, level.group or ""]
            to_do = f"Follow the advice in `{command('show alerts', agent=level.agent, month=alert.month)}`."
            return Explanation(
                "has an alert that stays open", so_far, to_do, [f"{alert.summary}."], level.scope
            )
        return Explanation("has no early warning", so_far, scope=level.scope)

    def _explain_warning(self, level: WatchedLevel) -> Explanation:
        """Since when, where, and how the month is likely to end."""
        days = self.days(level, level.since)
        periods, above, below = (
            sum(getattr(day, name) for day in days)
            for name in ("periods", "under_provisioned", "over_provisioned")
        )
        details = [misses(periods, above, below)]
        if level.worst_series is not None:
            details.append(f"The worst series is {short_name(level.worst_series)}.")
        if level.projected_verdict != "insufficient_data":
            verdict = f"{'not yet ' * (level.projected_verdict != 'overconfident')}overconfident"
            details.append(f"If this goes on, {self.month} ends at about {level.projected_pct}%: {verdict}.")
        meanwhile = ", and until then hold more headroom than its bands say" * (above > below)
        return Explanation(
            f"has been missing its {level.band} since {level.since}",
            f"covered {share(periods - above - below, periods or 1)} in that time",
            f"Look for what changed around {level.since} in the agent, its inputs or demand{meanwhile}.",
            details,
            level.scope,
        )


def is_new_break(since: str, older: str) -> bool:
    """Whether a break began so long after another that it is a fault of its own. Both are days."""
    return date.fromisoformat(since) - date.fromisoformat(older) >= timedelta(days=DAYS_BETWEEN_BREAKS)


def newest_break(levels: Sequence[WatchedLevel]) -> list[WatchedLevel]:
    """Of one agent's levels, those that its newest break has put under a warning.

    Behind an older fault, the whole has failed for long, so a group says best what is new and comes first.
    """
    warned = [level for level in levels if level.is_warning]
    latest = max((level.since for level in warned), default="")
    newest = [level for level in warned if not is_new_break(latest, level.since)]
    return newest if len(newest) == len(warned) else sorted(newest, key=lambda level: not level.group)
