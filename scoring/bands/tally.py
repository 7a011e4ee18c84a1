"""Boils a batch of whole series down to sums that can be added to those of other batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, Key, code_rows, combine, compact, row_numbers, sum_by, totals
from scoring.bands.cells import cell_sums
from scoring.bands.forecasts import crossing_bands, group_forecasts
from scoring.bands.leaderboard import skill_sums
from scoring.bands.pairing import Pairs, pair_bands
from scoring.bands.slices import LEAD_TIMES, at_peak, lead_time_codes
from scoring.bands.traces import trace_rows, worst_traces
from scoring.bands.widening import FIRST_BIN, LAST_BIN, factor_bins
from scoring.schema.rules import Rules
from scoring.schema.tables import PROMISE


@dataclass(frozen=True)
class Tally:
    """What the month's tables are made from. A *promise* is an agent with one of its levels.

    Attributes:
        promises: Each promise, scored or not, in sorted order. A `promise` column refers to its rows.
        counts: Rows by agent and reason.
        cells: Sums by promise and series.
        hits: Rows and covered rows by promise, lead time and period, and the same at forecast peaks.
        spread: Rows by promise and factor.
        own: Forecasts and summed WIS by agent.
        pairwise: Summed WIS by agent and rival.
        tasks: How many things were forecast by anyone.
        traces: The rows of each agent's worst cell.
    """

    promises: pd.DataFrame
    counts: pd.DataFrame
    cells: pd.DataFrame
    hits: pd.DataFrame
    spread: pd.DataFrame
    own: pd.DataFrame
    pairwise: pd.DataFrame
    tasks: int
    traces: pd.DataFrame


# Infinite bounds and empty groups are expected. What they make undefined ends up null.
@np.errstate(all="ignore")
def tally_batch(bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules) -> Tally:
    """Tally one month's rows for some series. No other batch may hold rows of these series."""
    pairs, counts, promises = pair_bands(bands, demand, timezone, rules)
    forecasts = group_forecasts(pairs, rules)
    cells = cell_sums(pairs, crossing_bands(pairs, forecasts))
    of_cell = row_numbers(promises, cells[PROMISE])
    promise = Key(pairs.cells.repeat(of_cell), len(promises))
    own, pairwise = skill_sums(pairs, forecasts)
    return Tally(
        promises=promises.reset_index(drop=True),
        counts=counts,
        cells=cells.assign(promise=of_cell),
        hits=_count_hits(pairs, promise),
        spread=_count_factors(pairs, promise),
        own=own,
        pairwise=pairwise,
        tasks=len(forecasts.task.values),
        traces=trace_rows(pairs, cells),
    )


def _count_hits(pairs: Pairs, promise: Key) -> pd.DataFrame:
    lead_time = compact(Key(lead_time_codes(pairs), len(LEAD_TIMES)))
    step = compact(combine(promise, lead_time, pairs.period))
    promises, lead_times, periods = np.unravel_index(
        step.values,
        [max(size, 1) for size in (promise.size, len(lead_time.values), len(pairs.period.values))],
    )
    kind = 2 * at_peak(pairs).view(np.int8) + pairs.covered
    counts = np.bincount(4 * step.codes + kind, minlength=4 * len(step.values)).astype(np.int32)
    missed, covered, missed_peaks, covered_peaks = counts.reshape(-1, 4).T
    return pd.DataFrame(
        {
            "promise": promises.astype(np.int32),
            "lead_time": lead_time.values[lead_times].astype(np.int16),
            "period": Coded(periods, pairs.period.values).categorical(),
            "periods": missed + covered + missed_peaks + covered_peaks,
            "covered": covered + covered_peaks,
            "peak_periods": missed_peaks + covered_peaks,
            "peak_covered": covered_peaks,
        }
    )


def _count_factors(pairs: Pairs, promise: Key) -> pd.DataFrame:
    bins = Key(factor_bins(pairs) - FIRST_BIN, LAST_BIN - FIRST_BIN + 1)
    filled = compact(combine(promise, bins))
    promises, places = np.divmod(filled.values, bins.size)
    return pd.DataFrame(
        {
            "promise": promises.astype(np.int32),
            "bin": (places + FIRST_BIN).astype(np.int16),
            "count": totals(filled),
        }
    )


def merge_tallies(tallies: Sequence[Tally]) -> Tally:
    promise = code_rows(_stack([tally.promises for tally in tallies]), PROMISE)
    renumbered = np.split(promise.codes.astype(np.int32), np.cumsum([len(t.promises) for t in tallies])[:-1])

    def parts(name: str) -> list[pd.DataFrame]:
        frames = [getattr(tally, name) for tally in tallies]
        if "promise" not in frames[0]:
            return frames
        return [
            part.assign(promise=new[part["promise"]]) for part, new in zip(frames, renumbered, strict=True)
        ]

    def summed(name: str, keys: list[str]) -> pd.DataFrame:
        first, *others = parts(name)
        # Batches mostly have the same agents and periods, and then nothing needs regrouping.
        if all(part[keys].equals(first[keys]) for part in others):
            counts = first.columns.drop(keys)
            return first.assign(
                **{column: sum(part[column] for part in (first, *others)) for column in counts}
            )
        return sum_by(_stack([first, *others]), keys)

    return Tally(
        promises=promise.values,
        counts=_stack(parts("counts")),
        cells=_stack(parts("cells")),
        hits=summed("hits", ["promise", "lead_time", "period"]),
        spread=summed("spread", ["promise", "bin"]),
        own=summed("own", ["agent"]),
        pairwise=summed("pairwise", ["agent", "rival"]),
        tasks=sum(tally.tasks for tally in tallies),
        traces=worst_traces(_stack(parts("traces"))),
    )


def _stack(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate, keeping coded columns coded."""
    coded = {
        name: pd.api.types.union_categoricals([part[name] for part in parts], sort_categories=True)
        for name in parts[0].select_dtypes("category")
    }
    return pd.concat([part.drop(columns=list(coded)) for part in parts], ignore_index=True).assign(**coded)
