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
from pipelines.inputs.files.filetypes.file import HEADER_ROWS, File, column_of, count_filled, find_header
from pipelines.inputs.files.table import MEGABYTE, UNCALCULATED, NoDataError, Table, check_bytes, check_limit
from pipelines.inputs.files.text import quoted

_MAX_BYTES = 500 * MEGABYTE  # unzipped
_MAX_CELLS = 20_000_000
_HEADER_LEVELS = 6
OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_MERGED = re.compile(r'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(r'<c r="(\w+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(<v ?/>|<v>0?</v>)?</c>')
_LITERALS = re.compile(r'"[^"]*"|\\.')


def _uncalculated_cells(sheet_xml: str, workbook_xml: bytes) -> set[str]:
    """The formulas that were saved without a result.

    Excel saves the result "" as empty text. A library writes none, or writes 0 and asks for a recalculation.
    """
    is_from_library = b'fullCalcOnLoad="1"' in workbook_xml
    return {
        cell
        for cell, attributes, result in _FORMULA.findall(sheet_xml)
        if is_from_library or not result or ("0" not in result and 't="str"' not in attributes)
    }


def _shown(cell: Any, uncalculated: set[str]) -> Any:
    """A cell's value, as text where only its format tells what it means."""
    value = UNCALCULATED if uncalculated and getattr(cell, "coordinate", "") in uncalculated else cell.value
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


def _rows(file: File, sheet: Any, archive: zipfile.ZipFile) -> list[list[Any]]:
    """Only the columns in which the first rows have a value: formatting alone can reach cell XFD1048576."""
    from openpyxl.utils import range_boundaries

    xml = archive.read(sheet._worksheet_path).decode()
    uncalculated = _uncalculated_cells(xml, archive.read("xl/workbook.xml"))
    sheet.reset_dimensions()  # some programs record a wrong size
    head = sheet.iter_rows(max_row=HEADER_ROWS, values_only=True)
    kept = sorted({i for row in head for i, value in enumerate(row) if value is not None})
    rows: list[list[Any]] = []
    for number, row in enumerate(sheet.iter_rows() if kept else ()):
        values = [_shown(row[i], uncalculated) if i < len(row) else None for i in kept] if row else []
        if values.count(None) < len(values):
            check_limit(file.path, (number + 1) * len(kept), _MAX_CELLS, "cells a sheet", "Save it as CSV.")
            rows += [*([None] * len(kept) for _ in range(number - len(rows))), values]
    # pandas merges the repeats of an index, and openpyxl reports merges only when it loads every cell.
    for reference in _MERGED.findall(xml):
        left, top, right, bottom = range_boundaries(reference)
        places = [place for place, i in enumerate(kept) if left <= i + 1 <= right]
        # Across a row, only a merge such as pandas makes is repeated: in a header, right of the index.
        is_level = top == bottom <= _HEADER_LEVELS and 0 not in places
        for row in rows[top - 1 : bottom] if left == right or is_level else ():
            for place in places:
                row[place] = rows[top - 1][places[0]]
    return rows


def _table(file: File, sheet: Any, rows: list[list[Any]]) -> Table:
    heads = [["" if cell is None else str(cell).strip() for cell in row] for row in rows[:HEADER_ROWS]]
    fullest = max(heads, key=count_filled)
    names, start = find_header(file, heads) or (fullest, heads.index(fullest) + 1)
    cells = pa.table([column_of([row[i] for row in rows[start:]]) for i in range(len(names))], names)
    numbers = range(start + 1, len(rows) + 1)
    return file.make_table(cells, "xlsx", numbers, sheet=sheet.title, day_zero=sheet.parent.epoch)


def _choose_sheets(file: File, sheets: list[Any]) -> list[Any]:
    if not (wanted := file.options.sheet):
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if chosen := [sheet for sheet in sheets if sheet.title.casefold() == wanted.casefold()]:
        return chosen
    raise UsageError(f"{file.path} has no sheet {wanted!r}, only {quoted(sheet.title for sheet in sheets)}.")


def read_xlsx(file: File) -> list[Table]:
    from openpyxl import load_workbook

    if (data := file.read_rest()).startswith(OLD_OR_LOCKED):
        raise BandwatchError(f"{file.path} is an .xls workbook or has a password. Save it as plain .xlsx.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_bytes(f"{file.path}, unzipped,", sum(part.file_size for part in archive.infolist()), _MAX_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {sheet: _rows(file, sheet, archive) for sheet in _choose_sheets(file, book.worksheets)}
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, TypeError, ValueError):
        raise BandwatchError(f"{file.path} is not a whole workbook. Save it again, or unzip it.") from None
    if not any(sheets.values()):
        raise NoDataError(f"{file.path} is empty.")
    return [_table(file, sheet, rows) for sheet, rows in sheets.items() if rows]
