"""A frame's rows as plain Python values, and as CSV in which a spreadsheet runs no cell."""

import csv
import io
import re
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa

from pipelines.common.wording import printable

# A spreadsheet that expects another separator starts a cell after a semicolon, a tab or a line break too.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# Apostrophes are skipped so that a name's own gets one more, and can be told from the escape.
_FORMULA_AHEAD = r"""(?=[\s\0-\x1f"']*[=+\-@])"""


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


def to_csv(frame: pd.DataFrame) -> str:
    """No cell is one that a spreadsheet or a terminal would run."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [escape_formulas(printable(cell, keep="\t\n")) if isinstance(cell, str) else cell for cell in row]
        for row in (frame.columns, *(record.values() for record in plain_records(frame)))
    )
    return text.getvalue()


def escape_formulas(text: str) -> str:
    return re.sub(_CELL_START + _FORMULA_AHEAD, "'", text)


def unescape_formulas(text: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA_AHEAD}", "", text)
