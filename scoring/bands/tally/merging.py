"""Adds up tallies: of several batches, of leads, and of the finest groups that make up a scope."""

from collections.abc import Iterable

import numpy as np

from scoring.arrays.codes import Ints
from scoring.arrays.frames import Columns
from scoring.bands.tally import ADDED_BY, OPTIONAL, UNSCOPED, Tally, Warn, leave_out_on_error
from scoring.bands.tally.skill import stack_answers
from scoring.bands.tally.traces import worst_traces
from scoring.schema.rules import Rules
from scoring.schema.scope import UNLABELLED

# The frames that say whose the sums are, and the columns that number their rows.
_NUMBERED_BY = {"agents": ["agent", "rival"], "agent_levels": ["agent_level"], "times": ["time"]}
# These stay about the same size as tallies are added. The others grow.
_ADDED = {"traces", *ADDED_BY}


def merge_tallies(tallies: Iterable[Tally], warn: Warn | None = None) -> Tally:
    """The sums that all of the tallies have. With `warn`, an optional sum that fails is left out.

    Each tally is added as it comes, so that few are in memory. What only grows is stacked once, at the end.
    """
    added: Tally = {}
    growing = []
    for tally in tallies:
        growing.append({name: tally[name] for name in tally.keys() - _ADDED})
        part = {name: tally[name] for name in tally.keys() & {*_NUMBERED_BY, *_ADDED}}
        del tally
        added = _merge([added, part], warn) if added else part
    return _merge(growing, warn) | added


def sum_by_scope(tally: Tally, rules: Rules, warn: Warn | None) -> Tally:
    """The sums of every scope, the main one first. It takes them out of the tally.

    Its `agents` has the columns `lead`, `label`, `group` and `name`, and the number of the `scope`.
    """
    finest, parts = tally["agents"], []
    for place, label in enumerate((None, *rules.group_by)):
        group = finest[f"group_{label}"] if label else np.full(finest.size, np.nan, object)
        # In the order of the scopes. A lead or a label is its place in the settings, or 0 for none.
        scope = {"label": place, "is_unlabelled": group == UNLABELLED, "group": group}
        parts.append({name: tally[name] for name in tally.keys() - UNSCOPED})
        parts[-1]["agents"] = Columns(lead=finest["lead"]).assign(**scope, name=finest["name"])
        # Groups have no corrections, and a group's page charts only its worst series.
        if label and "errors" in tally:
            parts[-1]["errors"] = tally["errors"].take(slice(0))
        if label and "traces" in tally:
            parts[-1]["traces"] = worst_traces(tally["traces"], only_worst=True)
    tally.clear()
    # Finest groups that are now the same agent are added up.
    summed = _merge(parts, warn)
    agents = summed["agents"]
    summed["agents"] = agents.assign(
        lead=np.array([np.nan, *rules.all_leads], object)[agents["lead"]],
        label=np.array([np.nan, *rules.group_by], object)[agents["label"]],
        scope=agents.group("lead", "label", "is_unlabelled", "group").codes,
    )
    return summed


def _merge(tallies: list[Tally], warn: Warn | None) -> Tally:
    """Takes the sums out of the tallies, so that each is freed in turn."""
    if len(tallies) == 1:
        return tallies[0]
    # By column and tally, the new number for each old one.
    numbers: dict[str, list[Ints]] = {}

    def renumbered(name: str) -> list[Columns]:
        parts = [Columns(tally.pop(name)) for tally in tallies]
        for column in () if name in UNSCOPED else numbers.keys() & parts[0]:
            for part, new in zip(parts, numbers[column], strict=True):
                if (new != np.arange(len(new))).any():
                    part[column] = new[part[column]]
        return parts

    merged = {}
    for name, columns in _NUMBERED_BY.items():
        rows = Columns.stack(parts := renumbered(name))
        distinct, ends = rows.group(*rows), np.cumsum([part.size for part in parts])
        merged[name] = rows.take(distinct.values)
        numbers |= dict.fromkeys(columns, np.split(distinct.codes.astype(np.int32), ends[:-1]))
    for name in sorted(set.intersection(*map(set, tallies))):
        with leave_out_on_error(name, warn if name in OPTIONAL else None):
            merged[name] = _add(name, renumbered(name))
    return merged


def _add(name: str, parts: list[Columns]) -> Columns:
    if name == "traces":
        return worst_traces(Columns.stack(parts))
    if name not in ADDED_BY:
        return stack_answers(parts) if name == "answers" else Columns.stack(parts)
    one, keys = parts[0], ADDED_BY[name]
    # Batches mostly have the same agents and periods, and then nothing needs regrouping.
    if all(np.array_equal(one[key], other[key]) for other in parts[1:] for key in keys):
        return one.assign(**{column: sum(part[column] for part in parts) for column in one.keys() - keys})
    return Columns.stack(parts).sum_by(*keys)
