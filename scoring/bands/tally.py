"""Boils a batch of whole series down to sums that can be added to those of other batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoring.arrays.codes import (
    Coded,
    Flags,
    Ints,
    Key,
    code_rows,
    combine,
    compact,
    row_numbers,
    sum_by,
    totals,
)
from scoring.bands.cells import cell_sums
from scoring.bands.days import day_sums
from scoring.bands.errors import error_sketches
from scoring.bands.forecasts import Forecasts, crossing_bands, group_forecasts
from scoring.bands.leaderboard import SkillSums, skill_sums
from scoring.bands.leads import LEAD_TIMES, code_leads, count_leads, lead_time_codes
from scoring.bands.pairing import Pairing, Pairs
from scoring.bands.slices import at_peak
from scoring.bands.traces import trace_rows, worst_traces
from scoring.bands.widening import FIRST_BIN, LAST_BIN, factor_bins
from scoring.rows.reasons import SUPERSEDED
from scoring.schema.rules import Rules
from scoring.schema.tables import PROMISE

# A frame for each line of `SUMS`, and `promises`: each agent with each of its levels, scored or not, in
# sorted order. A `promise` column holds row numbers of that frame.
Tally = dict[str, pd.DataFrame]
_HITS = ["promise", "lead_time", "period", "periods", "covered"]


@dataclass(frozen=True)
class Paired:
    """One batch's scored rows, with what several sums need. `counts` has all rows, by agent and reason.

    Attributes:
        every_issue: `pairs` with the superseded bands. Not with the `leads` setting, which scores those.
        boards: For each of `pairs.agent.values`, its leaderboard, if there are several.
    """

    pairs: Pairs
    counts: pd.DataFrame
    every_issue: Pairs
    promises: pd.DataFrame
    timezone: str
    rules: Rules
    boards: Ints | None = None

    @classmethod
    def of(cls, pairing: Pairing, rules: Rules) -> "Paired":
        """At the rules' `min_lead`. It does not keep `pairing`, which is as large again, in memory."""
        pairs, counts = pairing.at(rules)
        has_others = not rules.leads and (counts["reason"] == SUPERSEDED).any()
        every_issue = pairing.every_issue(rules) if has_others else pairs
        return cls(pairs, counts, every_issue, pairing.promises, pairing.timezone, rules)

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
    def hits(self) -> pd.DataFrame:
        return _count_hits(self.pairs, self.promise, self.forecasts.lead, at_peak(self.pairs))

    @cached_property
    def skill(self) -> SkillSums:
        return skill_sums(self.pairs, self.forecasts, self.boards)


class Sum(NamedTuple):
    """A frame of the tally. It needs an `agent` or a `promise` column, by which a scope finds its rows.

    Attributes:
        keys: Batches' rows that agree on these columns are added up. Without keys they are only stacked.
        by_group: Whether groups need it, or only leads.
    """

    compute: Callable[[Paired], pd.DataFrame]
    keys: list[str] | None = None
    by_group: bool = True


def _count_hits(pairs: Pairs, promise: Key, lead: Coded, is_peak: Flags) -> pd.DataFrame:
    """Rows and covered rows by promise, lead time and period, and the same at forecast peaks."""
    lead_time = compact(Key(lead_time_codes(lead), len(LEAD_TIMES)))
    step = compact(combine(promise, lead_time, pairs.period))
    promises, lead_times, periods = np.unravel_index(
        step.values,
        [max(size, 1) for size in (promise.size, len(lead_time.values), len(pairs.period.values))],
    )
    kind = 2 * is_peak.view(np.int8) + pairs.covered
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


