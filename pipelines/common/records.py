"""A frame's rows as plain Python values."""

from typing import Any

import pandas as pd
import pyarrow as pa


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """A dict per row, with None for a missing value."""
    names = list(frame.columns) if len(frame) else []
    columns = [pa.array(frame[name], from_pandas=True).to_pylist() for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
