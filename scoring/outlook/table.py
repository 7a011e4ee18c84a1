"""The outlook: per series and agent, the level to hold, its record, and the chance of passing a limit."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Flags, Floats, code_text, group_by, numbers
from scoring.outlook.days import NO_AGENT, Horizon
from scoring.outlook.windows import Windows
from scoring.schema.own_rules import SeriesSettings, resolve_rules, series_setting
from scoring.schema.rules import Rules
from scoring.schema.tables import Tables, conform

# The most urgent first.
STATUSES = ("at_risk", "unknown", "within_limit", "no_limit")
# Why a row has no figure, or no chance of a breach. The first that applies is given.
NOTES = {
    "no_bands": "No band with an issue time covers the horizon.",
    "short_bands": "Its bands cover only {reach:.0f} of the horizon's days.",
    "no_demand": "Its recent demand is missing.",
    "frozen_demand": "Its demand has stopped changing, so the feed may be frozen.",
    "too_little_history": "There is too little history to check this risk.",
    "other_measure": "It forecasts another aggregate than the limit is for.",
    "capped": "Demand has lately been capped by capacity, so these figures are lower bounds.",
}
_KEYS = ["agent", "series"]
_LEAST_WINDOWS = 4
_CHARTED_DAYS = 84
# An agent is listed for a series for so long after its last band.
_DAYS_REMEMBERED = 91


@np.errstate(all="ignore")
def outlook_tables(
    months: Iterable[pa.Table],
    horizon: Horizon,
    risk_pct: float,
    rules: Rules,
    series: Sequence[SeriesSettings] = (),
    days_to_settle: int = 1,
) -> Tables:
    """`outlook`, with the most urgent series first and in each the agent to go by; and `outlook_charts`.

    Args:
        months: What `summarise_days` gave for each month with this horizon, the oldest first.
        risk_pct: The chance with which demand may pass `needed`.
        days_to_settle: How long after a day its actuals may take to arrive.
    """
    keys, by_day, capacity = _as_matrices(months, horizon)
    named = [entry.name for entry in series if entry.limit is not None and "*" not in entry.name]
    names = pd.Index({*capacity, *keys["series"].tolist(), *named}, dtype="str")
    set_limit = series_setting(series, "limit", names).astype(float)
    limits = set_limit.fillna(pd.Series(capacity, dtype=float))
    listed = keys.assign(limit=limits[keys["series"]].to_numpy())
    if len(keys):
        is_capacity = listed["limit"].notna() & set_limit[keys["series"]].isna().to_numpy()
        # A `limit` is for the series' own aggregate. A capacity is for its peak, and not for a sum or mean.
        limited = np.where(is_capacity, "peak", _measures(rules, keys.assign(agent=NO_AGENT)))
        listed["fits"] = _measures(rules, keys) == limited
        listed = _rank_answers(listed, by_day, horizon, risk_pct / 100, days_to_settle)
    unforecast = limits.dropna().drop(keys["series"], errors="ignore")
    unknown = {"limit": unforecast, "status": "unknown", "reason": "no_bands", "note": NOTES["no_bands"]}
    rows = pd.concat([listed, pd.DataFrame({"series": unforecast.index, **unknown})])
    rows = rows.assign(as_of=str(horizon.as_of_date), horizon_days=horizon.days, risk_pct=risk_pct)
    charts = _charts(listed["series"].drop_duplicates(), by_day, horizon)
    return {"outlook": _by_urgency(conform("outlook", rows)), "outlook_charts": charts}


def _as_matrices(
    months: Iterable[pa.Table], horizon: Horizon
) -> tuple[pd.DataFrame, dict[str, Floats], dict[str, float]]:
    """Each `agent` and `series`, sorted; for each figure, a matrix of those by day; each series' capacity."""
    calendar, row_of, capacity = horizon.calendar, dict[tuple[str, str], int](), dict[str, float]()
    # All end with the horizon. Only the figures that are shown as they are need all their digits.
    by_day = {"low": np.empty((0, horizon.days), "f4"), "high": np.empty((0, horizon.days), "f8")}
    for figure in ["peak", "capped", *(f"top_{back}" for back in range(horizon.overlap))]:
        by_day[figure] = np.empty((0, len(calendar)), "f8" if figure == "peak" else "f4")
    for month in filter(len, months):
        series, agent, day = code_text(month["series"]), code_text(month["agent"]), month["day"].to_numpy()
        of_demand = agent.codes == 0
        names = series.values[series.codes[of_demand]].tolist()
        for name, newest in zip(names, numbers(month["capacity"])[of_demand], strict=True):
            capacity[name] = capacity.get(name, np.nan) if np.isnan(newest) else newest
        used = np.flatnonzero(~of_demand & (day >= calendar[0]) & (day <= calendar[-1]))
        pairs = group_by(agent=agent.take(used), series=series.take(used))
        own = [row_of.setdefault(tuple(key), len(row_of)) for key in pairs.values.to_numpy()]
        rows, columns = np.array(own, int)[pairs.codes], day[used].astype(int) - calendar[-1] - 1
        for figure in by_day.keys() & month.column_names:
            if new := len(row_of) - len(by_day[figure]):
                by_day[figure] = np.pad(by_day[figure], [(0, new), (0, 0)], constant_values=np.nan)
            within = columns >= -by_day[figure].shape[1]
            cells = rows[within], columns[within]
            by_day[figure][cells] = np.fmax(by_day[figure][cells], numbers(month[figure])[used[within]])
    keys = pd.DataFrame(list(row_of), columns=_KEYS, dtype="str").sort_values(_KEYS)
    for figure in by_day:
        by_day[figure] = by_day[figure][keys.index]
    return keys.reset_index(drop=True), by_day, capacity


