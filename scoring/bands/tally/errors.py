"""What a month keeps of each series' errors, for corrections to be learnt from.

An *error* is (actual − high) / unit. The *unit* is the band's width, so a band covers errors from −1 to 0.
A band without a width, such as an upper bound, has abs(high) for its unit, or 1 where that is 0.
"""

import numpy as np

from scoring.arrays.codes import MICROSECONDS_PER_HOUR, NO_TIME, Flags, Floats, Ints, Key, in_key_order
from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.formulas.coverage_bounds import measure_sample
from scoring.formulas.sketch import PRECISION, sketch
from scoring.pairing.bands import ScoredBands
from scoring.pairing.reasons import lead_times
from scoring.schema.columns import KEPT_ERRORS

# Issues before a period's latest are learnt from in ranges of lead, which end at these hours. They lie
# between the leads in common use, so that a job that starts a little late stays in its range.
_LEAD_RANGES = np.array([2.5, 8.5, 36, 108, 252, 480, 1080, 2400, 6000]) * MICROSECONDS_PER_HOUR
_LARGEST_ERROR = 1e30


def band_units(low: Floats, high: Floats) -> tuple[Floats, Flags]:
    """Each band's unit, and whether it is `zero_width`: a single value, or an upper bound of 0."""
    unit, unbounded = high - low, low == -np.inf
    unit[unbounded] = np.abs(high[unbounded])
    zero_width = unit == 0
    unit[zero_width] = np.where(high[zero_width] == 0, 1, np.abs(high[zero_width]))
    return unit, zero_width


def error_sketches(bands: ScoredBands) -> Columns:
    """The rows of the `errors` table: one per sequence, or more where its bands are not all of a kind."""
    unit, zero_width = band_units(bands.low, bands.high)
    errors = ((bands.actual - bands.high) / unit).astype(np.float32).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    # Capped demand was at least this high, which is no reason to lower a bound.
    capped = np.flatnonzero(bands.at_capacity)
    errors[capped] = np.maximum(errors[capped], np.where(bands.covered[capped], 0, PRECISION))
    # The latest issue of each period has range 0.
    leads, lead_range = None, np.zeros(len(unit), np.int8)
    if (bands.issue.values != NO_TIME).any():
        # To the period's date and not its start, since that is all that a band to be corrected has.
        leads, earlier = lead_times(bands.period, bands.issue), np.flatnonzero(bands.superseded)
        lead_range[earlier] = 1 + np.searchsorted(_LEAD_RANGES, leads[earlier])
    samples, rows = _samples(bands.sequences, 2 * lead_range + zero_width, np.isfinite(unit))
    first = samples.starts if isinstance(rows, slice) else rows[samples.starts]
    sequence = bands.sequences.holding(first)
    hits = measure_sample(samples, np.ones(samples.rows, dtype=np.int8), bands.covered[rows].view(np.int8))
    nearest, furthest = (0, 0) if leads is None else (samples.min(leads[rows]), samples.max(leads[rows]))
    keys, demand = bands.sequence_keys.take(sequence), bands.demand
    return keys.assign(
        zero_width=zero_width[first],
        lead_range=lead_range[first],
        least_lead_hours=np.maximum(nearest, 0) / MICROSECONDS_PER_HOUR,
        most_lead_hours=np.maximum(furthest, 0) / MICROSECONDS_PER_HOUR,
        periods=samples.lengths,
        covered=hits.covered,
        independent_periods=np.round(samples.lengths / hits.design_effect, 1),
        unit=(samples.sum(unit[rows]) / samples.lengths).astype(np.float32),
        negative=np.isin(bands.pool[sequence], demand["pool"][demand["actual"] < 0]),
        **dict(zip(KEPT_ERRORS, sketch(samples, errors[rows]), strict=True)),
    )


def _samples(sequences: Segments, kind: Ints, usable: Flags) -> tuple[Segments, Ints | slice]:
    """The usable rows by sequence and kind, still in time order. Mostly that is how they already stand."""
    if usable.all() and not kind.any():
        return sequences, slice(None)
    kinds = int(kind.max()) + 1
    key = Key(sequences.repeat(np.arange(len(sequences)) * kinds) + kind, len(sequences) * kinds)
    rows = in_key_order(key, np.flatnonzero(usable))
    return Segments.of(key.numbers[rows]), rows
