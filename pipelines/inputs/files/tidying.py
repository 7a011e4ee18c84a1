"""Tidy a table: a name for each column, one value in each cell, and only the rows that are to be read."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files import text
from pipelines.inputs.files.layouts import Match
from pipelines.inputs.files.table import Table, check_rows, value_type
from pipelines.inputs.files.text import Mask, fullmatch, name_key, quoted, trimmed, value_texts
from scoring.schema.names import matches

_DIGIT, _TOTAL, _ANYTHING = r"(?s).*\pN.*", r"(?i)(grand total|totals?|sum) ?:?", "(?s).+"
_MODEL_IN_PATH = r"/model-output/([^/]+)/[^/]+$|/\d{4}-\d\d-\d\d-([^/]+?)(\.gz|\.snappy)?\.[a-z]+(\.gz)?$"


def tidy_columns(table: Table) -> Table:
    """With a name for an index, two columns for an interval, and one for a folder such as `series=web/`."""
    table = _name_index(replace(table, cells=table.cells.rename_columns(table.header.names)))
    for name, cells in table.items():
        if value_type(cells) == pa.string() and (names := text.side_names(name, cells)):
            sides = pc.extract_regex(texts := trimmed(table.column(name)), text.INTERVAL)
            wrong = fullmatch(value_texts(texts), _ANYTHING) & ~fullmatch(texts, text.INTERVAL)
            table.refuse(name, wrong, "is not an interval such as [90, 110].")
            lower, upper = sides.flatten()
            table = table.without([name]).with_column(names[0], lower).with_column(names[1], upper)
    for name, _, value in (folder.partition("=") for folder in reversed(table.path.parent.parts)):
        if name and value and not table.header.find(name):
            # DuckDB's word for no value. Hive's is no value in any cell.
            table = table.with_column(name, pa.repeat("" if value == "NULL" else unquote(value), len(table)))
    return table


def _name_index(table: Table) -> Table:
    """An index of pandas' or R's gets a name if it holds times or names."""
    names, mapped = list(table.header.names), [column for _, column in table.options.maps]
    for place, name in enumerate(names):
        if text.is_unnamed(name) and name not in mapped:
            with suppress(BandwatchError, pa.ArrowException):
                cells = table.head(100).column(name)
                if text.looks_like_times(cells) and text.TIME_INDEX not in names:
                    names[place] = text.TIME_INDEX
                elif not name.isalpha() and fullmatch(value_texts(cells), r".*\pL.*").any():
                    names[place] = f"column {place + 1}"
    return replace(table, cells=table.cells.rename_columns(names))


def tidy_rows(table: Table, match: Match, seen: dict[str, set[str]]) -> Table:
    """The rows that the layout and `--where` pick. Adds the values in the latter's columns to `seen`."""
    layout, where = match.layout, table.options.where
    table = _expand_lists(table, match.used.difference(match.columns_of("text")))
    table = _without_idle_rows(table, match)
    keep = np.ones(len(table), bool)
    for column in table.header.find_all(dict(where)):
        wanted = [pattern for name, pattern in where if name_key(name) == name_key(column)]
        coded = table.read_names(column).fill_null("").dictionary_encode()
        seen.setdefault(name_key(column), set()).update(values := coded.dictionary.to_pylist())
        is_wanted = [any(matches(pattern, value) for pattern in wanted) for value in values]
        keep &= np.array(is_wanted, bool)[coded.indices]
    table = table.keep(keep)
    if layout.output_types and (kinds := table.header.find(*layout.output_types[0].split("|"))):
        keep = fullmatch(table.read_names(kinds).fill_null(""), f"(?i){layout.output_types[1]}")
        if not keep.all():
            table.notes.add("without other output types")
        table = table.keep(keep)
    return PREPARATIONS[layout.prepare](table) if layout.prepare else table


