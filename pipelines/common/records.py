"""A frame's rows as plain Python values."""

import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa


def records(frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """A dict per row, with None for a missing value. `only` names the columns wanted, if they are there."""
    names = [name for name in only or frame.columns.tolist() if name in frame] if len(frame) else []
    columns = [_plain_values(frame[name]) for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def _plain_values(column: pd.Series) -> list[Any]:
    # Arrow takes the bare values twice as fast, but those of times have lost their zone.
    values = pa.array(column if column.dtype.kind == "M" else column.values, from_pandas=True).to_pylist()
    # Equal texts become one object, since thousands of agents repeat the same few.
    is_text = isinstance(column.dtype, pd.StringDtype)
    return [value and sys.intern(value) for value in values] if is_text else values


def plain_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The `records`, with times as ISO text."""
    return [
        {name: value.isoformat() if isinstance(value, datetime) else value for name, value in row.items()}
        for row in records(frame)
    ]
