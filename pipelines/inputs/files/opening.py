"""From the paths that the user gave to tables of cells: folders, gzip, and the type of each file."""

import gzip
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.filetypes import delimited, json_records, parquet, xlsx
from pipelines.inputs.files.filetypes.file import ColumnsNeeded, File
from pipelines.inputs.files.options import ReadingOptions
from pipelines.inputs.files.table import MAX_FILE_BYTES, MEGABYTE, Table, check_bytes
from pipelines.inputs.files.tidying import tidy_columns


class FileType(NamedTuple):
    """Told by the bytes it `starts` with, else by its suffix."""

    read: Callable[[File], list[Table]]
    suffixes: tuple[str, ...]
    starts: tuple[bytes, ...] = ()
    max_bytes: int = MAX_FILE_BYTES


# The first also takes any file that no other claims. An .xls file is here to be refused, and not missed.
FILE_TYPES = (
    FileType(delimited.read_text, (".csv", ".tsv", ".tab", ".txt")),
    FileType(parquet.read_parquet, (".parquet", ".pq"), (b"PAR1",)),
    FileType(parquet.read_arrow, (".arrow", ".arrows", ".feather", ".ipc"), (b"ARROW1", b"\xff\xff\xff\xff")),
    FileType(json_records.read_json, (".json", ".jsonl", ".ndjson"), (b'{"', b"[{"), 500 * MEGABYTE),
    FileType(xlsx.read_xlsx, (".xlsx", ".xlsm", ".xls"), (b"PK\x03\x04", xlsx.OLD_OR_LOCKED), 50 * MEGABYTE),
)
_BY_SUFFIX = {suffix: file_type for file_type in FILE_TYPES for suffix in file_type.suffixes}
_GZIP_START = b"\x1f\x8b"
# Hidden files, Spark's markers and Excel's lock files.
_NOT_DATA = (".", "_", "~$")


def _type_by_name(path: Path) -> FileType | None:
    return _BY_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _refuse_unreadable(error: OSError, path: Path | None = None) -> NoReturn:
    raise BandwatchError(f"Cannot read {path or error.filename}: {error.strerror}.") from None


def is_data_file(path: Path) -> bool:
    """Whether a file at this path within a folder is read with the folder."""
    return bool(_type_by_name(path)) and not any(part.startswith(_NOT_DATA) for part in path.parts)


def files_at(path: Path) -> list[Path]:
    """The file itself, or the files under a folder that are not hidden, in the order of their paths."""
    if not os.path.exists(path):
        raise UsageError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    files = []
    for folder, folders, names in os.walk(path, onerror=_refuse_unreadable):
        folders[:] = [name for name in folders if not name.startswith(_NOT_DATA)]
        files += [Path(folder, name) for name in names if not name.startswith(_NOT_DATA)]
    if not any(map(_type_by_name, files)):
        raise UsageError(f"The folder {path} has no file that ends in {', '.join(_BY_SUFFIX)}.")
    return sorted(files)


def open_tables(path: Path, options: ReadingOptions, needed: ColumnsNeeded) -> list[Table]:
    try:
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(8).startswith(_GZIP_START) else raw
            by_content = (kind for kind in FILE_TYPES if stream.peek(8).startswith(kind.starts))
            file_type = next(by_content, None) or _type_by_name(path) or FILE_TYPES[0]
            check_bytes(path, path.stat().st_size, file_type.max_bytes)
            tables = file_type.read(File(path, stream, file_type.max_bytes, options, needed))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BandwatchError(f"{path} is not a whole gzip file. Copy or export it again.") from None
    except OSError as error:
        _refuse_unreadable(error, path)
    pa.default_memory_pool().release_unused()
    return list(map(tidy_columns, tables))
