"""The `trends` table: each scorecard's streak and severity, and the evidence of its last few months."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import Coded, Floats, Ints, code_rows, extremes, group_totals, totals
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.scorecards import evidence, exceeds_top, has_finding, lower_without_ties, measure_levels
from scoring.bands.severity import FALSE_PAGES_PER_YEAR, coverage_alpha, monthly_share, severity
from scoring.bands.shifts import is_due_to_shifts
from scoring.formulas.coverage_bounds import Sample
from scoring.formulas.verdict import whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.tables import Tables, conform, stack

_KEY = [*SCOPE, *AGENT_LEVEL]
_COUNTS = ["periods", "under_provisioned", "tied_periods"]
# A scorecard's window has three months, or up to twelve if it takes more to have enough periods.
_USUAL_WINDOW, _LONGEST_WINDOW = 3, 12
# About three months of days, of which a few may be missing.
_ENOUGH_PERIODS = 85
_MONTH_ALPHA, _WINDOW_ALPHA = 0.05, 0.025
# One long incident can pass for a fault in a single month, so that test gets less of the fleet's level.
_MONTH_SHARE = 1 / 3


def trends_table(
    tables: Tables, months: Sequence[str], false_pages: float = FALSE_PAGES_PER_YEAR
) -> pd.DataFrame:
    """The trends of `months` in every scope, from the `scorecards` and `hits` up to then."""

    def read(name: str, month: str) -> pd.DataFrame:
        return tables[name][tables[name]["month"] == month] if len(tables[name]) else tables[name]

    return History(tables["scorecards"], read, false_pages).trends(months)


class History:
    """Months' results. Their `hits` are large, so each month's are read once, and only if needed.

    Args:
        scorecards: Of every month, in the main scope and in others.
        read: Gives a table's rows for one month.
        false_pages: How many critical verdicts a year all agents together may get by chance.
    """

    def __init__(
        self, scorecards: pd.DataFrame, read: Callable[[str, str], pd.DataFrame], false_pages: float
    ) -> None:
        self._scorecards, self._read, self._false_pages = scorecards, read, false_pages
        cards = Columns.of(scorecards, ["month", *_KEY, "verdict", *_COUNTS])
        levels = cards.group(*_KEY)
        cards = cards.assign(agent_level=levels.codes, month_number=month_numbers(scorecards["month"]))
        # Release 1.1.0 scored bands against actuals of another length. Such a stored month is no evidence.
        cards["is_doubted"] = has_finding(scorecards, "period_length")
        self._cards, self._levels = cards.assign(streak=_count_streaks(cards)), len(levels.values)
        self._hits_by_month: dict[str, Columns] = {}

    def trends(self, months: Sequence[str]) -> pd.DataFrame:
        """The `trends` table of some of the months."""
        return stack("trends", map(self._month_trends, sorted(set(months) & set(self._cards["month"]))))

    def reaches(self, month: str, earlier: str) -> bool:
        """Whether more of the month's trends than their streaks can depend on the earlier month."""
        now, then = month_numbers(pd.Series([month, earlier]))
        age = now - then
        return age <= _USUAL_WINDOW or (age < _LONGEST_WINDOW and age < len(self._fill_windows(now)))

    def with_streaks(self, trends: pd.DataFrame) -> pd.DataFrame:
        """Rows of `trends` with the streaks that this history gives them."""
        cards = self._scorecards[["month", *_KEY]].assign(streak=pd.array(self._cards["streak"]))
        return trends.assign(streak=trends[["month", *_KEY]].merge(cards, "left")["streak"].array)

    @np.errstate(all="ignore")
    def _month_trends(self, month: str) -> pd.DataFrame:
        rows = np.flatnonzero(self._cards["month"] == month)
        cards, scorecards = self._cards.take(rows), self._scorecards.take(rows)
        now, level, target = cards["month_number"][0], cards["agent_level"], cards["target_pct"]
        by_age = self._fill_windows(now)
        alone, window = (self._measure(some).take(level) for some in (by_age[:1], by_age))
        in_windows = self._cards.take(window_rows := np.concatenate(by_age))
        each = Coded(in_windows["agent_level"], range(self._levels))
        _, above, ties = (totals(each, np.nan_to_num(in_windows[name]))[level] for name in _COUNTS)
        # Earlier months count for no more than this one, so that a fault that was mended shows no longer.
        now_above, shares = np.nan_to_num(cards["under_provisioned"] / cards["periods"]), _error_shares(cards)
        above = np.minimum(above, now_above * window.periods)
        is_low = exceeds_top(window, above, cards, _WINDOW_ALPHA * shares)
        budget = monthly_share(self._false_pages, scorecards, self._read("probabilities", month))
        of_month = alone.upper(min(_MONTH_ALPHA, _MONTH_SHARE * coverage_alpha(budget)) * shares)
        of_window = window.upper(min(_WINDOW_ALPHA, coverage_alpha(budget)) * shares)
        scorecards["beyond_chance"] = np.fmin(of_month, of_window) < target / 100
        untied, upper = lower_without_ties(window, ties, _WINDOW_ALPHA), window.upper(_WINDOW_ALPHA)
        periods, covered = np.nan_to_num([window.periods, window.covered])
        trends = cards.assign(
            severity=severity(scorecards, lambda name: self._read(name, month)),
            top_exceeded=has_finding(scorecards, "top_exceeded") | is_low,
            window_months=now + 1 - extremes(np.fmin, each, in_windows["month_number"])[level],
            window_periods=periods,
            window_coverage_pct=np.where(periods > 0, whole_coverage_pct(periods, covered), np.nan),
            window_lower=window.lower(_WINDOW_ALPHA),
            window_upper=upper,
            window_evidence=evidence(cards["verdict"], untied, upper, target),
        )
        shifts = stack("shifts", [self._read("shifts", each) for each in dict.fromkeys(in_windows["month"])])
        if len(shifts):
            is_due = is_due_to_shifts(scorecards, self._scorecards.take(window_rows), shifts)
            trends["shift_severity"] = trends["severity"].where(is_due)
            trends["severity"] = trends["severity"].mask(trends["shift_severity"].notna(), "warning")
        return conform("trends", trends)

    def _fill_windows(self, now: int) -> list[Ints]:
        """Going back from a month until its windows are full, the scorecards that each month adds to them."""
        level, ages = self._cards["agent_level"], now - self._cards["month_number"]
        is_evidence = (self._cards["periods"] > 0) & ((ages == 0) | ~self._cards["is_doubted"])
        is_current, periods = np.isin(level, level[ages == 0]), np.zeros(self._levels)
        added: list[Ints] = []
        for age in range(_LONGEST_WINDOW):
            wanted = is_current & ((periods[level] < _ENOUGH_PERIODS) | (age < _USUAL_WINDOW))
            if not wanted.any():
                break
            added.append(rows := np.flatnonzero(wanted & (ages == age) & is_evidence))
            if len(rows):
                periods += np.bincount(self._hits(rows)["agent_level"], minlength=self._levels)
        return added

    def _measure(self, by_age: list[Ints]) -> Sample:
        """For each `agent_level`, the hits of its scorecards among these as one sample."""
        parts = [self._hits(rows) for rows in reversed(by_age) if len(rows)]
        hits = Columns.stack([Columns.empty("agent_level", "periods", "covered"), *parts])
        return measure_levels(hits.sort_by("agent_level"), self._levels)

    def _hits(self, rows: Ints) -> Columns:
        """The counts by `agent_level` and period of some scorecards of one month."""
        if (month := self._cards["month"][rows[0]]) not in self._hits_by_month:
            hits, cards = self._read("hits", month), self._cards.take(self._cards["month"] == month)
            # Coding a column that is all missing would take as long as any other.
            keys = code_rows(hits, names := [name for name in _KEY if pd.notna(cards[name]).any()])
            levels = cards["agent_level"][cards.find(keys.values, names)].astype(np.int32)
            counts = {name: hits[name].to_numpy(np.int32) for name in ("periods", "covered")}
            self._hits_by_month[month] = Columns(counts, agent_level=levels[keys.codes])
        known = self._hits_by_month[month]
        wanted = np.isin(known["agent_level"], self._cards["agent_level"][rows])
        return known if wanted.all() else known.take(wanted)


