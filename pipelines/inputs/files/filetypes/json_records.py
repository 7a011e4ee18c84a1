"""JSON Lines, and JSON as a list of objects or in the shapes that pandas writes."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.bounds import named_quantiles
from pipelines.inputs.files.filetypes.file import File, column_of
from pipelines.inputs.files.table import NoDataError, Table, check_grid
from pipelines.inputs.files.text import TIME_INDEX
from pipelines.inputs.prometheus.answers import is_answer, saved_answer_cells

Record = dict[str, Any]
_SAMPLE_LINES = 1000


def _parse(file: File, text: bytes, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        raise BandwatchError(f"{file.path}, {place}: this is not valid JSON ({error.msg}).") from None


def _lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line.rstrip()) for number, line in enumerate(io.BytesIO(data), 1) if not line.isspace())


def _from_columns(columns: dict[str, list[Any]]) -> pa.Table:
    names = [name.encode(errors="replace").decode() for name in columns]
    return pa.table([column_of(values) for values in columns.values()], names)


def _flat(record: Record, prefix: str = "") -> Record:
    """A nested field as a column such as `band.low`."""
    flat: Record = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _inner_records(record: Record) -> Iterator[Any]:
    """The objects of the record's one list of objects, or of one for each quantile, with its other fields."""
    outer = {name: value for name, value in record.items() if not isinstance(value, list)}
    lists = {name.rpartition(".")[2]: items for name, items in record.items() if name not in outer}
    lists = {name: items for name, items in lists.items() if items and isinstance(items[0], dict)}
    if len(lists) == 1 or lists.keys() <= {"mean", *named_quantiles(lists)}:
        for name, items in lists.items():
            shared = outer | {"quantile": name} if len(lists) > 1 else outer
            yield from (shared | item if isinstance(item, dict) else item for item in items)


def _from_records(file: File, records: list[Any]) -> pa.Table:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            error = NoDataError if number == 1 else BandwatchError
            raise error(f"{file.path}, record {number}: this is not an object of columns and values.")
    records = [_flat(record) if dict in map(type, record.values()) else record for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    check_grid(file.path, len(records), len(names), sum(map(len, records)), "keys")
    inner = [] if file.columns_needed(names) else list(chain.from_iterable(map(_inner_records, records)))
    if inner:
        return _from_records(file, inner)
    return _from_columns({name: [record.get(name) for record in records] for name in names})


def _from_lines(file: File, data: bytes) -> pa.Table:
    """Arrow is quicker. Left to infer the types, it would turn text into times and drop their offsets."""
    records = (_parse(file, line, number) for number, line in _lines(data))
    if len(sample := list(islice(records, _SAMPLE_LINES))) == _SAMPLE_LINES:
        schema = _from_records(file, sample).schema
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        with suppress(pa.ArrowInvalid):
            return pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)
    return _from_records(file, [*sample, *records])


def _from_split(document: Record, names: list[Any], rows: list[list[Any]]) -> pa.Table:
    """Names, rows and times apart. darts gives a start and a step, and a list of samples in each cell."""
    index = document.get("index")
    with suppress(LookupError, ValueError, TypeError, OverflowError):
        times = pd.date_range(document["time_start"], periods=len(rows), freq=document["time_freq"])
        index = index or list(map(str, times))
    columns = {"": index} if isinstance(index, list) and len(index) == len(rows) else {}
    for place, name in enumerate(names):
        cells = [cell[0] if isinstance(cell := row[place], list) and len(cell) == 1 else cell for row in rows]
        columns[" ".join(map(str, name)) if isinstance(name, list) else str(name)] = cells
    return _from_columns(columns)


def _are_equal_lists(values: list[Any]) -> bool:
    return all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1


def _from_document(file: File, document: Any) -> pa.Table:
    """pandas' index, where it writes one, becomes a first column without a name."""
    match document:
        case _ if is_answer(document):
            return saved_answer_cells(document, file.path)
        case {"columns": list(names), "data": list(rows)} if _are_equal_lists([names, *rows]):
            return _from_split(document, names, rows)
        case list(records) | {"schema": _, "data": list(records)}:
            return _from_records(file, records)
        case dict() if inner := list(_inner_records(_flat(document))):
            return _from_records(file, inner)
        case dict() if _are_equal_lists(list(document.values())):
            return _from_columns(document)
        case dict() if all(isinstance(value, dict) for value in document.values()):
            return _from_records(file, [{"": label} | row for label, row in _by_row(file, document).items()])
    return _from_records(file, [document])


def _by_row(file: File, document: dict[str, Record]) -> dict[str, Record]:
    """An object for each row, where the document may have one for each column."""
    if not file.columns_needed([TIME_INDEX, *document]) and not file.columns_needed(list(document)):
        return document
    rows: dict[str, Record] = {}
    for name, cells in document.items():
        for label, cell in cells.items():
            rows.setdefault(label, {})[name] = cell
    return rows


def read_json(file: File) -> list[Table]:
    data = file.as_utf8(file.read_rest())
    if not (first := [line for _, line in islice(_lines(data), 2)]):
        raise NoDataError(f"{file.path} is empty.")
    is_lines = len(first) == 2 and first[0].lstrip().startswith(b"{") and first[0].endswith(b"}")
    try:
        cells = _from_lines(file, data) if is_lines else _from_document(file, _parse(file, data))
    except (RecursionError, ValueError):
        raise BandwatchError(f"{file.path} is too deeply nested, or has too long a number.") from None
    if is_lines and len(lines := [number for number, _ in _lines(data)]) == len(cells):
        return [file.make_table(cells, "JSON Lines", lines, row_word="line")]
    return [file.make_table(cells, "JSON", row_word="record")]
