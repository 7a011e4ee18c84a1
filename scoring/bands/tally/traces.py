"""The rows for charts of demand against the band: each agent's series at their worst level, thinned."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints, code_rows
from scoring.arrays.segments import Segments
from scoring.bands.stakes import STAKES, worst_first
from scoring.pairing.scored import ScoredBands

# A month of hours fits whole.
_MOST_ROWS = 750
# Each agent's worst series is always kept. So are the others, worst first, up to about so many rows in all.
_ROW_BUDGET = 300_000


def trace_rows(bands: ScoredBands, sums: pd.DataFrame) -> pd.DataFrame:
    """Choose by the `series_sums`. A long trace keeps the first row and worst miss of each span of time."""
    worst_levels = worst_first(sums).drop_duplicates(["agent", "series"])
    chosen = _within_budget(
        worst_levels.assign(length=bands.sequences.lengths[worst_levels.index]), _ROW_BUDGET
    )
    rows, traces = _rows_of(bands.sequences, chosen)
    sequence, lengths = traces.repeat(chosen), traces.lengths
    if (lengths > _MOST_ROWS).any():
        parts = np.where(lengths > _MOST_ROWS, _MOST_ROWS // 2, lengths)
        part = traces.positions() * traces.repeat(parts) // traces.repeat(lengths)
        part += traces.repeat(np.arange(len(chosen))) * _MOST_ROWS
        spans = Segments.of(part)
        outside = np.maximum(bands.actual[rows] - bands.high[rows], bands.low[rows] - bands.actual[rows])
        worst = np.lexsort((-outside, part))[spans.starts]
        kept = np.union1d(spans.starts, worst)
        rows, sequence = rows[kept], sequence[kept]
    return pd.DataFrame(
        {
            "agent": sums["agent"].to_numpy()[sequence],
            "series": bands.series.take(sequence).categorical().remove_unused_categories(),
            "target_pct": bands.target_pct[sequence],
            "below_pct": bands.below_pct[sequence],
            "length": bands.sequences.lengths[sequence],
            **{name: sums[name].to_numpy()[sequence] for name in STAKES},
            "period": bands.period.values[bands.period.codes[rows]],
            **{name: getattr(bands, name)[rows] for name in ("low", "high", "actual")},
        },
        copy=False,
    )


def worst_traces(traces: pd.DataFrame, budget: int = _ROW_BUDGET) -> pd.DataFrame:
    """Of several batches' traces in one frame, keep those that one batch would have, worst first."""
    each = Segments.of(code_rows(traces, ["agent", "series"]).codes)
    chosen = _within_budget(worst_first(traces.take(each.starts).reset_index(drop=True)), budget)
    return traces.take(_rows_of(each, chosen)[0])


def _within_budget(ordered: pd.DataFrame, budget: int) -> Ints:
    """The last one may overrun it, so that a batch never drops a trace that the whole month would keep."""
    rows = ordered["length"].clip(upper=_MOST_ROWS)
    return ordered.index[(rows.cumsum() - rows < budget) | ~ordered.duplicated("agent")].to_numpy()


def _rows_of(segments: Segments, chosen: Ints) -> tuple[Ints, Segments]:
    """The rows of some segments, one after another, and the segments that they then form."""
    lengths = segments.lengths[chosen]
    taken = Segments(np.cumsum(lengths) - lengths, int(lengths.sum()))
    return taken.repeat(segments.starts[chosen]) + taken.positions(), taken
