"""A table's parsed columns as rows of the source tables. The past, and a model's fit to it, are no bands."""

from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.bands import RowGroup, make_bands
from pipelines.inputs.files.columns import ROW, ParsedColumns
from pipelines.inputs.files.layouts import map_columns
from pipelines.inputs.files.table import Table, check_rows
from pipelines.inputs.files.text import Mask, fullmatch, quoted, value_texts
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source

# The forecasts beside which each truth may be written, and the truth's own column.
_TRUTHS = {DEMAND.name: (BANDS.name, "actual"), OUTCOMES.name: (PROBABILITIES.name, "outcome")}
_WAYS_TO_SUPPLY = {
    "agent": "--agent NAME",
    "series": "--series NAME or --map series=COLUMN",
    "period": "--map period=COLUMN, or period=DATE+HOUR to join columns",
    "target_pct": "--target-pct PERCENT, the coverage that the bands promise",
    "low": "--map low=COLUMN, or --below-pct 0 for an upper bound",
    "event": "--map event=COLUMN, or event=A+B to join columns",
}


def make_source_rows(parsed: ParsedColumns, so_far: Counter[str]) -> dict[str, pa.Table]:
    """The rows of each source that the table has any of, by name. Earlier tables gave `so_far` of each."""
    history = _mark_history(parsed)
    groups = {BANDS.name: make_bands(parsed), DEMAND.name: _make_actuals(parsed, history)}
    # Without events, a column such as `outcome` beside demand is someone's remark.
    if "event" in parsed.columns or not any(groups.values()):
        for source, value in ((PROBABILITIES, "probability"), (OUTCOMES, "outcome")):
            groups[source.name] = [{}] if value in parsed.columns else []
    _refuse_missing_columns(parsed, groups)
    found = {}
    for name in filter(groups.get, groups):
        count = sum(len(group.get(ROW, parsed.table)) for group in groups[name])
        check_rows(parsed.table.label, so_far[name] + count)
        tables = [_fill_in(SOURCES[name], parsed, group) for group in groups[name]]
        if name == BANDS.name:
            tables = [_without_history(table, parsed, history) for table in tables]
        found[name] = pa.concat_tables(tables)
    for truth, (forecasts, value) in _TRUTHS.items():
        if truth in found and forecasts in found:
            # It is repeated for each forecast, and so has no one `ROW`. It is empty where not known yet.
            known = found[truth].filter(pc.is_valid(found[truth][value]))
            known = known.group_by(list(SOURCES[truth].columns), use_threads=False).aggregate([])
            found[truth] = known.append_column(ROW, pa.nulls(len(known), pa.int32()))
    if found.get(BANDS.name) and parsed.layout.fitted_sign:
        _check_for_fitted_rows(parsed)
    return {name: rows for name, rows in found.items() if len(rows)}


def _make_actuals(parsed: ParsedColumns, history: Mask) -> list[RowGroup]:
    if len(actuals := parsed.columns.get("actual", [])) > 1:
        return [{"series": name, "actual": parsed.read_numbers(name, "actual")} for name in actuals]
    if not actuals and history.any():
        return [{ROW: np.flatnonzero(history), "actual": np.asarray(parsed["point"])[history]}]
    return [{}] if actuals else []


def _refuse_missing_columns(parsed: ParsedColumns, groups: dict[str, list[RowGroup]]) -> None:
    known = parsed.columns.keys() | parsed.options.given.keys()
    if "below_pct" in parsed.columns or parsed.options.below_pct == 0:
        known.add("low")
    if "horizon" in parsed.columns:
        known.add("period")
    every = [(SOURCES[source], group) for source in groups for group in groups[source]]
    needed = dict.fromkeys(name for source, group in every for name in source.required if name not in group)
    if missing := [name for name in needed if name not in known]:
        raise explain_missing_columns(parsed.table, missing)


def explain_missing_columns(table: Table, missing: Collection[str]) -> BandwatchError:
    """Say how to supply the `missing` canonical columns. With none named, the table is in no known layout."""
    columns = table.header.named
    for name, wanted in table.options.maps:
        if (name in missing or not missing) and not map_columns(table.header, [(name, wanted)]):
            return explain_unknown_column(f"{table.label}: --map {name}", wanted, columns)
    if asks := [f"\n  {name}: give {_WAYS_TO_SUPPLY.get(name, f'--map {name}=COLUMN')}" for name in missing]:
        return UsageError(f"{table.label} has the columns {quoted(columns)}, but lacks{''.join(asks)}")
    return BandwatchError(
        f"{table.label} is in no known layout. Its columns are {quoted(columns) or 'none'}.\n"
        "Say which is which with --map NAME=COLUMN: period, low and high for bands; period and actual "
        "for demand; event, period and probability, or event and outcome."
    )


