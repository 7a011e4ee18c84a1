"""The sequential test behind early warnings: it may be looked at every day.

It is Page's (1954) CUSUM of log likelihood ratios on each day's share of misses, with weights for misses that
cluster. It counts misses and never weighs their size, so that heavy tails alone cannot set it off. The
constants were chosen with tests/benchmarks/early_warning.py.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scoring.arrays.codes import Flags, Floats, Ints

NO_WARNING = -1
_THRESHOLD = 5.05
# The log of the factor by which a break is taken to raise the odds of a miss: from 15% of periods to 57%.
_BREAK_LOG_ODDS = 2
# Shares of the threshold. One day alone is an incident, and never warns.
_MOST_IN_A_DAY = 0.6
# However much misses cluster, eleven days of nothing else warn. One period a day must be 70% sure for that.
_LEAST_FOR_A_LOST_DAY, _SURE_ENOUGH = 0.091, 0.35
# The sum that looks for a mild break falls slowly, so it need not fall all the way.
_RECOVERED_AT = np.array([[0], [0.5]])
# With fewer days to learn from, the rest is made up by a cautious guess.
_ENOUGH_DAYS, _GUESSED_CORRELATION = 60, 0.7


class Days(NamedTuple):
    """Sums with a row per band and a column per calendar day. A day without periods is passed over."""

    periods: Floats
    above: Floats  # misses above the band
    below: Floats
    position: Floats  # the sum of `band_position`


class Course(NamedTuple):
    """How the test stood at the end of each day, in the shape of `Days`."""

    evidence: Floats  # the share of the threshold that is reached, from 0 to 1
    since: Ints  # while a warning stands, the column in which the break likely began; or else `NO_WARNING`


def allowed_miss_share(target_pct: Floats, tolerance_pct: Floats) -> Floats:
    """The promised share of misses plus the tolerance.

    The false alarm rate rests on some room: at least half the promised share, or 5 points if that is less.
    """
    promised = 100 - target_pct
    return np.clip(promised + np.maximum(tolerance_pct, np.minimum(promised / 2, 5)), 0.1, 100) / 100


@np.errstate(all="ignore")
def sequential_test(
    days: Days,
    month_starts: Sequence[int],
    target_pct: Floats,
    below_pct: Floats,
    tolerance_pct: Floats,
    chances: Floats,
) -> Course:
    """Test each band on each day, by that day and the days before it alone.

    With m a day's share of misses, m₀ the allowed share and w the day's worth, a sum S gains

        w [(θ − c) m′ − c (1 − m)],  where c = ln(1 − m₀ + m₀ exp θ)

    and m′ is m with repeated misses discounted. It is kept between 0 and the threshold. There are two sums:
    one for a sharp break, and one with a smaller θ for the mild break that a day of many periods can show. A
    warning stands from the day that either reaches the threshold until both have fallen back.

    Args:
        month_starts: The column of each month's first day. Clustering is learnt anew there, from the earlier
            days that were not part of a break.
        chances: Among how many tests each band's agent shares one false alarm rate.
    """
    allowed = allowed_miss_share(target_pct, tolerance_pct)
    one_sidedness = np.nan_to_num(np.abs(2 * below_pct / (100 - target_pct) - 1))
    has_periods = days.periods > 0
    _, above, below, position = (sums / np.maximum(days.periods, 1) for sums in days)
    missed = above + below
    repeated = np.add(*(np.minimum(side, _day_before(side, has_periods)) for side in (above, below)))

    is_lost = (missed > 1 - 1e-9) & ((days.periods > 1) | (allowed <= _SURE_ENOUGH)[:, None])
    least_gain = np.where(is_lost, _LEAST_FOR_A_LOST_DAY, -np.inf)

    tests, length = missed.shape
    course = Course(np.zeros((tests, length)), np.full((tests, length), NO_WARNING))
    sums, rising_since = np.zeros((2, tests)), np.zeros((2, tests), dtype=int)
    since = np.full(tests, NO_WARNING)
    for start, end in pairwise([*month_starts, length]):
        usual = has_periods[:, :start] & ~_in_a_break(course.since[:, :start])
        past = (each[:, :start] for each in (days.periods, missed, position))
        looks, periods, worth, repeat_weight = _learn_clustering(usual, one_sidedness, *past)
        # Fewer looks in a month are fewer chances of a false alarm. Clustered misses make more chances cost
        # more than Bonferroni's ln.
        threshold = _THRESHOLD + 1.5 * np.log(chances) + np.log(looks)
        log_odds = _BREAK_LOG_ODDS / np.stack([np.ones(tests), worth**0.55])
        hit_cost = np.log1p(allowed * np.expm1(log_odds))
        for day in range(start, end):
            # Under a warning, a run of misses no longer has the benefit of the doubt.
            discount = np.where(since == NO_WARNING, 1 - repeat_weight, 0)
            counted = missed[:, day] - discount * repeated[:, day]
            # A day that is only partly in counts for that part.
            weight = worth * np.minimum(days.periods[:, day] / periods, 1)
            gain = weight * ((log_odds - hit_cost) * counted - hit_cost * (1 - missed[:, day])) / threshold
            rising_since[sums == 0] = day
            sums = (sums + gain.clip(least_gain[:, day], _MOST_IN_A_DAY)).clip(0, 1)
            began = np.where(sums[0] == 1, *rising_since)
            since = np.where((since == NO_WARNING) & (sums == 1).any(axis=0), began, since)
            since[(sums <= _RECOVERED_AT).all(axis=0)] = NO_WARNING
            course.evidence[:, day], course.since[:, day] = sums.max(axis=0), since
    return course


def _in_a_break(since: Ints) -> Flags:
    """The days from the start of each break to the end of its warning."""
    columns = np.arange(since.shape[1])
    starts = np.where(since == NO_WARNING, len(columns), since)
    return np.minimum.accumulate(starts[:, ::-1], axis=1)[:, ::-1] <= columns


def _learn_clustering(
    usual: Flags, one_sidedness: Floats, periods: Floats, missed: Floats, position: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """What a band's usual days say about its misses.

    Returns:
        The share of days that have periods, at least one in seven; how many such a day has; how many
        independent ones it counts as; and what a miss counts for after a day with one on the same side.
    """
    count = usual.sum(axis=1)
    trust = np.minimum(count / _ENOUGH_DAYS, 1)

    def mean(values: Floats) -> Floats:
        return values.sum(axis=1, where=usual) / np.maximum(count, 1)

    def variance_and_correlation(values: Floats) -> tuple[Floats, Floats]:
        surprise = values - mean(values)[:, None]
        variance = mean(surprise**2) + 1e-12
        return variance, np.clip(mean(surprise * _day_before(surprise, usual)) / variance, 0, 1)

    share, periods_a_day = mean(missed), np.maximum(mean(periods), 1)
    variance, of_misses = variance_and_correlation(missed)
    # Misses are too few to show their own correlation well. That of the errors, r, gives about r² for a band
    # with two even tails, and more where all misses are on one side.
    of_errors = trust * variance_and_correlation(position)[1] + (1 - trust) * _GUESSED_CORRELATION
    correlation = np.maximum(of_errors ** (2 - 0.7 * one_sidedness), 0.75 * of_misses).clip(max=0.8)
    independent = np.where(share > 0, share * (1 - share) / variance, 1 / correlation).clip(1, periods_a_day)
    columns = np.broadcast_to(np.arange(1.0, usual.shape[1] + 1), usual.shape)
    looks = np.where(count < 4, 1, np.maximum(mean(1 / (columns - _day_before(columns, periods > 0))), 1 / 7))
    # Bad days are more common than that variance suggests, so a day counts for less.
    worth = independent ** (0.7 * np.sqrt(trust))
    return looks, periods_a_day, worth, ((1 - correlation) / (1 + correlation)) ** 1.2


def _day_before(values: Floats, counts: Flags) -> Floats:
    """For each day, the value of the last earlier day that counts, or 0."""
    place = np.maximum.accumulate(counts * np.arange(1, counts.shape[1] + 1), axis=1)
    padding = ((0, 0), (1, 0))
    return np.take_along_axis(np.pad(values, padding), np.pad(place, padding)[:, :-1], axis=1)
