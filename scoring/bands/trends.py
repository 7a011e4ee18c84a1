"""The `trends` table: each scorecard's streak and severity, and the evidence of its last few months."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, code_rows
from scoring.bands.scorecards import evidence, exceeds_top, has_finding, lower_without_ties, measure_levels
from scoring.bands.severity import FALSE_PAGES_PER_YEAR, coverage_alpha, monthly_share, severity
from scoring.bands.shifts import is_due_to_shifts
from scoring.formulas.coverage_bounds import Sample
from scoring.formulas.verdict import whole_coverage_pct
from scoring.schema.columns import AGENT_LEVEL, SCOPE
from scoring.schema.tables import Tables, conform, stack

_KEY = [*SCOPE, *AGENT_LEVEL]
_NO_HITS = pd.DataFrame(columns=["agent_level", "periods", "covered"], dtype=np.int32)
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
        return tables[name][tables[name]["month"] == month]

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
        cards = conform("scorecards", scorecards).sort_values("month", kind="stable")
        cards["agent_level"] = code_rows(cards, _KEY).codes.astype(np.int32)
        cards["month_number"] = month_numbers(cards["month"])
        self._cards = cards.assign(streak=_count_streaks(cards))
        self._read, self._false_pages = read, false_pages
        self._hits_by_month: dict[str, pd.DataFrame] = {}

    def trends(self, months: Sequence[str]) -> pd.DataFrame:
        """The `trends` table of some of the months."""
        chosen = self._cards[self._cards["month"].isin(months)].groupby("month")
        return stack("trends", [self._month_trends(month, cards) for month, cards in chosen])

    def reaches(self, month: str, earlier: str) -> bool:
        """Whether more of the month's trends than their streaks can depend on the earlier month."""
        now, then = month_numbers(pd.Series([month, earlier]))
        age = now - then
        return age <= _USUAL_WINDOW or (age < _LONGEST_WINDOW and age < len(self._fill_windows(now)))

    def with_streaks(self, trends: pd.DataFrame) -> pd.DataFrame:
        """Rows of `trends` with the streaks that this history gives them."""
        found = trends[["month", *_KEY]].merge(self._cards[["month", *_KEY, "streak"]], how="left")
        return trends.assign(streak=found["streak"].astype("Int64").array)

    @np.errstate(all="ignore")
    def _month_trends(self, month: str, cards: pd.DataFrame) -> pd.DataFrame:
        trends, now = cards.set_index("agent_level"), cards["month_number"].iloc[0]
        in_windows = pd.concat(self._fill_windows(now))
        alone, window = self._measure(in_windows[in_windows["month"] == month]), self._measure(in_windows)
        target, shares = trends["target_pct"].to_numpy(), _error_shares(trends)
        fleet_alpha = coverage_alpha(
            monthly_share(self._false_pages, cards, self._read("probabilities", month))
        )

        def aligned(levels: pd.Index, values: np.ndarray) -> Floats:
            return pd.Series(values, levels, dtype=float).reindex(trends.index).to_numpy()

        def clearly_short(levels: pd.Index, sample: Sample, alpha: float) -> np.ndarray:
            upper = sample.bounds(alpha * shares[levels].to_numpy())[1]
            return aligned(levels, upper) < target / 100

        levels, sample = window
        by_level = in_windows.groupby("agent_level")
        ties = by_level["tied_periods"].sum()[levels].to_numpy(np.int64)
        untied = aligned(levels, lower_without_ties(sample, ties, _WINDOW_ALPHA))
        lower, upper = (aligned(levels, bound) for bound in sample.bounds(_WINDOW_ALPHA))
        # Earlier months count for no more than this one, so that a fault that was mended shows no longer.
        now_above = (trends["under_provisioned"] / trends["periods"])[levels].to_numpy(float, na_value=0)
        above = np.minimum(
            by_level["under_provisioned"].sum()[levels].to_numpy(float), now_above * sample.periods
        )
        is_low = exceeds_top(sample, above, trends.loc[levels], _WINDOW_ALPHA * shares[levels].to_numpy())
        trends = trends.assign(
            top_exceeded=has_finding(trends, "top_exceeded") | trends.index.isin(levels[is_low]),
            beyond_chance=clearly_short(*alone, min(_MONTH_ALPHA, _MONTH_SHARE * fleet_alpha))
            | clearly_short(*window, min(_WINDOW_ALPHA, fleet_alpha)),
            window_months=now - by_level["month_number"].min() + 1,
            window_periods=np.nan_to_num(aligned(levels, sample.periods)),
            window_coverage_pct=aligned(levels, whole_coverage_pct(sample.periods, sample.covered)),
            window_lower=lower,
            window_upper=upper,
            window_evidence=evidence(trends["verdict"].to_numpy(), untied, upper, target),
        )
        graded = severity(trends, lambda name: self._read(name, month))
        shifts = stack("shifts", [self._read("shifts", each) for each in in_windows["month"].unique()])
        if len(shifts):
            trends["shift_severity"] = graded.where(is_due_to_shifts(trends, in_windows, shifts))
            graded = graded.mask(trends["shift_severity"].notna(), "warning")
        return conform("trends", trends.assign(severity=graded))

    def _fill_windows(self, now: int) -> list[pd.DataFrame]:
        """Going back from a month until its windows are full, the scorecards that each month adds to them."""
        cards, ages = self._cards, now - self._cards["month_number"]
        # Release 1.1.0 scored bands against actuals of another length. Such a stored month is no evidence.
        is_evidence = (cards["periods"] > 0) & ((ages == 0) | ~has_finding(cards, "period_length"))
        periods, added = pd.Series(0, cards.loc[ages == 0, "agent_level"]), []
        for age in range(_LONGEST_WINDOW):
            wanted = periods.index[(periods < _ENOUGH_PERIODS) | (age < _USUAL_WINDOW)]
            if wanted.empty:
                break
            added.append(some := cards[(ages == age) & is_evidence & cards["agent_level"].isin(wanted)])
            if len(some):
                counts = np.bincount(self._hits(some["month"].iloc[0])["agent_level"])
                periods.loc[some["agent_level"]] += counts[some["agent_level"]]
        return added

    def _measure(self, cards: pd.DataFrame) -> tuple[pd.Index, Sample]:
        """Each `agent_level` of some scorecards, and its hits in their months as one sample."""
        parts = [_NO_HITS]
        for month, levels in cards.groupby("month")["agent_level"]:
            hits = self._hits(month)
            parts.append(hits[np.isin(hits["agent_level"], levels)])
        hits = pd.concat(parts, ignore_index=True)
        return measure_levels(hits.sort_values("agent_level", kind="stable", ignore_index=True))

    def _hits(self, month: str) -> pd.DataFrame:
        """A month's counts by `agent_level` and period, in every scope."""
        if month not in self._hits_by_month:
            hits, cards = self._read("hits", month), self._cards[self._cards["month"] == month]
            # Coding a column that is all missing would take as long as any other.
            keys = code_rows(hits, [name for name in _KEY if cards[name].count()])
            levels = conform("hits", keys.values)[_KEY].merge(cards[[*_KEY, "agent_level"]], "left")
            counts = {name: hits[name].to_numpy(np.int32) for name in ("periods", "covered")}
            numbers = levels["agent_level"].astype(np.int32).to_numpy()[keys.codes]
            self._hits_by_month[month] = pd.DataFrame({"agent_level": numbers, **counts}, copy=False)
        return self._hits_by_month[month]


def month_numbers(months: pd.Series) -> Ints:
    """Each YYYY-MM as a count of months."""
    codes, names = pd.factorize(months)
    return np.array([12 * int(name[:4]) + int(name[5:]) for name in names], dtype=np.int32)[codes]


def _count_streaks(cards: pd.DataFrame) -> pd.Series:
    """Months in a row with the same verdict. A month without a scorecard ends a streak."""
    # Along a streak the month rises with the count of such verdicts, so their difference stands still.
    keys = [cards["agent_level"], cards["verdict"]]
    return cards.groupby([*keys, cards["month_number"] - cards.groupby(keys).cumcount()]).cumcount() + 1


def _error_shares(trends: pd.DataFrame) -> pd.Series:
    """Each scorecard is another chance of a false alarm, so an agent's share one error rate (Bonferroni).

    Those of all series, at every level and lead, share it equally. Where there are groups, they take half.
    """
    agent, is_group = trends["agent"], trends["label"].notna()
    peers = (trends["periods"] > 0).groupby([agent, is_group]).transform("sum").astype(float)
    return 1 / peers.clip(lower=1) / (1 + is_group.groupby(agent).transform("any"))
