"""Parquet and Arrow. A few megabytes of Parquet can stand for gigabytes, so sizes are checked first."""

import io
from collections import Counter
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.cells.table import TIME_INDEX, Header, Table
from pipelines.inputs.files.filetypes.file import File
from pipelines.inputs.files.limits import MAX_FILE_BYTES, MEGABYTE, check_bytes, check_rows

BATCH_ROWS = 100_000
ARROW_FILE, ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
# Columns that are not needed are read too, up to this much, in case they tell rows apart.
_SPARE_BYTES = 200 * MEGABYTE
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)

# Until pandas has converted periods once, Arrow reads them as bare numbers.
pa.array(pd.PeriodIndex([], freq="D").array)


def _plain_type(column: pa.Array, is_int96: bool = False) -> pa.Array:
    """Every kind of text as one, coded; other categories as their values; a list as JSON writes it."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if is_int96:
        # The type has no mark for a zone, and Spark, Hive and Trino write instants in it.
        instant = pa.timestamp("us", "UTC")
        column = column.cast(kind := pa.list_(instant) if isinstance(kind, _LISTS) else instant)
    if isinstance(kind, _LISTS) and not pa.types.is_nested(kind.value_type):
        with suppress(pa.ArrowException):
            lists = column.cast(pa.list_(pa.string()))
            lists = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null("null"))
            return pc.binary_join_element_wise("[", pc.binary_join(lists, ","), "]", "")
    if isinstance(kind, pa.BaseExtensionType):
        # Such as pandas periods and UUIDs, whose stored form is not what they mean.
        return pa.array(column.to_pandas().astype("str").to_numpy(), pa.string(), from_pandas=True)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        texts = column if pa.types.is_dictionary(column.type) else column.cast(pa.string())
        return texts.dictionary_encode().cast(pa.dictionary(pa.int32(), pa.string()))
    return column if kind == pa.binary() else column.cast(pa.string() if kind == pa.null() else kind)


def _survey(parquet: ParquetFile, names: list[str]) -> tuple[Counter[str], list[str], set[str]]:
    """The bytes that each column takes when read, the columns that are stored coded, and those of INT96."""
    meta, sizes, coded, int96 = parquet.metadata, Counter[str](), [], set()
    for number in range(meta.num_columns):
        column = parquet.schema.column(number)
        chunks = [meta.row_group(group).column(number) for group in range(meta.num_row_groups)]
        # The items of a list are stored as `name.list.element`. Lists of objects are not read.
        if (name := column.path.rsplit(".", 2 * column.max_repetition_level)[0]) in names:
            stored = sum(chunk.total_uncompressed_size for chunk in chunks)
            sizes[name] = max(stored, sum(chunk.num_values for chunk in chunks) * max(column.length, 8))
        if name == column.path and column.physical_type == "BYTE_ARRAY":
            coded += [name] if all(chunk.has_dictionary_page for chunk in chunks) else []
        int96 |= {name} if column.physical_type == "INT96" else set()
    return sizes, coded, int96


def _columns_to_read(file: File, names: list[str], sizes: Counter[str]) -> list[str]:
    plain = dict(zip(names, Header(names).names, strict=True))
    needed = file.columns_needed(names) or file.columns_needed([TIME_INDEX, *names])
    chosen = [name for name in sizes if plain[name] in needed or name.startswith("__index")]
    check_bytes(f"{file.path}, unpacked,", sum(sizes[name] for name in chosen), 2 * MAX_FILE_BYTES)
    room = _SPARE_BYTES
    for name in sorted(sizes.keys() - chosen, key=lambda name: (sizes[name], name)):
        if (room := room - sizes[name]) >= 0:
            chosen.append(name)
    return chosen


def _flat(table: pa.Table) -> pa.Table:
    """A nested field as a column such as `band.low`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def read_parquet(file: File) -> list[Table]:
    is_plain = isinstance(file.stream, io.BufferedReader) and file.stream.seekable()
    source = file.stream if is_plain else pa.BufferReader(file.read_rest())
    try:
        parquet = ParquetFile(source)
        check_rows(file.path, rows := parquet.metadata.num_rows)
        schema = _flat(parquet.schema_arrow.empty_table()).schema
        sizes, coded, int96 = _survey(parquet, schema.names)
        # Spark's 96-bit times would otherwise wrap around outside the nanosecond range.
        parquet = ParquetFile(
            source, read_dictionary=coded, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        read: dict[str, list[pa.Array]] = {}
        chosen = _columns_to_read(file, schema.names, sizes)
        for batch in parquet.iter_batches(BATCH_ROWS, columns=chosen, use_threads=False):
            flat = _flat(pa.table(batch))
            for name, column in zip(flat.column_names, flat.columns, strict=True):
                read.setdefault(name, []).extend(_plain_type(each, name in int96) for each in column.chunks)
    except (pa.ArrowException, OSError):
        raise BandwatchError(f"{file.path} is not a whole Parquet file. Export it again.") from None
    # What was not read keeps its name, and takes no room.
    unread = {False: pa.nulls(rows), True: pa.nulls(rows, pa.struct([]))}
    columns = [
        pa.chunked_array(read[field.name]) if field.name in read else unread[pa.types.is_nested(field.type)]
        for field in schema
    ]
    return [Table(file.path, pa.table(columns, schema.names), lambda row: f"row {row + 1}", "Parquet")]


def read_arrow(file: File) -> list[Table]:
    data = file.read_rest()
    try:
        cells = (pa.ipc.open_file if data.startswith(ARROW_FILE) else pa.ipc.open_stream)(data).read_all()
        cells.validate(full=True)
        cells = _flat(cells)
        cells = pa.table([_plain_type(each.combine_chunks()) for each in cells.columns], cells.column_names)
    except (pa.ArrowException, OSError):
        raise BandwatchError(f"{file.path} is not a whole Arrow file. Export it again.") from None
    return [Table(file.path, cells, lambda row: f"row {row + 1}", "Arrow")]