def explain_unknown_column(option: str, name: str, columns: list[str]) -> UsageError:
    nearest = get_close_matches(name, columns, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The columns are {quoted(columns)}."
    return UsageError(f"{option}: there is no column {name!r}. {hint}")


def _fill_in(source: Source, parsed: ParsedColumns, group: RowGroup) -> pa.Table:
    """The group with all of the source's columns. Its series is added to the table's, as in `east/cpu`."""
    rows = group.get(ROW, np.arange(len(parsed.table)))

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name not in group:
            return parsed[name] if len(rows) == len(parsed.table) else parsed[name].take(rows)
        if isinstance(group[name], np.ndarray):
            return pa.array(group[name], kind, from_pandas=True)
        if name == "series" and name in parsed.columns:
            return pc.binary_join_element_wise(parsed[name].take(rows), group[name], "/")
        return pa.repeat(pa.scalar(group[name], kind), len(rows))

    columns = [column(field.name, field.type) for field in source.schema]
    return pa.table(columns, schema=source.schema).append_column(ROW, pa.array(rows, pa.int32()))


def _mark_history(parsed: ParsedColumns) -> Mask:
    """The rows that say that they hold an actual, where actuals and forecasts share a column.

    If `--map` calls that column the actual, it becomes the `point`: it is an actual only in these rows.
    """
    header, columns = parsed.table.header, parsed.columns
    mapped = map_columns(header, parsed.options.maps)
    may_be_shared, own = len(mapped.get("actual", [])) == 1 and "point" not in columns, parsed.layout.row_kind
    if column := header.find(own, *(["type", "kind", "key"] if may_be_shared else [])):
        kinds = parsed.table.distinct(column)
        marked = fullmatch(value_texts(kinds.values), "actuals?|history|historical|observed")[kinds.rows]
        if header.find(own) or marked.any():
            parsed.used.add(column)
            if may_be_shared:
                columns["point"] = columns.pop("actual")
            return marked
    return np.zeros(len(parsed.table), bool)


def _without_history(bands: pa.Table, parsed: ParsedColumns, marked: Mask) -> pa.Table:
    """The bands that are forecasts. The others' rows are noted in `parsed.history`."""
    rows = bands[ROW].to_numpy()
    history = marked[rows]
    # A row that names its agent is a forecast, even an empty one.
    if "actual" in parsed.columns and "agent" not in parsed.columns and bands["high"].null_count:
        history |= _leading_history(bands, parsed["actual"].take(rows))
    if (issued_at := parsed.options.issued_at) and "issued_at" not in parsed.columns:
        history |= np.asarray(pc.less(bands["period"], pd.Timestamp(issued_at)))
    parsed.history[rows[history]] = True
    return bands.filter(~history) if history.any() else bands


def _leading_history(bands: pa.Table, actual: pa.Array) -> Mask:
    """Rows with an actual and no band before a series' first forecast, and the row that joins the two.

    For a chart without a gap, Excel repeats the last actual as the forecast and both of its bounds.
    """
    rows = bands.select(["series", "period", "low", "high"]).append_column("actual", actual).to_pandas()
    empty, series = rows["low"].isna() & rows["high"].isna(), rows["series"].fillna("")
    forecast_periods = rows["period"].mask(empty)
    first = forecast_periods.groupby(series).transform("min").fillna(forecast_periods.min())
    history = empty & rows["actual"].notna() & (rows["period"] < first)
    joining = (rows["period"] == first) & (rows["low"] == rows["actual"]) & (rows["high"] == rows["actual"])
    return np.asarray(history | (joining & history.groupby(series).transform("any")))


def _check_for_fitted_rows(parsed: ParsedColumns) -> None:
    """Only an issue time tells a tool's forecasts from its fit to the past."""
    if parsed["issued_at"].null_count == len(table := parsed.table):
        remedy = "Give the first period that the model had not seen as --issued-at TIME."
        if table.header.find(parsed.layout.fitted_sign):
            raise UsageError(f"{table.label} has no issue time to tell forecasts from fitted rows. {remedy}")
        table.remarks.append(f"has no issue time, so no row is taken to be fitted to history. {remedy}")
