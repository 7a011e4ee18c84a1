"""Whatever columns a database returns, into a source's canonical ones. A right type is not copied."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import BandwatchError
from pipelines.warehouse.queries import Query
from scoring.schema.sources import ARROW_TYPES

_INSTANT, _LOCAL_TIME = ARROW_TYPES["time"], pa.timestamp("us")
_EXPECTED = {"text": "text", "number": "a number", "time": "a date or a time (as text: 2026-03-01 14:00)"}


class _WrongValueError(ValueError):
    """Holds a value that is not of its column's type."""


def match_columns(query: Query, names: Sequence[str]) -> dict[str, int]:
    """The position of each of the source's columns among `names`, in any letter case."""
    folded = [name.lower() for name in names]
    if missing := [name for name in query.source.required if name not in folded]:
        raise BandwatchError(
            f"No column {', '.join(missing)} in {query.origin}, which has {', '.join(names)}. {query.advice}"
        )
    if repeated := [name for name in query.source.columns if folded.count(name) > 1]:
        raise BandwatchError(f"Two columns are named {repeated[0]} in {query.origin}. {query.advice}")
    return {name: folded.index(name) for name in query.source.columns if name in folded}


def to_canonical(batch: pa.RecordBatch, query: Query, timezone: str) -> pa.Table:
    """The batch with exactly the source's schema."""
    columns = []
    for name, kind in query.source.columns.items():
        values = batch[name] if name in batch.schema.names else None
        if values is None or values.null_count == len(values):
            columns.append(pa.nulls(len(batch), ARROW_TYPES[kind]))
            continue
        try:
            if kind == "time":
                columns.append(_to_instants(values, timezone))
            else:
                columns.append(_to_numbers(values, name) if kind == "number" else values.cast(pa.string()))
        except (_WrongValueError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            found = repr(error.args[0])[:60] if isinstance(error, _WrongValueError) else values.type
            raise BandwatchError(
                f"The column {name} in {query.origin} holds {found}, which is not {_EXPECTED[kind]}. "
                + query.advice
            ) from None
    return pa.table(columns, schema=query.source.schema)


def _to_numbers(values: pa.Array, name: str) -> pa.Array:
    kind = values.type
    # Widened bit for bit, a 32-bit 0.1 would miss an actual of 0.1. Levels are rounded when scored.
    exact = kind == pa.float64() or (kind == pa.float32() and name.endswith("_pct"))
    if exact or pa.types.is_integer(kind) or (pa.types.is_boolean(kind) and name == "outcome"):
        return values.cast(pa.float64(), safe=False)
    text = _trimmed(values)
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return pa.array([_parse_number(value) for value in text.to_pylist()], pa.float64())


def _parse_number(text: str | None) -> float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise _WrongValueError(text) from None


def _to_instants(values: pa.Array, timezone: str) -> pa.Array:
    if pa.types.is_timestamp(values.type) and values.type.tz:
        return values.cast(_INSTANT, safe=False)
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        local = values.cast(_LOCAL_TIME, safe=False)
        if timezone != "UTC":
            local = pc.assume_timezone(local, timezone, ambiguous="earliest", nonexistent="latest")
        return local.cast(_INSTANT)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        raise _WrongValueError(values.drop_null()[0].as_py())
    # Text may mix spellings, with and without an offset. Times repeat, so each is parsed once.
    coded = _trimmed(values).dictionary_encode()
    times = [_parse_time(text) for text in coded.dictionary.to_pylist()]
    zoned = pa.array([time if time.tzinfo else None for time in times], _INSTANT)
    local = pa.array([None if time.tzinfo else time for time in times], _LOCAL_TIME)
    return pc.coalesce(zoned, _to_instants(local, timezone)).take(coded.indices)


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        raise _WrongValueError(text) from None


def _trimmed(values: pa.Array) -> pa.Array:
    """The values as text, in which a blank is no value: a CSV import leaves those."""
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)
