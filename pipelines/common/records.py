"""A frame's rows as plain Python values."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa


def records(frame: pd.DataFrame, only: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """A dict per row, with None for a missing value. `only` names the columns wanted, if they are there."""
    names = [name for name in only or frame.columns.tolist() if name in frame] if len(frame) else []
    columns = [pa.array(frame[name], from_pandas=True).to_pylist() for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
