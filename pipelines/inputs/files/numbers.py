"""Cells as numbers, whichever decimal mark and grouping they were saved with."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.table import DistinctCells, Positions, Table, value_type
from pipelines.inputs.files.text import Mask, fullmatch, trimmed, value_texts
from scoring.schema.conversion import to_numbers

Numbers = NDArray[np.float64]
# For each value of `--decimal`: the decimal mark, and what may then stand between thousands.
_MARKS = {"point": ("[.]", "[, '’]"), "comma": (",", "[. '’]")}
_WHOLE = r"(?:\d+|[1-9]\d{0,2}(?:GROUP\d{2,3})*GROUP\d{3})"
_NUMBER = rf"[-+]?(?:(?:{_WHOLE}(?:MARK\d*)?|MARK\d+)(?:e[-+]?\d+)?|inf|infinity)"
# 1,234 and 1.234 are numbers under both marks, but not the same number.
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
# Kubernetes writes a decimal suffix only after a whole number, so `1.2m` is none of its quantities.
_QUANTITY = r"^(\d+)([numkMGT])$|^(\d+\.?\d*)([KMGTP]i)$"
_SUFFIXES = {"n": "1e-9", "u": "1e-6", "m": "1e-3", "k": "1e3", "M": "1e6", "G": "1e9", "T": "1e12"}
_SUFFIXES |= {f"{prefix}i": str(1024**power) for power, prefix in enumerate("KMGTP", 1)}


def _without_suffix(quantity: re.Match[str]) -> str:
    number, suffix = filter(None, quantity.groups())
    return f"{Decimal(number) * Decimal(_SUFFIXES[suffix]):e}"


def _bare(cells: pa.Array) -> pa.Array:
    """Without a percent sign, and with the minus of `(5)` and `5-` in front."""
    texts = pc.replace_substring_regex(value_texts(cells), r" ?%$", "")
    return pc.replace_substring_regex(texts, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")


def _try_marks(texts: pa.Array, rows: Positions) -> tuple[dict[str, Mask], list[str]]:
    """The texts that each decimal mark can read. And the marks that some row needs, the commonest first."""
    fits = {
        decimal: fullmatch(texts, _NUMBER.replace("MARK", mark).replace("GROUP", group))
        for decimal, (mark, group) in _MARKS.items()
    }
    needs = {decimal: (fit & (fits["point"] != fits["comma"]))[rows].sum() for decimal, fit in fits.items()}
    return fits, sorted(filter(needs.get, needs), key=lambda decimal: -needs[decimal])


def _mark_from_elsewhere(cells: DistinctCells, texts: pa.Array, name_columns: Sequence[str]) -> str:
    """The decimal mark of a column that does not show it: the other columns', or that of the file's type."""
    table, unclear, found = cells.table, fullmatch(texts, _TWO_WAYS), set()
    if not unclear.any():
        return "point"
    for name in set(table.header.names).difference(name_columns):
        with suppress(BandwatchError):
            if (other := table.distinct(name)).values.type == pa.string():
                found.update(_try_marks(_bare(other.values), other.rows)[1])
    marks = {mark for mark in ".," if fullmatch(texts, f".*[{mark}].*").any()}
    if not found and marks <= set(table.english_marks):
        return "point"
    if len(found) != 1:
        cells.refuse(unclear, "could have decimals or thousands. Give --decimal point or comma.", UsageError)
    return found.pop()


def read_numbers(table: Table, column: str, meaning: str = "", name_columns: Sequence[str] = ()) -> Numbers:
    """A column of numbers, NaN where empty. `name_columns` say nothing about the decimal mark.

    `90%` is 90, or 0.9 if the `meaning` is `probability`. For an `outcome`, `true` is 1.
    """
    stored, decimal = table.chunks(column), table.options.decimal
    if value_type(stored) != pa.string() or (decimal != "comma" and "." in table.english_marks):
        with suppress(ValueError, pa.ArrowException):
            chunks = [to_numbers(chunk, meaning if meaning == "outcome" else "") for chunk in stored.chunks]
            return pa.chunked_array(chunks, pa.float64()).to_numpy()
    cells = table.distinct(column)
    if fullmatch(written := trimmed(cells.values), _QUANTITY).any():
        table.notes.add("Kubernetes quantities")
        written = pa.array(text and re.sub(_QUANTITY, _without_suffix, text) for text in written.to_pylist())
    if meaning == "outcome":
        written = pc.replace_substring_regex(written, "(?i)^(true|yes)$", "1")
        written = pc.replace_substring_regex(written, "(?i)^(false|no)$", "0")
    texts = _bare(written)
    filled, (fits, needed) = np.asarray(texts.is_valid()), _try_marks(texts, cells.rows)
    cells.refuse(filled & ~fits["point"] & ~fits["comma"], "is not a number. Correct it, or leave it empty.")
    decimal = decimal or (needed[0] if needed else _mark_from_elsewhere(cells, texts, name_columns))
    cells.refuse(filled & ~fits[decimal], f"is not a number with a decimal {decimal}. Keep to one mark.")
    if decimal == "comma" or fullmatch(texts, ".*,.*").any():
        table.notes.add("decimal commas" if decimal == "comma" else "commas between thousands")
    plain = pc.replace_substring(pc.replace_substring_regex(texts, _MARKS[decimal][1], ""), ",", ".")
    numbers = np.asarray(plain.cast(pa.float64()))
    if (has_sign := fullmatch(written, ".*[%％]")).any():
        table.percent_columns[meaning] = column
    if meaning == "probability":
        numbers = np.where(has_sign, (numbers / 100).round(15), numbers)
    return numbers[cells.rows]
