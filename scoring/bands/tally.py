"""Boils a batch of whole series down to sums that can be added to those of other batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.arrays.codes import Coded, Key, code_rows, combine, compact, row_numbers, sum_by, totals
from scoring.bands.cells import cell_sums
from scoring.bands.days import day_sums
from scoring.bands.errors import error_sketches
from scoring.bands.forecasts import Forecasts, crossing_bands, group_forecasts
from scoring.bands.leaderboard import skill_sums
from scoring.bands.pairing import Pairs, pair_bands
from scoring.bands.slices import LEAD_TIMES, at_peak, lead_time_codes
from scoring.bands.traces import trace_rows, worst_traces
from scoring.bands.widening import FIRST_BIN, LAST_BIN, factor_bins
from scoring.rows.reasons import SUPERSEDED
from scoring.schema.rules import Rules
from scoring.schema.tables import PROMISE

# A frame for each line of `SUMS`, and `promises`: each agent with each of its levels, scored or not, in
# sorted order. A `promise` column holds row numbers of that frame.
Tally = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Paired:
    """One batch's scored rows, with what several sums need. `counts` has all rows, by agent and reason."""

    pairs: Pairs
    counts: pd.DataFrame
    promises: pd.DataFrame
    timezone: str
    rules: Rules
    # With the superseded issues too, where corrections are learnt from those.
    every_issue: Pairs | None = None

    @cached_property
    def forecasts(self) -> Forecasts:
        return group_forecasts(self.pairs, self.rules)

    @cached_property
    def cells(self) -> pd.DataFrame:
        cells = cell_sums(self.pairs, crossing_bands(self.pairs, self.forecasts))
        return cells.assign(promise=row_numbers(self.promises, cells[PROMISE]))

    @cached_property
    def promise(self) -> Key:
        """Each scored row's."""
        return Key(self.pairs.cells.repeat(self.cells["promise"].to_numpy()), len(self.promises))

    @cached_property
    def skill(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        return skill_sums(self.pairs, self.forecasts)


class Sum(NamedTuple):
    """A frame of the tally. It needs a `series` or a `promise` column, by which a group finds its rows.

    Attributes:
        keys: Batches' rows that agree on these columns are added up. Without keys they are only stacked.
    """

    compute: Callable[[Paired], pd.DataFrame]
    keys: list[str] | None = None


def _count_hits(batch: Paired) -> pd.DataFrame:
    """Rows and covered rows by promise, lead time and period, and the same at forecast peaks."""
    pairs, promise = batch.pairs, batch.promise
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


def _count_factors(batch: Paired) -> pd.DataFrame:
    bins = Key(factor_bins(batch.pairs) - FIRST_BIN, LAST_BIN - FIRST_BIN + 1)
    filled = compact(combine(batch.promise, bins))
    promises, places = np.divmod(filled.values, bins.size)
    return pd.DataFrame(
        {
            "promise": promises.astype(np.int32),
            "bin": (places + FIRST_BIN).astype(np.int16),
            "count": totals(filled),
        }
    )


SUMS = {
    "counts": Sum(lambda batch: batch.counts),
    "unforecast": Sum(lambda batch: pd.DataFrame({"series": batch.pairs.unforecast}, dtype="str")),
    "cells": Sum(lambda batch: batch.cells),
    "hits": Sum(_count_hits, ["promise", "lead_time", "period"]),
    "spread": Sum(_count_factors, ["promise", "bin"]),
    "days": Sum(lambda batch: day_sums(batch.pairs, batch.promise, batch.timezone), ["promise", "day"]),
    "own": Sum(lambda batch: batch.skill[0], ["agent"]),
    "pairwise": Sum(lambda batch: batch.skill[1], ["agent", "rival"]),
    "losses": Sum(lambda batch: batch.skill[2], ["agent", "day"]),
    "errors": Sum(lambda batch: error_sketches(batch.every_issue or batch.pairs)),
    "tasks": Sum(lambda batch: pd.DataFrame({"tasks": [len(batch.forecasts.task.values)]})),
    "traces": Sum(lambda batch: trace_rows(batch.pairs, batch.cells)),
}


# Infinite bounds and empty groups are expected. What they make undefined ends up null.
@np.errstate(all="ignore")
def tally_batch(bands: pa.Table, demand: pa.Table, timezone: str, rules: Rules) -> Tally:
    """Tally one month's rows for some series. No other batch may hold rows of these series."""
    batch = Paired(*pair_bands(bands, demand, timezone, rules), timezone, rules)
    if not rules.leads and (batch.counts["reason"] == SUPERSEDED).any():
        every_issue = pair_bands(bands, demand, timezone, rules.model_copy(update={"forecasts": "all"}))[0]
        batch = replace(batch, every_issue=every_issue)
    sums = {name: each.compute(batch) for name, each in SUMS.items()}
    return {"promises": batch.promises.reset_index(drop=True), **sums}


def merge_tallies(tallies: Sequence[Tally]) -> Tally:
    """The tally of several batches together."""
    promises = [tally["promises"] for tally in tallies]
    promise = code_rows(_stack(promises), PROMISE)
    renumbered = np.split(promise.codes.astype(np.int32), np.cumsum([len(part) for part in promises])[:-1])
    merged = {"promises": promise.values}
    for name, each in SUMS.items():
        parts = [
            tally[name].assign(promise=new[tally[name]["promise"]])
            if "promise" in tally[name]
            else tally[name]
            for tally, new in zip(tallies, renumbered, strict=True)
        ]
        merged[name] = _added(parts, each.keys) if each.keys else _stack(parts)
    return merged | {"traces": worst_traces(merged["traces"])}


def _added(parts: list[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    first, *others = parts
    # Batches mostly have the same agents and periods, and then nothing needs regrouping.
    if all(part[keys].equals(first[keys]) for part in others):
        return first.assign(**{name: sum(part[name] for part in parts) for name in first.columns.drop(keys)})
    return sum_by(_stack(parts), keys)


def _stack(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate, keeping coded columns coded."""
    coded = {
        name: pd.api.types.union_categoricals([part[name] for part in parts], sort_categories=True)
        for name in parts[0].select_dtypes("category")
    }
    return pd.concat([part.drop(columns=list(coded)) for part in parts], ignore_index=True).assign(**coded)
