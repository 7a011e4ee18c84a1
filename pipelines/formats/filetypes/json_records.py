"""JSON Lines, and JSON as a list of objects or in the shapes that pandas writes."""

import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from pipelines.common.errors import BandwatchError
from pipelines.formats.filetypes.base import File, FileType, column_of
from pipelines.formats.limits import MEGABYTE
from pipelines.formats.table import NotOurData, Table

_SAMPLE_LINES = 1000


def _parse(file: File, text: bytes, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        raise BandwatchError(f"{file.path}, {place}: this is not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise BandwatchError(f"{file.path}, line {first_line}: this is not a table in JSON.") from None


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line.rstrip()) for number, line in enumerate(io.BytesIO(data), 1) if line.strip())


def _is_json_lines(data: bytes) -> bool:
    first = [line for _, line in islice(_lines(data), 2)]
    return len(first) == 2 and first[0].lstrip().startswith(b"{") and first[0].endswith(b"}")


def _from_columns(columns: dict[str, list[Any]]) -> pa.Table:
    names = [name.encode(errors="replace").decode().strip() for name in columns]
    return pa.table([column_of(values) for values in columns.values()], names)


def _from_records(file: File, records: list[Any]) -> pa.Table:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            error = NotOurData if number == 1 else BandwatchError
            raise error(f"{file.path}, record {number}: this is not an object of columns and values.")
    names = dict.fromkeys(name for record in records for name in record)
    return _from_columns({name: [record.get(name) for record in records] for name in names})


def _from_lines(file: File, data: bytes) -> pa.Table:
    records = (_parse(file, line, number) for number, line in _lines(data))
    sample = list(islice(records, _SAMPLE_LINES))
    cells = _from_records(file, sample)
    if len(sample) < _SAMPLE_LINES:
        return cells
    # Left to infer types, Arrow would turn text into times and drop their offsets.
    options = pyarrow.json.ParseOptions(explicit_schema=cells.schema, unexpected_field_behavior="error")
    try:
        return pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)
    except pa.ArrowInvalid:
        return _from_records(file, [*sample, *records])


def _from_document(file: File, document: Any) -> pa.Table:
    if not isinstance(document, dict):
        return _from_records(file, document if isinstance(document, list) else [document])
    lists = [value for value in document.values() if isinstance(value, list)]
    match document:
        case {"columns": [*names], "data": [*rows]} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            return _from_columns({str(name): [row[i] for row in rows] for i, name in enumerate(names)})
    if len(wrapped := [rows for rows in lists if rows and isinstance(rows[0], dict)]) == 1:
        return _from_records(file, wrapped[0])
    if len(lists) == len(document) and len(set(map(len, lists))) == 1:
        return _from_columns(document)
    if not all(isinstance(value, dict) for value in document.values()):
        return _from_records(file, [document])
    if not file.is_header(list(document)):
        return _from_records(file, list(document.values()))
    labels = dict.fromkeys(label for column in document.values() for label in column)
    return _from_columns({name: [cells.get(label) for label in labels] for name, cells in document.items()})


def read(file: File) -> list[Table]:
    data, encoding = file.as_utf8()
    if not data or data.isspace():
        raise NotOurData(f"{file.path} is empty.")
    if not _is_json_lines(data):
        cells = _from_document(file, _parse(file, data))
        return [Table(file.path, cells, lambda row: f"record {row + 1}", ("JSON", *encoding))]

    def locate(row: int) -> str:
        return f"line {next(islice(_lines(data), row, None))[0]}"

    return [Table(file.path, _from_lines(file, data), locate, ("JSON Lines", *encoding))]


FILE_TYPE = FileType((".json", ".jsonl", ".ndjson"), read, starts=(b'{"', b"[{"), max_bytes=500 * MEGABYTE)
