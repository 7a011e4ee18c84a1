"""Applies corrections to bands, each with what was known when it was issued."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Flags, Floats, Ints, code_rows
from scoring.bands.tally.errors import band_units
from scoring.bands.trends import month_numbers
from scoring.planning.corrections import KIND, History
from scoring.schema.levels import complete_levels, is_upper_bound, is_valid_level
from scoring.schema.periods import parse_duration
from scoring.schema.scope import Scope

# Two leads are alike within this factor, after half a day is added to both.
_ALIKE_LEADS, _HALF_A_DAY = 1.5, 12
_FORECAST = ["agent", "series", "period", "issued_at"]


@np.errstate(all="ignore")
def corrected_bands(bands: pa.Table, errors: Mapping[Scope, pd.DataFrame], timezone: str) -> pd.DataFrame:
    """The bands in their order, with new bounds and a column `correction` that says what was done to each.

    Args:
        bands: In the canonical columns.
        errors: The `errors` table of the main scope and of each lead.
        timezone: Where months end.
    """
    given = bands.to_pandas()
    target, below = complete_levels(given["target_pct"], given["below_pct"])
    one_sided = is_upper_bound(target, below)
    low, high = np.where(one_sided, -np.inf, given["low"]), given["high"].to_numpy()
    unit, zero_width = band_units(low, high)
    valid = np.isfinite(unit) & (low <= high) & is_valid_level(target, below)
    valid &= ~(given["low"] > high).to_numpy()
    rows = given.assign(target_pct=target, below_pct=below, zero_width=zero_width)
    shortest_first = sorted(
        errors, key=lambda scope: parse_duration(scope.lead) if scope.lead else timedelta.min
    )
    found = _look_up(rows, [errors[scope] for scope in shortest_first], timezone)
    known = valid & found["high_shift"].notna().to_numpy()
    new_low = np.where(known & ~one_sided, low + found["low_shift"] * unit, low)
    new_high = np.where(known, high + found["high_shift"] * unit, high)
    new_low, new_high = np.minimum(new_low, new_high), np.where(new_low > new_high, new_low, new_high)
    forecast = code_rows(rows, _FORECAST).codes
    touched = valid & (np.bincount(forecast, known) > 0)[forecast]
    new_low[touched] = -_nested(-new_low[touched], -below[touched], forecast[touched])
    new_high[touched] = _nested(new_high[touched], (below + target).round(9)[touched], forecast[touched])
    floored = touched & (np.bincount(forecast, known & (found["never_negative"] == 1)) > 0)[forecast]
    new_low[floored & ~one_sided] = np.maximum(new_low[floored & ~one_sided], 0)
    new_high[floored] = np.maximum(new_high[floored], 0)
    moved = touched & ((new_low != low) | (new_high != high))
    other_lead = known & (found["distance"] > np.log(_ALIKE_LEADS)).to_numpy()
    marks = {"invalid": ~valid, "other_lead": other_lead, "corrected": moved, "unchanged": known}
    mark = np.select(list(marks.values()), range(len(marks)), len(marks))
    # An upper bound's `low` is ignored, but one above `high` would make the row invalid.
    ignored_low = given["low"].where(~(given["low"] > new_high))
    corrected = given.assign(
        low=np.where(moved, np.where(one_sided, ignored_low, new_low), given["low"]),
        high=np.where(moved, new_high, high),
        correction=pd.Categorical.from_codes(mark, [*marks, "too_little_history"]).astype("str"),
    )
    has_width = touched & ~one_sided & ~zero_width
    return corrected.assign(point=_moved_points(given, corrected, forecast, has_width))


def issue_months(bands: pa.Table, timezone: str) -> tuple[str, str]:
    """The first and the last month in which any of the bands was issued."""
    issued = _issue_times(bands.select(["period", "issued_at"]).to_pandas()).dt.tz_convert(timezone)
    return f"{issued.min():%Y-%m}", f"{issued.max():%Y-%m}"


def _issue_times(bands: pd.DataFrame) -> pd.Series:
    """No later than the period, since a hindcast must not learn from its own month either."""
    return bands["issued_at"].where(bands["issued_at"] < bands["period"], bands["period"])


def _look_up(rows: pd.DataFrame, errors: list[pd.DataFrame], timezone: str) -> pd.DataFrame:
    """For each band, the correction that was learnt at the lead nearest to its own, and that `distance`."""
    histories = [History(some) for table in errors for _, some in table.groupby("lead_range")]
    scored = np.unique(np.concatenate([month_numbers(table["month"]) for table in errors]))
    issued = _issue_times(rows)
    local = issued.dt.tz_convert(timezone).dt
    months_known = np.searchsorted(scored, (12 * local.year + local.month).to_numpy())
    lead = _log_lead(((rows["period"] - issued) / pd.Timedelta(hours=1)).to_numpy())
    undated = rows["issued_at"].isna().to_numpy()
    kinds = code_rows(rows, KIND)
    taken = ["low_shift", "high_shift", "never_negative"]
    found, nearest = np.full((len(taken), len(rows)), np.nan), np.full(len(rows), np.inf)
    for count in np.unique(months_known[months_known > 0]):
        some = np.flatnonzero(months_known == count)
        for history in histories:
            learnt = history.corrections(scored[count - 1]).dropna(subset="high_shift")
            met = kinds.values.merge(learnt.astype(kinds.values.dtypes), how="left", on=KIND)
            least, most = (
                _log_lead(met[name].to_numpy())[kinds.codes[some]]
                for name in ("least_lead_hours", "most_lead_hours")
            )
            distance = np.maximum(np.maximum(least - lead[some], lead[some] - most), 0)
            # A band without an issue time takes the first. Where leads overlap, others take the later one.
            better = np.where(undated[some], np.isinf(nearest[some]), distance <= nearest[some])
            chosen = np.flatnonzero(better & ~np.isnan(distance))
            nearest[some[chosen]] = np.where(undated[some], 0, distance)[chosen]
            found[:, some[chosen]] = met[taken].to_numpy(float, na_value=np.nan)[kinds.codes[some[chosen]]].T
    return pd.DataFrame(dict(zip(taken, found, strict=True))).assign(distance=nearest)


def _log_lead(hours: Floats) -> Floats:
    return np.log(hours.astype(np.float32) + _HALF_A_DAY, dtype=float)


def _nested(bounds: Floats, quantiles: Floats, forecast: Ints) -> Floats:
    """Raise each bound to those of its forecast's lower quantiles."""
    if len(np.unique(quantiles)) < 2:
        return bounds
    order = np.lexsort((bounds, quantiles))
    return pd.Series(bounds[order], order).groupby(forecast[order]).cummax().sort_index().to_numpy()


def _moved_points(given: pd.DataFrame, corrected: pd.DataFrame, forecast: Ints, usable: Flags) -> pd.Series:
    """A point keeps its place within its forecast's narrowest band."""
    stretch = (corrected["high"] - corrected["low"]) / (given["high"] - given["low"])
    move = corrected["low"] - given["low"] + (given["point"] - given["low"]) * (stretch - 1)
    narrowest_first = given["target_pct"][usable & move.notna()].sort_values(kind="stable").index
    moves = move[narrowest_first].groupby(forecast[narrowest_first]).first()
    return given["point"] + moves.reindex(forecast, fill_value=0).to_numpy()
