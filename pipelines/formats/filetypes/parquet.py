"""Parquet."""

import pyarrow as pa

from pipelines.common.errors import BandwatchError
from pipelines.formats.filetypes.base import File, FileType
from pipelines.formats.limits import check_rows
from pipelines.formats.table import Table


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Categories as their values, and every kind of text as one."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    if isinstance(column.type, pa.BaseExtensionType):
        # Such as pandas periods and UUIDs, whose stored form is not what they mean.
        return pa.chunked_array([column.to_pandas().astype("str")]).cast(pa.string())
    return column


def read(file: File) -> list[Table]:
    from pyarrow.parquet import ParquetFile

    try:
        # Spark's 96-bit times would otherwise wrap around outside the nanosecond range.
        parquet = ParquetFile(pa.BufferReader(file.data), coerce_int96_timestamp_unit="us")
        check_rows(file.path, parquet.metadata.num_rows)
        stored = parquet.read()
    except (pa.ArrowException, OSError):
        raise BandwatchError(f"{file.path} is not a whole Parquet file. Export it again.") from None
    cells = pa.table([_plain(column) for column in stored.columns], [n.strip() for n in stored.column_names])
    return [Table(file.path, cells, lambda row: f"row {row + 1}", ("Parquet",))]


FILE_TYPE = FileType((".parquet", ".pq"), read, starts=(b"PAR1",))
