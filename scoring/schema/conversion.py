"""The one typed conversion: a frame's, a database's or a file's columns as a source's canonical ones."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoring.schema.sources import ARROW_TYPES, ColumnType, Source

Times = NDArray[np.datetime64]
_INSTANT, _CLOCK = ARROW_TYPES["time"], pa.timestamp("us")


class WrongValueError(ValueError):
    """A column holds something that is not of its type. `found` is that value, or else the column's type."""

    def __init__(self, source: Source, column: str, found: str) -> None:
        kind = source.columns[column]
        super().__init__(f"{source.name} has a value in {column!r} that is not a {kind}: {found}")
        self.column, self.found = column, found


def source_table(source: Source, frame: pd.DataFrame | None, timezone: str) -> pa.Table:
    """A frame as a source table. Raises ValueError, naming the column, if one is missing or unreadable."""
    if frame is None:
        return source.schema.empty_table()
    # `low` may be empty for an upper bound, and so may be left out.
    for name in source.required:
        if name not in frame and (name != "low" or "below_pct" not in frame):
            raise ValueError(f"{source.name} needs the column {name!r}; it has {', '.join(map(str, frame))}")
    given = {name: _from_pandas(frame[name], kind) for name, kind in source.columns.items() if name in frame}
    return typed_table(source, given, timezone, refuse_unclear=True)


def _from_pandas(column: pd.Series, kind: ColumnType) -> pa.Array:
    if kind != "number" and column.dtype.kind not in "Miuf":
        # By way of text, since Arrow would drop the offsets from a mix of times with and without one.
        column = column.astype("str")
        with suppress(ValueError):
            column = pd.to_datetime(column, format="ISO8601") if kind == "time" else column
    try:
        values = pa.array(column)
    except (pa.ArrowException, TypeError):
        values = pa.array(column.astype("str"))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def typed_table(
    source: Source, columns: Mapping[str, pa.Array], timezone: str, refuse_unclear: bool = False
) -> pa.Table:
    """A table with exactly the source's schema. A column of the right type is not copied.

    `columns` may have any types, and those left out will be empty. Times without an offset are in the zone.
    One that its clocks skip or repeat means its first instant, unless `refuse_unclear`.
    """
    rows, typed = max(map(len, columns.values())), {}
    for name, values in columns.items():
        if values.null_count == len(values):
            continue
        try:
            if source.columns[name] == "time":
                typed[name] = _to_instants(values, timezone, refuse_unclear)
            else:
                typed[name] = to_numbers(values, name) if source.columns[name] == "number" else _names(values)
        except pa.ArrowException:
            raise WrongValueError(source, name, str(values.type)) from None
        except ValueError as error:
            raise WrongValueError(source, name, str(error)) from None
    whole = [typed[one.name] if one.name in typed else pa.nulls(rows, one.type) for one in source.schema]
    return pa.table(whole, schema=source.schema)


def _names(values: pa.Array) -> pa.Array:
    """A name with a NUL in it, which PostgreSQL could not store, is no name: its row is invalid."""
    names = values.cast(pa.string())
    if np.frombuffer(names.buffers()[2] or b"", np.uint8).min(initial=1):
        return names
    return pc.if_else(pc.match_substring(names, "\0"), None, names)


def to_numbers(values: pa.Array, name: str = "") -> pa.Array:
    """Numbers of any type, or plainly written text, as 64-bit floats. `name` is the canonical column's."""
    kind = values.type
    # Widened bit for bit, a 32-bit 0.1 would miss an actual of 0.1, so it goes by way of its shortest text.
    # Levels need not: they are rounded when scored.
    exact = kind == pa.float64() or (kind == pa.float32() and name.endswith("_pct"))
    if exact or pa.types.is_integer(kind) or (kind == pa.bool_() and name in ("outcome", "probability")):
        return values.cast(pa.float64(), safe=False)
    texts = _trimmed(values)
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.float64())
    return pa.array([_parsed(float, text) if text else None for text in texts.to_pylist()], pa.float64())


def clock_readings(clocks: Times, timezone: str) -> tuple[Times, Times]:
    """The first and the last instant, in UTC, that each local time may mean.

    The last is later where the clocks repeat that time, and earlier where they skip it. Dates are never
    unclear: a day starts at its first instant, even where the clocks change at midnight.
    """
    local = pd.DatetimeIndex(clocks)
    summer, winter = (
        local.tz_localize(timezone, np.full(len(local), dst), "shift_forward").to_numpy("M8[us]")
        for dst in (True, False)
    )
    first = np.minimum(summer, winter)
    if (local == local.normalize()).all():
        return first, first
    skipped = local.tz_localize(timezone, np.ones(len(local), bool), "NaT").isna()
    return first, np.maximum(summer, winter) - skipped.astype("m8[us]")


def _to_instants(values: pa.Array, timezone: str, refuse_unclear: bool) -> pa.Array:
    kind = values.type
    if pa.types.is_timestamp(kind) and (kind.tz or timezone == "UTC"):
        return values.cast(_INSTANT, safe=False)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        raise ValueError(repr(values.drop_null()[0].as_py()))
    # Times repeat, so each is converted once.
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        coded = values.cast(_CLOCK, safe=False).dictionary_encode()
        clocks = coded.dictionary.to_numpy()
        first, last = clock_readings(clocks, timezone)
        if refuse_unclear and len(unclear := clocks[first != last]):
            raise ValueError(f"the clocks skip or repeat {pd.Timestamp(unclear[0])}; add its UTC offset")
        return pa.array(first, _INSTANT).take(coded.indices)
    coded = _trimmed(values).dictionary_encode()
    times = [_parsed(datetime.fromisoformat, t.replace(" UTC", "Z")) for t in coded.dictionary.to_pylist()]
    zoned = pa.array([time if time.tzinfo else None for time in times], _INSTANT)
    local = pa.array([None if time.tzinfo else time for time in times], _CLOCK)
    return pc.coalesce(zoned, _to_instants(local, timezone, refuse_unclear)).take(coded.indices)


def _parsed(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        raise ValueError(repr(text)[:60]) from None


def _trimmed(values: pa.Array) -> pa.Array:
    """The values as text, in which a blank is no value: a CSV import leaves those."""
    texts = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)