def month_numbers(months: pd.Series) -> Ints:
    """Each YYYY-MM as a count of months."""
    codes, names = pd.factorize(months)
    return np.array([12 * int(name[:4]) + int(name[5:]) for name in names], dtype=np.int32)[codes]


def _count_streaks(cards: Columns) -> Ints:
    """Months in a row with the same verdict. A month without a scorecard ends a streak."""
    order, streaks = cards.order("agent_level", "month_number"), np.empty(cards.size, int)
    # Along a streak the month rises with the row, so their difference stands still.
    level, month, verdict = (values[order] for values in cards.pick("agent_level", "month_number", "verdict"))
    runs = Segments.of(level).split_by(verdict).split_by(month - np.arange(cards.size))
    streaks[order] = 1 + runs.positions()
    return streaks


def _error_shares(cards: Columns) -> Floats:
    """Each scorecard is another chance of a false alarm, so an agent's share one error rate (Bonferroni).

    Those of all series, at every level and lead, share it equally. Where there are groups, they take half.
    """
    cards = cards.assign(is_group=pd.notna(cards["label"]))
    peers = group_totals(cards.group("agent", "is_group"), cards["periods"] > 0)
    return 1 / np.maximum(peers, 1) / (1 + (group_totals(cards.group("agent"), cards["is_group"]) > 0))
