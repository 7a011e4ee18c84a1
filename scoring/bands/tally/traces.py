"""The rows that a chart of demand against the band needs: each agent's worst series and level, thinned."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import code_rows
from scoring.arrays.segments import Segments
from scoring.bands.stakes import STAKES, worst_first
from scoring.pairing.scored import ScoredBands

# A month of hours fits whole.
_MOST_ROWS = 750


def trace_rows(bands: ScoredBands, sums: pd.DataFrame) -> pd.DataFrame:
    """Choose by the `series_sums`. A long trace keeps the first row and worst miss of each span of time."""
    chosen = np.sort(worst_first(sums).drop_duplicates("agent").index.to_numpy())
    lengths = bands.sequences.lengths[chosen]
    traces = Segments(np.cumsum(lengths) - lengths, int(lengths.sum()))
    rows = traces.repeat(bands.sequences.starts[chosen]) + traces.positions()
    sequence = traces.repeat(chosen)
    if (lengths > _MOST_ROWS).any():
        parts = np.where(lengths > _MOST_ROWS, _MOST_ROWS // 2, lengths)
        part = traces.positions() * traces.repeat(parts) // traces.repeat(lengths)
        spans = Segments.of(sequence * _MOST_ROWS + part)
        outside = np.maximum(bands.actual[rows] - bands.high[rows], bands.low[rows] - bands.actual[rows])
        worst = np.lexsort((-outside, sequence * _MOST_ROWS + part))[spans.starts]
        kept = np.union1d(spans.starts, worst)
        rows, sequence = rows[kept], sequence[kept]
    return pd.DataFrame(
        {
            "agent": sums["agent"].to_numpy()[sequence],
            "series": bands.series.take(sequence).categorical().remove_unused_categories(),
            "target_pct": bands.target_pct[sequence],
            "below_pct": bands.below_pct[sequence],
            **{name: sums[name].to_numpy()[sequence] for name in STAKES},
            "period": bands.period.values[bands.period.codes[rows]],
            **{name: getattr(bands, name)[rows] for name in ("low", "high", "actual")},
        },
        copy=False,
    )


def worst_traces(traces: pd.DataFrame) -> pd.DataFrame:
    """Of several batches' traces in one frame, keep each agent's worst."""
    each = Segments.of(code_rows(traces, ["agent", "series"]).codes)
    heads = traces.take(each.starts).reset_index(drop=True)
    is_worst = heads.index.isin(worst_first(heads).drop_duplicates("agent").index)
    return traces[each.repeat(is_worst)]
