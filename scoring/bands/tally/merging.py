"""Adds up tallies: of several batches, leads or groups."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scoring.arrays.codes import Ints, code_rows, sum_by
from scoring.bands.optional import Warn, leave_out_on_error
from scoring.bands.tally import Tally
from scoring.bands.tally.sums import SUMS
from scoring.bands.tally.traces import worst_traces

# These frames stay about the same size as tallies are added. The others are stacked, and grow.
_ADDED = {"traces", *(name for name, each in SUMS.items() if each.keys)}


def merge_tallies(tallies: Iterable[Tally], warn: Warn | None = None) -> Tally:
    """The sums that all of the tallies have. With `warn`, an optional sum that fails is left out.

    Each tally is added as it comes, so that few are in memory. What only grows is stacked once, at the end.
    """
    added: Tally = {}
    growing = []
    for tally in tallies:
        growing.append({name: tally[name] for name in tally.keys() - _ADDED})
        part = {name: tally[name] for name in tally.keys() & {"agents", "agent_levels", *_ADDED}}
        del tally
        added = _merge([added, part], warn) if added else part
    return _merge(growing, warn) | added


def _merge(tallies: list[Tally], warn: Warn | None) -> Tally:
    """Takes the sums out of the tallies, so that each is freed in turn."""
    if len(tallies) == 1:
        return tallies[0]

    def renumbered(name: str, numbers: dict[str, list[Ints]]) -> list[pd.DataFrame]:
        """`numbers` has, by column and tally, the new number for each old one."""
        frames = [tally.pop(name) for tally in tallies]
        for column in numbers.keys() & frames[0].columns:
            for place, new in enumerate(numbers[column]):
                if (new != np.arange(len(new))).any():
                    frames[place] = frames[place].assign(**{column: new[frames[place][column].to_numpy()]})
        return frames

    agents, agent = _unite(renumbered("agents", {}))
    agent_levels, agent_level = _unite(renumbered("agent_levels", {"agent": agent}))
    merged = {"agents": agents, "agent_levels": agent_levels}
    numbers = {"agent": agent, "rival": agent, "agent_level": agent_level}
    for name in sorted(set.intersection(*map(set, tallies))):
        with leave_out_on_error(name, warn if name in SUMS and SUMS[name].optional else None):
            merged[name] = _add(name, renumbered(name, numbers if name in SUMS else {}))
    return merged


def _unite(parts: list[pd.DataFrame]) -> tuple[pd.DataFrame, list[Ints]]:
    """The distinct rows of all the parts, sorted, and where each part's rows stand among them."""
    rows = code_rows(_stack(parts), list(parts[0]))
    return rows.values, np.split(rows.codes.astype(np.int32), np.cumsum([len(part) for part in parts])[:-1])


def _add(name: str, parts: list[pd.DataFrame]) -> pd.DataFrame:
    if name not in _ADDED:
        return _stack(parts)
    if name == "traces":
        return worst_traces(_stack(parts))
    (one, other), keys = parts, list(SUMS[name].keys)
    # Batches mostly have the same agents and periods, and then nothing needs regrouping.
    if one[keys].equals(other[keys]):
        return one.assign(**{column: one[column] + other[column] for column in one.columns.drop(keys)})
    return sum_by(_stack(parts), keys)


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
    return pd.concat([part.drop(columns=list(coded)) for part in parts], ignore_index=True).assign(**coded)
