"""CSV, TSV and other separated text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from pipelines.common.errors import BandwatchError
from pipelines.formats.filetypes.base import HEADER_SEARCH_ROWS, File, FileType, filled_cells
from pipelines.formats.table import NotOurData, Table

_SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
# Programs that separate with commas write decimal points. Those that use semicolons may write either.
_GROUPING_MARKS = {",": {".": False, ",": True}, ";": {}}
_REMARK = re.compile(r"#.*|```|\(\d+ rows?\)|\x1a")
_HEAD_BYTES = 1_000_000
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class _Dialect:
    separator: str
    names: list[str]
    header_end: int  # the line on which the header ends


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")


def _find_header(file: File, data: bytes) -> _Dialect:
    """The first row that names known columns, or else the one that looks most like a header."""
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader(_lines(data[:_HEAD_BYTES]), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for names in islice(reader, HEADER_SEARCH_ROWS):
                candidates.append(_Dialect(separator, names, reader.line_num))
                if len(names) > 1 and file.is_header(names):
                    return candidates[-1]
    if not candidates or any("\0" in name for name in candidates[0].names):
        raise BandwatchError(f"{file.path} is not CSV, TSV, Parquet, JSON or xlsx. Save it as one of those.")
    return max(candidates, key=lambda dialect: (filled_cells(dialect.names), -dialect.header_end))


def _records(file: File, body: bytes, dialect: _Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each data row with the line it starts on."""
    reader = csv.reader(_lines(body), delimiter=dialect.separator, skipinitialspace=True, strict=True)
    width, line = len(dialect.names), dialect.header_end + 1
    named = max(i for i, name in enumerate(dialect.names, 1) if name.strip())
    try:
        for row in reader:
            if len(row) == width:
                yield line, row
            elif filled_cells(row) and not _REMARK.fullmatch(row[0].strip()):
                if len(row) < named or filled_cells(row[width:]):
                    raise BandwatchError(
                        f"{file.path}, line {line}: the header has {named} cells and this row has "
                        f"{len(row)}. Complete the row, or quote the cells that hold {dialect.separator!r}."
                    )
                yield line, (row + [""] * width)[:width]
            line = dialect.header_end + reader.line_num + 1
    except csv.Error:
        raise BandwatchError(
            f"{file.path}, line {line}: a quote is not closed where its cell ends."
        ) from None


def _read_regular(body: bytes, dialect: _Dialect, schema: pa.Schema) -> pa.Table | None:
    """The fast way, for a file whose rows and quotes are all in order."""
    quotes = body.count(b'"')
    if quotes % 2 or (quotes and f'{dialect.separator} "'.encode() in body):
        return None
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=schema.names),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, newlines_in_values=quotes > 0),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        return None


def _read_row_by_row(records: Iterator[tuple[int, list[str]]], schema: pa.Schema) -> pa.Table:
    parts = [schema.empty_table()]
    while rows := [row for _, row in islice(records, _BATCH_ROWS)]:
        parts.append(pa.table(list(zip(*rows, strict=True)), schema=schema))
    return pa.concat_tables(parts)


def read(file: File) -> list[Table]:
    data, encoding = file.as_utf8()
    if not re.search(rb"[^\s,;]", data):
        raise NotOurData(f"{file.path} is empty.")
    dialect = _find_header(file, data)
    body = b""
    if file.is_header(dialect.names):
        body = data[sum(len(line.encode()) for line in islice(_lines(data), dialect.header_end)) :]
    schema = pa.schema({str(i): pa.string() for i in range(len(dialect.names))})
    cells = _read_regular(body, dialect, schema) if body else schema.empty_table()
    if cells is None:
        cells = _read_row_by_row(_records(file, body, dialect), schema)

    def locate(row: int) -> str:
        return f"line {next(islice(_records(file, body, dialect), row, None))[0]}"

    return [
        Table(
            file.path,
            cells.rename_columns([name.strip() for name in dialect.names]),
            locate,
            (_SEPARATORS[dialect.separator], *encoding),
            grouping_marks=_GROUPING_MARKS.get(dialect.separator, {".": False}),
        )
    ]


FILE_TYPE = FileType((".csv", ".tsv", ".tab", ".txt"), read)
