"""The rows that a chart of demand against the band needs: each agent's worst cell, thinned."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import code_rows
from scoring.arrays.segments import Segments
from scoring.pairing.scored import ScoredBands
from scoring.schema.columns import LEVEL

# A month of hours fits whole.
_MOST_ROWS = 750
CELL = ["agent", *LEVEL, "series"]


def worst_first(cells: pd.DataFrame) -> pd.DataFrame:
    """Cells by their misses beyond the promise. Ties go by name, so that batching does not matter."""
    return cells.sort_values(["excess_misses", *CELL], ascending=[False, True, False, True, True])


def trace_rows(bands: ScoredBands, cells: pd.DataFrame) -> pd.DataFrame:
    """Of a long cell, the first row and the worst miss of each span of time are kept."""
    chosen = np.sort(worst_first(cells).drop_duplicates("agent").index.to_numpy())
    lengths = bands.cells.lengths[chosen]
    traces = Segments(np.cumsum(lengths) - lengths, int(lengths.sum()))
    rows = traces.repeat(bands.cells.starts[chosen]) + traces.positions()
    cell = traces.repeat(chosen)
    if (lengths > _MOST_ROWS).any():
        parts = np.where(lengths > _MOST_ROWS, _MOST_ROWS // 2, lengths)
        part = traces.positions() * traces.repeat(parts) // traces.repeat(lengths)
        spans = Segments.of(cell * _MOST_ROWS + part)
        outside = np.maximum(bands.actual[rows] - bands.high[rows], bands.low[rows] - bands.actual[rows])
        worst = np.lexsort((-outside, cell * _MOST_ROWS + part))[spans.starts]
        kept = np.union1d(spans.starts, worst)
        rows, cell = rows[kept], cell[kept]
    return pd.DataFrame(
        {
            "agent": cells["agent"].to_numpy()[cell],
            "series": bands.series.take(cell).categorical().remove_unused_categories(),
            "target_pct": bands.target_pct[cell],
            "below_pct": bands.below_pct[cell],
            "excess_misses": cells["excess_misses"].to_numpy()[cell],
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
