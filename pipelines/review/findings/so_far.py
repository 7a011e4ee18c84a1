"""What in the month so far is worth an alert, and what shows that such an alert is over."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from pipelines.common.alert import Alert, State
from pipelines.common.finding import MOST_DETAILS, Finding, group_part, scope_of
from pipelines.common.wording import one_line
from pipelines.review.agent import at_fault
from pipelines.review.figures.gaps import RETIRED_SHARE, Gap, earliest_gap, gap_sentences
from pipelines.review.figures.misses import rank_series
from pipelines.review.figures.owners import Owners
from pipelines.review.figures.results import Level, RowCount, Slice, typed
from pipelines.review.figures.rows import Rows, periods_problem, rows_problem
from pipelines.review.figures.tables import rows_by_level
from pipelines.review.findings.common_causes import merge_stops
from pipelines.review.findings.missing_data import gap_figures, gap_lines
from pipelines.review.findings.recovery import MOST_SERIES, covers_anything
from pipelines.review.month_so_far import WatchedLevel, WatchReview, is_new_break, newest_break
from pipelines.review.text.explanations import stop_on_series
from pipelines.review.text.sentences import also_failed, series_lines
from pipelines.settings.model import Settings
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.names import matches
from scoring.schema.selection import in_scope as rows_in_scope
from scoring.schema.tables import Tables, conform

# Before that, one bad day would be a large share of the month's rows.
_ROWS_JUDGED_FROM_DAY = 7
# Before that, only an agent that has lost nearly all of its rows is told of, and from this day.
_FIRST_DAY, _NEARLY_ALL_PCT = 3, 90
_OF_A_LEVEL = (
    "target_pct below_pct periods covered coverage_pct since warned_on projected_pct projected_verdict"
    " worst_series"
)

Ending = tuple[State, str]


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
        problems = [{"agent": each.agent, "summary": each.summary} for each in self.missing_data]
        watch = self.review.tables["watch"].copy()
        for key, rows in rows_by_level(watch).items():
            for worst in self._at_fault.get(key, [])[:1]:
                watch.loc[watch.index[rows], "worst_series"] = worst.slice
        self.review.tables |= {
            "watch": watch,
            "watch_problems": conform("watch_problems", pd.DataFrame(problems)),
        }

    @cached_property
    def findings(self) -> list[Finding]:
        return [*self._early_warnings(), *self.missing_data]

    @cached_property
    def missing_data(self) -> list[Finding]:
        return [*merge_stops(list(self._stopped_agents()), self.owners), *self._poor_data()]

    def _finding(self, details: list[str], figures: list[dict[str, Any]], **fields: Any) -> Finding:
        mark = {"provisional": True, "as_of": self.review.as_of.isoformat()}
        return Finding(
            month=self.review.month,
            severity="warning",
            details=[*details[: MOST_DETAILS - 1], self.review.caveat],
            figures=[each | mark for each in figures],
            **fields,
        )

    def _early_warnings(self) -> Iterator[Finding]:
        """One for each agent's newest break, and its part for each group, as with the month's own."""
        warned: dict[tuple[str, str | None], list[WatchedLevel]] = defaultdict(list)
        for level in self.review.levels:
            if level.is_warning:
                warned[level.agent, None].append(level)
                if level.group:
                    warned[level.agent, group_part(level.scope)].append(level)
        for (_, part), levels in warned.items():
            yield self._early_warning(newest_break(levels), part)

    def _early_warning(self, levels: Sequence[WatchedLevel], part: str | None) -> Finding:
        first, told = levels[0], self.review.explain(levels[0])
        rows = rows_in_scope(self.tables["rows"], first.scope)
        for note in rows["note"][(rows["agent"] == first.agent) & (rows["cause"] == "wrong_scale")]:
            told = replace(told, to_do=note)
        failing = [(level, series) for level in levels for series in self._at_fault[level.key]]
        lines = series_lines(failing)
        whose = self.owners.about(first.agent, lines, bool(part))
        if any(level.group for level in levels):
            whose["labels"] = {first.label: first.group} if first.group else {}
        return self._finding(
            kind="early_warning",
            agent=first.agent,
            summary=f"Early warning: {told.summary(first.agent)}",
            details=[*told.lines, *also_failed([(level.scope, level.band) for level in levels])],
            figures=[self._figures(level) for level in levels],
            part=part,
            lead=first.lead,
            group=first.group,
            **whose,
        )

    @cached_property
    def _scorecards(self) -> dict[tuple[str, str], Level]:
        """By agent and promise, over all series."""
        cards = typed(Level, rows_in_scope(conform("scorecards", self.tables.get("scorecards"))))
        return {(card.agent, card.promise): card for card in cards if card.periods}

    def _figures(self, level: WatchedLevel) -> dict[str, Any]:
        card = self._scorecards.get((level.agent, level.promise))
        return {
            "interval_score": card and card.interval_score,
            "forecast": level.promise,
            **level.scope._asdict(),
            **{name: getattr(level, name) for name in _OF_A_LEVEL.split()},
            "periods_since": sum(day.periods for day in self.review.days(level, level.since or "")),
            "series": [one.slice for one in self._at_fault[level.key][:MOST_SERIES]],
        }

    @cached_property
    def _at_fault(self) -> dict[tuple[Any, ...], list[Slice]]:
        """The series of each level under a warning, worst first. Those of an older fault hide no others."""
        slices = conform("slices", self.tables.get("slices"))
        warned = self.review.tables["watch"].query("status == 'warning'")[[*SCOPE, *AGENT_LEVEL, "since"]]
        slices = rank_series(slices[slices["dimension"] == "series"].merge(warned), self.owners)
        older = defaultdict(list)
        for alert in self.alerts:
            older[alert.agent].append(alert)
        found: dict[tuple[Any, ...], list[Slice]] = defaultdict(list)
        for key, rows in rows_by_level(slices).items():
            series = typed(Slice, slices.take(rows))
            told = {
                name
                for one in older[series[0].agent]
                if _is_older_fault(one, series[0].since)
                for name in one.series_names
            }
            new = [one for one in series if one.clearly_short and one.slice not in told]
            found[key] = new if told and new else at_fault(series)
        return found

    def _stopped_agents(self) -> Iterator[Finding]:
        by_agent = defaultdict(list)
        for gap in self.gaps:
            if gap.is_stop:
                by_agent[gap.agent].append(gap)
        for agent, gaps in by_agent.items():
            told = stop_on_series(agent, gaps)
            yield self._finding(
                kind="agent_stopped",
                agent=agent,
                summary=told.summary(agent),
                details=told.lines,
                figures=gap_figures(gaps),
                **self.owners.about(agent, gap_lines(gaps)),
            )

    def _poor_data(self) -> Iterator[Finding]:
        review, gaps = self.review, [gap for gap in self.gaps if gap.is_data_fault]
        # The newest rows have no actual yet. Those that should have one by now show as gaps.
        counts = typed(RowCount, rows_in_scope(self.tables["rows"]))
        rows = Rows([row for row in counts if row.reason != "no_actual" or row.cause == "period_length"])
        is_early, limit = review.as_of.day < _ROWS_JUDGED_FROM_DAY, self.settings.alerts.max_unscorable_pct
        is_judged = rows.lost and review.as_of.day >= _FIRST_DAY
        problem = is_judged and rows_problem(rows, max(limit, _NEARLY_ALL_PCT * is_early))
        problem = periods_problem(rows) or problem
        if gaps or problem:
            yield self._finding(
                kind="data_quality",
                summary=f"A feed has stopped: {earliest_gap(gaps)}"
                if gaps
                else f"Too many rows of {review.month} cannot be scored",
                details=[
                    "Mend the feed: until then, a broken forecast there draws no warning.",
                    *gap_sentences(gaps, with_agents=True),
                    *([one_line(problem, 1000)] if problem else []),
                ],
                figures=gap_figures(gaps) or [{"forecast": "bands", "since": f"{review.month}-01"}],
                **self.owners.about(None, gap_lines(gaps)),
            )

    def ending(self, alert: Alert) -> Ending | None:
        """How an alert of the watch that is no longer found ends. None if this look cannot tell."""
        if alert.kind == "run_failed":
            return "resolved", "The watch has run."
        named = {name for figures in alert.figures for name in figures.get("series", ())}
        if any(gap.series in named and alert.agent in (None, gap.agent) for gap in self.gaps):
            return None
        if alert.kind == "early_warning":
            return self._ending_of_a_warning(alert)
        # A new month knows nothing of an old gap. The run of the gap's own month takes it over.
        is_seen = alert.month == self.review.month and len(self.tables["rows"])
        if not is_seen or any(self._lacks_series(alert, each, each["since"][:10]) for each in alert.figures):
            return None
        return "resolved", f"The rows are back, as of {self.review.as_of}."

    def _ending_of_a_warning(self, alert: Alert) -> Ending | None:
        review = self.review
        levels = {(one.scope, one.promise): one for one in review.levels if one.agent == alert.agent}
        if not any(level.periods for level in levels.values()):
            return None
        had_stood = False
        for figures in alert.figures:
            if not (level := levels.get((scope_of(figures), figures["forecast"]))):
                # That level or scope is gone, which is no recovery. The month's verdict will end the alert.
                return None
            card = self._scorecards.get((level.agent, level.promise))
            if card and any(covers_anything(card, figures)):
                return None
            days = review.days(level, figures["since"])
            news = [day.day for day in days if day.day > figures["as_of"]]
            kept = sum(day.periods for day in days if day.day <= figures["as_of"])
            is_whole = kept + self._periods_excluded(figures) >= figures["periods_since"]
            stood = any(day.warning for day in days)
            if not (is_whole or (news and stood)):
                return None
            if self._lacks_series(alert, figures, news[0] if news and stood else figures["since"]):
                return None
            had_stood |= stood
        if had_stood:
            return "resolved", f"Recovered: its misses are back within the promise, as of {review.as_of}."
        return "retracted", "The rows have changed, and this no longer holds."

    def _periods_excluded(self, figures: dict[str, Any]) -> int:
        """How many of the periods that a warning rested on its series' exclusions can account for."""
        days = pd.date_range(figures["since"], figures["as_of"]).strftime("%Y-%m-%d")
        # A break that began last month may have no series at fault in this one.
        names = figures["series"] or ["*"]
        excluded = sum(any(self._is_excluded(name, day) for name in names) for day in days)
        return math.ceil(figures["periods_since"] * excluded / len(days))

    def _is_excluded(self, series: str, day: str) -> bool:
        """For any part of that day."""
        zone = ZoneInfo(self.settings.timezone)
        start = datetime.fromisoformat(day).replace(tzinfo=zone)
        return any(
            one.start.replace(tzinfo=one.start.tzinfo or zone) < start + timedelta(days=1)
            and start < one.end.replace(tzinfo=one.end.tzinfo or zone)
            and matches(one.series, series)
            for one in self.settings.scoring.exclusions
        )

    def _lacks_series(self, alert: Alert, figures: dict[str, Any], first_day: str) -> bool:
        """Whether the worst series, or over a fifth, have no bands or no demand from that day on."""
        names, presence = figures.get("series", []), self.tables["presence"]
        start = datetime.fromisoformat(first_day).replace(tzinfo=ZoneInfo(self.settings.timezone))
        recent = presence[presence["last"] >= start.astimezone(UTC)]
        bands = recent[recent["feed"] == "bands"]
        bands = bands[bands["agent"] == alert.agent] if alert.agent else bands
        present = set(bands["series"]) & set(recent.loc[recent["feed"] == "demand", "series"])
        gone = [name for name in names if name not in present and not self._is_excluded(name, first_day)]
        hides_the_worst = alert.kind == "early_warning" and names[:1] == gone[:1]
        return bool(gone) and (hides_the_worst or len(gone) > RETIRED_SHARE * len(names))


def _is_older_fault(alert: Alert, since: str) -> bool:
    """Whether people were told of it as a broken promise, apart from the break that began on that day."""
    if alert.kind == "early_warning":
        return alert.state == "open" and is_new_break(since, alert.figures[0]["since"])
    return alert.kind in ("overconfident", "hot_spot") and (alert.state == "open" or alert.resolved_by_hand)
