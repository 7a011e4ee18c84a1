"""Adds up the tallies of several batches."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints, code_rows, sum_by
from scoring.bands.optional import Warn
from scoring.bands.tally import Tally
from scoring.bands.tally.sums import SUMS, make_sum
from scoring.bands.tally.traces import worst_traces


def merge_tallies(tallies: Sequence[Tally], warn: Warn | None = None, regroup: bool = False) -> Tally:
    """The sums that all of the tallies have. They are taken out of those, so that each is freed in turn.

    With `warn`, an optional sum that fails is left out. With `regroup`, keys may repeat within a tally too.
    """
    if len(tallies) == 1 and not regroup:
        return tallies[0]
    agents, agent = _renumber([tally["agents"] for tally in tallies])
    own_promises = [
        _with_numbers(each["promises"], {"agent": new}) for each, new in zip(tallies, agent, strict=True)
    ]
    promises, promise = _renumber(own_promises)
    numbers = [{"agent": a, "rival": a, "promise": p} for a, p in zip(agent, promise, strict=True)]

    def merge(name: str) -> pd.DataFrame:
        if name not in SUMS:
            return _stack([tally.pop(name) for tally in tallies])
        parts = [_with_numbers(tally.pop(name), new) for tally, new in zip(tallies, numbers, strict=True)]
        if keys := SUMS[name].keys:
            return _added(parts, keys, regroup)
        return worst_traces(_stack(parts)) if name == "traces" else _stack(parts)

    merged = {"agents": agents, "promises": promises}
    for name in sorted(set.intersection(*map(set, tallies)) - set(merged)):
        merged |= make_sum(name, partial(merge, name), warn)
    return merged


def merge_in_turn(tallies: Iterable[Tally], warn: Warn | None = None) -> Tally:
    """As `merge_tallies`, but each is added as it comes, and what only grows is stacked once, at the end."""
    added: Tally = {}
    growing = []
    for tally in tallies:
        to_add = {name for name in tally if name == "traces" or (name in SUMS and SUMS[name].keys)}
        growing.append({name: tally[name] for name in tally.keys() - to_add})
        part = {name: tally[name] for name in ("agents", "promises", *to_add)}
        # Or it would keep its sums in memory while they are added, and while the next batch is scored.
        del tally
        added = merge_tallies([added, part], warn) if added else part
    return merge_tallies(growing, warn) | added


def _renumber(parts: list[pd.DataFrame]) -> tuple[pd.DataFrame, list[Ints]]:
    """The distinct rows of all the parts, sorted, and where each part's rows stand among them."""
    rows = code_rows(_stack(parts), list(parts[0]))
    return rows.values, np.split(rows.codes.astype(np.int32), np.cumsum([len(part) for part in parts])[:-1])


def _with_numbers(frame: pd.DataFrame, numbers: dict[str, Ints]) -> pd.DataFrame:
    """`numbers` has, by column, the new number for each old one."""
    changed = {
        name: new[frame[name].to_numpy()]
        for name, new in numbers.items()
        if name in frame and (new != np.arange(len(new))).any()
    }
    return frame.assign(**changed) if changed else frame


def _added(parts: list[pd.DataFrame], keys: list[str], regroup: bool) -> pd.DataFrame:
    first, *others = parts
    # Batches mostly have the same agents and periods, and then nothing needs regrouping.
    if regroup or not all(_same(part[key], first[key]) for part in others for key in keys):
        return sum_by(_stack(parts), keys)
    columns = {
        name: column.array
        if name in keys
        else sum((part[name].to_numpy() for part in others), column.to_numpy())
        for name, column in first.items()
    }
    return pd.DataFrame(columns, copy=False)


def _same(one: pd.Series, other: pd.Series) -> bool:
    if isinstance(one.dtype, np.dtype):
        return np.array_equal(one.to_numpy(), other.to_numpy())
    return bool(one.array.equals(other.array))


def _stack(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate, keeping coded columns coded."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0].reset_index(drop=True)
    coded = {
        name: pd.api.types.union_categoricals([part[name] for part in parts], sort_categories=True)
        for name, kind in parts[0].dtypes.items()
        if isinstance(kind, pd.CategoricalDtype)
    }
    if not coded:
        return pd.concat(parts, ignore_index=True)
    return pd.concat([part.drop(columns=list(coded)) for part in parts], ignore_index=True).assign(**coded)