def _count_issues(batch: Paired) -> pd.DataFrame:
    """Like the hits, with the superseded rows too, by promise, lead time and period."""
    pairs = batch.every_issue
    if batch.rules.leads or batch.rules.forecasts == "all":
        return batch.hits.loc[[], _HITS]
    if pairs is batch.pairs:
        return batch.hits[_HITS]
    levels = {"target_pct": pairs.target_pct, "below_pct": pairs.below_pct}
    of_cell = row_numbers(
        batch.promises, pd.DataFrame({"agent": pairs.agent.values[pairs.agent.codes], **levels})
    )
    promise = Key(pairs.cells.repeat(of_cell), len(batch.promises))
    return _count_hits(
        pairs, promise, code_leads(pairs.period, pairs.issue), np.zeros(pairs.cells.rows, bool)
    )[_HITS]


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
    "hits": Sum(lambda batch: batch.hits, ["promise", "lead_time", "period"]),
    "issues": Sum(_count_issues, ["promise", "lead_time", "period"]),
    "spread": Sum(_count_factors, ["promise", "bin"]),
    "days": Sum(lambda batch: day_sums(batch.pairs, batch.promise, batch.timezone), ["promise", "day"]),
    "own": Sum(lambda batch: batch.skill.own, ["agent"]),
    "pairwise": Sum(lambda batch: batch.skill.pairwise, ["agent", "rival"]),
    "answers": Sum(lambda batch: batch.skill.answers),
    "losses": Sum(lambda batch: batch.skill.daily, ["agent", "day"]),
    "errors": Sum(lambda batch: error_sketches(batch.every_issue), by_group=False),
    "tasks": Sum(lambda batch: batch.skill.tasks, ["agent"]),
    "leads": Sum(lambda batch: count_leads(batch.promise, batch.forecasts.lead), ["promise", "minutes"]),
    "traces": Sum(lambda batch: trace_rows(batch.pairs, batch.cells)),
}


def tally_pairs(batch: Paired) -> Tally:
    sums = {name: each.compute(batch) for name, each in SUMS.items()}
    return {"promises": batch.promises.reset_index(drop=True), **sums}


def merge_tallies(tallies: Sequence[Tally], regroup: bool = False) -> Tally:
    """The tally of several batches together. With `regroup`, keys may repeat within a tally too."""
    if len(tallies) == 1 and not regroup:
        return tallies[0]
    promises = [tally["promises"] for tally in tallies]
    promise = code_rows(_stack(promises), PROMISE)
    renumbered = np.split(promise.codes.astype(np.int32), np.cumsum([len(part) for part in promises])[:-1])
    merged = {"promises": promise.values}
    for name in tallies[0].keys() - {"promises"}:
        parts = [tally[name] for tally in tallies]
        if "promise" in parts[0]:
            parts = [
                part.assign(promise=new[part["promise"]]) for part, new in zip(parts, renumbered, strict=True)
            ]
        keys = SUMS[name].keys if name in SUMS else None
        merged[name] = _added(parts, keys, regroup) if keys else _stack(parts)
    return merged | ({"traces": worst_traces(merged["traces"])} if "traces" in merged else {})


def merge_in_turn(tallies: Iterable[Tally]) -> Tally:
    """As `merge_tallies`, but each is added as it comes, and what only grows is stacked once, at the end."""
    added: Tally = {}
    growing = []
    for tally in tallies:
        to_add = {name for name in tally if name == "traces" or (name in SUMS and SUMS[name].keys)}
        growing.append({name: tally[name] for name in tally.keys() - to_add})
        part = {name: tally[name] for name in ("promises", *to_add)}
        added = merge_tallies([added, part]) if added else part
        # Or they would be held while the next batch is scored.
        del tally, part
    return merge_tallies(growing) | added


def _added(parts: list[pd.DataFrame], keys: list[str], regroup: bool) -> pd.DataFrame:
    first, *others = parts
    # Batches mostly have the same agents and periods, and then nothing needs regrouping.
    if not regroup and all(part[keys].equals(first[keys]) for part in others):
        return first.assign(**{name: sum(part[name] for part in parts) for name in first.columns.drop(keys)})
    return sum_by(_stack(parts), keys)


def _stack(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate, keeping coded columns coded."""
    coded = {
        name: pd.api.types.union_categoricals([part[name] for part in parts], sort_categories=True)
        for name in parts[0].select_dtypes("category")
    }
    return pd.concat([part.drop(columns=list(coded)) for part in parts], ignore_index=True).assign(**coded)
