"""What looks across months: severity, streaks and the widening factor. It reads results only."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import Floats, code_rows, row_numbers, sum_by
from scoring.arrays.segments import Segments
from scoring.bands.scorecards import evidence, has_finding, lower_without_ties
from scoring.bands.widening import bin_factor, conformal_bins
from scoring.formulas.coverage_bounds import Sample, measure_promises
from scoring.formulas.verdict import whole_coverage_pct
from scoring.schema.tables import PROMISE, SCOPE, SCOPED, Tables, conform, stack

# How far back, this month included, each stored table is needed. Streaks need all of `scorecards`.
MONTHS_NEEDED = {"hits": 12, "spread": 4}
_USUAL_WINDOW = 3
# About three months of days, of which a few may be missing.
_ENOUGH_PERIODS = 85
_MONTH_ALPHA, _WINDOW_ALPHA = 0.05, 0.025


def trend_tables(history: Tables, months: Sequence[str]) -> Tables:
    """The trends of `months` in every scope, from the `scorecards`, `hits` and `spread` up to then."""

    def twins(name: str) -> list[pd.DataFrame]:
        return [history[each] for each in (name, SCOPED + name) if each in history]

    cards = stack(
        SCOPED + "scorecards", [conform(SCOPED + "scorecards", part) for part in twins("scorecards")]
    )
    cards = cards.sort_values("month", kind="stable")
    known = code_rows(cards, [*SCOPE, *PROMISE])
    cards = cards.assign(promise=known.codes, age=month_numbers(cards["month"]))
    cards["streak"] = _streaks(cards)
    cards["mismatched"] = has_finding(cards, "period_length")
    hits = _coded(twins("hits"), known.values, ["periods", "covered"])
    spread = _coded(twins("spread"), known.values, ["bin", "count"])
    parts = []
    for _, current in cards[cards["month"].isin(months)].groupby("month"):
        now = current["age"].iloc[0]
        trends = current.set_index("promise")
        recent_hits, recent_spread = (
            table.assign(age=now - table["age"])[table["age"].between(now - MONTHS_NEEDED[name] + 1, now)]
            for name, table in (("hits", hits), ("spread", spread))
        )
        with np.errstate(all="ignore"):
            window = _window(trends, recent_hits, cards.assign(age=now - cards["age"])[cards["age"] <= now])
            parts.append(trends.assign(**window, **_advice(trends, recent_spread)))
    rows = stack(SCOPED + "trends", [conform(SCOPED + "trends", part) for part in parts])
    is_main = rows[SCOPE].isna().all(axis=1)
    scoped = {} if is_main.all() else {SCOPED + "trends": rows[~is_main].reset_index(drop=True)}
    return {"trends": conform("trends", rows[is_main]), **scoped}


def month_numbers(months: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(months)
    return np.array([12 * int(name[:4]) + int(name[5:]) for name in names], dtype=np.int32)[codes]


def _coded(tables: list[pd.DataFrame], known: pd.DataFrame, counts: list[str]) -> pd.DataFrame:
    """The rows with numbers for their promise and month. A promise's stay in the order of time or bin."""
    parts = []
    for table in tables:
        promise = code_rows(table, [name for name in known if name in table])
        numbers = row_numbers(known, promise.values.reindex(columns=known.columns).astype(known.dtypes))
        columns = {"promise": numbers[promise.codes], "age": month_numbers(table["month"])}
        parts.append(pd.DataFrame(columns | {name: table[name].to_numpy(np.int32) for name in counts}))
    coded = pd.concat(parts, ignore_index=True)
    return coded.take(np.lexsort((coded["age"], coded["promise"])))


def _streaks(cards: pd.DataFrame) -> pd.Series:
    """Months in a row with the same verdict. A month without a scorecard ends a streak."""
    before = cards.groupby("promise")[["verdict", "age"]].shift()
    broken = (cards["verdict"] != before["verdict"]) | (cards["age"] != before["age"] + 1)
    return cards.groupby(["promise", broken.groupby(cards["promise"]).cumsum()]).cumcount() + 1


def _window(trends: pd.DataFrame, hits: pd.DataFrame, cards: pd.DataFrame) -> dict[str, object]:
    """The evidence of the last three months, or of up to twelve where periods are few; and the severity."""
    hits = hits[hits["promise"].isin(trends.index)]
    # Bands that met actuals of another length say nothing, also once the set-up is mended.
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

    critical = clearly_short(*measure_promises(hits[hits["age"] == 0]), _MONTH_ALPHA)
    critical |= clearly_short(promises, window, _WINDOW_ALPHA)
    critical &= ~trends["mismatched"].to_numpy()
    lower, upper = map(aligned, window.bounds(_WINDOW_ALPHA))
    months = hits.groupby("promise")["age"].max() + 1
    in_window = cards[~void & (cards["age"] < cards["promise"].map(months))]
    ties = in_window.groupby("promise")["tied_periods"].sum()[promises].to_numpy(np.int64)
    untied = aligned(lower_without_ties(window, ties, _WINDOW_ALPHA))
    return {
        "severity": pd.Series(np.where(critical, "critical", "warning"), trends.index).where(
            verdict == "overconfident"
        ),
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
    tested, is_group, agent = trends["periods"] > 0, trends["label"].notna(), trends["agent"]
    peers = tested.groupby([agent, is_group]).transform("sum").clip(lower=1).astype(float)
    return 1 / peers / (1 + is_group.groupby(agent).transform("any"))


def _advice(trends: pd.DataFrame, spread: pd.DataFrame) -> dict[str, object]:
    """The factor from the last three months, and how the one advised a month ago would have done."""
    spread = spread[spread["promise"].isin(trends.index)]

    def advised_bins(months_ago: int) -> pd.Series:
        chosen = spread["age"].between(months_ago, months_ago + _USUAL_WINDOW - 1)
        merged = sum_by(spread[chosen].drop(columns="age"), ["promise", "bin"])
        histograms = Segments.of(merged["promise"].to_numpy())
        promises = merged["promise"].to_numpy()[histograms.starts]
        bins, counts = merged["bin"].to_numpy(), merged["count"].to_numpy(np.int64)
        return pd.Series(
            conformal_bins(histograms, bins, counts, trends["target_pct"][promises].to_numpy()), promises
        )

    previous, current = advised_bins(1), spread[spread["age"] == 0]
    within = current["bin"].to_numpy() <= previous.reindex(current["promise"]).to_numpy()
    covered = (current["count"] * within).groupby(current["promise"]).sum()
    coverage_pct = 100 * covered / current.groupby("promise")["count"].sum()
    return {
        "widening_factor": bin_factor(advised_bins(0)),
        "previous_factor": bin_factor(previous),
        "advised_coverage_pct": coverage_pct.reindex(previous.dropna().index),
    }