def _measures(rules: Rules, keys: pd.DataFrame) -> np.ndarray:
    """What each agent forecasts of its series: the sum, the mean or the peak."""
    codes, found = resolve_rules(rules, keys["agent"], keys["series"])
    return np.array([one.aggregate if one.aggregate in ("sum", "mean") else "peak" for one in found])[codes]


def _rank_answers(
    keys: pd.DataFrame, by_day: dict[str, Floats], horizon: Horizon, risk: float, days_to_settle: int
) -> pd.DataFrame:
    """The rows with their answers. The least loss, on the windows that all were tried on, comes first."""
    limit, fits, answers = keys["limit"].to_numpy(), keys["fits"].to_numpy(), []
    for places in keys.groupby("agent").indices.values():
        own = slice(places[0], places[-1] + 1)
        windows = Windows({figure: matrix[own] for figure, matrix in by_day.items()}, horizon)
        answers.append(_answer(windows, risk, limit[own], fits[own], days_to_settle))
    figures = {name: np.concatenate([one[name] for one in answers]) for name in answers[0]}
    loss = pd.DataFrame(figures.pop("loss")).dropna(how="all")
    shared = loss.where(loss.notna().groupby(keys["series"]).transform("all")).mean(axis=1)
    order = np.lexsort([-figures["windows"], shared.reindex(keys.index), ~fits, np.isnan(figures["needed"])])
    recent = np.hstack([by_day["peak"][:, -horizon.days - _DAYS_REMEMBERED :], by_day["high"]])
    is_listed = np.isfinite(recent).any(axis=1) | np.isfinite(limit)
    return pd.DataFrame({**keys, **figures}).take(order[is_listed[order]])


def _answer(windows: Windows, risk: float, limit: Floats, fits: Flags, days_to_settle: int) -> dict[str, Any]:
    """One agent's columns. Its quantile `loss` has a value for each window that it was tried on."""
    needed, (top, peak, capped), horizon = windows.needed(risk), windows.whole, windows.horizon
    over = (peak - needed)[:, :-1]
    tried, reach, recent_peak = np.isfinite(over).sum(axis=1), windows.days_covered, windows.recent_peak
    causes = {
        "no_bands": np.isnan(top[:, -1]),
        "short_bands": reach < horizon.days,
        "no_demand": (windows.days_without_demand > days_to_settle + 2) | np.isnan(recent_peak),
        "frozen_demand": windows.is_frozen,
        "too_little_history": (tried < _LEAST_WINDOWS) | np.isnan(needed[:, -1]),
    }
    has_answer = ~np.any(list(causes.values()), axis=0)
    causes |= {"other_measure": ~fits & np.isfinite(limit), "capped": windows.is_capped}
    reason = np.select(list(causes.values()), list(causes), "")
    answer = np.where(has_answer, needed[:, -1], np.nan)
    chances = windows.chances_of(np.where(has_answer & fits, limit, np.nan), risk)
    at_risk = chances[:, -1] > risk
    first_day = (horizon.as_of + 1 + np.argmax(chances > risk, axis=1)).astype("M8[D]").astype(str)
    notes = [NOTES.get(one, "").format(reach=days) for one, days in zip(reason, reach, strict=True)]
    return {
        "status": np.select([at_risk, reason != "", np.isfinite(limit)], STATUSES[:3], STATUSES[3]),
        "needed": _rounded(answer),
        "published_top": np.where(reach < horizon.days, np.nan, top[:, -1]),
        "days_covered": reach,
        "recent_peak": recent_peak,
        "windows": tried,
        "exceeded": ((over > 0) | ((over == 0) & capped[:, :-1])).sum(axis=1),
        "breach_pct": np.ceil(np.round(1000 * chances[:, -1], 6)) / 10,
        "breach_date": np.where(at_risk, first_day, None),
        "to_add": _rounded(np.where(fits, np.maximum(_rounded(answer) - limit, 0), np.nan)),
        "capped": windows.is_capped,
        "reason": [one or None for one in reason.tolist()],
        "note": [one or None for one in notes],
        "loss": np.where(has_answer[:, None], np.maximum((1 - risk) * over, -risk * over), np.nan),
    }


def _rounded(values: Floats) -> Floats:
    return np.array([float(f"{value:.6g}") for value in values])


def _by_urgency(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort the series. The first row of each stays first, and is recommended if it has an answer."""
    codes, has_answer = pd.factorize(rows["series"], sort=True)[0], rows["needed"].notna().to_numpy()
    first = np.unique(codes, return_index=True)[1][codes]
    # Without a limit, not knowing is no cause for concern.
    without_limit = rows["limit"].isna().to_numpy() * (2 - has_answer)
    status = pd.Index(STATUSES).get_indexer(rows["status"])
    breach_date = pd.factorize(rows["breach_date"], sort=True)[0]
    keys = [without_limit, status, breach_date, -rows["breach_pct"].to_numpy(), codes]
    rows["recommended"] = pd.array(has_answer & (first == np.arange(len(rows))), "boolean")
    return rows.take(np.lexsort([key[first] for key in reversed(keys)])).reset_index(drop=True)


def _charts(first: pd.Series, by_day: dict[str, Floats], horizon: Horizon) -> pd.DataFrame:
    """For each series' first agent: recent peaks and the bands ahead, as the bytes of 32-bit numbers."""
    shown = by_day | {"peak": by_day["peak"][:, -horizon.days - _CHARTED_DAYS : -horizon.days]}
    charted = {name: shown[name][first.index].astype("<f4", "C") for name in ("peak", "low", "high")}
    return pd.DataFrame({"series": first} | {name: list(map(bytes, days)) for name, days in charted.items()})
