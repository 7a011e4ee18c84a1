"""CSV, TSV and other separated text, read in blocks.

Arrow parses a block in which each line is a whole row, which makes reading seven times as quick. It cannot
take a space before a quote or tell a row's line, so `csv` parses any other block.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.cells.table import NoDataError, Table
from pipelines.inputs.files.filetypes.file import File
from pipelines.inputs.files.filetypes.headers import HEADER_SEARCH_ROWS, filled_cells, find_header
from pipelines.inputs.files.limits import MAX_FILE_BYTES, MEGABYTE

BLOCK_BYTES = 4 * MEGABYTE
_SEPARATORS = {
    ",": "CSV",
    ";": "CSV with semicolons",
    "\t": "TSV",
    "|": "CSV with bars",
    " ": "text with spaces",
}
# Programs that separate with commas write decimal points. Those that use semicolons may write either.
_ENGLISH_MARKS = {",": ".,", ";": ""}
_REMARK = re.compile(r"#.*|```|\(\d+ rows?\)|\x1a")
_CODED = pa.dictionary(pa.int32(), pa.string())
# With no cell too long for it, the only error that `csv` raises is about quotes.
csv.field_size_limit(MAX_FILE_BYTES)

Rows = tuple[pa.Table, NDArray[np.int32]]  # some rows, and the line on which each starts


class _Dialect(NamedTuple):
    separator: str
    names: list[str]
    header_end: int  # the line on which the header ends
    first_row: Sequence[str] = ()

    @property
    def schema(self) -> pa.Schema:
        """Text, coded to keep it small. But fractions hardly repeat, and coding them is slow."""
        fractions = {i for i, cell in enumerate(self.first_row) if re.fullmatch(r"-?\d+[.,]\d+", cell)}
        return pa.schema({str(i): pa.string() if i in fractions else _CODED for i in range(len(self.names))})


def _blocks(file: File, encodings: set[str]) -> Iterator[bytes]:
    """The file as UTF-8, in blocks that end with a row. Adds to `encodings` what they were in."""
    size = 0
    while block := file.stream.read(BLOCK_BYTES):
        # In UTF-16 and UTF-32, which abound in NULs, a byte cannot be told for a line's end.
        chunks, quotes = [block, file.read_rest()] if b"\0" in block else [block], block.count(b'"')
        size += sum(map(len, chunks))
        while size <= file.max_bytes and (line := file.stream.readline(file.max_bytes)):
            chunks.append(line)
            size, quotes = size + len(line), quotes + line.count(b'"')
            if quotes % 2 == 0:
                break
        file.check_size(size)
        text, encoding = file.as_utf8(b"".join(chunks))
        encodings.update(encoding)
        yield text


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")


def _first_rows(head: bytes, separator: str) -> list[_Dialect]:
    """Each of the first rows, as if it were the header."""
    reader, rows = csv.reader(_lines(head), delimiter=separator, skipinitialspace=True), []
    with suppress(csv.Error):
        rows += [_Dialect(separator, row, reader.line_num) for row in islice(reader, HEADER_SEARCH_ROWS)]
    return rows


def _find_dialect(file: File, head: bytes) -> tuple[_Dialect, bool]:
    """The first header of known columns, or else the row most like one, and whether it is known."""
    candidates = []
    # R's write.table quotes the names, chunks them by spaces by default, and has none for the index.
    is_from_r = head.startswith(b'"')
    for separator in _SEPARATORS if is_from_r else list(_SEPARATORS)[:-1]:
        rows = _first_rows(head, separator)
        cells = [row.names for row in rows]
        if is_from_r and cells[1:] and all(len(row) == len(cells[0]) + 1 and row[-1] for row in cells[1:]):
            cells[0].insert(0, "")
        if found := find_header(file, cells):
            names, end = found
            return _Dialect(separator, names, rows[end - 1].header_end, [*cells[end:], []][0]), True
        candidates += rows if separator != " " else rows[:1]
    if not candidates or any("\0" in name for name in candidates[0].names):
        raise BandwatchError(
            f"{file.path} is not CSV, TSV, Parquet, JSON or xlsx, or is UTF-16 without a byte-order mark. "
            "Save it as one of those, with text in UTF-8."
        )
    return max(candidates, key=lambda row: (filled_cells(row.names[1:]), -row.header_end)), False


def _parse_with_arrow(block: bytes, dialect: _Dialect, first_line: int) -> Rows | None:
    """The fast way, for a block in which each line is one whole row."""
    if b'"' in block and (block.count(b'"') % 2 or f'{dialect.separator} "'.encode() in block):
        return None
    schema = dialect.schema
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=schema.names),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(block.count(b"\n") + (not block.endswith(b"\n")), dtype=np.int32)
    return (cells, first_line + lines) if len(cells) == len(lines) else None


def _parse_with_csv(file: File, block: bytes, dialect: _Dialect, first_line: int) -> Rows:
    """Takes remarks, spaces before quotes and spare separators, and names the line of what it cannot take."""
    reader = csv.reader(_lines(block), delimiter=dialect.separator, skipinitialspace=True, strict=True)
    width, line, rows = len(dialect.names), first_line, {}
    named = max(i for i, name in enumerate(dialect.names, 1) if name.strip())
    try:
        for row in reader:
            if len(row) == width or (filled_cells(row) and not _REMARK.fullmatch(row[0].strip())):
                if len(row) < named or filled_cells(row[width:]):
                    raise BandwatchError(
                        f"{file.path}, line {line}: the header has {named} cells and this row has "
                        f"{len(row)}. Complete the row, or quote the cells that hold {dialect.separator!r}."
                    )
                rows[line] = row if len(row) == width else (row + [""] * width)[:width]
            line = first_line + reader.line_num
    except csv.Error:
        raise BandwatchError(f"{file.path}, line {line}: a quote is not closed in its cell.") from None
    columns = list(zip(*rows.values(), strict=True)) or [()] * width
    return pa.table(columns, schema=dialect.schema), np.array(list(rows), np.int32)


def read_delimited(file: File) -> list[Table]:
    encodings: set[str] = set()
    blocks = _blocks(file, encodings)
    head = next(blocks, b"")
    if not re.search(rb"[^\s,;]", head):
        raise NoDataError(f"{file.path} is empty.")
    dialect, is_known = _find_dialect(file, head[:MEGABYTE])
    body = head[sum(len(line.encode()) for line in islice(_lines(head), dialect.header_end)) :]
    parsed, line = [_parse_with_csv(file, b"", dialect, 0)], dialect.header_end + 1
    for block in chain([body], blocks) if is_known else ():
        parsed.append(_parse_with_arrow(block, dialect, line) or _parse_with_csv(file, block, dialect, line))
        line += block.count(b"\n")
    lines = np.concatenate([lines for _, lines in parsed])
    table = Table(
        file.path,
        pa.concat_tables(cells for cells, _ in parsed).rename_columns(dialect.names),
        lambda row: f"line {lines[row]}",
        ", ".join([_SEPARATORS[dialect.separator], *sorted(encodings)]),
        english_marks=_ENGLISH_MARKS.get(dialect.separator, "."),
        may_escape_formulas=True,
    )
    return [table]
