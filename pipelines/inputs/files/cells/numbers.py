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
from pipelines.inputs.files.cells.table import DistinctCells, Mask, Table, value_type
from pipelines.inputs.files.cells.text import as_mask, fullmatch, trimmed, value_texts
from scoring.schema.conversion import to_numbers

Numbers = NDArray[np.float64]
# For each value of `--decimal`: the decimal mark, and what may then stand between thousands.
_MARKS = {"point": (".", "[, '’]"), "comma": (",", "[. '’]")}
# 1,234 and 1.234 are numbers under both marks, but not the same number.
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_TRUTH = {"true|yes": "1", "false|no": "0"}
# Kubernetes writes a decimal suffix only after a whole number, so `1.2m` is none of its quantities.
_QUANTITY = r"^(\d+)([numkMGT])$|^(\d+\.?\d*)([KMGTP]i)$"
_SUFFIXES = {"n": "1e-9", "u": "1e-6", "m": "1e-3", "k": "1e3", "M": "1e6", "G": "1e9", "T": "1e12"}
_SUFFIXES |= {f"{prefix}i": str(1024**power) for power, prefix in enumerate("KMGTP", 1)}


def _pattern(mark: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
    return rf"[-+]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def _bare(texts: pa.Array) -> pa.Array:
    """Without a percent sign, and with the minus of `(5)` and `5-` in front."""
    texts = pc.replace_substring_regex(texts, r" ?%$", "")
    return pc.replace_substring_regex(texts, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")


def _without_suffix(quantity: re.Match[str]) -> str:
    """`250m` or `2Gi` as a plain number."""
    number, suffix = filter(None, quantity.groups())
    return f"{Decimal(number) * Decimal(_SUFFIXES[suffix]):e}"


def _fits(texts: pa.Array) -> dict[str, Mask]:
    return {decimal: fullmatch(texts, _pattern(*marks)) for decimal, marks in _MARKS.items()}


def _proven_marks(cells: DistinctCells, fits: dict[str, Mask]) -> list[str]:
    """The decimal marks that some cells can only be read with, the commonest first."""
    telling = fits["point"] != fits["comma"]
    counts = {decimal: int((fit & telling)[cells.rows].sum()) for decimal, fit in fits.items()}
    return sorted(filter(counts.get, counts), key=lambda decimal: -counts[decimal])


def _mark_from_elsewhere(cells: DistinctCells, texts: pa.Array, name_columns: Sequence[str]) -> str:
    """The decimal mark of a column that does not show it: the other columns', or that of the file's type."""
    table, unclear, found = cells.table, fullmatch(texts, _TWO_WAYS), set()
    if not unclear.any():
        return "point"
    for name in set(table.header.names).difference(name_columns):
        with suppress(BandwatchError):
            if pa.types.is_string((other := table.distinct(name)).values.type):
                found.update(_proven_marks(other, _fits(_bare(value_texts(other.values)))))
    if not found and all(mark in table.english_marks for mark in ".," if _has(texts, mark)):
        return "point"
    if len(found) != 1:
        problem = "could have decimals or thousands. Give --decimal point or --decimal comma."
        cells.refuse(unclear, problem, UsageError)
    return found.pop()


def _has(texts: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def read_numbers(
    table: Table, column: str, decimal: str | None, name_columns: Sequence[str] = (), meaning: str = ""
) -> Numbers:
    """A column of numbers, NaN where empty. `name_columns` say nothing about the decimal mark.

    `90%` is 90, or 0.9 if the `meaning` is `probability`. For an `outcome`, `true` is 1.
    """
    stored = table.chunks(column)
    if value_type(stored) != pa.string() or (decimal != "comma" and "." in table.english_marks):
        with suppress(ValueError, pa.ArrowException):
            chunks = [to_numbers(chunk, meaning if meaning == "outcome" else "") for chunk in stored.chunks]
            return pa.chunked_array(chunks, pa.float64()).to_numpy()
    cells = table.distinct(column)
    if fullmatch(written := trimmed(cells.values), _QUANTITY).any():
        table.notes.add("Kubernetes quantities")
        written = pa.array(text and re.sub(_QUANTITY, _without_suffix, text) for text in written.to_pylist())
    written = value_texts(written)
    for words, digit in _TRUTH.items() if meaning == "outcome" else ():
        written = pc.replace_substring_regex(written, f"^(?:{words})$", digit)
    texts = _bare(written)
    fits, filled = _fits(texts), as_mask(texts.is_valid())
    problem = "is not a number. Correct it, or leave the cell empty."
    cells.refuse(filled & ~fits["point"] & ~fits["comma"], problem)
    decimal = decimal or (_proven_marks(cells, fits) or [_mark_from_elsewhere(cells, texts, name_columns)])[0]
    problem = f"is not a number with a decimal {decimal}. Use one mark throughout."
    cells.refuse(filled & ~fits[decimal], problem)
    if decimal == "comma" or _has(texts, ","):
        table.notes.add("decimal commas" if decimal == "comma" else "commas between thousands")
    plain = pc.replace_substring(pc.replace_substring_regex(texts, _MARKS[decimal][1], ""), ",", ".")
    numbers = np.asarray(plain.cast(pa.float64()))
    if (has_sign := as_mask(pc.ends_with(written, "%"))).any():
        table.percent_columns[meaning] = column
    if meaning == "probability":
        numbers = np.where(has_sign, (numbers / 100).round(15), numbers)
    return numbers[cells.rows]
