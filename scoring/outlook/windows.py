"""One agent's windows, past and ahead: the peak that was expected in each, and the peak that came."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import Flags, Floats, Ints
from scoring.formulas.exceedance import Exceedance
from scoring.outlook.days import RECENT_DAYS, Horizon

# A window counts if it has bands and demand for this share of its periods.
_LEAST_SHARE = 2 / 3
_SPREAD_DAYS, _HALF_LIFE_DAYS = 91, 120
# The unit of a series' errors is its usual change in a week, plus these shares of its level and of the news.
_LEVEL_SHARE, _NEWS_SHARE = 0.05, 0.25
# How much of a record it takes to doubt the bands' news.
_WEIGHT_PRIOR = 10
# Demand is frozen if it repeats a value this often, and its own habits make that this unlikely.
_FROZEN_REPEATS, _FROZEN_CHANCE = 3, 1e-6


class Extremes(NamedTuple):
    """Per series and window: the bands' highest top, demand's peak, and whether that was capped."""

    top: Floats
    peak: Floats
    capped: Flags


class Forecast(NamedTuple):
    """For one window: each series' expected peak, and all series' past errors, each in its own unit."""

    peak: Floats
    unit: Floats
    errors: Exceedance


class Windows:
    """Matrices have a row per series, and a column per day or per window. The last window is the horizon.

    Args:
        by_day: Each figure of `summarise_days`. All end with the horizon, and `high` starts with it.

    Attributes:
        step: The days from one period to the next: 1 if hourly or daily, 3 without weekends, 7 if weekly.
        whole: The extremes of the whole windows.
    """

    def __init__(self, by_day: Mapping[str, Floats], horizon: Horizon) -> None:
        self.horizon, self._eves = horizon, horizon.eves - horizon.calendar[0]
        self._today = self._eves[-1] + 1
        self._peaks, self._highs, self._capped = by_day["peak"], by_day["high"], by_day["capped"]
        self._tops = [by_day[f"top_{back}"] for back in range(horizon.overlap)]
        has_period = np.isfinite(self._peaks) | np.isfinite(self._tops[0])
        has_period[:, self._today :] |= np.isfinite(self._highs)
        self.step = _long_gap(has_period)
        # A week's actual is dated by its first day, but known only on its last.
        self._known = np.full((len(self.step), self._today), np.nan)
        for step in np.unique(self.step[self.step <= self._today]):
            own = self.step == step
            self._known[own, step - 1 :] = self._peaks[own, : self._today + 1 - step]
        self._has_ended = self._find_ended()
        self.whole = deque(self._growing(), maxlen=1)[0]
        recent_peaks, self._level, self._spread = self._measure_recent_demand()
        self.recent_peak = recent_peaks[:, -1]
        self._usual_margin = pd.DataFrame((self.whole.top - self._level).T).expanding().median().to_numpy().T

    def needed(self, risk: float) -> Floats:
        """The level to hold in each window, from what was known on its eve. NaN where it cannot be tried."""
        needed = np.full(self._level.shape, np.nan)
        for window, known in enumerate(self._forecasts(self.whole, range(len(self._eves)), risk)):
            if known:
                needed[:, window] = known.peak + known.unit * known.errors.size_at(risk)
        return np.where(self._has_ended | (self._eves == self._eves[-1]), needed, np.nan)

    def chances_of(self, limit: Floats, risk: float) -> Floats:
        """The chance that each series reaches its limit by each day of the horizon."""
        chances = np.full((len(limit), self.horizon.days), np.nan)
        for day, extremes in enumerate(self._growing() if np.isfinite(limit).any() else ()):
            if known := next(self._forecasts(extremes, [-1], risk)):
                chances[:, day] = known.errors.chance_of((limit - known.peak) / known.unit)
        return chances

    @property
    def is_capped(self) -> Flags:
        """Whether each series has been at its capacity of late."""
        return (self._capped[:, self._today - RECENT_DAYS :] == 1).any(axis=1)

    @property
    def days_covered(self) -> Ints:
        """How much of the horizon each series' bands cover: up to the last, or less if they have gaps."""
        has_band = np.isfinite(self._highs)
        reach = (has_band * np.arange(1, self.horizon.days + 1)).max(axis=1) + self.step - 1
        return np.minimum(reach, has_band.sum(axis=1) * self.step // _LEAST_SHARE).clip(0, self.horizon.days)

    @property
    def days_without_demand(self) -> Ints:
        """For how many days each series' next actual has been due."""
        return np.isfinite(self._known[:, ::-1]).argmax(axis=1) + 1 - self.step

    @property
    def is_frozen(self) -> Flags:
        """Whether each series' demand has lately kept to one value, for far longer than it usually does."""
        before = pd.DataFrame(self._peaks).ffill(axis=1).shift(axis=1).to_numpy()
        repeats, changes = self._peaks == before, (self._peaks < before) | (self._peaks > before)
        run = (repeats & ~np.logical_or.accumulate(changes[:, ::-1], axis=1)[:, ::-1]).sum(axis=1)
        usual_share = repeats.sum(axis=1) / (repeats | changes).sum(axis=1)
        return (run >= _FROZEN_REPEATS) & (usual_share**run < _FROZEN_CHANCE) & ~self.is_capped

    def _tops_on(self, ahead: int) -> Floats:
        tops = self._tops[(ahead - 1) // self.horizon.stride]
        return np.column_stack([tops[:, self._eves[:-1] + ahead], self._highs[:, ahead - 1]])

    def _growing(self) -> Iterator[Extremes]:
        """The extremes of each window's first day, its first two days, and so on."""
        top = peak = capped = np.full((len(self._peaks), len(self._eves)), np.nan)
        for ahead in range(1, self.horizon.days + 1):
            days = self._eves + ahead
            top, peak = np.fmax(top, self._tops_on(ahead)), np.fmax(peak, self._peaks[:, days])
            capped = np.fmax(capped, self._capped[:, days])
            yield Extremes(top, peak, capped == 1)

    def _find_ended(self) -> Flags:
        """The windows that are over, and had enough bands and demand."""
        days, step = self.horizon.days, self.step[:, None]
        bands = sum(np.isfinite(self._tops_on(ahead)) for ahead in range(1, days + 1))
        actuals = sum(np.isfinite(self._peaks[:, self._eves + ahead]) for ahead in range(1, days + 1))
        is_over = self._eves + days + step <= self._today
        return is_over & (np.minimum(bands, actuals) * step >= _LEAST_SHARE * days)

    def _measure_recent_demand(self) -> Floats:
        """On each eve: the recent peak, the level of the weeks' peaks, and the usual change in a week."""
        filled, measures = pd.DataFrame(self._known).ffill(axis=1).to_numpy(), []
        first = filled[np.arange(len(filled)), np.isfinite(filled).argmax(axis=1)]
        for end in self._eves + 1:
            known = np.isfinite(self._known[:, max(end - max(RECENT_DAYS, self.step.max()), 0) : end])
            is_whole = known.sum(axis=1) * self.step >= _LEAST_SHARE * RECENT_DAYS
            weeks = np.fmax.reduce(filled[:, end - RECENT_DAYS : end].reshape(-1, 4, 7), axis=2)
            # Weeks before the first actual stand at its level.
            weeks = np.where(np.isnan(weeks), first[:, None], weeks)
            lately = filled[:, max(end - _SPREAD_DAYS - 7, 0) : end]
            lately = np.abs(lately[:, 7:] - lately[:, :-7])
            spread = np.nansum(lately, axis=1) / np.isfinite(lately).sum(axis=1)
            level = np.average(weeks, axis=1, weights=[1, 2, 3, 4])
            measures.append(np.where(is_whole, [weeks.max(axis=1), level, spread], np.nan))
        return np.stack(measures, axis=2)

    def _forecasts(
        self, extremes: Extremes, windows: Iterable[int], risk: float
    ) -> Iterator[Forecast | None]:
        """What could be said on the eve of each of some windows. None if too few had ended for this risk."""
        for window in windows:
            # How much further than usual the bands' top stands above demand.
            news = extremes.top - self._level - self._usual_margin[:, [window]]
            unit = self._spread + _LEVEL_SHARE * np.abs(self._level) + _NEWS_SHARE * np.abs(news)
            said, came = news / unit, (extremes.peak - self._level) / unit
            counts = self._has_ended & np.isfinite(said + came)
            past = np.nonzero(counts & (self._eves + self.horizon.days <= self._eves[window]))
            if (len(past[0]) + 1) * risk < 1:
                yield None
                continue
            weight = _learn_weight(said[past], came[past])
            recency = 2 ** (self._eves[past[1]] / _HALF_LIFE_DAYS)
            overlap = self.horizon.days / self.horizon.stride
            errors = Exceedance(came[past] - weight * said[past], recency, extremes.capped[past], overlap)
            yield Forecast(self._level[:, window] + weight * news[:, window], unit[:, window], errors)


def _learn_weight(said: Floats, came: Floats) -> float:
    """How much of the bands' news has come true, by least squares. Without a record, all is believed."""
    said = said - said.mean()
    return float(np.clip((said @ came + _WEIGHT_PRIOR) / (said @ said + _WEIGHT_PRIOR), 0, 1))


def _long_gap(has_period: Flags) -> Ints:
    """For each series, the gap between days with periods that nine in ten keep within."""
    days = np.arange(has_period.shape[1], dtype=np.int16)
    last_before = np.maximum.accumulate(np.where(has_period, days, -1), axis=1)[:, :-1]
    follows = has_period[:, 1:] & (last_before >= 0)
    gaps, count = np.sort(np.where(follows, days[1:] - last_before, len(days))), follows.sum(axis=1)
    return np.where(count > 0, gaps[np.arange(len(gaps)), (0.9 * (count - 1)).astype(int)], 1).astype(int)
