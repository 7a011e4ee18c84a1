"""Makes a frame into a result table, with the columns and types of `scoring.schema.columns`."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from scoring.schema.columns import CATEGORICAL_TABLES, NUMBER, TEXT, columns_of

Tables = dict[str, pd.DataFrame]
_CHUNK_ROWS = 2**17


def conform(name: str, frame: pd.DataFrame | Mapping[str, object] | None = None) -> pd.DataFrame:
    """The table with exactly its columns, in order and typed. Without a frame: the empty table."""
    if frame is None:
        return _empty(name).copy(deep=False)
    given = frame if isinstance(frame, pd.DataFrame) else pd.DataFrame(frame)
    present, columns = set(given.columns.tolist()), {}
    for column, kind in columns_of(name).items():
        if column not in present:
            columns[column] = _missing(kind, len(given))
            continue
        values = given[column]
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = pd.Series(values.cat.categories.array.take(values.array.codes, allow_fill=True))
        if kind == NUMBER:
            numbers = values.to_numpy(float, na_value=np.nan)
            columns[column] = np.where(np.isinf(numbers), np.nan, numbers)
        elif values.dtype == _dtype(kind):
            columns[column] = values.array
        else:
            columns[column] = pd.array(values, dtype=_dtype(kind), copy=False)
    return pd.DataFrame(columns, copy=False)


def without_categories(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with their declared types, also if the table is one of the `CATEGORICAL_TABLES`."""
    return conform(name, frame) if name in CATEGORICAL_TABLES else frame


def repeat_text(text: str | None, rows: int) -> pd.api.extensions.ExtensionArray:
    """A column of one text. Its chunks are all the same one, so that millions of rows take no memory."""
    chunk = pa.repeat(pa.scalar(text, pa.large_string()), min(rows, _CHUNK_ROWS))
    return pd.array(pa.chunked_array([chunk] * (rows // _CHUNK_ROWS + 1))[:rows], dtype="str")


_dtype = cache(pd.api.types.pandas_dtype)


def _missing(kind: str, rows: int) -> pd.api.extensions.ExtensionArray:
    return repeat_text(None, rows) if kind == TEXT else pd.array([None], dtype=_dtype(kind)).repeat(rows)


@cache
def _empty(name: str) -> pd.DataFrame:
    return conform(name, {})


def stack(name: str, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Several conformed frames of a table as one."""
    filled = [frame for frame in frames if len(frame)] or [conform(name)]
    return filled[0].reset_index(drop=True) if len(filled) == 1 else pd.concat(filled, ignore_index=True)
