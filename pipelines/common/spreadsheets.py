"""CSV for spreadsheets: the apostrophe that keeps one from running a cell, and its removal."""

import csv
import io
import re
from typing import Any

import pandas as pd

from pipelines.common.records import plain_records
from pipelines.common.wording import printable

# A spreadsheet that expects another separator starts a cell after a semicolon, a tab or a line break too.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# Apostrophes are skipped so that a name's own gets one more, and can be told from the escape.
_FORMULA_AHEAD = r"""(?=[\s\0-\x1f"']*[=+\-@])"""


def to_csv(frame: pd.DataFrame) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, frame.columns))
    writer.writerows(map(_inert, row.values()) for row in plain_records(frame))
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A cell that neither a spreadsheet nor a terminal would run."""
    return escape_formulas(printable(value, keep="\t\n")) if isinstance(value, str) else value


def escape_formulas(text: str) -> str:
    return re.sub(_CELL_START + _FORMULA_AHEAD, "'", text)


def unescape_formulas(text: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA_AHEAD}", "", text)
