"""Turns a result table into the Parquet that is stored, and back."""

import io
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scoring.schema.tables import conform

# For some columns of text: the value that a row must have there, or several to choose from.
Where = Mapping[str, str | Collection[str] | None]
_ROWS_PER_GROUP = 250_000
_WITH_MISSING = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
# A note is advice, and rewording it changes no result. Earlier releases kept no p-value.
_NOT_COMPARED = ("note", "suggested_settings", "p_value")


def to_parquet(name: str, frame: pd.DataFrame | pa.Table) -> bytes:
    """Write a row group at a time, since a table of categories may be too large to spell out whole."""
    options = {"compression": "zstd", "write_statistics": False, "write_page_checksum": True}
    rows, content = as_arrow(frame), io.BytesIO()
    with pq.ParquetWriter(content, _schema(name), **options) as writer:
        for start in range(0, len(frame), _ROWS_PER_GROUP):
            writer.write_table(typed(name, rows.slice(start, _ROWS_PER_GROUP)))
    return content.getvalue()


def from_parquet(content: bytes, columns: Collection[str] | None = None) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False, page_checksum_verification=True)
    # Most tables are small, and starting threads would take longer than reading them.
    return file.read(columns, use_threads=False)


def as_arrow(frame: pd.DataFrame | pa.Table, name: str | None = None) -> pa.Table:
    """Given the table's `name`, an empty one takes no time."""
    if isinstance(frame, pa.Table):
        return frame
    if name and frame.empty:
        return _schema(name).empty_table()
    return pa.table({column: pa.array(values, from_pandas=True) for column, values in frame.items()})


def as_frame(rows: pa.Table) -> pd.DataFrame:
    return rows.to_pandas(use_threads=False, types_mapper=_WITH_MISSING.get)


def filter_rows(rows: pa.Table, where: Where) -> pa.Table:
    """A column that the table lacks counts as null."""
    for column, wanted in where.items():
        values = rows[column] if column in rows.column_names else pa.nulls(len(rows), pa.string())
        if wanted is not None:
            allowed = pa.array([wanted] if isinstance(wanted, str) else list(wanted), pa.large_string())
            rows = rows.filter(pc.is_in(values, allowed))
        elif values.null_count < len(rows):
            rows = rows.filter(values.is_null())
    return rows


def same_rows(name: str, stored: pa.Table, frame: pd.DataFrame) -> bool:
    """Sums of floats may differ in their last digits, as when the batch size has changed."""
    old, new = typed(name, stored), typed(name, as_arrow(frame))
    floats = [one.name for one in new.schema if one.type == pa.float64() and one.name not in _NOT_COMPARED]
    exact = [column for column in new.column_names if column not in (*floats, *_NOT_COMPARED)]
    is_close = (np.allclose(old[each], new[each], rtol=1e-8, atol=0, equal_nan=True) for each in floats)
    return old.select(exact).equals(new.select(exact)) and all(is_close)


def typed(name: str, rows: pa.Table) -> pa.Table:
    """The table with today's columns and types. A column that it lacks is null."""
    if rows.schema == (schema := _schema(name)):
        return rows
    given = dict(zip(rows.column_names, rows.columns, strict=True))
    columns = [given.get(each.name, pa.nulls(len(rows))).cast(each.type) for each in schema]
    return pa.table(columns, schema=schema)


@cache
def _schema(name: str) -> pa.Schema:
    return as_arrow(conform(name)).schema
