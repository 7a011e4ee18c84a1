"""Seeded hourly demand with daily and weekly cycles, growth, spikes and one lasting shift.

Arrays are days × 24 hours. Chance is counted from the end of the last complete month, so that the months
around it hold the same surprises whatever today's date is.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Hours = NDArray[np.float64]

# The forecasters learn from this many days before the first scored one.
TRAINING_DAYS = 280
_MOST_DAYS = TRAINING_DAYS + 366
_SHIFT_DAYS_AGO = 86
_SEED = 15
_NOISE, _NOISE_MEMORY = 0.04, 0.5
_SPIKES_PER_HOUR = 1 / 250


@dataclass(frozen=True)
class Service:
    name: str
    team: str
    size: float
    peak_hour: int
    weekend: float
    yearly_growth: float
    shift: float = 1


SERVICES = (
    Service("api-requests", "platform", size=42_000, peak_hour=14, weekend=0.72, yearly_growth=0.3),
    Service("checkout-cpu", "shop", size=640, peak_hour=19, weekend=1.15, yearly_growth=0.2, shift=1.25),
    Service("search-queries", "platform", size=8_500, peak_hour=11, weekend=0.85, yearly_growth=0.1),
)


def _chance(random: np.random.Generator, days: int) -> Hours:
    shocks = random.normal(0, _NOISE, days * 24)
    noise = np.convolve(shocks, _NOISE_MEMORY ** np.arange(12))[: len(shocks)]
    onsets = (random.random(len(shocks)) < _SPIKES_PER_HOUR) * random.uniform(0.2, 0.5, len(shocks))
    spikes = np.convolve(onsets, [1, 0.6, 0.25])[: len(shocks)]
    return np.exp(noise + spikes).reshape(-1, 24)


def generate_demand(service: Service, days: pd.DatetimeIndex, later_days: int = 0) -> Hours:
    """The last `later_days` days follow the last complete month."""
    random = np.random.default_rng([_SEED, SERVICES.index(service)])
    chance = np.vstack([_chance(random, some) for some in (_MOST_DAYS, 31, 31)])
    chance = chance[: _MOST_DAYS + later_days][-len(days) :]
    days_ago = np.arange(len(days))[::-1] - later_days
    daily = 1 + 0.35 * np.cos(2 * np.pi * (np.arange(24) - service.peak_hour) / 24)
    weekly = np.where(days.day_of_week >= 5, service.weekend, 1)
    growth = (1 + service.yearly_growth) ** (-days_ago / 365)
    shift = np.where(days_ago < _SHIFT_DAYS_AGO, service.shift, 1)
    return (service.size * np.outer(weekly * growth * shift, daily) * chance).round(1)
