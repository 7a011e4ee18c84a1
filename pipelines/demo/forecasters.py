"""Small real forecasters. Each sees only the days before the one on which it is issued.

They work on the logarithm of demand, as days × 24 hours, and forecast every day after the training days.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipelines.demo.demand import TRAINING_DAYS, Hours

_LEVEL_DAYS = 5
_ERROR_DAYS = 56


@dataclass(frozen=True)
class Forecast:
    """For each day, the expected logarithm by hour, and the past errors that say how far off it may be."""

    expected: Hours
    errors: Hours

    def band(self, target_pct: float, stretch: float = 1) -> tuple[Hours, Hours]:
        tail = (100 - target_pct) / 200
        low, high = stretch * np.quantile(self.errors, [tail, 1 - tail], axis=1, keepdims=True)
        return np.exp(self.expected + low), np.exp(self.expected + high)

    def chance_above(self, limit: Hours) -> Hours:
        """The share of past errors that would carry demand over the limit, kept off 0 and 1."""
        needed = np.log(limit) - self.expected
        over = (self.errors[:, None, :] > needed[:, :, None]).sum(axis=2)
        return (over + 1) / (self.errors.shape[1] + 2)


def trained_once(demand: Hours) -> Forecast:
    """A trend and a weekly shape, fitted to the training days and never again."""
    trend, shape = _fit(demand)
    errors = (np.log(demand) - trend - shape)[:TRAINING_DAYS].ravel()
    expected = (trend + shape)[TRAINING_DAYS:]
    return Forecast(expected, np.broadcast_to(errors, (len(expected), len(errors))))


def updated_daily(demand: Hours, days_ahead: int = 0, follows_trend: bool = False) -> Forecast:
    """The same weekly shape on the level of the last few days, with the errors of the last eight weeks.

    With `follows_trend`, the last week's change of level is carried on, and the errors are still those of
    a forecast for the same day. So it does not know how unsure it is further ahead.
    """
    _, shape = _fit(demand)
    level = (np.log(demand) - shape).ravel()
    levels = np.median(_days_before(level, _LEVEL_DAYS), axis=1, keepdims=True)
    # From here on, arrays end on the last day and reach back as far as they can.
    known = levels[: len(levels) - days_ahead]
    basis = levels if follows_trend else known
    errors = _days_before(level.reshape(-1, 24)[-len(basis) :] - basis, _ERROR_DAYS)
    if follows_trend:
        known = known[7:] + (known[7:] - known[:-7]) * days_ahead / 7
    days = len(demand) - TRAINING_DAYS
    return Forecast(known[-days:] + shape[-days:], errors[: len(errors) - days_ahead][-days:])


def _fit(demand: Hours) -> tuple[Hours, Hours]:
    """The trend and the weekly shape of the training days, carried on over all days."""
    training, days = np.log(demand[:TRAINING_DAYS]), np.arange(len(demand))
    weeks = training.reshape(-1, 7, 24)
    slope = np.polyfit(days[:TRAINING_DAYS:7], weeks.mean(axis=(1, 2)), 1)[0]
    trend = slope * days[:, None]
    shape = (training - trend[:TRAINING_DAYS]).reshape(weeks.shape).mean(axis=0)
    return trend, shape[days % 7]


def _days_before(values: Hours, count: int) -> Hours:
    """For each day from the `count`th on, the hours of the `count` days before it."""
    return sliding_window_view(values.ravel(), count * 24)[::24][:-1]
