"""Rows that are written like forecasts and are not: the past, and a model's fit to it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Mask
from pipelines.inputs.files.cells.text import fullmatch, value_texts
from pipelines.inputs.files.rows.parsed_columns import ROW, ParsedColumns


def mark_history(parsed: ParsedColumns) -> Mask:
    """The rows that say that they hold an actual, where actuals and forecasts share a column.

    If `--map` calls that column the actual, it becomes the `point`: it is an actual only in these rows.
    """
    header, columns = parsed.table.header, parsed.columns
    mapped = [[header.find(wanted)] for name, wanted in parsed.options.maps if name == "actual"]
    may_be_shared = columns.get("actual") in mapped and "point" not in columns
    own = header.find(parsed.layout.row_kind)
    if column := own or (header.find("type", "kind", "key") if may_be_shared else None):
        kinds = parsed.table.distinct(column)
        marked = fullmatch(value_texts(kinds.values), "actuals?|history|historical|observed")[kinds.rows]
        if own or marked.any():
            parsed.used.add(column)
            if may_be_shared:
                columns["point"] = columns.pop("actual")
            return marked
    return np.zeros(len(parsed.table), bool)


def without_history(bands: pa.Table, parsed: ParsedColumns, marked: Mask) -> pa.Table:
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


def check_for_fitted_rows(parsed: ParsedColumns) -> None:
    """Only an issue time tells a tool's forecasts from its fit to the past."""
    layout, table = parsed.layout, parsed.table
    if not layout.fitted_sign or parsed["issued_at"].null_count < len(table):
        return
    remedy = "Give the first period that the model had not seen as --issued-at TIME."
    if table.header.has(layout.fitted_sign):
        raise UsageError(
            f"{table.label} has no issue time, so its forecasts cannot be told from the rows that "
            f"were fitted to history. {remedy}"
        )
    table.remarks.append(f"has no issue time, so no row is taken to be fitted to history. {remedy}")
