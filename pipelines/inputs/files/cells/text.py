"""Cells as text. Names stay as they are written: `06` is not `6`, and `NA` is not missing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.common.errors import BandwatchError
from pipelines.common.spreadsheets import escape_formulas, unescape_formulas
from pipelines.inputs.files.cells.table import Mask, Table

NO_TEXT = pa.scalar(None, pa.string())
_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
# The second is how Hive, Spark and Athena write a partition that has no value.
_EMPTY = pa.array(["", "__HIVE_DEFAULT_PARTITION__"])
# How programs write "no value" in a column of numbers or times.
_NO_VALUE = pa.array(["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "–", "—"])
_TIME_LIKE = (
    r"(19|20)\d\d|4\d{4}([.,]\d+)?|\d{6,}|(\d\d?[- ])?[a-z]{3}-\d\d"
    r"|((19|20)\d\d[-/ qwm年]|\d+[-/.]\d+[-/.]\d|\d{8}t).*|(\d\d?|[a-z].*)[-/ .](19|20)\d\d( .*)?"
    r"|\d\d?[- ][a-z]+[- ]\d\d.*"
)


def as_mask(condition: pa.Array) -> Mask:
    """A condition as a mask, false where it is unknown."""
    return np.asarray(condition.fill_null(False))


def fullmatch(texts: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells as text without padding, and null where that leaves nothing."""
    texts = pc.utf8_trim(cells.cast(pa.string()), _PADDING)
    return pc.if_else(pc.is_in(texts, _EMPTY), NO_TEXT, texts)


def value_texts(cells: pa.Array) -> pa.Array:
    """Numbers or times as lower-case text in plain characters, and null where there is no value."""
    texts = trimmed(cells)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "\u2212", "-")
    texts = pc.ascii_lower(texts)
    return pc.if_else(pc.is_in(texts, _NO_VALUE), NO_TEXT, texts)


def looks_like_times(cells: pa.Array) -> bool:
    """Told by the first value. Row numbers do not: they are too small to be years or serial dates."""
    return bool(fullmatch(value_texts(cells[:100]).drop_null()[:1], _TIME_LIKE).any())


def _unescaped(names: pa.Array) -> pa.Array:
    """The names without escapes. Beside a bare `-1b` there are none, so `'-1b` is then another name."""
    if not pc.any(pc.match_substring(names, "'")).as_py():
        return names
    written = names.fill_null("").to_pylist()
    meant = list(map(unescape_formulas, written))
    return trimmed(pa.array(meant)) if list(map(escape_formulas, meant)) == written else names


def read_names(table: Table, column: str, *more: str) -> pa.Array:
    """A column of names, or several joined by slashes. Spellings that look the same become the same."""
    if more:
        return pc.binary_join_element_wise(read_names(table, column), read_names(table, *more), "/")
    cells = table.distinct(column)
    try:
        names = pc.replace_substring(pc.utf8_normalize(trimmed(cells.values), "NFC"), "\u00a0", " ")
    except pa.ArrowException:
        raise BandwatchError(f"{table.label}: column {column!r} does not hold text.") from None
    cells.refuse(as_mask(pc.match_substring(names, "\0")), "holds a NUL character. Remove it.")
    return (_unescaped(names) if table.may_escape_formulas else names).take(cells.rows)
