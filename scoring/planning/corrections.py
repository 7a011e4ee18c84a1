"""Learns from stored errors how far to move each bound, and moves bands by what was known at their issue."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Floats, Ints, code_rows, group_totals
from scoring.arrays.frames import Columns
from scoring.bands.tally.errors import band_units
from scoring.bands.trends import month_numbers
from scoring.formulas.conformal import Tail, learnt_bounds, recentred
from scoring.formulas.proper_scores import tail_shares
from scoring.formulas.sketch import KEPT, Sketches
from scoring.schema.columns import AGENT_LEVEL, KEPT_ERRORS
from scoring.schema.levels import complete_levels, is_upper_bound, is_valid_level
from scoring.schema.periods import HOUR, lead_key
from scoring.schema.scope import Scope
from scoring.schema.tables import conform, stack

# Bands that agree on these, and on their lead, get the same correction.
KIND = [*AGENT_LEVEL, "series", "zero_width"]
MONTHS_LEARNT_FROM, _MOST_MONTHS_AHEAD = 12, 4
# How far back, this month included, a month's table needs `errors`: it tries earlier corrections too.
MONTHS_NEEDED = MONTHS_LEARNT_FROM + _MOST_MONTHS_AHEAD
# A series that has not been scored for this long has no correction.
_MONTHS_TO_FORGET = 3
# In standard errors, on either side.
_STRONG_EVIDENCE = 3
_HOURS_PER_MONTH, _DECIMALS = 730.5, 6
_FIGURES = [*KEPT_ERRORS, "periods", "covered", "negative", "independent_periods", "unit"]
_FIGURES += ["least_lead_hours", "most_lead_hours"]
# Two leads are alike within this factor, after half a day is added to both.
_ALIKE_LEADS, _HALF_A_DAY = 1.5, 12
_FORECAST = ["agent", "series", "period", "issued_at"]
_TAKEN = ["low_shift", "high_shift", "never_negative"]


class _History:
    """The `errors` of one lead over some months. Months are given by their `month_numbers`."""

    def __init__(self, errors: pd.DataFrame) -> None:
        self._kind_of_row, kinds = code_rows(errors, KIND)
        self._kinds = Columns.of(kinds).assign(kind=np.arange(len(kinds)))
        self._months = month_numbers(errors["month"])
        self._figures = [errors[name].to_numpy(np.float32) for name in _FIGURES]
        self._learnt: dict[int, Columns] = {}

    @np.errstate(all="ignore")
    def corrections(self, last: int) -> Columns:
        """A row per kind of band, from the twelve months up to `last`.

        The shifts are missing where history is too short, and `low_shift` also for an upper bound.
        """
        if last not in self._learnt:
            recent = (self._months <= last) & (self._months > last - _MONTHS_TO_FORGET)
            kinds = np.unique(self._kind_of_row[recent])
            errors, past = self._window(kinds, last, MONTHS_LEARNT_FROM)
            self._learnt[last] = _learn(self._kinds.take(kinds), errors, past)
        return self._learnt[last]

    @np.errstate(all="ignore")
    def with_outcome(self, month: int) -> Columns:
        """The month's corrections, and how its bands did without and with those known at their issue."""
        learnt = self.corrections(month)
        known = np.full((_MOST_MONTHS_AHEAD + 1, self._kinds.size, 2), np.nan)
        for ahead in np.unique(learnt["months_ahead"]):
            if month - ahead >= self._months.min():
                then = self.corrections(month - ahead)
                known[ahead, then["kind"]] = np.column_stack([then["low_shift"], then["high_shift"]])
        low, high = known[learnt["months_ahead"], learnt["kind"]].T
        errors, now = self._window(learnt["kind"], month, 1)
        periods, covered = errors.sizes[0], now["covered"][0].astype(int)
        below = errors.negated().count_above(1.0 - learnt["zero_width"] - low)[0]
        inside = np.maximum(periods - errors.count_above(high)[0] - np.where(np.isnan(low), 0, below), 0)
        corrected = np.where((np.nan_to_num(low) == 0) & (high == 0), covered, inside)
        corrected[np.isnan(high) | (periods == 0)] = np.nan
        return learnt.assign(
            headroom=learnt["high_shift"] * learnt["unit"],
            low_change=learnt["low_shift"] * learnt["unit"],
            periods=periods,
            covered=covered,
            coverage_pct=100 * covered // np.where(periods > 0, periods, np.nan),
            corrected_covered=corrected,
            corrected_coverage_pct=100 * corrected // periods,
        )

    def _window(self, kinds: Ints, last: int, length: int) -> tuple[Sketches, dict[str, np.ndarray]]:
        """The errors of some kinds, and each of the `_FIGURES` by month, oldest first, and by kind."""
        age = last - self._months
        rows = np.flatnonzero((age >= 0) & (age < length) & np.isin(self._kind_of_row, kinds))
        oldest, column = age[rows].max(initial=0), np.searchsorted(kinds, self._kind_of_row[rows])
        places = (oldest - age[rows].astype(int)) * len(kinds) + column
        matrices = np.zeros((len(_FIGURES), oldest + 1, len(kinds)), np.float32)
        for matrix, figure in zip(matrices, self._figures, strict=True):
            matrix.ravel()[places] = figure[rows]
        figures = dict(zip(_FIGURES, matrices, strict=True))
        return Sketches(matrices[:KEPT], figures["periods"].astype(np.int32)), figures


