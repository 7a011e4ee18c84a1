"""Turns a result table into the Parquet that is stored, and back."""

import io
from functools import cache
from itertools import chain

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from scoring.schema.tables import conform, without_categories

_ROWS_PER_GROUP = 250_000
_WITH_MISSING = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def to_parquet(name: str, frame: pd.DataFrame) -> bytes:
    """Write a row group at a time, since a table of categories may be too large to spell out whole."""
    content = io.BytesIO()
    options = {"compression": "zstd", "write_statistics": False, "write_page_checksum": True}
    starts = range(0, len(frame) or 1, _ROWS_PER_GROUP)
    groups = (as_arrow(without_categories(name, frame[start : start + _ROWS_PER_GROUP])) for start in starts)
    with pq.ParquetWriter(content, (first := next(groups)).schema, **options) as writer:
        for group in chain([first], groups):
            writer.write_table(group)
    return content.getvalue()


def from_parquet(content: bytes) -> pa.Table:
    # Most tables are small, and starting threads would take longer than reading them.
    return pq.ParquetFile(pa.BufferReader(content), pre_buffer=False, page_checksum_verification=True).read(
        use_threads=False
    )


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table({name: pa.array(column, from_pandas=True) for name, column in frame.items()})


def as_frame(name: str, rows: pa.Table) -> pd.DataFrame:
    """The result table with today's columns. One that was not stored is null."""
    frame = rows.to_pandas(use_threads=False, types_mapper=_WITH_MISSING.get)
    return frame if rows.schema == _schema(name) else conform(name, frame)


@cache
def _schema(name: str) -> pa.Schema:
    return as_arrow(conform(name)).schema
