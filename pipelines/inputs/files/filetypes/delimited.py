"""CSV, TSV and other separated text, read in blocks.

Arrow parses a block in which each line is a whole row, which makes reading seven times as quick. It cannot
take a space before a quote or tell a row's line, so `csv` parses any other block.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.filetypes.file import HEADER_ROWS, File, Row, count_filled, find_header
from pipelines.inputs.files.table import MAX_FILE_BYTES, MEGABYTE, NoDataError, Positions, Table, check_bytes

BLOCK_BYTES = 4 * MEGABYTE
_FILE_TYPES = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars", " ": "spaced text"}
# Programs that separate with commas write decimal points. Those that use semicolons may write either.
_ENGLISH_MARKS = {",": ".,", ";": ""}
_REMARK = re.compile(r"#.*|```|\(\d+ rows?\)|\x1a")
_CODED = pa.dictionary(pa.int32(), pa.string())
# With no cell too long for it, the only error that `csv` raises is about quotes.
csv.field_size_limit(MAX_FILE_BYTES)


class _Dialect(NamedTuple):
    separator: str
    names: Row
    header_end: int  # the line on which the header ends
    first_row: Row | None = None  # None under a header of no known layout, whose rows are not read

    @property
    def schema(self) -> pa.Schema:
        """Text, coded to keep it small. But fractions hardly repeat, and coding them is slow."""
        plain = {i for i, cell in enumerate(self.first_row or ()) if re.fullmatch(r"-?\d+[.,]\d+", cell)}
        return pa.schema({str(i): pa.string() if i in plain else _CODED for i in range(len(self.names))})


def _blocks(file: File) -> Iterator[bytes]:
    """The file as UTF-8, in blocks that end with a row."""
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
        check_bytes(f"{file.path}, unpacked,", size, file.max_bytes)
        yield file.as_utf8(b"".join(chunks))


def _split_rows(text: bytes, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the line on which it ends."""
    lines = io.StringIO(text.decode(errors="replace"))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def _find_dialect(file: File, head: bytes) -> _Dialect:
    """The first header of known columns, or else the row most like one."""
    candidates = []
    # R's write.table quotes the names, separates them by spaces, and has none for the index.
    is_from_r = head.startswith(b'"')
    for separator in _FILE_TYPES if is_from_r else list(_FILE_TYPES)[:-1]:
        ends, rows = zip(*islice(_split_rows(head, separator), HEADER_ROWS), strict=True)
        if is_from_r and rows[1:] and all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:]):
            rows[0].insert(0, "")
        if found := find_header(file, rows):
            names, height = found
            return _Dialect(separator, names, ends[height - 1], [*rows[height:], []][0])
        candidates += [_Dialect(separator, row, end) for end, row in zip(ends, rows, strict=True)]
    if "\0" in "".join(candidates[0].names):
        raise BandwatchError(
            f"{file.path} is not CSV, TSV, Parquet, JSON or xlsx, or is UTF-16 without a byte-order mark. "
            "Save it as one of those, with text in UTF-8."
        )
    candidates = [row for row in candidates if row.separator != " " or row.header_end == 1]
    return max(candidates, key=lambda row: (count_filled(row.names[1:]), -row.header_end))


def _parse_with_arrow(block: bytes, dialect: _Dialect, before: int) -> tuple[pa.Table, Positions] | None:
    """The rows and their lines, if each line is one whole row."""
    if b'"' in block and (block.count(b'"') % 2 or f'{dialect.separator} "'.encode() in block):
        return None
    schema, lines = dialect.schema, block.count(b"\n") + (not block.endswith(b"\n"))
    with suppress(pa.ArrowInvalid):
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=schema.names),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
        )
        if len(cells) == lines:
            return cells, before + 1 + np.arange(lines, dtype=np.int32)
    return None


def _parse_with_csv(file: File, block: bytes, dialect: _Dialect, before: int) -> tuple[pa.Table, Positions]:
    """Takes remarks, spaces before quotes and spare separators, and names the line of what it cannot take."""
    width, line, rows = len(dialect.names), before + 1, {}
    named = max((i for i, name in enumerate(dialect.names, 1) if name), default=0)
    try:
        for end, row in _split_rows(block, dialect.separator, strict=True):
            if len(row) == width or (count_filled(row) and not _REMARK.fullmatch(row[0].strip())):
                if len(row) < named or count_filled(row[width:]):
                    raise BandwatchError(
                        f"{file.path}, line {line}: the header has {named} cells and this row has "
                        f"{len(row)}. Complete the row, or quote the cells that hold {dialect.separator!r}."
                    )
                rows[line] = (row + [""] * width)[:width]
            line = before + 1 + end
    except csv.Error:
        raise BandwatchError(f"{file.path}, line {line}: a quote is not closed in its cell.") from None
    columns = list(zip(*rows.values(), strict=True)) or [()] * width
    return pa.table(columns, schema=dialect.schema), np.array(list(rows), np.int32)


def read_text(file: File) -> list[Table]:
    head = next(blocks := _blocks(file), b"")
    if not re.search(rb"[^\s,;]", head):
        raise NoDataError(f"{file.path} is empty.")
    dialect = _find_dialect(file, head[:MEGABYTE])
    body = b"".join(head.split(b"\n", dialect.header_end)[dialect.header_end :])
    # The first part has no rows, and gives the columns to a file that has none either.
    parsed, line = [_parse_with_csv(file, b"", dialect, 0)], dialect.header_end
    for block in () if dialect.first_row is None else chain([body], blocks):
        parsed.append(_parse_with_arrow(block, dialect, line) or _parse_with_csv(file, block, dialect, line))
        line += block.count(b"\n")
    parts, lines = zip(*parsed, strict=True)
    cells = pa.concat_tables(parts).rename_columns(dialect.names)
    marks = _ENGLISH_MARKS.get(dialect.separator, ".")
    details = {"row_word": "line", "english_marks": marks, "may_escape_formulas": True}
    return [file.make_table(cells, _FILE_TYPES[dialect.separator], np.concatenate(lines), **details)]
