"""Applies corrections to bands, each with what was known when it was issued."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Floats, Ints, code_rows
from scoring.arrays.frames import Columns
from scoring.bands.tally.errors import band_units
from scoring.bands.trends import month_numbers
from scoring.planning.corrections import KIND, History
from scoring.schema.levels import complete_levels, is_upper_bound, is_valid_level
from scoring.schema.periods import HOUR, lead_key
from scoring.schema.scope import Scope

# Two leads are alike within this factor, after half a day is added to both.
_ALIKE_LEADS, _HALF_A_DAY = 1.5, 12
_FORECAST = ["agent", "series", "period", "issued_at"]
_TAKEN = ["low_shift", "high_shift", "never_negative"]


@np.errstate(all="ignore")
def corrected_bands(bands: pa.Table, errors: Mapping[Scope, pd.DataFrame], timezone: str) -> pd.DataFrame:
    """The bands in their order, with new bounds and a column `correction` that says what was done to each.

    `errors` has that table for the main scope and for each lead.
    """
    given = bands.to_pandas()
    given_low, high, point = (given[name].to_numpy() for name in ("low", "high", "point"))
    target, below = complete_levels(given["target_pct"], given["below_pct"])
    one_sided = is_upper_bound(target, below)
    low = np.where(one_sided, -np.inf, given_low)
    unit, zero_width = band_units(low, high)
    valid = np.isfinite(unit) & (low <= high) & ~(given_low > high) & is_valid_level(target, below)
    rows = given.assign(target_pct=target, below_pct=below, zero_width=zero_width)
    distance, low_shift, high_shift, never_negative = _look_up(rows, errors, timezone)
    known, forecast = valid & ~np.isnan(high_shift), code_rows(rows, _FORECAST).codes
    new_low = np.where(known & ~one_sided, low + low_shift * unit, low)
    new_high = np.where(known, high + high_shift * unit, high)
    new_low, new_high = np.minimum(new_low, new_high), np.where(new_low > new_high, new_low, new_high)
    touched = valid & (np.bincount(forecast, known) > 0)[forecast]
    new_low[touched] = -_nested(-new_low[touched], -below[touched], forecast[touched])
    new_high[touched] = _nested(new_high[touched], (below + target).round(9)[touched], forecast[touched])
    floored = touched & (np.bincount(forecast, known & (never_negative == 1)) > 0)[forecast]
    np.maximum(new_low, 0, out=new_low, where=floored & ~one_sided)
    np.maximum(new_high, 0, out=new_high, where=floored)
    moved, other_lead = touched & ((new_low != low) | (new_high != high)), distance > np.log(_ALIKE_LEADS)
    marks = {"invalid": ~valid, "other_lead": known & other_lead, "corrected": moved, "unchanged": known}
    mark = np.select(list(marks.values()), range(len(marks)), len(marks))
    # An upper bound's `low` is ignored, but one above `high` would make the row invalid.
    new_low = np.where(one_sided, np.where(given_low > new_high, np.nan, given_low), new_low)
    new_low, new_high = np.where(moved, new_low, given_low), np.where(moved, new_high, high)
    # A point keeps its place within its forecast's narrowest band.
    move = new_low - low + (point - low) * ((new_high - new_low) / (high - low) - 1)
    usable = np.flatnonzero(touched & ~one_sided & ~zero_width & ~np.isnan(move))
    narrowest = Columns(forecast=forecast, move=move).take(usable[np.argsort(target[usable], kind="stable")])
    moves = narrowest.distinct("forecast")
    point = point + np.bincount(moves["forecast"], moves["move"], len(forecast))[forecast]
    correction = pd.array([*marks, "too_little_history"], "str")[mark]
    return given.assign(low=new_low, high=new_high, point=point, correction=correction)


def issue_months(bands: pa.Table, timezone: str) -> tuple[str, str]:
    """The first and the last month in which any of the bands was issued."""
    issued = _issue_times(bands.select(["period", "issued_at"]).to_pandas()).dt.tz_convert(timezone)
    return f"{issued.min():%Y-%m}", f"{issued.max():%Y-%m}"


def _issue_times(bands: pd.DataFrame) -> pd.Series:
    """No later than the period, since a hindcast must not learn from its own month either."""
    return bands["issued_at"].where(bands["issued_at"] < bands["period"], bands["period"])


def _look_up(rows: pd.DataFrame, errors: Mapping[Scope, pd.DataFrame], timezone: str) -> Floats:
    """For each band, how far the nearest lead with a correction is from its own, and `_TAKEN` from there."""
    by_lead = sorted(errors, key=lambda scope: lead_key(scope.lead)[0] if scope.lead else -np.inf)
    histories = [History(some) for scope in by_lead for _, some in errors[scope].groupby("lead_range")]
    scored = np.unique(np.concatenate([month_numbers(table["month"]) for table in errors.values()]))
    issued, undated, kind = _issue_times(rows), rows["issued_at"].isna().to_numpy(), code_rows(rows, KIND)
    local = issued.dt.tz_convert(timezone).dt
    months_known = np.searchsorted(scored, (12 * local.year + local.month).to_numpy())
    lead, kinds = _log_lead((rows["period"] - issued).to_numpy(np.int64) / HOUR), Columns.of(kind.values)
    found = np.full((1 + len(_TAKEN), len(rows)), np.nan)
    for count, history in product(np.unique(months_known[months_known > 0]), histories):
        learnt, some = history.corrections(scored[count - 1]), np.flatnonzero(months_known == count)
        learnt = learnt.take(~np.isnan(learnt["high_shift"]))
        place = learnt.find(kinds, KIND)[kind.codes[some]]
        some, place = some[place < learnt.size], place[place < learnt.size]
        least, most = (_log_lead(learnt[name])[place] for name in ("least_lead_hours", "most_lead_hours"))
        distance = np.maximum(np.maximum(least - lead[some], lead[some] - most), 0) * ~undated[some]
        # A band without an issue time takes the first. Where leads overlap, others take the later one.
        better = np.isnan(found[0, some]) | (~undated[some] & (distance <= found[0, some]))
        found[:, some[better]] = np.array([distance, *(learnt[name][place] for name in _TAKEN)])[:, better]
    return found


def _log_lead(hours: Floats) -> Floats:
    return np.log(hours.astype(np.float32) + _HALF_A_DAY, dtype=float)


def _nested(bounds: Floats, quantiles: Floats, forecast: Ints) -> Floats:
    """Raise each bound to those of its forecast's lower quantiles."""
    if len(np.unique(quantiles)) < 2:
        return bounds
    order = np.lexsort((bounds, quantiles))
    return pd.Series(bounds[order], order).groupby(forecast[order]).cummax().sort_index().to_numpy()
