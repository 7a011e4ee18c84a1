"""One agent's windows, past and ahead: the peak that was expected in each, and the peak that came."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Flags, Floats, Ints
from scoring.formulas.exceedance import Exceedance
from scoring.outlook.days import Horizon

RECENT_DAYS = 28
# A window counts if it has bands and demand for this share of its periods.
LEAST_SHARE = 2 / 3
_SPREAD_DAYS = 91
# Even the steadiest series is taken to vary by this share of its size.
_LEAST_SPREAD = 0.02
# Demand is frozen if it repeats a value this often, and its own habits make that this unlikely.
_FROZEN_REPEATS, _FROZEN_CHANCE = 3, 1e-6


class Extremes(NamedTuple):
    """Per series and window: the bands' highest top, demand's peak, and whether that was capped."""

    top: Floats
    peak: Floats
    capped: Flags


class Windows:
    """Matrices have a row per series, and a column per day or per window. The last window is the horizon.

    Args:
        days: The agent's `summarise_days`, with a row per series and a column per figure and day.
    """

    def __init__(self, days: pd.DataFrame, horizon: Horizon) -> None:
        self._days, self.horizon = days, horizon
        self._eves = horizon.eves - horizon.calendar[0]
        self.peaks, self.highs, self._capped = (self.by_day(name) for name in ("peak", "high", "capped"))
        self._tops = [self.by_day(f"top_{back}") for back in range(horizon.overlap)]
        has_period = np.isfinite(self.peaks) | np.isfinite(self.highs) | np.isfinite(self._tops[0])
        # The days from one period to the next: 1 if hourly or daily, 3 without weekends, 7 if weekly.
        self.step = _long_gap(has_period)[:, None]
        # A week's actual is dated by its first day, but known only on its last.
        dated = np.arange(self.peaks.shape[1]) - (self.step - 1)
        self._known = np.where(dated >= 0, np.take_along_axis(self.peaks, dated.clip(0), 1), np.nan)
        self._known[:, self._eves[-1] + 1 :] = np.nan

        recent = self._up_to_eves(self._known, max(RECENT_DAYS, self.step.max()))
        self.recent_peak = np.column_stack([self._peak_if_whole(each) for each in recent])
        weekly_change = np.abs(pd.DataFrame(self._known).ffill(axis=1).diff(7, axis=1).to_numpy())
        self._spread = np.column_stack([_mean(each) for each in self._up_to_eves(weekly_change, _SPREAD_DAYS)])
        self.whole = deque(self.growing(), maxlen=1)[0]
        self._has_ended = self._count_periods() & (self._eves + horizon.days + self.step - 1 <= self._eves[-1])
        # How far the peak has typically been from the top, in the windows that had ended by each eve.
        misses = pd.DataFrame(np.where(self._has_ended, self.whole.peak - self.whole.top, np.nan).T)
        self._bias = misses.expanding().median().reindex(self._ended_by_eve - 1).to_numpy().T

    def by_day(self, figure: str) -> Floats:
        days = self._days[figure] if figure in self._days else self._days.iloc[:, :0].droplevel(0, axis=1)
        return days.reindex(columns=self.horizon.calendar).to_numpy(float)

    def growing(self) -> Iterator[Extremes]:
        """The extremes of each window's first day, its first two days, and so on."""
        top = peak = capped = np.full((len(self.peaks), len(self._eves)), np.nan)
        for ahead in range(1, self.horizon.days + 1):
            days = self._eves + ahead
            top, peak = np.fmax(top, self._tops_on(ahead)), np.fmax(peak, self.peaks[:, days])
            capped = np.fmax(capped, self._capped[:, days])
            yield Extremes(top, peak, capped == 1)

    def expect(self, extremes: Extremes) -> tuple[Floats, Floats]:
        """The peak to expect in each window, and the unit in which its error is measured.

        The bands, less their bias, and the recent peak count alike. The more they differ, the larger the unit.
        """
        by_bands = extremes.top + self._bias
        difference = np.nan_to_num(by_bands - self.recent_peak)
        expected = np.where(np.isnan(extremes.top), np.nan, self.recent_peak + difference / 2)
        unit = self._spread + _LEAST_SPREAD * np.abs(expected) + np.abs(difference) / 4
        return expected, unit

    def exceedances(self, extremes: Extremes, windows: Ints, risk: float) -> Iterator[Exceedance | None]:
        """For each of some windows, what all series' errors showed by its eve. None if they were too few."""
        expected, unit = self.expect(extremes)
        errors = np.where(self._has_ended, (extremes.peak - expected) / unit, np.nan)
        for ended in self._ended_by_eve[windows]:
            known = np.isfinite(errors) & (np.arange(len(self._eves)) < ended)
            overlap = self.horizon.days / self.horizon.stride
            is_enough = (known.sum() + 1) * risk >= 1
            yield Exceedance(errors[known], extremes.capped[known], overlap) if is_enough else None

    def needed(self, risk: float) -> Floats:
        """The level to hold in each window, from what was known on its eve. NaN where it cannot be tried."""
        expected, unit = self.expect(self.whole)
        every = np.arange(len(self._eves))
        sizes = [each.size_at(risk) if each else np.nan for each in self.exceedances(self.whole, every, risk)]
        return np.where(self._has_ended | (every == every[-1]), expected + unit * sizes, np.nan)

    def chances_of(self, limit: Floats, risk: float) -> Floats:
        """The chance that each series reaches its limit by each day of the horizon."""
        chances = np.full((len(limit), self.horizon.days), np.nan)
        for day, extremes in enumerate(self.growing() if np.isfinite(limit).any() else ()):
            expected, unit = (each[:, -1] for each in self.expect(extremes))
            if exceedance := next(self.exceedances(extremes, np.array([-1]), risk)):
                chances[:, day] = exceedance.chance_of((limit - expected) / np.maximum(unit, 1e-300))
        return chances

    @property
    def is_capped(self) -> Flags:
        """Whether each series has been at its capacity of late."""
        return (self._capped[:, self._eves[-1] + 1 - RECENT_DAYS :] == 1).any(axis=1)

    @property
    def reach(self) -> Ints:
        """How many days of the horizon each series' bands cover, up to its end or to a long gap."""
        has_band = np.isfinite(self.highs[:, self._eves[-1] + 1 :])
        last = (has_band * np.arange(1, self.horizon.days + 1)).max(axis=1)
        step = self.step[:, 0]
        return np.minimum(last + step - 1, has_band.sum(axis=1) * step / LEAST_SHARE).astype(int)

    @property
    def days_without_demand(self) -> Ints:
        """For how many days each series' next actual has been due."""
        has_actual = np.isfinite(self._known[:, self._eves[-1] :: -1])
        return np.where(has_actual.any(axis=1), has_actual.argmax(axis=1) + 1 - self.step[:, 0], self._eves[-1])

    @property
    def is_frozen(self) -> Flags:
        """Whether each series' demand has lately kept to one value, for far longer than it usually does."""
        before = pd.DataFrame(self.peaks).ffill(axis=1).shift(axis=1).to_numpy()
        repeats, changes = self.peaks == before, np.abs(self.peaks - before) > 0
        run = (repeats & (changes[:, ::-1].cumsum(axis=1)[:, ::-1] == 0)).sum(axis=1)
        usual_share = repeats.sum(axis=1) / (repeats | changes).sum(axis=1)
        return (run >= _FROZEN_REPEATS) & (usual_share**run < _FROZEN_CHANCE) & ~self.is_capped

    @cached_property
    def _ended_by_eve(self) -> Ints:
        """How many windows had ended by each one's eve."""
        return np.searchsorted(self._eves + self.horizon.days, self._eves, "right")

    def _tops_on(self, ahead: int) -> Floats:
        days, tops = self._eves + ahead, self._tops[(ahead - 1) // self.horizon.stride]
        return np.column_stack([tops[:, days[:-1]], self.highs[:, days[-1]]])

    def _up_to_eves(self, by_day: Floats, days: int) -> Iterator[Floats]:
        return (by_day[:, max(eve + 1 - days, 0) : eve + 1] for eve in self._eves)

    def _peak_if_whole(self, days: Floats) -> Floats:
        is_whole = np.isfinite(days).sum(axis=1) * self.step[:, 0] >= LEAST_SHARE * RECENT_DAYS
        return np.where(is_whole, np.fmax.reduce(days, axis=1), np.nan)

    def _count_periods(self) -> Flags:
        aheads = range(1, self.horizon.days + 1)
        bands = sum(np.isfinite(self._tops_on(ahead)) for ahead in aheads)
        actuals = sum(np.isfinite(self.peaks[:, self._eves + ahead]) for ahead in aheads)
        return np.minimum(bands, actuals) * self.step >= LEAST_SHARE * self.horizon.days


def _mean(days: Floats) -> Floats:
    return np.nansum(days, axis=1) / np.maximum(np.isfinite(days).sum(axis=1), 1)


def _long_gap(has_period: Flags) -> Ints:
    """For each series, the gap between days with periods that nine in ten keep within."""
    series, days = np.nonzero(has_period)
    follows = np.diff(series) == 0
    gaps = pd.Series(np.diff(days)[follows]).groupby(series[1:][follows]).quantile(0.9, "lower")
    return gaps.reindex(range(len(has_period)), fill_value=1).to_numpy(int)
