"""Makes a frame into a result table, with the columns and types of `scoring.schema.columns`."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from scoring.schema.columns import NUMBER, TEXT, columns_of

Tables = dict[str, pd.DataFrame]
_CHUNK_ROWS = 2**17
_dtype = cache(pd.api.types.pandas_dtype)


def conform(name: str, frame: pd.DataFrame | Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The table with exactly its columns, in order and typed. Without a frame: the empty table.

    A mapping may hold scalars beside its columns, and those are not aligned by any index.
    """
    if frame is None:
        return _empty(name).copy(deep=False)
    given = dict(frame.items())
    rows = len(frame if isinstance(frame, pd.DataFrame) else next(filter(is_list_like, given.values()), ()))
    columns = {column: _typed(given.get(column), kind, rows) for column, kind in columns_of(name).items()}
    return pd.DataFrame(columns, copy=False)


def _typed(values: Any, kind: str, rows: int) -> Any:
    if not is_list_like(values):
        return repeat_text(values, rows) if kind == TEXT else _typed([values], kind, 1).repeat(rows)
    values = values.array if isinstance(values, pd.Series | pd.Index) else values
    if isinstance(values, pd.Categorical):
        values = values.categories.array.take(values.codes, allow_fill=True)
    if kind != NUMBER:
        return pd.array(values, _dtype(kind), copy=False)
    given = np.asarray(values)
    numbers = given if given.dtype == float else pd.Series(values).to_numpy(float, na_value=np.nan)
    return np.where(np.isinf(numbers), np.nan, numbers)


@cache
def _empty(name: str) -> pd.DataFrame:
    return conform(name, {})


def without_categories(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows with their declared types. `hits` can have millions, so scoring leaves it coded and narrow."""
    return conform(name, frame) if name == "hits" else frame


def repeat_text(text: str | None, rows: int) -> pd.api.extensions.ExtensionArray:
    """A column of one text. Its chunks are all the same one, so that millions of rows take no memory."""
    chunk = pa.repeat(pa.scalar(text, pa.large_string(), from_pandas=True), min(rows, _CHUNK_ROWS))
    chunks = pa.chunked_array([chunk] * (rows // _CHUNK_ROWS + 1))
    return pd.arrays.ArrowStringArray(chunks[:rows], dtype=_dtype(TEXT))


def stack(name: str, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Several conformed frames of a table as one."""
    filled = [frame for frame in frames if len(frame)] or [conform(name)]
    return filled[0].reset_index(drop=True) if len(filled) == 1 else pd.concat(filled, ignore_index=True)
