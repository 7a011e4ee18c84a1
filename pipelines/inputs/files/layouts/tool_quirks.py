"""What some tools' tables need before they can be read like any other."""

import json
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.inputs.files.cells.table import Table, quoted
from pipelines.inputs.files.cells.text import as_mask, read_names, trimmed, value_texts

_HUB_FILE = re.compile(r"\d{4}-\d\d-\d\d-(.+?)(\.gz|\.snappy)?\.[a-z]+(\.gz)?", re.IGNORECASE)


def with_agent_from_path(table: Table) -> Table:
    """A hub keeps the model's name in the path."""
    if table.header.find("model_id", "agent", "model"):
        return table
    path = table.path.absolute()
    if path.parent.parent.name == "model-output":
        model = path.parent.name
    elif named := _HUB_FILE.fullmatch(path.name):
        model = named[1]
    else:
        return table
    table.notes.add("agent from the path")
    return table.with_column("agent", pa.repeat(model, len(table)))


def without_failed_series(table: Table) -> Table:
    """BigQuery gives a series that it could not forecast one row, empty but for the reason."""
    status = table.header.find("ai_forecast_status")
    time = table.header.find("forecast_timestamp", "time_series_timestamp")
    if not status or not time:
        return table
    failed = as_mask(pc.and_(read_names(table, status).is_valid(), value_texts(table.column(time)).is_null()))
    if failed.any():
        columns = [trimmed(table.keep(failed).column(name)).to_pylist() for name in table.header.named]
        rows = [": ".join(filter(None, cells)) for cells in zip(*columns, strict=True)]
        table.remarks.append(f"has no forecast for {quoted(rows)}.")
    return table.keep(~failed)


def _variant_as_name(text: str | None) -> str | None:
    if text is None or re.fullmatch(r"null|NULL|\\\\?N", text):
        return None
    with suppress(ValueError, TypeError, RecursionError):
        if text.startswith("["):
            return "/".join(json.loads(text, parse_int=str, parse_float=str))
    return re.sub('^"(.+)"$', r"\1", text)


def with_plain_series(table: Table) -> Table:
    """Snowflake's SERIES is exported as JSON: null, a name in quotes, or a list of a name's parts."""
    column = table.header.find("series")
    if not column or not len(table):
        return table
    coded = pc.dictionary_encode(read_names(table, column))
    names = pa.array(map(_variant_as_name, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    return table.without([column]) if names.null_count == len(names) else table.with_column(column, names)
