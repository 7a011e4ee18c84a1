"""The sums for each agent, level and series."""

import numpy as np

from scoring.arrays.codes import Flags, Floats, Ints
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.stakes import add_stakes
from scoring.formulas.coverage_bounds import measure_sample
from scoring.formulas.proper_scores import miss_penalty, tail_shares
from scoring.pairing.bands import ScoredBands

# A ceiling has this many periods, this share of the month, and this many times those of the next value down.
_LEAST_PERIODS, _LEAST_SHARE, _LEAST_RATIO = 3, 0.02, 3
# Whole numbers up to this repeat by nature.
_SMALL_COUNT = 20


def series_sums(bands: ScoredBands, not_nested: Flags) -> Columns:
    """A row per sequence of bands. A batch holds whole series, so these rows are final."""
    sequences, one_sided, capped = bands.sequences, bands.is_upper_bound, bands.at_capacity
    on_low, on_high = ((bands.actual == bound) & ~capped for bound in (bands.low, bands.high))
    counted = {
        "under_provisioned": bands.under_provisioned,
        "not_nested": not_nested,
        "tied_periods": on_low | on_high,
        "zero_width_periods": on_low & on_high,
        "periods_at_capacity": capped,
        "capped_periods": capped & bands.covered,
    }
    sums = bands.sequence_keys.assign(
        **{name: sequences.sum(flags) if flags.any() else 0 for name, flags in counted.items()},
        **_in_time_order(bands),
        ceiling_periods=ceiling_periods(bands),
        central_range=_central_ranges(bands),
    )
    over_top = bands.actual - bands.high
    sums["shortfall_max"] = np.maximum(sequences.max(over_top), 0)
    sums["shortfall_sum"] = sequences.sum(np.maximum(over_top, 0))
    sums["idle_sum"] = np.abs(sequences.sum(np.minimum(over_top, 0)))
    # The scores are sums. An upper bound has no width, and is charged for its headroom instead.
    below, above = tail_shares(bands.target_pct, bands.below_pct)
    width, distance_below = bands.high - bands.low, np.maximum(bands.low - bands.actual, 0)
    distance_below[capped] = 0
    width_sum = sequences.sum(width)
    width -= sequences.repeat(width_sum / sequences.lengths)
    return add_stakes(sums).assign(
        mean_width=np.where(one_sided, np.nan, width_sum / sequences.lengths),
        width_sd=np.sqrt(sequences.sum(np.square(width, out=width)) / sequences.lengths),
        width_score=np.where(one_sided, sums["idle_sum"], width_sum),
        below_score=miss_penalty(sequences.sum(distance_below), below),
        above_score=miss_penalty(sums["shortfall_sum"], above) * np.where(one_sided, 1 - above, 1),
    )


def _in_time_order(bands: ScoredBands) -> dict[str, object]:
    """What depends on the order of the periods. Several issues for a period make one step."""
    sequences, under_provisioned = bands.sequences, bands.under_provisioned
    periods: Ints = np.ones(sequences.rows, dtype=np.int8)
    covered: Ints = bands.covered.view(np.int8)
    if bands.superseded.any():
        steps = sequences.split_by(bands.period.codes)
        sequences = Segments(np.searchsorted(steps.starts, sequences.starts), len(steps))
        periods, covered, under_provisioned = steps.lengths, steps.sum(covered), steps.max(under_provisioned)
    sample = measure_sample(sequences, periods, covered)
    return {**vars(sample), "longest_shortfall_run": sequences.longest_streak(under_provisioned)}


def _actuals_by_series(bands: ScoredBands) -> tuple[Floats, Segments, Ints]:
    """The month's actuals, those of each series, and which of these each sequence has."""
    pool, actual = bands.demand.pick("pool", "actual")
    by_series = Segments.of(pool)
    return actual, by_series, np.searchsorted(pool[by_series.starts], bands.pool)


def _central_ranges(bands: ScoredBands) -> Floats:
    """The width of the central range that holds each sequence's target share of its series' actuals."""
    actual, by_series, own = _actuals_by_series(bands)
    place = (0.5 + np.outer([-1, 1], bands.target_pct / 200)) * (by_series.lengths[own] - 1)
    ordered = by_series.sorted(actual)
    under, over = (ordered[by_series.starts[own] + end(place).astype(int)] for end in (np.floor, np.ceil))
    lower, upper = under + (over - under) * (place % 1)
    return upper - lower


def ceiling_periods(bands: ScoredBands) -> Ints:
    """Each sequence's covered rows that pile up at their series' highest value, as where capacity caps it.

    Demand may have passed the band there, unseen. A constant series has no ceiling. One with only two or
    three values has one only where it lies on `high`, which is where capacity is usually held. Rows known
    to be at capacity are left out.
    """
    (actual, by_series, own), sequences = _actuals_by_series(bands), bands.sequences
    top, periods = by_series.max(actual), by_series.lengths
    is_top = actual == by_series.repeat(top)
    at_top = by_series.sum(is_top)
    piled = (at_top >= np.maximum(_LEAST_PERIODS, _LEAST_SHARE * periods)) & (at_top < periods)
    if not piled.any():
        return np.zeros(len(sequences), np.int64)
    piled &= (top > _SMALL_COUNT) | by_series.max(actual % 1 > 0)
    at_next = by_series.sum(actual == by_series.repeat(by_series.max(np.where(is_top, -np.inf, actual))))
    stands_out = (at_top >= _LEAST_RATIO * at_next) & (periods - at_top - at_next >= _LEAST_PERIODS)
    hidden = (bands.actual == sequences.repeat(top[own])) & bands.covered & ~bands.at_capacity
    on_high = sequences.sum(hidden & (bands.actual == bands.high) & (bands.low < bands.high))
    return sequences.sum(hidden) * (piled[own] & (stands_out[own] | (on_high >= _LEAST_PERIODS)))
