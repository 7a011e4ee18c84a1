"""JSON Lines, and JSON as a list of objects or in the shapes that pandas writes."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from pipelines.common.errors import BandwatchError
from pipelines.inputs.files.cells.table import TIME_INDEX, NoDataError, Table
from pipelines.inputs.files.filetypes.file import File, column_of
from pipelines.inputs.files.layouts.bound_names import named_quantiles
from pipelines.inputs.files.limits import check_grid
from pipelines.inputs.prometheus.answers import is_answer, saved_answer_cells

Record = dict[str, Any]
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
    names = [name.encode(errors="replace").decode() for name in columns]
    return pa.table([column_of(values) for values in columns.values()], names)


def _flat(record: Record, prefix: str = "") -> Record:
    """A nested field as a column such as `band.low`."""
    flat: Record = {}
    for name, value in record.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _inner_records(record: Record) -> list[Any]:
    """The objects of the record's one list of objects, or of one for each quantile, with its other fields."""
    outer = {name: value for name, value in record.items() if not isinstance(value, list)}
    lists = {
        name.rpartition(".")[2]: items
        for name, items in record.items()
        if isinstance(items, list) and items and isinstance(items[0], dict)
    }
    if len(lists) > 1 and lists.keys() - {"mean", *named_quantiles(lists)}:
        return []
    return [
        outer | ({"quantile": name} if len(lists) > 1 else {}) | item if isinstance(item, dict) else item
        for name, items in lists.items()
        for item in items
    ]


def _from_records(file: File, records: list[Any]) -> pa.Table:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            error = NoDataError if number == 1 else BandwatchError
            raise error(f"{file.path}, record {number}: this is not an object of columns and values.")
    records = [_flat(record) if dict in map(type, record.values()) else record for record in records]
    names = list(dict.fromkeys(name for record in records for name in record))
    check_grid(file.path, len(records), len(names), sum(map(len, records)), "keys")
    inner = [] if file.columns_needed(names) else [each for one in records for each in _inner_records(one)]
    if inner:
        return _from_records(file, inner)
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


def _from_split(document: Record) -> pa.Table | None:
    """Names, rows and times kept apart, as pandas and darts write them, if the document has that shape."""
    names, rows, index = (document.get(key) for key in ("columns", "data", "index"))
    if not isinstance(names, list) or not isinstance(rows, list):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    # darts gives a start and a step, and keeps each value in a list of samples.
    with suppress(LookupError, ValueError, TypeError, OverflowError):
        times = pd.date_range(document["time_start"], periods=len(rows), freq=document["time_freq"])
        index = index or list(map(str, times))
    columns = {"": index} if isinstance(index, list) and len(index) == len(rows) else {}
    for place, name in enumerate(names):
        cells = [cell[0] if isinstance(cell := row[place], list) and len(cell) == 1 else cell for row in rows]
        columns[" ".join(map(str, name)) if isinstance(name, list) else str(name)] = cells
    return _from_columns(columns)


def _from_document(file: File, document: Any) -> pa.Table:
    """pandas' index, where it writes one, becomes a first column without a name."""
    if not isinstance(document, dict):
        return _from_records(file, document if isinstance(document, list) else [document])
    if is_answer(document):
        return saved_answer_cells(document, file.path)
    if (cells := _from_split(document)) is not None:
        return cells
    if "schema" in document and isinstance(document.get("data"), list):
        return _from_records(file, document["data"])
    values = list(document.values())
    if inner := _inner_records(_flat(document)):
        return _from_records(file, inner)
    if all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1:
        return _from_columns(document)
    if not all(isinstance(value, dict) for value in values):
        return _from_records(file, [document])
    if not file.columns_needed([TIME_INDEX, *document]) and not file.columns_needed(list(document)):
        return _from_records(file, [{"": label} | record for label, record in document.items()])
    labels = list(dict.fromkeys(label for column in values for label in column))
    check_grid(file.path, len(values), len(labels), sum(map(len, values)), "keys")
    columns = {name: list(map(cells.get, labels)) for name, cells in document.items()}
    return _from_columns({"": labels} | columns)


def read_json(file: File) -> list[Table]:
    data, encoding = file.as_utf8(file.read_rest())
    if not data or data.isspace():
        raise NoDataError(f"{file.path} is empty.")
    try:
        is_lines = _is_json_lines(data)
        cells = _from_lines(file, data) if is_lines else _from_document(file, _parse(file, data))
    except RecursionError:
        raise BandwatchError(f"{file.path} is nested too deeply to be a table.") from None

    def locate(row: int) -> str:
        lines = [number for number, _ in _lines(data)] if is_lines else []
        return f"line {lines[row]}" if len(lines) == len(cells) else f"record {row + 1}"

    return [Table(file.path, cells, locate, ", ".join(["JSON Lines" if is_lines else "JSON", *encoding]))]
