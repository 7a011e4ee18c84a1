"""The rows for charts of demand against the band: each agent's series at their worst level, thinned."""

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints, code_rows
from scoring.arrays.segments import Segments
from scoring.bands.stakes import worst_first
from scoring.pairing.scored import ScoredBands
from scoring.schema.columns import LEVEL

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
    trace, lengths = traces.repeat(np.arange(len(chosen), dtype=np.int32)), traces.lengths
    if (lengths > _MOST_ROWS).any():
        parts = np.where(lengths > _MOST_ROWS, _MOST_ROWS // 2, lengths)
        part = traces.positions() * traces.repeat(parts) // traces.repeat(lengths)
        part += trace * np.int64(_MOST_ROWS)
        spans = Segments.of(part)
        outside = np.maximum(bands.actual[rows] - bands.high[rows], bands.low[rows] - bands.actual[rows])
        worst = np.lexsort((-outside, part))[spans.starts]
        kept = np.union1d(spans.starts, worst)
        rows, trace = rows[kept], trace[kept]
    heads = sums.take(chosen).assign(length=lengths)
    # What a trace's rows share is coded, which halves the memory that they take.
    coded = (*LEVEL, "length", "at_stake", "excess_misses")
    return pd.DataFrame(
        {
            **{name: heads[name].to_numpy()[trace] for name in ("agent", "clearly_short")},
            "series": bands.series.take(chosen).categorical().remove_unused_categories()[trace],
            **{name: pd.Categorical(heads[name].to_numpy())[trace] for name in coded},
            "period": pd.Categorical(bands.period.values[bands.period.codes[rows]]),
            **{name: getattr(bands, name)[rows] for name in ("low", "high", "actual")},
        },
        copy=False,
    )


def worst_traces(traces: pd.DataFrame, budget: int = _ROW_BUDGET) -> pd.DataFrame:
    """Of several batches' traces in one frame, keep those that one batch would have, worst first."""
    each = Segments.of(code_rows(traces, ["agent", "series"]).codes)
    chosen = _within_budget(worst_first(traces.take(each.starts).reset_index(drop=True)), budget)
    return traces.take(_rows_of(each, chosen)[0]).reset_index(drop=True)


def _within_budget(ordered: pd.DataFrame, budget: int) -> Ints:
    """The last one may overrun it, so that a batch never drops a trace that the whole month would keep."""
    rows = ordered["length"].astype(int).clip(upper=_MOST_ROWS)
    return ordered.index[(rows.cumsum() - rows < budget) | ~ordered.duplicated("agent")].to_numpy()


def _rows_of(segments: Segments, chosen: Ints) -> tuple[Ints, Segments]:
    """The rows of some segments, one after another, and the segments that they then form."""
    lengths = segments.lengths[chosen]
    taken = Segments(np.cumsum(lengths) - lengths, int(lengths.sum()))
    return taken.repeat(segments.starts[chosen]) + taken.positions(), taken
