"""Parquet and Arrow. A few megabytes of Parquet can stand for gigabytes, so sizes are checked first."""

import io
from collections.abc import Collection
from contextlib import suppress
from itertools import product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.filetypes.file import File
from pipelines.inputs.files.table import MAX_FILE_BYTES, MEGABYTE, Table, check_bytes, check_rows, value_type
from pipelines.inputs.files.text import TIME_INDEX, Header

BATCH_ROWS = 100_000
# Columns that are not needed are read too, up to this much, in case they tell rows apart.
_SPARE_BYTES = 200 * MEGABYTE
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
# What shows the folder of a table that keeps its deleted rows, so that its files are not its contents.
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}

# Until pandas has converted periods once, Arrow reads them as bare numbers.
pa.array(pd.PeriodIndex([], freq="D").array)


def _plain_column(column: pa.Array, is_int96: bool) -> pa.Array:
    """Every kind of text as one, coded; other categories as their values; a list as JSON writes it."""
    kind = value_type(column)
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


def _plain_table(table: pa.Table, int96: Collection[str] = ()) -> pa.Table:
    """With plain columns, and a nested field as one such as `band.low`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    names = table.column_names
    columns = [_plain_column(table[i].combine_chunks(), name in int96) for i, name in enumerate(names)]
    return pa.table(columns, names)


def _survey(parquet: ParquetFile, names: list[str]) -> tuple[dict[str, int], list[str], list[str]]:
    """The bytes that each column takes when read, the columns that are stored coded, and those of INT96."""
    meta, sizes, coded, int96 = parquet.metadata, {}, [], []
    for number, column in enumerate(parquet.schema):
        chunks = [meta.row_group(group).column(number) for group in range(meta.num_row_groups)]
        # The items of a list are stored as `name.list.element`. Lists of objects are not read.
        if (name := column.path.rsplit(".", 2 * column.max_repetition_level)[0]) in names:
            stored = sum(chunk.total_uncompressed_size for chunk in chunks)
            sizes[name] = max(stored, sum(chunk.num_values for chunk in chunks) * max(column.length, 8))
        if column.physical_type == "INT96":
            int96.append(name)
        elif column.physical_type == "BYTE_ARRAY" and name == column.path:
            coded += [name] if all(chunk.has_dictionary_page for chunk in chunks) else []
    return sizes, coded, int96


def _columns_to_read(file: File, names: list[str], sizes: dict[str, int]) -> list[str]:
    plain = dict(zip(names, Header(names).names, strict=True))
    needed = file.columns_needed(names) or file.columns_needed([TIME_INDEX, *names])
    chosen = [name for name in sizes if plain[name] in needed or name.startswith("__index")]
    check_bytes(f"{file.path}, unpacked,", sum(sizes[name] for name in chosen), 2 * MAX_FILE_BYTES)
    room, spare = _SPARE_BYTES, sorted(sizes.keys() - chosen, key=lambda name: (sizes[name], name))
    return chosen + [name for name in spare if (room := room - sizes[name]) >= 0]


def read_parquet(file: File) -> list[Table]:
    for folder, (sign, name) in product(file.path.resolve().parents, _TABLE_FORMATS.items()):
        if any(folder.glob(sign)):
            raise BandwatchError(
                f"{folder} is a table of {name}, whose files also hold the rows that were deleted from it. "
                "Export the table as Parquet to another folder, or query it as a warehouse."
            )
    is_plain = isinstance(file.stream, io.BufferedReader) and file.stream.seekable()
    source = file.stream if is_plain else pa.BufferReader(file.read_rest())
    try:
        parquet = ParquetFile(source)
        rows, schema = parquet.metadata.num_rows, parquet.schema_arrow
        check_rows(file.path, rows)
        empty = _plain_table(pa.table([pa.nulls(0, one.type) for one in schema], schema=schema))
        sizes, coded, int96 = _survey(parquet, names := empty.column_names)
        # Spark's 96-bit times would otherwise wrap around outside the nanosecond range.
        data = ParquetFile(source, read_dictionary=coded, pre_buffer=False, coerce_int96_timestamp_unit="us")
        batches = data.iter_batches(BATCH_ROWS, None, _columns_to_read(file, names, sizes), use_threads=False)
        read = pa.concat_tables([_plain_table(pa.table(batch), int96) for batch in batches] or [empty])
    except (pa.ArrowException, OSError):
        raise BandwatchError(f"{file.path} is not a whole Parquet file. Export it again.") from None
    # What was not read keeps its name, and takes no room.
    unread = {name: pa.nulls(rows, pa.null() if name in sizes else pa.struct([])) for name in names}
    if len(unread) < len(names):
        raise BandwatchError(f"{file.path} has two columns of the same name. Keep only one.")
    return [file.make_table(pa.table(unread | {name: read[name] for name in read.column_names}), "Parquet")]


def read_arrow(file: File) -> list[Table]:
    data = file.read_rest()
    try:
        cells = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data).read_all()
        cells.validate(full=True)
        return [file.make_table(_plain_table(cells), "Arrow")]
    except (pa.ArrowException, OSError):
        raise BandwatchError(f"{file.path} is not a whole Arrow file. Export it again.") from None
