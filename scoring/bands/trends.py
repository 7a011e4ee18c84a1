"""What looks across months: a window's evidence, severity and streaks. It reads results only."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, Ints, code_rows
from scoring.arrays.segments import Segments
from scoring.bands.scorecards import evidence, has_finding, lower_without_ties
from scoring.bands.severity import severity
from scoring.formulas.coverage_bounds import Sample, measure_promises
from scoring.formulas.verdict import whole_coverage_pct
from scoring.schema.columns import PROMISE, SCOPE
from scoring.schema.tables import Tables, conform, stack

_COUNTS = ["periods", "covered"]
_USUAL_WINDOW, _LONGEST_WINDOW = 3, 12
# About three months of days, of which a few may be missing.
_ENOUGH_PERIODS = 85
_MONTH_ALPHA, _WINDOW_ALPHA = 0.05, 0.025


def trends_table(tables: Tables, months: Sequence[str]) -> pd.DataFrame:
    """The trends of `months` in every scope, from the `scorecards` and `hits` up to then."""
    cards = tables["scorecards"]
    return History(cards, lambda name, month: tables[name][tables[name]["month"] == month]).trends(months)


class History:
    """Months' results. Their `hits` are large, so each month's are read once, and only if needed.

    Args:
        scorecards: Of every month, in the main scope and in others.
        read: Gives a table's rows for one month.
    """

    def __init__(self, scorecards: pd.DataFrame, read: Callable[[str, str], pd.DataFrame]) -> None:
        cards = conform("scorecards", scorecards).sort_values("month", kind="stable")
        self._known = code_rows(cards, [*SCOPE, *PROMISE])
        self._numbers = {key: number for number, key in enumerate(_keys(self._known.values))}
        cards = cards.assign(promise=self._known.codes, age=month_numbers(cards["month"]))
        self._cards = cards.assign(streak=_streaks(cards), mismatched=has_finding(cards, "period_length"))
        self._scored = dict(iter(self._cards[cards["periods"] > 0].groupby("age")))
        self._read = read
        self._kept: dict[int, Ints] = {}

    def trends(self, months: Sequence[str]) -> pd.DataFrame:
        parts = []
        for _, current in self._cards[self._cards["month"].isin(months)].groupby("month"):
            now, trends = current["age"].iloc[0], current.set_index("promise")
            hits = self._recent_hits(now, [age for age, has_some in self._reach(now) if has_some])
            cards = self._cards[self._cards["age"] <= now].assign(
                age=lambda cards, now=now: now - cards["age"]
            )
            with np.errstate(all="ignore"):
                parts.append(trends.assign(**_window(trends, hits, cards)))
        return stack(
            "trends", [conform("trends", part.assign(severity=self._severity(part))) for part in parts]
        )

    def _severity(self, trends: pd.DataFrame) -> pd.Series:
        return severity(trends, lambda name: self._read(name, trends["month"].iloc[0]))

    def reaches(self, month: str, earlier: str) -> bool:
        """Whether more of the month's trends than their streaks can depend on the earlier month."""
        now, then = month_numbers(pd.Series([month, earlier]))
        if not _USUAL_WINDOW < now - then < _LONGEST_WINDOW:
            return now - then <= _USUAL_WINDOW
        return any(age == now - then for age, _ in self._reach(now))

    def with_streaks(self, trends: pd.DataFrame) -> pd.DataFrame:
        """Rows of `trends` with the streaks that this history gives them."""
        keys = ["month", *SCOPE, *PROMISE]
        found = trends[keys].merge(self._cards[[*keys, "streak"]], how="left")
        return trends.assign(streak=found["streak"].astype("Int64").array)

    def _reach(self, now: int) -> Iterator[tuple[int, bool]]:
        """The age of each month that some promise's window reaches, and whether it adds to any window."""
        periods = np.full(len(self._known.values), _ENOUGH_PERIODS)
        periods[self._cards.loc[self._cards["age"] == now, "promise"]] = 0
        for age in range(_LONGEST_WINDOW):
            wants_more = (periods < _ENOUGH_PERIODS) | (age < _USUAL_WINDOW)
            if age and not wants_more.any():
                return
            usable = np.zeros(0, int)
            if (cards := self._scored.get(now - age)) is not None:
                usable = cards["promise"].to_numpy()[~cards["mismatched"].to_numpy() | (age == 0)]
            adds = age == 0 or bool(wants_more[usable].any())
            yield age, adds
            if adds:
                found = np.bincount(self._hits(now - age)[0], minlength=len(periods))
                periods[usable] += found[usable]

    def _recent_hits(self, now: int, ages: Sequence[int]) -> pd.DataFrame:
        """With each row's age in months. A promise's rows stand in the order of time."""
        parts = [self._hits(now - age) for age in reversed(ages)]
        age = np.repeat(np.array(ages, np.int32)[::-1], [part.shape[1] for part in parts])
        order = np.argsort(np.concatenate([part[0] for part in parts]), kind="stable")
        columns = {
            column: np.concatenate([part[place] for part in parts])[order]
            for place, column in enumerate(["promise", *_COUNTS])
        }
        return pd.DataFrame(columns | {"age": age[order]}, copy=False)

    def _hits(self, number: int) -> Ints:
        # A cached method would refer back to `self`, and keep the month's tables until garbage is collected.
        if number not in self._kept:
            self._kept[number] = self._read_hits(number)
        return self._kept[number]

    def _read_hits(self, number: int) -> Ints:
        """A month's rows in every scope, by column: the number of the promise, and then the `_COUNTS`."""
        if (cards := self._scored.get(number)) is None:
            return np.zeros((1 + len(_COUNTS), 0), np.int32)
        table = self._read("hits", cards["month"].iloc[0])
        # Coding a column that is all missing would take as long as any other.
        promise = code_rows(table, [*(column for column in SCOPE if cards[column].count()), *PROMISE])
        numbers = np.array([self._numbers[key] for key in _keys(promise.values)], np.int32)
        return np.stack([numbers[promise.codes], *(table[column].to_numpy(np.int32) for column in _COUNTS)])