def _learn(kinds: Columns, errors: Sketches, past: dict[str, np.ndarray]) -> Columns:
    is_scored, independent, periods = errors.sizes > 0, past["independent_periods"], errors.sizes.sum(axis=0)
    least, most = np.where(is_scored, past["least_lead_hours"], np.inf).min(0), past["most_lead_hours"].max(0)
    ahead = np.minimum(1 + np.round((least + most) / 2 / _HOURS_PER_MONTH), _MOST_MONTHS_AHEAD).astype(int)
    errors, level = recentred(errors, ahead), (kinds["target_pct"], kinds["below_pct"])
    # The errors of zero-width bands may be in each series' own unit, so those learn alone.
    peers = kinds.assign(alone=np.where(kinds["zero_width"], kinds["kind"], -1)).group(*AGENT_LEVEL, "alone")

    shares, published = np.array(tail_shares(*level)), np.array([1.0 - kinds["zero_width"], 0 * periods])
    tails = Tail(errors.negated(), independent, shares[0]), Tail(errors, independent, shares[1])
    # No history can place a bound that is promised never to be crossed, so that one stays.
    excess = np.where(shares > 0, [tails[side].evidence(published[side]) for side in (0, 1)], 0)
    beyond = np.array([tails[side].share_above(published[side]) for side in (0, 1)])
    off_centre = ((excess >= _STRONG_EVIDENCE) & (beyond > (1 + shares) / 2))[::-1]
    learnt = [learnt_bounds(tails[side], published[side], peers, off_centre[side]) for side in (0, 1)]
    lowered, raised = np.where(shares > 0, (learnt - published).round(_DECIMALS), 0)
    rarest = np.fmin(*np.where(shares > 0, shares, np.nan))
    enough = np.round((group_totals(peers, periods) + 1) * rarest, 9) >= 1
    evidence = np.where(np.abs(excess).max(axis=0) >= _STRONG_EVIDENCE, "strong", "weak")
    return kinds.assign(
        low_shift=np.where(enough & ~is_upper_bound(*level), 0 - lowered, np.nan),
        high_shift=np.where(enough, raised + 0.0, np.nan),
        evidence=np.where(enough & ((lowered != 0) | (raised != 0)), evidence, np.array(None)),
        history_periods=periods,
        unit=pd.DataFrame(np.where(is_scored, past["unit"], np.nan)).ffill().to_numpy()[-1],
        never_negative=~past["negative"].any(axis=0),
        least_lead_hours=least,
        most_lead_hours=most,
        months_ahead=ahead,
    )


def corrections_table(errors: pd.DataFrame, months: Sequence[str]) -> pd.DataFrame:
    """The corrections of `months`, from one lead's `errors` of those and earlier months."""
    latest = errors["lead_range"].to_numpy(int) == 0
    history = _History(errors if latest.all() else errors[latest])
    numbered = zip(months, month_numbers(pd.Series(months, dtype="str")), strict=True)
    tables = (history.with_outcome(number).assign(month=month) for month, number in numbered)
    return stack("corrections", [conform("corrections", table) for table in tables])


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
    histories = [_History(some) for scope in by_lead for _, some in errors[scope].groupby("lead_range")]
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
