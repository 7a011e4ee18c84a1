"""The rows for charts of demand against the band: each agent's series at their worst level, thinned.

In a tally a trace is one row. Its `points` is an array with each period's time, low, high and actual.
"""

import numpy as np
import pandas as pd

from scoring.arrays.frames import Columns
from scoring.arrays.segments import Segments
from scoring.bands.stakes import SERIES_KEYS, STAKES, worst_first
from scoring.pairing.bands import ScoredBands

_POINT_SIZE = 4
# A month of hours fits whole.
_MOST_ROWS = 750
# Each agent's worst series is always kept. So are the others, worst first, up to about so many rows in all.
_ROW_BUDGET = 300_000


def trace_rows(bands: ScoredBands, sums: Columns) -> Columns:
    """Choose by the `series_sums`. A long trace keeps the first row and worst miss of each span of time."""
    heads = Columns.of(sums, [*SERIES_KEYS, *STAKES])
    heads = heads.assign(length=bands.sequences.lengths, sequence=np.arange(heads.size))
    # Advice is about the level that is furthest off, although a narrower band has more demand above it.
    heads = worst_traces(worst_first(heads, ["clearly_short", "excess_misses"]).distinct("agent", "series"))
    rows, traces = bands.sequences.take(heads.pop("sequence"))
    if (traces.lengths > _MOST_ROWS).any():
        parts = np.where(traces.lengths > _MOST_ROWS, _MOST_ROWS // 2, traces.lengths)
        spans = traces.split_by(traces.positions() * traces.repeat(parts) // traces.repeat(traces.lengths))
        outside = np.maximum(bands.actual[rows] - bands.high[rows], bands.low[rows] - bands.actual[rows])
        worst = np.lexsort((-outside, spans.repeat(spans.starts)))[spans.starts]
        kept = np.union1d(spans.starts, worst)
        rows, traces = rows[kept], Segments(np.searchsorted(kept, traces.starts), len(kept))
    times = bands.period.values[bands.period.codes[rows]]
    points = np.column_stack([times, bands.low[rows], bands.high[rows], bands.actual[rows]])
    # Copied, so that a trace that is kept does not keep the whole batch's in memory.
    return heads.assign(points=np.fromiter((points[each].flatten() for each in traces.slices()), object))


def worst_traces(traces: Columns, only_worst: bool = False) -> Columns:
    """Those within the budget, or only each agent's worst, and worst first.

    The last one may overrun the budget, so that a batch never drops a trace that the whole month would keep.
    """
    traces = worst_first(traces)
    rows = np.minimum(traces["length"], _MOST_ROWS)
    is_kept = rows.cumsum() - rows < (0 if only_worst else _ROW_BUDGET)
    is_kept[traces.group("agent").values] = True
    return traces.take(is_kept)


def trace_points(traces: Columns) -> Columns:
    """The `traces` table: a row for each point."""
    traces = traces.sort_by("agent")
    trace = np.arange(traces.size).repeat([len(points) // _POINT_SIZE for points in traces["points"]])
    time, low, high, actual = np.concatenate([[], *traces["points"]]).reshape(-1, _POINT_SIZE).T
    heads = Columns.of(traces, SERIES_KEYS).assign(series=pd.array(traces["series"], "str")).take(trace)
    return heads.assign(period=time.astype(np.int64).view("M8[us]"), low=low, high=high, actual=actual)
