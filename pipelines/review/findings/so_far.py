"""What in the month so far is worth an alert, and what shows that such an alert is over."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from pipelines.common.alert import MOST_DETAILS, Alert, Finding, State, group_part, scope_of
from pipelines.common.wording import one_line
from pipelines.review.agent import at_fault
from pipelines.review.figures.gaps import RETIRED_SHARE, Gap, earliest_gap, gap_sentences
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Coverage, RowCount, typed
from pipelines.review.figures.rows import Rows
from pipelines.review.figures.series import rank_series
from pipelines.review.figures.tables import by_key, grouped, lookup, pick
from pipelines.review.findings.missing_data import gap_figures, gap_lines, merge_stops
from pipelines.review.findings.recovery import MOST_SERIES, covers_anything
from pipelines.review.month_so_far import WatchedLevel, WatchReview, is_new_break, newest_break
from pipelines.review.text.explanations import stopped
from pipelines.review.text.sentences import also_failed, series_lines
from pipelines.settings.model import Settings
from scoring.schema.columns import LEVEL
from scoring.schema.names import matches
from scoring.schema.scope import MAIN, SCOPE
from scoring.schema.tables import Tables, conform

# Before that, one bad day would be a large share of the month's rows.
_ROWS_JUDGED_FROM_DAY = 7
# Before that, only an agent that has lost nearly all of its rows is told of, and from this day.
_FIRST_DAY, _NEARLY_ALL_PCT = 3, 90
_Figures = dict[str, Any]
_OF_A_LEVEL = [*SCOPE, *LEVEL, "periods", "covered", "coverage_pct", "since", "warned_on"]
_OF_A_LEVEL += ["projected_pct", "projected_verdict", "worst_series"]


@dataclass
class SoFar:
    """One look of the watch. It completes the `review` with its problems and the series to blame.

    `tables` are those of the part month, `gaps` are still going on, and `alerts` are the ledger's.
    """

    review: WatchReview
    tables: Tables
    gaps: Sequence[Gap]
    settings: Settings
    owners: Owners
    alerts: Sequence[Alert]

    def __post_init__(self) -> None:
        self._zone, self._counts = ZoneInfo(self.settings.timezone), typed(RowCount, self.tables["rows"])
        self._scorecards = lookup(conform("scorecards", self.tables.get("scorecards")), *LEVEL)
        self._at_fault: dict[object, list[Coverage]] = {}
        if warned := [level for level in self.review.levels if level.is_warning]:
            self._blame_series(warned)
        missing = [*merge_stops(list(self._stopped_agents()), self.owners), *self._poor_data()]
        problems = conform("watch_problems", pd.DataFrame(map(vars, missing)))
        completed = self.review.tables | {"watch": self.review.table, "watch_problems": problems}
        self.review = replace(self.review, tables=completed)
        self.findings = [*self._early_warnings(), *missing]

    def _blame_series(self, warned: Sequence[WatchedLevel]) -> None:
        """Find the series at fault in each level, worst first. Those of an older fault hide no others."""
        slices = pick(conform("slices", self.tables.get("slices")), by_key(warned))
        ranked = lookup(rank_series(slices, self.settings.series), *LEVEL)
        alerts = grouped(self.alerts, lambda alert: alert.agent)
        for level in warned:
            older = [alert for alert in alerts[level.agent] if _is_older_fault(alert, level.since)]
            series, told = ranked(*level.level_key), {name for one in older for name in one.series_names}
            new = [one for one in series if one.clearly_short and one.slice not in told]
            self._at_fault[level.level_key] = blamed = new if told and new else at_fault(series)
            level.worst_series = blamed[0].slice if blamed else level.worst_series

    def _finding(self, kind: str, details: list[str], figures: list[_Figures], **fields: Any) -> Finding:
        marked = [each | {"provisional": True, "as_of": self.review.as_of.isoformat()} for each in figures]
        lines = [*details[: MOST_DETAILS - 1], self.review.caveat]
        return Finding(month=self.review.month, kind=kind, details=lines, figures=marked, **fields)

    def _early_warnings(self) -> Iterator[Finding]:
        """One for each agent's newest break, and its part for each group, as with the month's own."""
        for levels in grouped(self.review.levels, lambda level: level.agent).values():
            groups = grouped((one for one in levels if one.group), lambda one: group_part(one.scope))
            for part, own in [(None, levels), *groups.items()]:
                if newest := newest_break(own):
                    yield self._early_warning(newest, part)

    def _early_warning(self, levels: Sequence[WatchedLevel], part: str | None) -> Finding:
        first, told = levels[0], self.review.explain(levels[0])
        for row in self._counts:
            if row.cause == "wrong_scale" and (row.agent, row.scope) == (first.agent, first.scope):
                told = told._replace(to_do=row.note)
        lines = series_lines(series for level in levels for series in self._at_fault[level.level_key])
        fields = self.owners.about(first.agent, lines, series_first=bool(part))
        fields |= {"part": part, "lead": first.lead, "group": first.group}
        if any(level.group for level in levels):
            fields["labels"] = {first.label: first.group} if first.group else {}
        fields["summary"] = f"Early warning: {told.summary(first.agent)}"
        details, figures = [*told.lines, *also_failed(levels)], list(map(self._figures, levels))
        return self._finding("early_warning", details, figures, **fields)

    def _scorecard(self, level: WatchedLevel) -> Coverage | None:
        """The level's in the main scope, if anything was scored."""
        return next((one for one in self._scorecards(MAIN, level.agent, *level.level) if one.periods), None)

    def _figures(self, level: WatchedLevel) -> _Figures:
        return {
            "forecast": level.promise,
            **{name: getattr(level, name) for name in _OF_A_LEVEL},
            "interval_score": getattr(self._scorecard(level), "interval_score", None),
            "periods_since": sum(day.periods for day in self.review.days(level, level.since)),
            "series": [one.slice for one in self._at_fault[level.level_key][:MOST_SERIES]],
        }

    def _stopped_agents(self) -> Iterator[Finding]:
        for agent, gaps in grouped((gap for gap in self.gaps if gap.is_stop), lambda gap: gap.agent).items():
            told = stopped(agent, earliest_gap(gaps), gap_sentences(gaps))
            fields = self.owners.about(agent, gap_lines(gaps)) | {"summary": told.summary(agent)}
            yield self._finding("agent_stopped", told.lines, gap_figures(gaps), **fields)

    def _poor_data(self) -> Iterator[Finding]:
        month, day = self.review.month, self.review.as_of.day
        # The newest rows have no actual yet. Those that should have one by now show as gaps.
        due = (row for row in self._counts if row.reason != "no_actual" or row.cause == "period_length")
        rows = Rows([row for row in due if row.scope == MAIN])
        limit = max(self.settings.alerts.max_unscorable_pct, _NEARLY_ALL_PCT * (day < _ROWS_JUDGED_FROM_DAY))
        problem = rows.periods_problem() or (rows.lost and day >= _FIRST_DAY and rows.problem(limit))
        if (gaps := [gap for gap in self.gaps if gap.is_data_fault]) or problem:
            fields = self.owners.about(None, gap_lines(gaps))
            lost = f"Too many rows of {month} cannot be scored"
            fields["summary"] = f"A feed has stopped: {earliest_gap(gaps)}" if gaps else lost
            details = ["Mend the feed: until then, a broken forecast there draws no warning."]
            details += gap_sentences(gaps, with_agents=True) + ([one_line(problem, 1000)] if problem else [])
            figures = gap_figures(gaps) or [{"forecast": "bands", "since": f"{month}-01"}]
            yield self._finding("data_quality", details, figures, **fields)

    def ending(self, alert: Alert) -> tuple[State, str] | None:
        """How an alert of the watch that is no longer found ends. None if this look cannot tell."""
        if alert.kind == "run_failed":
            return "resolved", "The watch has run."
        named = {name for figures in alert.figures for name in figures.get("series", ())}
        if any(gap.series in named and alert.agent in (None, gap.agent) for gap in self.gaps):
            return None
        if alert.kind == "early_warning":
            return self._ending_of_a_warning(alert)
        # A new month knows nothing of an old gap. The run of the gap's own month takes it over.
        is_seen = alert.month == self.review.month and self._counts
        if not is_seen or any(self._lacks_series(alert, each, each["since"][:10]) for each in alert.figures):
            return None
        return "resolved", f"The rows are back, as of {self.review.as_of}."

    def _ending_of_a_warning(self, alert: Alert) -> tuple[State, str] | None:
        review, had_stood = self.review, False
        levels = {(one.scope, one.promise): one for one in review.levels if one.agent == alert.agent}
        for figures in alert.figures:
            level = levels.get((scope_of(figures), figures["forecast"]))
            if not level or not any(one.periods for one in levels.values()):
                # That level or scope is gone, which is no recovery. The month's verdict will end the alert.
                return None
            if (card := self._scorecard(level)) and any(covers_anything(card, figures)):
                return None
            days = review.days(level, figures["since"])
            stood = any(day.warning for day in days)
            news = [day.day for day in days if stood and day.day > figures["as_of"]]
            kept = sum(day.periods for day in days if day.day <= figures["as_of"])
            is_whole = kept + self._periods_excluded(figures) >= figures["periods_since"]
            first_day = min(news, default=figures["since"])
            if not (is_whole or news) or self._lacks_series(alert, figures, first_day):
                return None
            had_stood |= stood
        if had_stood:
            return "resolved", f"Recovered: its misses are back within the promise, as of {review.as_of}."
        return "retracted", "The rows have changed, and this no longer holds."

    def _periods_excluded(self, figures: _Figures) -> int:
        """How many of the periods that a warning rested on its series' exclusions can account for."""
        days = pd.date_range(figures["since"], figures["as_of"]).strftime("%Y-%m-%d")
        # A break that began last month may have no series at fault in this one.
        names = figures["series"] or ["*"]
        excluded = sum(any(self._is_excluded(name, day) for name in names) for day in days)
        return math.ceil(figures["periods_since"] * excluded / len(days))

    def _is_excluded(self, series: str, day: str) -> bool:
        """For any part of that day."""
        start = datetime.fromisoformat(day).replace(tzinfo=self._zone)
        excluded, end = self.settings.scoring.exclusions, start + timedelta(days=1)
        return any(one.overlaps(start, end) and matches(one.series, series) for one in excluded)

    def _lacks_series(self, alert: Alert, figures: _Figures, first_day: str) -> bool:
        """Whether the worst series, or over a fifth, have no bands or no demand from that day on."""
        names, rows = figures.get("series", []), self.tables["presence"]
        start = datetime.fromisoformat(first_day).replace(tzinfo=self._zone).astimezone(UTC)
        feeds = typed(Coverage, rows[rows["series"].isin(names) & (rows["last"] >= start)])
        bands = {one.series for one in feeds if one.feed == "bands" and alert.agent in (None, one.agent)}
        present = bands & {one.series for one in feeds if one.feed == "demand"}
        gone = [name for name in names if name not in present and not self._is_excluded(name, first_day)]
        hides_the_worst = alert.kind == "early_warning" and names[:1] == gone[:1]
        return bool(gone) and (hides_the_worst or len(gone) > RETIRED_SHARE * len(names))


def _is_older_fault(alert: Alert, since: str) -> bool:
    """Whether people were told of it as a broken promise, apart from the break that began on that day."""
    if alert.kind == "early_warning":
        return alert.state == "open" and is_new_break(since, alert.figures[0]["since"])
    return alert.kind in ("overconfident", "hot_spot") and (alert.state == "open" or alert.resolved_by_hand)
