"""A table's fields, put together as rows of the source tables."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Mask, quoted
from pipelines.inputs.files.cells.text import matching, value_texts
from pipelines.inputs.files.layouts.recognition import Match
from pipelines.inputs.files.limits import check_rows
from pipelines.inputs.files.rows import bands
from pipelines.inputs.files.rows.bands import Piece
from pipelines.inputs.files.rows.parsed_columns import Fields
from pipelines.inputs.files.rows.selection import no_such_column
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES, SOURCES, Source

# Beside a source's own columns: which of the table's rows each came from.
ROW = "row"
_WAYS_TO_SUPPLY = {
    "agent": "--agent NAME",
    "series": "--series NAME or --map series=COLUMN",
    "target_pct": "--target-pct PERCENT, the coverage that the bands promise",
    "low": "--map low=COLUMN, or --below-pct 0 for an upper bound",
    "event": "--map event=COLUMN, or event=A+B to join columns",
}
# The forecasts beside which each truth may be written, and the truth's own column.
_TRUTHS = {DEMAND.name: (BANDS.name, "actual"), OUTCOMES.name: (PROBABILITIES.name, "outcome")}


def _bands(match: Match, fields: Fields) -> list[Piece]:
    if match.bounds:
        return bands.from_columns(fields, match.bounds)
    if {"quantile", "value"} <= fields.columns.keys():
        return bands.from_rows(fields)
    # A tool's point forecast without its bounds is a band with columns missing, not a file of actuals.
    is_tool = "high" in match.layout.aliases_in(fields.table.header) or "actual" not in fields.columns
    signs = {"low", "high", "point"} if is_tool and match.layout.aliases else {"low", "high"}
    return [Piece({})] if signs & fields.columns.keys() else []


def _pieces(match: Match, fields: Fields) -> dict[str, list[Piece]]:
    columns = fields.columns
    found = {BANDS.name: _bands(match, fields)}
    if actuals := columns.get("actual"):
        wide = [
            Piece({"series": name, "actual": fields.read_numbers(name)}) for name in actuals if actuals[1:]
        ]
        found[DEMAND.name] = wide or [Piece({})]
    elif (history := _marked_as_history(match, fields)).any():
        points = np.asarray(fields["point"])[history]
        found[DEMAND.name] = [Piece({"actual": points}, np.flatnonzero(history))]
    # Without events, a column such as `outcome` beside demand is someone's remark.
    if "event" in columns or not any(found.values()):
        found[PROBABILITIES.name] = [Piece({})] * ("probability" in columns)
        found[OUTCOMES.name] = [Piece({})] * ("outcome" in columns)
    return {name: pieces for name, pieces in found.items() if pieces}


def _ask_for_missing(fields: Fields, found: dict[str, list[Piece]]) -> None:
    options = fields.options
    known = fields.columns.keys() | options.given.keys()
    if "below_pct" in fields.columns or options.given.get("below_pct") == 0:
        known.add("low")
    if "horizon" in fields.columns:
        known.add("period")
    missing = dict.fromkeys(
        name
        for source, pieces in found.items()
        for piece in pieces
        for name in SOURCES[source].required
        if name not in known and name not in piece.values
    )
    names = fields.table.header.named
    for name, wanted in options.maps:
        if name in missing:
            raise no_such_column(f"{fields.table.label}: --map {name}", wanted, names)
    if missing:
        asks = [f"\n  {name}: give {_WAYS_TO_SUPPLY.get(name, f'--map {name}=COLUMN')}" for name in missing]
        raise UsageError(f"{fields.table.label} has the columns {quoted(names)}, but lacks{''.join(asks)}")


def _rows(source: Source, fields: Fields, piece: Piece) -> pa.Table:
    rows = np.arange(len(fields.table), dtype=np.int32) if piece.rows is None else piece.rows.astype(np.int32)

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name not in piece.values:
            return fields[name] if len(rows) == len(fields.table) else fields[name].take(rows)
        value: Any = piece.values[name]
        if isinstance(value, np.ndarray):
            return pa.array(value, kind, from_pandas=True)
        return pa.repeat(pa.scalar(value, kind), len(rows))

    columns = [column(field.name, field.type) for field in source.schema]
    return pa.table(columns, schema=source.schema).append_column(ROW, pa.array(rows))


def _marked_as_history(match: Match, fields: Fields) -> Mask:
    table, marks = fields.table, match.layout.history
    column = marks and table.header.find(marks[0])
    return (
        matching(value_texts(table.column(column)), marks[1])
        if marks and column
        else np.zeros(len(table), bool)
    )


def _leading_history(band: pa.Table, actual: pa.Array) -> Mask:
    """Rows with an actual and no band before a series' first forecast, and the row that joins the two.

    For a chart without a gap, Excel repeats the last actual as the forecast and both of its bounds.
    """
    rows = band.select(["series", "period", "low", "high"]).append_column("actual", actual).to_pandas()
    empty, series = rows["low"].isna() & rows["high"].isna(), rows["series"].fillna("")
    forecast_periods = rows["period"].mask(empty)
    first = forecast_periods.groupby(series).transform("min").fillna(forecast_periods.min())
    history = empty & rows["actual"].notna() & (rows["period"] < first)
    joining = (rows["period"] == first) & (rows["low"] == rows["actual"]) & (rows["high"] == rows["actual"])
    return np.asarray(history | (joining & history.groupby(series).transform("any")))


def _without_history(band: pa.Table, match: Match, fields: Fields) -> pa.Table:
    rows = band[ROW].to_numpy()
    history = _marked_as_history(match, fields)[rows]
    # A row that names its agent is a forecast, even an empty one.
    if "actual" in fields.columns and "agent" not in fields.columns and band["high"].null_count:
        history |= _leading_history(band, fields["actual"].take(rows))
    if (issued_at := fields.options.given.get("issued_at")) and "issued_at" not in fields.columns:
        history |= np.asarray(pc.less(band["period"], pd.Timestamp(issued_at)))
    fields.history[rows[history]] = True
    return band.filter(~history) if history.any() else band


def _distinct_truths(rows: pa.Table, value: str) -> pa.Table:
    """A truth beside forecasts is repeated for each of them, and is empty where it is not known yet."""
    names = [name for name in rows.column_names if name != ROW]
    known = rows.filter(pc.is_valid(rows[value]))
    return known.group_by(names, use_threads=False).aggregate([]).select(names)


def assemble(match: Match, fields: Fields) -> dict[str, pa.Table]:
    """The rows of each source that the table holds, by source name."""
    pieces = _pieces(match, fields)
    _ask_for_missing(fields, pieces)
    found = {}
    for name, some in pieces.items():
        check_rows(fields.table.label, sum(len(fields.table if p.rows is None else p.rows) for p in some))
        tables = [_rows(SOURCES[name], fields, piece) for piece in some]
        if name == BANDS.name:
            tables = [_without_history(table, match, fields) for table in tables]
        found[name] = pa.concat_tables(tables)
    for truth, (forecasts, value) in _TRUTHS.items():
        if truth in found and forecasts in found:
            found[truth] = _distinct_truths(found[truth], value)
    return found