def _keys(promises: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    """Each row's scope and promise, with None for what is missing."""
    columns = [
        promises[name].to_numpy(object, na_value=None) if name in promises else [None] * len(promises)
        for name in (*SCOPE, *PROMISE)
    ]
    return zip(*columns, strict=True)


def month_numbers(months: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(months)
    return np.array([12 * int(name[:4]) + int(name[5:]) for name in names], dtype=np.int32)[codes]


def _streaks(cards: pd.DataFrame) -> Ints:
    """Months in a row with the same verdict. A month without a scorecard ends a streak."""
    order = np.argsort(cards["promise"].to_numpy(), kind="stable")
    promise, age = (cards[name].to_numpy()[order] for name in ("promise", "age"))
    verdict = pd.factorize(cards["verdict"])[0][order]
    starts = np.ones(len(cards), bool)
    starts[1:] = (np.diff(promise) != 0) | (np.diff(verdict) != 0) | (np.diff(age) != 1)
    streaks = np.empty(len(cards), np.int64)
    streaks[order] = Segments(np.flatnonzero(starts), len(cards)).positions() + 1
    return streaks


def _window(trends: pd.DataFrame, hits: pd.DataFrame, cards: pd.DataFrame) -> dict[str, object]:
    """The evidence of the last three months, or of up to twelve where periods are few."""
    hits = hits[hits["promise"].isin(trends.index)]
    # Release 1.1.0 scored bands against actuals of another length. Such a stored month is no evidence.
    void = cards["mismatched"] & (cards["age"] > 0)
    if void.any():
        hits = hits[
            ~hits.set_index(["promise", "age"]).index.isin(cards[void].set_index(["promise", "age"]).index)
        ]
    by_promise = Segments.of(hits["promise"].to_numpy())
    ages = hits["age"].to_numpy()
    enough_at = ages[by_promise.starts + np.maximum(by_promise.lengths - _ENOUGH_PERIODS, 0)]
    hits = hits[ages <= by_promise.repeat(np.maximum(enough_at, _USUAL_WINDOW - 1))]
    promises, window = measure_promises(hits)
    target, verdict = trends["target_pct"].to_numpy(), trends["verdict"].to_numpy()
    shares = _error_shares(trends)

    def aligned(values: np.ndarray, index: pd.Index = promises) -> Floats:
        return pd.Series(values, index, dtype=float).reindex(trends.index).to_numpy()

    def clearly_short(index: pd.Index, sample: Sample, alpha: float) -> np.ndarray:
        return aligned(sample.bounds(alpha * shares[index].to_numpy())[1], index) < target / 100

    beyond_chance = clearly_short(*measure_promises(hits[hits["age"] == 0]), _MONTH_ALPHA)
    beyond_chance |= clearly_short(promises, window, _WINDOW_ALPHA)
    lower, upper = map(aligned, window.bounds(_WINDOW_ALPHA))
    months = hits.groupby("promise")["age"].max() + 1
    in_window = cards[~void & (cards["age"] < cards["promise"].map(months))]
    ties = in_window.groupby("promise")["tied_periods"].sum()[promises].to_numpy(np.int64)
    untied = aligned(lower_without_ties(window, ties, _WINDOW_ALPHA))
    return {
        "beyond_chance": beyond_chance,
        "window_months": months,
        "window_periods": np.nan_to_num(aligned(window.periods)),
        "window_coverage_pct": aligned(whole_coverage_pct(window.periods, window.covered)),
        "window_lower": lower,
        "window_upper": upper,
        "window_evidence": evidence(verdict, untied, upper, target),
    }


def _error_shares(trends: pd.DataFrame) -> pd.Series:
    """Each scorecard is another chance of a false alarm, so an agent's share one error rate (Bonferroni).

    Those of all series, at every level and lead, share it equally. Where there are groups, they take half.
    """
    agent, is_group = pd.factorize(trends["agent"])[0], trends["label"].notna().to_numpy()
    peers = np.bincount(2 * agent + is_group, trends["periods"].to_numpy(float) > 0)[2 * agent + is_group]
    has_groups = np.bincount(agent, is_group)[agent] > 0
    return pd.Series(1 / np.maximum(peers, 1) / (1 + has_groups), trends.index)
