"""The `corrections` table: how far to move each bound of each series. It reads stored errors only."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints, code_rows, totals
from scoring.bands.trends import month_numbers
from scoring.formulas.conformal import Tail, learnt_bounds, recentred
from scoring.formulas.proper_scores import tail_shares
from scoring.formulas.sketch import KEPT, Sketches
from scoring.schema.columns import AGENT_LEVEL, KEPT_ERRORS
from scoring.schema.levels import is_upper_bound
from scoring.schema.tables import conform, stack

# Bands that agree on these, and on their lead, get the same correction.
KIND = [*AGENT_LEVEL, "series", "zero_width"]
MONTHS_LEARNT_FROM = 12
_MOST_MONTHS_AHEAD = 4
# How far back, this month included, a month's table needs `errors`: it tries earlier corrections too.
MONTHS_NEEDED = MONTHS_LEARNT_FROM + _MOST_MONTHS_AHEAD
# A series that has not been scored for this long has no correction.
_MONTHS_TO_FORGET = 3
# In standard errors, on either side.
_STRONG_EVIDENCE = 3
_HOURS_PER_MONTH = 730.5
_DECIMALS = 6


class History:
    """The `errors` of one lead over some months. Months are given by their `month_numbers`."""

    def __init__(self, errors: pd.DataFrame) -> None:
        self._errors, self._kinds = errors, code_rows(errors, KIND)
        self._months = month_numbers(errors["month"])
        self._learnt: dict[int, pd.DataFrame] = {}

    def corrections(self, last: int) -> pd.DataFrame:
        """A row per kind of band, from the twelve months up to `last`.

        The shifts are missing where history is too short, and `low_shift` also for an upper bound.
        """
        if last not in self._learnt:
            recent = (self._months <= last) & (self._months > last - _MONTHS_TO_FORGET)
            kinds = np.unique(self._kinds.codes[recent])
            with np.errstate(all="ignore"):
                past = self._window(kinds, last, MONTHS_LEARNT_FROM)
                self._learnt[last] = _learn(self._kinds.values.take(kinds), past)
        return self._learnt[last]

    @np.errstate(all="ignore")
    def with_outcome(self, month: int) -> pd.DataFrame:
        """The month's corrections, and how its bands did without and with those known at their issue."""
        learnt = self.corrections(month)
        earlier = pd.DataFrame(np.nan, learnt.index, ["low_shift", "high_shift"])
        for ahead, kinds in learnt.groupby("months_ahead").groups.items():
            earlier.loc[kinds] = self.corrections(month - ahead)[earlier.columns].reindex(kinds)
        now = self._window(learnt.index.to_numpy(), month, 1)
        errors, covered = now.sketches(), now.column("covered")[0]
        low, high = earlier.to_numpy().T
        below = errors.negated().count_above(1 - learnt["zero_width"].to_numpy(float) - low)[0]
        periods = errors.sizes[0]
        inside = np.maximum(periods - errors.count_above(high)[0] - np.where(np.isnan(low), 0, below), 0)
        corrected = np.where((np.nan_to_num(low) == 0) & (high == 0), covered, inside)
        return learnt.assign(
            periods=periods,
            covered=covered.astype(int),
            corrected_covered=np.where(np.isnan(high) | (periods == 0), np.nan, corrected),
        )

    def _window(self, kinds: Ints, last: int, length: int) -> "_Window":
        place = np.full(len(self._kinds.values), -1)
        place[kinds] = np.arange(len(kinds))
        age, places = last - self._months, place[self._kinds.codes]
        rows = np.flatnonzero((age >= 0) & (age < length) & (places >= 0))
        return _Window(self._errors, rows, age[rows], places[rows], len(kinds))


