"""Excel workbooks. Every visible sheet with a known header is a table."""

import io
import re
import warnings
import zipfile
import zlib
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.formats.filetypes.base import HEADER_SEARCH_ROWS, File, FileType, column_of, filled_cells
from pipelines.formats.limits import MEGABYTE, check_bytes
from pipelines.formats.table import NotOurData, Table, listed

_MAX_UNZIPPED_BYTES = 500 * MEGABYTE
_OLD_OR_ENCRYPTED = b"\xd0\xcf\x11\xe0"
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"')
_LITERALS = re.compile(r'"[^"]*"|\\.')


def _shown(cell: Any) -> Any:
    """A cell's value, as text where only its format tells what it means."""
    value = cell.value
    if isinstance(value, datetime):
        # Dragging a time down a column adds a little float error with each row.
        value = (value + timedelta(milliseconds=500)).replace(microsecond=0)
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date | time | timedelta):
        return str(value)
    if type(value) in (int, float) and (style := cell.number_format) != "General":
        if "%" in _LITERALS.sub("", style):
            return f"{value * 100:.15g}%"
        if re.fullmatch("00+", style) and value == int(value):
            return f"{int(value):0{len(style)}d}"
    return value


def _rows(sheet: Any, archive: zipfile.ZipFile) -> list[list[Any]]:
    from openpyxl.utils import column_index_from_string

    sheet.reset_dimensions()  # some programs record a wrong size
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    # pandas merges the repeats of an index, and openpyxl reports merges only when it loads every cell.
    for letters, top, bottom in _MERGED_DOWN.findall(archive.read(sheet._worksheet_path)):
        column = column_index_from_string(letters.decode()) - 1
        merged = [row for row in rows[int(top) - 1 : int(bottom)] if len(row) > column]
        for row in merged[1:]:
            row[column] = merged[0][column]
    return rows


def _table(file: File, title: str, rows: list[list[Any]]) -> Table:
    heads = [["" if cell is None else str(cell).strip() for cell in row] for row in rows[:HEADER_SEARCH_ROWS]]
    names = next(filter(file.is_header, heads), None) or max(heads, key=filled_cells)
    start = heads.index(names) + 1
    columns = [
        column_of([row[i] if i < len(row) else None for row in rows[start:]]) for i in range(len(names))
    ]
    return Table(file.path, pa.table(columns, names), lambda row: f"row {start + row + 1}", ("xlsx",), title)


def _sheets(file: File) -> dict[str, list[list[Any]]]:
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(io.BytesIO(file.data))
    check_bytes(f"{file.path}, unzipped,", sum(m.file_size for m in archive.infolist()), _MAX_UNZIPPED_BYTES)
    sheets = load_workbook(io.BytesIO(file.data), read_only=True, data_only=True).worksheets
    if wanted := file.options.sheet:
        chosen = [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]
        if not chosen:
            raise UsageError(f"{file.path} has no sheet {wanted!r}, only {listed(s.title for s in sheets)}.")
    else:
        chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    return {sheet.title: _rows(sheet, archive) for sheet in chosen}


def read(file: File) -> list[Table]:
    if file.data.startswith(_OLD_OR_ENCRYPTED):
        raise BandwatchError(f"{file.path} is an .xls workbook or has a password. Save it as plain .xlsx.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            sheets = _sheets(file)
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, TypeError, ValueError):
        raise BandwatchError(
            f"{file.path} is not a whole xlsx workbook. Save it again; if it is an archive, unzip it."
        ) from None
    tables = [_table(file, title, rows) for title, rows in sheets.items() if any(rows[:HEADER_SEARCH_ROWS])]
    if not tables:
        raise NotOurData(f"{file.path} is empty.")
    return tables


# .xls is listed so that one in a folder is refused, and not left out unseen.
FILE_TYPE = FileType(
    (".xlsx", ".xlsm", ".xls"), read, (b"PK\x03\x04", _OLD_OR_ENCRYPTED), max_bytes=50 * MEGABYTE
)