def _expand_lists(table: Table, columns: Collection[str]) -> Table:
    """A row for each item of the lists in `columns`, which run in parallel. The other cells are repeated."""
    lists = {}
    for name, cells in table.items():
        is_candidate = name in columns and value_type(cells) == pa.string()
        if is_candidate and fullmatch(cells[:100].cast(pa.string()), r"(?s)\[.*\]").any():
            items = pc.utf8_trim(cells.cast(pa.string()).combine_chunks(), "[] ")
            lists[name] = pc.split_pattern(trimmed(items), ",")
    if not lists:
        return table
    lengths = np.array([pc.list_value_length(each).fill_null(0) for each in lists.values()])
    if len(uneven := np.flatnonzero((lengths != lengths[0]).any(axis=0))):
        raise BandwatchError(f"{table.place(uneven[0])}: the lists in {quoted(lists)} differ in length.")
    check_rows(table.label, lengths[0].sum())
    rows, others = np.repeat(np.arange(len(table)), lengths[0]), table.without([*lists]).cells
    # Coded, a long cell takes no more room for being repeated.
    coded = [each.dictionary_encode() if each.type == pa.string() else each for each in others.columns]
    expanded = [each.take(rows) for each in coded]
    expanded += [pc.utf8_trim(each.flatten(), "\"' ") for each in lists.values()]
    cells = pa.table(expanded, [*others.column_names, *lists])
    return replace(table, cells=cells, row_numbers=table.row_numbers[rows])


def _rows_with(table: Table, columns: Collection[str], pattern: str) -> Mask:
    """The rows in which any of the columns has a cell that fits the pattern."""
    found = np.zeros(len(table), bool)
    for name, cells in table.items():
        with suppress(pa.ArrowException):
            found |= name in columns and fullmatch(trimmed(cells), pattern)
    return found


def _without_idle_rows(table: Table, match: Match) -> Table:
    """Leave out, and name, the rows that have no period and either have no number or are totals.

    Such are empty rows, rows of units, repeated headers, and BigQuery's for a series that failed.
    """
    times, idle = match.columns.get("period") or match.columns.get("horizon"), np.ones(len(table), bool)
    # Outcomes have an event in place of a period.
    for cells in map(table.distinct, times or match.columns.get("event", [])):
        idle &= ~fullmatch(trimmed(cells.values), _DIGIT if times else _ANYTHING)[cells.rows]
    if not idle.any():
        return table
    doubtful, every = table.keep(idle), table.header.named
    values = match.used.difference(match.columns_of("text"), match.columns.get("target_pct", []))
    idle[idle] = ~_rows_with(doubtful, values, _DIGIT) | _rows_with(doubtful, every, _TOTAL)
    left_out = table.keep(idle)
    if rows := left_out.keep(_rows_with(left_out, every, _ANYTHING)).cells.to_pylist():
        texts = [": ".join(str(cell) for cell in row.values() if cell) for row in rows]
        table.remarks.append(f"has rows without a period, which are left out: {quoted(texts)}.")
    return table.keep(~idle)


def _with_agent_from_path(table: Table) -> Table:
    """A hub keeps the model's name in the path."""
    found = re.search(_MODEL_IN_PATH, table.path.absolute().as_posix(), re.IGNORECASE)
    if not found or table.header.find("model_id", "agent", "model"):
        return table
    table.notes.add("agent from the path")
    return table.with_column("agent", pa.repeat(found[1] or found[2], len(table)))


def _variant_as_name(variant: str) -> str | None:
    with suppress(ValueError, TypeError, RecursionError):
        if variant.startswith("["):
            return "/".join(json.loads(variant, parse_int=str, parse_float=str))
    return None if re.fullmatch(r"null|NULL|\\\\?N", variant) else re.sub('^"(.+)"$', r"\1", variant)


def _with_plain_series(table: Table) -> Table:
    """Snowflake's SERIES is exported as JSON: null, a name in quotes, or a list of a name's parts."""
    if not (column := table.header.find("series")) or not len(table):
        return table
    coded = table.read_names(column).dictionary_encode()
    names = pa.array(map(_variant_as_name, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    return table.without([column]) if names.null_count == len(names) else table.with_column(column, names)


PREPARATIONS = {"agent from the path": _with_agent_from_path, "series from JSON": _with_plain_series}
