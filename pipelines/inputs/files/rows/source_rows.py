"""A table's parsed columns, put together as rows of the source tables."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.inputs.files.cells.table import Mask
from pipelines.inputs.files.limits import check_rows
from pipelines.inputs.files.option_checks import explain_missing_columns
from pipelines.inputs.files.rows.bands import make_bands
from pipelines.inputs.files.rows.history import check_for_fitted_rows, mark_history, without_history
from pipelines.inputs.files.rows.parsed_columns import ROW, ParsedColumns, RowGroup
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source

# The forecasts beside which each truth may be written, and the truth's own column.
_TRUTHS = {DEMAND.name: (BANDS.name, "actual"), OUTCOMES.name: (PROBABILITIES.name, "outcome")}


def make_source_rows(parsed: ParsedColumns, so_far: Counter[str]) -> dict[str, pa.Table]:
    """The rows of each source that the table has any of, by name. Earlier tables gave `so_far` of each."""
    history = mark_history(parsed)
    groups = {BANDS.name: make_bands(parsed), DEMAND.name: _actual_groups(parsed, history)}
    # Without events, a column such as `outcome` beside demand is someone's remark.
    if "event" in parsed.columns or not any(groups.values()):
        for source, value in ((PROBABILITIES, "probability"), (OUTCOMES, "outcome")):
            groups[source.name] = [RowGroup({})] if value in parsed.columns else []
    _refuse_missing_columns(parsed, groups)
    found = {}
    for name in filter(groups.get, groups):
        count = sum(len(parsed.table if group.rows is None else group.rows) for group in groups[name])
        check_rows(parsed.table.label, so_far[name] + count)
        tables = [_fill_in(SOURCES[name], parsed, group) for group in groups[name]]
        if name == BANDS.name:
            tables = [without_history(table, parsed, history) for table in tables]
        found[name] = pa.concat_tables(tables)
    for truth, (forecasts, value) in _TRUTHS.items():
        if truth in found and forecasts in found:
            found[truth] = _distinct_truths(found[truth], value)
    if found.get(BANDS.name):
        check_for_fitted_rows(parsed)
    return {name: rows for name, rows in found.items() if len(rows)}


def _actual_groups(parsed: ParsedColumns, history: Mask) -> list[RowGroup]:
    actuals = parsed.columns.get("actual", [])
    if len(actuals) > 1:
        return [RowGroup({"series": name, "actual": parsed.read_numbers(name, "actual")}) for name in actuals]
    if not actuals and len(rows := np.flatnonzero(history)):
        return [RowGroup({"actual": np.asarray(parsed["point"])[rows]}, rows)]
    return [RowGroup({})] if actuals else []


def _refuse_missing_columns(parsed: ParsedColumns, found: dict[str, list[RowGroup]]) -> None:
    known = parsed.columns.keys() | parsed.options.given.keys()
    if "below_pct" in parsed.columns or parsed.options.below_pct == 0:
        known.add("low")
    if "horizon" in parsed.columns:
        known.add("period")
    every = [(SOURCES[source], group) for source, groups in found.items() for group in groups]
    needed = [name for source, group in every for name in source.required if name not in group.values]
    if missing := [name for name in dict.fromkeys(needed) if name not in known]:
        raise explain_missing_columns(parsed.table, missing, parsed.options)


def _fill_in(source: Source, parsed: ParsedColumns, group: RowGroup) -> pa.Table:
    """The group with all of the source's columns, and with `ROW`."""
    rows = np.arange(len(parsed.table), dtype=np.int32) if group.rows is None else group.rows.astype(np.int32)

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name not in group.values:
            return parsed[name] if len(rows) == len(parsed.table) else parsed[name].take(rows)
        if isinstance(value := group.values[name], np.ndarray):
            return pa.array(value, kind, from_pandas=True)
        if name == "series" and name in parsed.columns:
            return pc.binary_join_element_wise(parsed[name].take(rows), value, "/")
        return pa.repeat(pa.scalar(value, kind), len(rows))

    columns = [column(field.name, field.type) for field in source.schema]
    return pa.table(columns, schema=source.schema).append_column(ROW, pa.array(rows))


def _distinct_truths(rows: pa.Table, value: str) -> pa.Table:
    """A truth beside forecasts is repeated for each of them, and is empty where it is not known yet."""
    names = [name for name in rows.column_names if name != ROW]
    known = rows.filter(pc.is_valid(rows[value]))
    return known.group_by(names, use_threads=False).aggregate([]).select(names)
