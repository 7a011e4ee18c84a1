"""A frame's rows as plain Python values."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa


def records(frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """A dict per row, with None for a missing value. `only` names the columns wanted, if they are there."""
    names = [name for name in only or frame.columns.tolist() if name in frame] if len(frame) else []
    columns = [pa.array(frame[name], from_pandas=True).to_pylist() for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def plain_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The `records`, with times as ISO text."""
    return [
        {name: value.isoformat() if isinstance(value, datetime) else value for name, value in row.items()}
        for row in records(frame)
    ]
