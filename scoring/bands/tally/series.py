"""The sums for each agent, level and series."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Flags, Floats, Ints
from scoring.arrays.segments import Segments
from scoring.bands.stakes import add_stakes
from scoring.bands.tally.ceilings import ceiling_periods
from scoring.formulas.coverage_bounds import measure_sample
from scoring.formulas.proper_scores import miss_penalty, tail_shares
from scoring.pairing.scored import ScoredBands


def series_sums(bands: ScoredBands, not_nested: Flags) -> pd.DataFrame:
    """A row per sequence of bands. A batch holds whole series, so these rows are final."""
    sequences = bands.sequences
    shortfall = np.maximum(bands.actual - bands.high, 0)
    shortfall_sum, idle_sum = (
        sequences.sum(shortfall),
        sequences.sum(np.maximum(bands.high - bands.actual, 0)),
    )
    sums = pd.DataFrame(
        {
            **dict(bands.sequence_keys.items()),
            "under_provisioned": sequences.sum(bands.under_provisioned),
            "shortfall_sum": shortfall_sum,
            "shortfall_max": sequences.max(shortfall),
            "idle_sum": idle_sum,
            "not_nested": sequences.sum(not_nested),
            "central_range": _central_ranges(bands),
            **_doubtful_hits(bands),
            **_in_time_order(bands),
            **_widths_and_scores(bands, shortfall_sum, idle_sum),
        }
    )
    return add_stakes(sums)


def _doubtful_hits(bands: ScoredBands) -> dict[str, Ints]:
    """Counts of the rows that say less about the band than they seem to."""

    def count(flags: Flags) -> Ints:
        return bands.sequences.sum(flags) if flags.any() else np.zeros(len(bands.sequences), np.int64)

    on_low, on_high = ((bands.actual == bound) & ~bands.at_capacity for bound in (bands.low, bands.high))
    return {
        "tied_periods": count(on_low | on_high),
        "zero_width_periods": count(on_low & on_high),
        "periods_at_capacity": count(bands.at_capacity),
        "capped_periods": count(bands.at_capacity & bands.covered),
        "ceiling_periods": ceiling_periods(bands),
    }


def _in_time_order(bands: ScoredBands) -> dict[str, object]:
    """What depends on the order of the periods. Several issues for a period make one step."""
    sequences, under_provisioned = bands.sequences, bands.under_provisioned
    periods: Ints = np.ones(sequences.rows, dtype=np.int8)
    covered: Ints = bands.covered.view(np.int8)
    if (superseded := bands.superseded).any():
        steps = Segments(np.flatnonzero(np.append(True, ~superseded[:-1])), sequences.rows)
        sequences = Segments(np.searchsorted(steps.starts, sequences.starts), len(steps))
        periods, covered, under_provisioned = steps.lengths, steps.sum(covered), steps.max(under_provisioned)
    sample = measure_sample(sequences, periods, covered)
    return {**vars(sample), "longest_shortfall_run": sequences.longest_streak(under_provisioned)}


def _widths_and_scores(bands: ScoredBands, distance_above: Floats, headroom: Floats) -> dict[str, Floats]:
    """The scores are sums. An upper bound has no width, and is charged for its headroom instead."""
    sequences, one_sided = bands.sequences, bands.is_upper_bound
    below, above = tail_shares(bands.target_pct, bands.below_pct)
    width = bands.high - bands.low
    width_sum = sequences.sum(width)
    mean_width = width_sum / sequences.lengths
    width -= sequences.repeat(mean_width)
    distance_below = np.maximum(bands.low - bands.actual, 0)
    distance_below[bands.at_capacity] = 0
    return {
        "mean_width": np.where(one_sided, np.nan, mean_width),
        "width_sd": np.sqrt(sequences.sum(np.square(width, out=width)) / sequences.lengths),
        "width_score": np.where(one_sided, headroom, width_sum),
        "below_score": miss_penalty(sequences.sum(distance_below), below),
        "above_score": miss_penalty(distance_above, above) * np.where(one_sided, 1 - above, 1),
    }


def _central_ranges(bands: ScoredBands) -> Floats:
    """The width of the central range that holds each sequence's target share of its series' actuals."""
    series = bands.demand["pool"].to_numpy()
    by_series = Segments.of(series)
    actuals = by_series.sorted(bands.demand["actual"].to_numpy())
    segment = np.searchsorted(series[by_series.starts], bands.pool)

    def quantile(share: Floats) -> Floats:
        place = share * (by_series.lengths[segment] - 1)
        under, over = (
            actuals[by_series.starts[segment] + end(place).astype(int)] for end in (np.floor, np.ceil)
        )
        return under + (over - under) * (place % 1)

    return quantile(0.5 + bands.target_pct / 200) - quantile(0.5 - bands.target_pct / 200)
