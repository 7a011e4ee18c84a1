"""The apostrophe that keeps a spreadsheet from running a CSV cell, and its removal."""

import re

# A spreadsheet that expects another separator starts a cell after a semicolon, a tab or a line break too.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# Apostrophes are skipped so that a name's own gets one more, and can be told from the escape.
_FORMULA_AHEAD = r"""(?=[\s\0-\x1f"']*[=+\-@])"""


def escape_formulas(text: str) -> str:
    return re.sub(_CELL_START + _FORMULA_AHEAD, "'", text)


def unescape_formulas(text: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA_AHEAD}", "", text)
