"""From the paths that the user gave to tables of cells: folders, gzip, and the type of each file."""

import gzip
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.compound import split_intervals
from pipelines.inputs.files.cells.table import TIME_INDEX, Table, is_unnamed
from pipelines.inputs.files.cells.text import fullmatch, looks_like_times, value_texts
from pipelines.inputs.files.filetypes.delimited import read_delimited
from pipelines.inputs.files.filetypes.file import File
from pipelines.inputs.files.filetypes.json_records import read_json
from pipelines.inputs.files.filetypes.parquet import ARROW_FILE, ARROW_STREAM, read_arrow, read_parquet
from pipelines.inputs.files.filetypes.xlsx import OLD_OR_ENCRYPTED, read_xlsx
from pipelines.inputs.files.limits import MAX_FILE_BYTES, MEGABYTE, check_bytes
from pipelines.inputs.files.options import ReadingOptions


class FileType(NamedTuple):
    """Told by the bytes it `starts` with, else by its suffix."""

    read: Callable[[File], list[Table]]
    suffixes: tuple[str, ...]
    starts: tuple[bytes, ...] = ()
    max_bytes: int = MAX_FILE_BYTES


# The first also takes any file that no other claims. An .xls file is here to be refused, and not missed.
FILE_TYPES = (
    FileType(read_delimited, (".csv", ".tsv", ".tab", ".txt")),
    FileType(read_parquet, (".parquet", ".pq"), (b"PAR1",)),
    FileType(read_arrow, (".arrow", ".arrows", ".feather", ".ipc"), (ARROW_FILE, ARROW_STREAM)),
    FileType(read_json, (".json", ".jsonl", ".ndjson"), (b'{"', b"[{"), 500 * MEGABYTE),
    FileType(read_xlsx, (".xlsx", ".xlsm", ".xls"), (b"PK\x03\x04", OLD_OR_ENCRYPTED), 50 * MEGABYTE),
)
_GZIP_START = b"\x1f\x8b"
# Hidden files, Spark's markers and Excel's lock files.
_NOT_DATA = (".", "_", "~$")
# What shows the folder of a table that keeps its deleted rows, so that its files are not its contents.
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_SUFFIXES = [suffix for file_type in FILE_TYPES for suffix in file_type.suffixes]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _unreadable(error: OSError) -> None:
    raise BandwatchError(f"Cannot read {error.filename}: {error.strerror}.") from None


def is_data_file(path: Path) -> bool:
    """Whether a file at this path within a folder is read with the folder."""
    return _suffix(path) in _SUFFIXES and not any(part.startswith(_NOT_DATA) for part in path.parts)


def files_at(path: Path) -> list[Path]:
    """The file itself, or the files under a folder that are not hidden, in the order of their paths."""
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist.")
    files = [] if path.is_dir() else [path]
    for folder, folders, names in os.walk(path, onerror=_unreadable) if path.is_dir() else ():
        folders[:] = [name for name in folders if not name.startswith(_NOT_DATA)]
        files += [Path(folder, name) for name in names if not name.startswith(_NOT_DATA)]
    if path.is_dir() and not any(_suffix(file) in _SUFFIXES for file in files):
        raise UsageError(f"The folder {path} has no file that ends in {', '.join(_SUFFIXES)}.")
    return sorted(files)


def _refuse_table_formats(path: Path) -> None:
    for folder, (sign, name) in product(path.resolve().parents, _TABLE_FORMATS.items()):
        if any(folder.glob(sign)):
            raise BandwatchError(
                f"{folder} is a table of {name}, whose files also hold the rows that were deleted from it. "
                "Export the table as Parquet to another folder, or query it as a warehouse."
            )


def _type_of(path: Path, start: bytes) -> FileType:
    by_content = (kind for kind in FILE_TYPES if start.startswith(kind.starts))
    by_name = (kind for kind in FILE_TYPES if _suffix(path) in kind.suffixes)
    return next(by_content, None) or next(by_name, FILE_TYPES[0])


def _with_names(table: Table, options: ReadingOptions) -> Table:
    """Give every column a plain name. An index of pandas' or R's gets one if it holds times or names."""
    table = replace(table, cells=table.cells.rename_columns(table.header.names))
    names, mapped = list(table.header.names), [column for _, column in options.maps]
    for place, name in enumerate(names):
        if is_unnamed(name) and name not in mapped:
            with suppress(BandwatchError, pa.ArrowException):
                cells = table.head(100).column(name)
                if looks_like_times(cells) and TIME_INDEX not in names:
                    names[place] = TIME_INDEX
                elif not name.isalpha() and fullmatch(value_texts(cells), r".*\pL.*").any():
                    names[place] = f"column {place + 1}"
    return replace(table, cells=table.cells.rename_columns(names))


def _with_partitions(table: Table) -> Table:
    """Add the columns that a partitioned export keeps in its folders' names, as in `series=web/`."""
    for folder in reversed(table.path.parent.parts):
        name, _, value = folder.partition("=")
        if name and value and not table.header.has(name):
            # DuckDB's word for no value. Hive's is no value in any cell.
            table = table.with_column(name, pa.repeat("" if value == "NULL" else unquote(value), len(table)))
    return table


def open_tables(
    path: Path, options: ReadingOptions, needed: Callable[[Sequence[str]], set[str]]
) -> list[Table]:
    """A file's tables. `needed` says which of a row's names would be read, if that row were the header."""
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(8).startswith(_GZIP_START) else raw
            file_type = _type_of(path, stream.peek(8))
            check_bytes(path, path.stat().st_size, file_type.max_bytes)
            if file_type.read is read_parquet:
                _refuse_table_formats(path)
            tables = file_type.read(File(path, stream, file_type.max_bytes, options, needed))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BandwatchError(f"{path} is not a whole gzip file. Copy or export it again.") from None
    except OSError as error:
        raise BandwatchError(f"Cannot read {path}: {error.strerror}.") from None
    pa.default_memory_pool().release_unused()
    return [_with_partitions(split_intervals(_with_names(table, options))) for table in tables]
