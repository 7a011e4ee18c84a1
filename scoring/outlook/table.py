"""The outlook: per series and agent, the level to hold, its record, and the chance of passing a limit."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import Flags, Floats, code_rows
from scoring.outlook.days import NO_AGENT, Horizon
from scoring.outlook.windows import Windows
from scoring.schema.own_rules import resolve_rules
from scoring.schema.rules import Rules
from scoring.schema.series import SeriesSettings, series_setting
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
_LEAST_WINDOWS = 4
_CHARTED_DAYS = 84
# An agent is listed for a series for so long after its last band.
_DAYS_REMEMBERED = 91


@np.errstate(all="ignore")
def outlook_tables(
    months: Iterable[pd.DataFrame],
    horizon: Horizon,
    risk_pct: float,
    rules: Rules,
    series: Sequence[SeriesSettings] = (),
    days_to_settle: int = 1,
) -> Tables:
    """`outlook`, with the most urgent series first and in each the agent to go by; and `outlook_charts`.

    Args:
        months: What `summarise_days` gave for each month, the oldest first.
        horizon: The same as was given there.
        risk_pct: The chance with which demand may pass `needed`.
        rules: They say what each agent forecasts.
        series: They give the limits.
        days_to_settle: How long after a day its actuals may take to arrive.
    """
    keys, by_day, capacity = _as_matrices(months, horizon)
    named = [entry.name for entry in series if entry.limit is not None and "*" not in entry.name]
    names = pd.Index({*capacity.index, *keys.unique("series"), *named}, dtype="str")
    set_limit = series_setting(series, "limit", names).astype(float)
    limit = set_limit.fillna(capacity)
    unforecast = limit.dropna().drop(keys.unique("series"), errors="ignore").to_frame("limit")
    parts, losses = [unforecast.assign(status="unknown", reason="no_bands", note=NOTES["no_bands"])], []
    recent = slice(-horizon.days - _DAYS_REMEMBERED, None)
    for agent in keys.unique("agent"):
        own = keys.get_level_values("agent") == agent
        windows = Windows({figure: matrix[own] for figure, matrix in by_day.items()}, horizon)
        its_limit = limit[keys[own].get_level_values("series")]
        fits = _forecasts_what_is_limited(rules, agent, its_limit, set_limit)
        rows, loss = _answers(windows, risk_pct / 100, its_limit, fits, days_to_settle)
        is_recent = np.isfinite(np.fmax(by_day["peak"][own, recent], by_day["high"][own, recent]))
        parts.append(rows.assign(agent=agent, fits=fits)[is_recent.any(axis=1) | its_limit.notna()])
        losses.append(pd.DataFrame(loss, keys[own]))
    rows = _by_urgency(pd.concat(parts).rename_axis("series").reset_index(), losses)
    rows = rows.assign(as_of=str(horizon.as_of_date), horizon_days=horizon.days, risk_pct=risk_pct)
    return {"outlook": conform("outlook", rows), "outlook_charts": _charts(keys, by_day, rows, horizon)}


def _as_matrices(
    months: Iterable[pd.DataFrame], horizon: Horizon
) -> tuple[pd.MultiIndex, dict[str, Floats], pd.Series]:
    """Each series and agent; for each figure, a matrix of those by day; and each series' newest capacity."""
    keys = pd.MultiIndex.from_arrays([pd.array([], "str")] * 2, names=["series", "agent"])
    calendar, capacity = horizon.calendar, pd.Series(dtype=float)
    figures = ["peak", "capped", "low", "high", *(f"top_{back}" for back in range(horizon.overlap))]
    # Only the figures that are shown as they are need all their digits.
    by_day = {one: np.empty((0, len(calendar)), "f8" if one in ("peak", "high") else "f4") for one in figures}
    for month in months:
        of_demand = month["agent"] == NO_AGENT
        capacity = month[of_demand].set_index("series")["capacity"].combine_first(capacity)
        days = month[~of_demand & month["day"].between(calendar[0], calendar[-1])]
        coded = code_rows(days, ["series", "agent"])
        own = pd.MultiIndex.from_frame(coded.values)
        if len(new := own[keys.get_indexer(own) < 0]):
            keys, more = keys.append(new), np.full((len(new), len(calendar)), np.nan, "f4")
            by_day = {figure: np.vstack([by_day.pop(figure), more]) for figure in figures}
        cells = keys.get_indexer(own)[coded.codes], days["day"].to_numpy(int) - calendar[0]
        for figure in filter(days.__contains__, figures):
            by_day[figure][cells] = np.fmax(by_day[figure][cells], days[figure].to_numpy())
    return keys, by_day, capacity


def _forecasts_what_is_limited(rules: Rules, agent: str, limit: pd.Series, set_limit: pd.Series) -> Flags:
    """A `limit` is for the series' own aggregate. A capacity is for its peak, and not for a sum or mean."""

    def measure(agent: str) -> np.ndarray:
        codes, resolved = resolve_rules(rules, [agent] * len(limit), limit.index)
        measures = [one.aggregate if one.aggregate in ("sum", "mean") else "peak" for one in resolved]
        return np.array(measures)[codes]

    is_capacity = limit.notna() & set_limit[limit.index].isna()
    return measure(agent) == np.where(is_capacity, "peak", measure(NO_AGENT))


