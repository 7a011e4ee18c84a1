"""A table's parsed columns, put together as rows of the source tables."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Mask, no_such_column, quoted
from pipelines.inputs.files.limits import check_rows
from pipelines.inputs.files.rows.bands import bands_from_columns, bands_from_rows
from pipelines.inputs.files.rows.distributions import band_from_sample_rows, normal_band
from pipelines.inputs.files.rows.history import check_for_fitted_rows, mark_history, without_history
from pipelines.inputs.files.rows.parsed_columns import ROW, ParsedColumns, RowGroup
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source

_WAYS_TO_SUPPLY = {
    "agent": "--agent NAME",
    "series": "--series NAME or --map series=COLUMN",
    "target_pct": "--target-pct PERCENT, the coverage that the bands promise",
    "low": "--map low=COLUMN, or --below-pct 0 for an upper bound",
    "event": "--map event=COLUMN, or event=A+B to join columns",
}
# The forecasts beside which each truth may be written, and the truth's own column.
_TRUTHS = {DEMAND.name: (BANDS.name, "actual"), OUTCOMES.name: (PROBABILITIES.name, "outcome")}


def make_source_rows(parsed: ParsedColumns, so_far: Counter[str]) -> dict[str, pa.Table]:
    """The rows of each source that the table has any of, by name. Earlier tables gave `so_far` of each."""
    history = mark_history(parsed)
    groups = {BANDS.name: _band_groups(parsed), DEMAND.name: _actual_groups(parsed, history)}
    # Without events, a column such as `outcome` beside demand is someone's remark.
    if "event" in parsed.columns or not any(groups.values()):
        groups[PROBABILITIES.name] = [RowGroup({})] if "probability" in parsed.columns else []
        groups[OUTCOMES.name] = [RowGroup({})] if "outcome" in parsed.columns else []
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


def _band_groups(parsed: ParsedColumns) -> list[RowGroup]:
    if parsed.bounds:
        return list(bands_from_columns(parsed))
    if "samples" in parsed.columns:
        return [band_from_sample_rows(parsed)] if len(parsed.table) else []
    if {"point", "sd"} <= parsed.columns.keys():
        return [normal_band(parsed, np.asarray(parsed["point"]), parsed.columns["sd"][0])]
    if {"quantile", "value"} <= parsed.columns.keys():
        return list(bands_from_rows(parsed))
    # A tool's point forecast without its bounds is a band with columns missing, not a file of actuals.
    is_tool = "high" in parsed.layout.aliases or "actual" not in parsed.columns
    signs = {"low", "high", "sd", *(["point"] if is_tool and parsed.layout.aliases else [])}
    return [RowGroup({})] if signs & parsed.columns.keys() else []


def _actual_groups(parsed: ParsedColumns, history: Mask) -> list[RowGroup]:
    actuals = parsed.columns.get("actual", [])
    if len(actuals) > 1:
        return [RowGroup({"series": name, "actual": parsed.read_numbers(name)}) for name in actuals]
    if actuals:
        return [RowGroup({})]
    rows = np.flatnonzero(history)
    return [RowGroup({"actual": np.asarray(parsed["point"])[rows]}, rows)] if len(rows) else []


def _refuse_missing_columns(parsed: ParsedColumns, found: dict[str, list[RowGroup]]) -> None:
    options, label, names = parsed.options, parsed.table.label, parsed.table.header.named
    known = parsed.columns.keys() | options.given.keys()
    if "below_pct" in parsed.columns or options.below_pct == 0:
        known.add("low")
    if "horizon" in parsed.columns:
        known.add("period")
    every = [(SOURCES[source], group) for source, groups in found.items() for group in groups]
    needed = [name for source, group in every for name in source.required if name not in group.values]
    missing = [name for name in dict.fromkeys(needed) if name not in known]
    for name, wanted in options.maps:
        if name in missing:
            raise UsageError(no_such_column(f"{label}: --map {name}", wanted, names))
    if missing:
        asks = [f"\n  {name}: give {_WAYS_TO_SUPPLY.get(name, f'--map {name}=COLUMN')}" for name in missing]
        raise UsageError(f"{label} has the columns {quoted(names)}, but lacks{''.join(asks)}")


def _fill_in(source: Source, parsed: ParsedColumns, group: RowGroup) -> pa.Table:
    """The group with all of the source's columns, and with `ROW`."""
    rows = np.arange(len(parsed.table), dtype=np.int32) if group.rows is None else group.rows.astype(np.int32)

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name not in group.values:
            return parsed[name] if len(rows) == len(parsed.table) else parsed[name].take(rows)
        if isinstance(value := group.values[name], np.ndarray):
            return pa.array(value, kind, from_pandas=True)
        if isinstance(value, str) and name in parsed.columns:
            return pc.binary_join_element_wise(parsed[name].take(rows), value, "/")
        return pa.repeat(pa.scalar(value, kind), len(rows))

    columns = [column(field.name, field.type) for field in source.schema]
    return pa.table(columns, schema=source.schema).append_column(ROW, pa.array(rows))


def _distinct_truths(rows: pa.Table, value: str) -> pa.Table:
    """A truth beside forecasts is repeated for each of them, and is empty where it is not known yet."""
    names = [name for name in rows.column_names if name != ROW]
    known = rows.filter(pc.is_valid(rows[value]))
    return known.group_by(names, use_threads=False).aggregate([]).select(names)