class _Window:
    """Some rows of `errors` as arrays by month, oldest first, and by kind of band."""

    def __init__(self, errors: pd.DataFrame, rows: Ints, age: Ints, kind: Ints, kinds: int) -> None:
        oldest = int(age.max(initial=0))
        self._errors, self._rows, self._shape = errors, rows, (oldest + 1, kinds)
        self._places = (oldest - age.astype(np.int64)) * kinds + kind

    def column(self, name: str, missing: float = 0) -> np.ndarray:
        values = np.full(self._shape, missing, dtype=np.float32)
        values.ravel()[self._places] = self._errors[name].to_numpy(np.float32)[self._rows]
        return values

    def sketches(self) -> Sketches:
        values = np.empty((KEPT, *self._shape), dtype=np.float32)
        for rank, name in enumerate(KEPT_ERRORS):
            values[rank] = self.column(name)
        return Sketches(values, self.column("periods").astype(np.int32))


def _learn(kinds: pd.DataFrame, past: _Window) -> pd.DataFrame:
    errors, independent = past.sketches(), past.column("independent_periods")
    least, most = past.column("least_lead_hours", np.inf).min(0), past.column("most_lead_hours").max(0)
    ahead = np.minimum(1 + np.round((least + most) / 2 / _HOURS_PER_MONTH), _MOST_MONTHS_AHEAD).astype(int)
    errors = recentred(errors, ahead)
    level = kinds["target_pct"].to_numpy(), kinds["below_pct"].to_numpy()
    below, above = tail_shares(*level)
    zero_width = kinds["zero_width"].to_numpy(bool)
    # The errors of zero-width bands may be in each series' own unit, so those learn alone.
    peers = code_rows(kinds.assign(alone=np.where(zero_width, kinds.index, -1)), [*AGENT_LEVEL, "alone"])

    tails = Tail(errors.negated(), independent, below), Tail(errors, independent, above)
    published = 1.0 - zero_width, np.zeros(len(kinds))
    # No history can place a bound that is promised never to be crossed, so that one stays.
    placeable = np.array([below, above]) > 0
    excess = np.where(placeable, [tail.evidence(at) for tail, at in zip(tails, published, strict=True)], 0)
    mostly = [
        tail.share_above(at) > (1 + tail.promised) / 2 for tail, at in zip(tails, published, strict=True)
    ]
    off_centre = ((excess >= _STRONG_EVIDENCE) & mostly)[::-1]
    learnt = [learnt_bounds(tails[side], published[side], peers, off_centre[side]) for side in (0, 1)]
    lowered, raised = np.where(placeable, np.subtract(learnt, published).round(_DECIMALS), 0)
    periods = errors.sizes.sum(axis=0)
    rarest = np.fmin(np.where(below > 0, below, np.nan), np.where(above > 0, above, np.nan))
    enough = np.round((totals(peers, periods)[peers.codes] + 1) * rarest, 9) >= 1
    evidence = np.where(np.abs(excess).max(axis=0) >= _STRONG_EVIDENCE, "strong", "weak")
    return kinds.assign(
        low_shift=np.where(enough & ~is_upper_bound(*level), 0 - lowered, np.nan),
        high_shift=np.where(enough, raised + 0.0, np.nan),
        evidence=np.where(enough & ((lowered != 0) | (raised != 0)), evidence, np.array(None)),
        history_periods=periods,
        unit=pd.DataFrame(past.column("unit", np.nan)).ffill().to_numpy()[-1],
        never_negative=~past.column("negative").any(axis=0),
        least_lead_hours=least,
        most_lead_hours=most,
        months_ahead=ahead,
    )


def corrections_table(errors: pd.DataFrame, months: Sequence[str]) -> pd.DataFrame:
    """The corrections of `months`, from one lead's `errors` of those and earlier months."""
    latest = errors["lead_range"] == 0
    history, tables = History(errors if latest.all() else errors[latest]), []
    for month, number in zip(months, month_numbers(pd.Series(months, dtype="str")), strict=True):
        found = history.with_outcome(number)
        changes = {
            "headroom": found["high_shift"] * found["unit"],
            "low_change": found["low_shift"] * found["unit"],
            "coverage_pct": 100 * found["covered"] // found["periods"].where(found["periods"] > 0),
            "corrected_coverage_pct": 100 * found["corrected_covered"] // found["periods"],
        }
        tables.append(conform("corrections", found.assign(month=month, **changes)))
    return stack("corrections", tables)
