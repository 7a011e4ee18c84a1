"""Rows that are written like forecasts and are not: the past, and a model's fit to it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import UsageError
from pipelines.inputs.files.cells.table import Mask
from pipelines.inputs.files.cells.text import fullmatch, value_texts
from pipelines.inputs.files.rows.parsed_columns import ROW, ParsedColumns


def marked_as_history(parsed: ParsedColumns) -> Mask:
    layout, table = parsed.layout, parsed.table
    if layout.history and (column := table.header.find(layout.history[0])):
        return fullmatch(value_texts(table.column(column)), layout.history[1])
    return np.zeros(len(table), bool)


def without_history(bands: pa.Table, parsed: ParsedColumns) -> pa.Table:
    """The bands that are forecasts. The others' rows are noted in `parsed.history`."""
    rows = bands[ROW].to_numpy()
    history = marked_as_history(parsed)[rows]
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
