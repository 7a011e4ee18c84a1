"""Cells that hold several values: both sides of an interval, or a list."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.cells.table import Table, quoted, value_type
from pipelines.inputs.files.cells.text import as_mask, fullmatch, trimmed, value_texts
from pipelines.inputs.files.limits import check_rows

# Other pairs of numbers, such as coordinates, are no intervals.
_INTERVAL_NAME = re.compile(r"%$|interval|band|bounds|range|hilo|conf|(?<![a-z])[cp]i(?![a-z])", re.I)
# fable writes the level after the bracket.
_INTERVAL = r'^[\[(] *(?P<lower>[^ ,;"]+)(?:[,;] *| +)(?P<upper>[^ ,;"]+) *[\])][\d.]*$'


def side_names(name: str, cells: pa.Array) -> dict[str, str]:
    """What each side will be called, if this is a column of intervals."""
    is_interval = _INTERVAL_NAME.search(name) and fullmatch(cells, _INTERVAL).any()
    return {side: f"{name} {side}" for side in ("lower", "upper") if is_interval}


def split_intervals(table: Table) -> Table:
    """A column for each side of intervals that are written as `[90, 110]`."""
    for name, cells in zip(table.cells.column_names, table.cells.columns, strict=True):
        is_candidate = _INTERVAL_NAME.search(name) and value_type(cells) == pa.string()
        if is_candidate and (names := side_names(name, cells.cast(pa.string()))):
            sides = pc.extract_regex(texts := trimmed(table.column(name)), _INTERVAL)
            wrong = as_mask(value_texts(texts).is_valid()) & as_mask(sides.is_null())
            table.refuse(name, wrong, "is not an interval such as [90, 110].")
            table = table.without([name])
            for side, side_name in names.items():
                table = table.with_column(side_name, pc.struct_field(sides, side))
    return table


def expand_lists(table: Table, columns: Collection[str]) -> Table:
    """A row for each item of the lists in `columns`, which run in parallel. The other cells are repeated."""
    lists = {}
    for name, cells in zip(table.cells.column_names, table.cells.columns, strict=True):
        is_candidate = name in columns and value_type(cells) == pa.string()
        if is_candidate and fullmatch(cells[:100].cast(pa.string()), r"(?s)\[.*\]").any():
            items = pc.utf8_trim(cells.cast(pa.string()).combine_chunks(), "[] ")
            lists[name] = pc.split_pattern(trimmed(items), ",")
    if not lists:
        return table
    lengths = np.array([pc.list_value_length(each).fill_null(0) for each in lists.values()])
    if (uneven := (lengths != lengths[0]).any(axis=0)).any():
        place = f"{table.label}, {table.locate(int(uneven.argmax()))}"
        raise BandwatchError(f"{place}: the lists in {quoted(lists)} differ in length.")
    check_rows(table.label, lengths[0].sum())
    rows, locate, others = np.repeat(np.arange(len(table)), lengths[0]), table.locate, table.without([*lists])
    # Coded, a long cell takes no more room for being repeated.
    coded = [each.dictionary_encode() if each.type == pa.string() else each for each in others.cells.columns]
    expanded = [each.take(rows) for each in coded]
    expanded += [pc.utf8_trim(each.flatten(), "\"' ") for each in lists.values()]
    cells = pa.table(expanded, [*others.cells.column_names, *lists])
    return replace(table, cells=cells, locate=lambda row: locate(int(rows[row])))