def _answers(
    windows: Windows, risk: float, limit: pd.Series, fits: Flags, days_to_settle: int
) -> tuple[pd.DataFrame, Floats]:
    """One agent's rows, and its quantile loss in each window that it was tried on."""
    needed, (top, peak, capped), horizon = windows.needed(risk), windows.whole, windows.horizon
    over = (peak - needed)[:, :-1]
    tried, reach = np.isfinite(over).sum(axis=1), windows.days_covered
    causes = {
        "no_bands": np.isnan(top[:, -1]),
        "short_bands": reach < horizon.days,
        "no_demand": (windows.days_without_demand > days_to_settle + 2)
        | np.isnan(windows.recent_peak[:, -1]),
        "frozen_demand": windows.is_frozen,
        "too_little_history": (tried < _LEAST_WINDOWS) | np.isnan(needed[:, -1]),
    }
    has_answer = ~np.any(list(causes.values()), axis=0)
    causes |= {"other_measure": ~fits & limit.notna().to_numpy(), "capped": windows.is_capped}
    reason = np.select(list(causes.values()), list(causes), "")
    answer = np.where(has_answer, needed[:, -1], np.nan)
    chances = windows.chances_of(limit.where(has_answer & fits).to_numpy(), risk)
    at_risk = chances[:, -1] > risk
    first_day = (horizon.as_of + 1 + np.argmax(chances > risk, axis=1)).astype("M8[D]").astype(str)
    rows = {
        "status": np.select([at_risk, reason != "", limit.notna()], STATUSES[:3], STATUSES[3]),
        "needed": _rounded(answer),
        "published_top": np.where(reach < horizon.days, np.nan, top[:, -1]),
        "days_covered": reach,
        "recent_peak": windows.recent_peak[:, -1],
        "windows": tried,
        "exceeded": ((over > 0) | ((over == 0) & capped[:, :-1])).sum(axis=1),
        "limit": limit,
        "breach_pct": np.ceil(np.round(1000 * chances[:, -1], 6)) / 10,
        "breach_date": np.where(at_risk, first_day, None),
        "to_add": _rounded(np.where(fits, np.maximum(_rounded(answer) - limit, 0), np.nan)),
        "capped": windows.is_capped,
        "reason": [text or None for text in reason.tolist()],
        "note": [
            NOTES[one].format(reach=days) if one else None for one, days in zip(reason, reach, strict=True)
        ],
    }
    loss = np.maximum((1 - risk) * over, -risk * over)
    return pd.DataFrame(rows, limit.index), np.where(has_answer[:, None], loss, np.nan)


def _rounded(values: Floats) -> Floats:
    return np.array([float(f"{value:.6g}") for value in values])


def _by_urgency(rows: pd.DataFrame, losses: list[pd.DataFrame]) -> pd.DataFrame:
    """Sort the rows, and recommend the agent with the least loss on the windows that all were tried on."""
    rows = rows.reindex(columns=[*conform("outlook"), "fits", "loss"])
    if losses:
        loss = pd.concat(losses).dropna(how="all")
        shared = loss.where(loss.notna().groupby("series").transform("all")).mean(axis=1)
        rows["loss"] = shared.reindex(pd.MultiIndex.from_frame(rows[["series", "agent"]])).to_numpy()
    rows["lacks_answer"] = rows["needed"].isna()
    rows = rows.sort_values(
        ["lacks_answer", "fits", "loss", "windows", "agent"], ascending=[True, False, True, False, True]
    )
    first = rows.drop_duplicates("series")
    rows["recommended"] = rows.index.isin(first.index) & ~rows["lacks_answer"]
    # Without a limit, not knowing is no cause for concern.
    without_limit = first["limit"].isna() * (1 + first["lacks_answer"])
    urgency = first["status"].map(STATUSES.index).astype(int) + len(STATUSES) * without_limit
    order = first.assign(urgency=urgency).sort_values(
        ["urgency", "breach_date", "breach_pct", "series"], ascending=[True, True, False, True]
    )["series"]
    return rows.iloc[np.argsort(pd.Index(order).get_indexer(rows["series"]), kind="stable")]


def _charts(
    keys: pd.MultiIndex, by_day: dict[str, Floats], rows: pd.DataFrame, horizon: Horizon
) -> pd.DataFrame:
    """For each series' first agent: recent peaks and the bands ahead, as the bytes of 32-bit numbers."""
    first = rows.drop_duplicates("series").dropna(subset="agent")
    places = keys.get_indexer(pd.MultiIndex.from_frame(first[["series", "agent"]]))
    ahead = slice(-horizon.days, None)
    shown = {"peak": slice(-horizon.days - _CHARTED_DAYS, -horizon.days), "low": ahead, "high": ahead}
    return first[["series"]].assign(
        **{
            name: list(map(bytes, by_day[name][places, days].astype("<f4", "C")))
            for name, days in shown.items()
        }
    )
