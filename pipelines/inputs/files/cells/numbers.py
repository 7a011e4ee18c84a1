"""Cells as numbers, whichever decimal mark and grouping they were saved with."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.common.errors import BandwatchError, UsageError
from pipelines.inputs.files.cells.table import Mask, Table, value_type
from pipelines.inputs.files.cells.text import NO_TEXT, as_mask, fullmatch, value_texts
from scoring.schema.conversion import to_numbers

Numbers = NDArray[np.float64]
_MARKS = {"point": ".", "comma": ","}
_OTHER_MARK = {".": ",", ",": "."}
# 1,234 and 1.234 are numbers under both marks, but not the same number.
_TWO_WAYS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_TRUTH = {"true|yes": "1", "false|no": "0"}


def _pattern(mark: str) -> str:
    group = f"[{_OTHER_MARK[mark]} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
    return rf"[-+]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def _bare(texts: pa.Array) -> pa.Array:
    """Without a percent sign, and with the minus of `(5)` and `5-` in front."""
    texts = pc.replace_substring_regex(texts, r" ?%$", "")
    return pc.replace_substring_regex(texts, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")


def _fits(texts: pa.Array) -> dict[str, Mask]:
    return {mark: fullmatch(texts, _pattern(mark)) for mark in _OTHER_MARK}


def _proofs(fits: dict[str, Mask]) -> dict[str, int]:
    """For each decimal mark that some cells can only be read with, how many those are."""
    counts = {mark: int((fits[mark] & ~fits[other]).sum()) for mark, other in _OTHER_MARK.items()}
    return {mark: count for mark, count in counts.items() if count}


class NumberReader:
    """Reads a table's columns of numbers. `text_columns` say nothing about the decimal mark."""

    def __init__(self, table: Table, decimal: str | None, text_columns: Sequence[str]) -> None:
        self._table = table
        self._given_mark = _MARKS.get(decimal or "")
        self._text_columns = text_columns
        self.traits: set[str] = set()

    def read(self, column: str, *, share: bool = False, truth: bool = False) -> Numbers:
        """The column, NaN where empty. `90%` is 90, or 0.9 as a `share`. With `truth`, `true` is 1."""
        cells = self._table.chunks(column)
        has_points = self._given_mark != "," and self._table.grouping_marks.get(".") is False
        if has_points or value_type(cells) != pa.string():
            with suppress(ValueError, pa.ArrowException):
                parts = [to_numbers(chunk, "outcome" if truth else "") for chunk in cells.chunks]
                return pa.chunked_array(parts, pa.float64()).to_numpy()
        distinct, rows = self._table.distinct(column)
        texts = value_texts(distinct)
        for words, digit in _TRUTH.items() if truth else ():
            texts = pc.replace_substring_regex(texts, f"^(?:{words})$", digit)
        numbers = self._parse(column, _bare(texts), rows)
        if share:
            return np.where(as_mask(pc.ends_with(texts, "%")), (numbers / 100).round(15), numbers)[rows]
        return numbers[rows]

    def _parse(self, column: str, texts: pa.Array, rows: NDArray[np.int32]) -> Numbers:
        fits, filled = _fits(texts), as_mask(texts.is_valid())
        self._table.refuse(
            column,
            (filled & ~fits["."] & ~fits[","])[rows],
            "is not a number. Correct it, or leave the cell empty.",
        )
        mark = self._given_mark or self._decimal_mark(
            column, texts, rows, _proofs({m: fit[rows] for m, fit in fits.items()})
        )
        name = "comma" if mark == "," else "point"
        self._table.refuse(
            column,
            (filled & ~fits[mark])[rows],
            f"is not a number with a decimal {name}. Use one mark throughout.",
        )
        if mark == ",":
            self.traits.add("decimal commas")
        elif pc.any(pc.match_substring(texts, ",")).as_py():
            self.traits.add("commas between thousands")
        plain = pc.replace_substring_regex(texts, f"[{_OTHER_MARK[mark]} '’]", "")
        plain = pc.if_else(filled, pc.replace_substring(plain, ",", "."), NO_TEXT)
        return np.asarray(plain.cast(pa.float64()))

    def _decimal_mark(
        self, column: str, texts: pa.Array, rows: NDArray[np.int32], proofs: dict[str, int]
    ) -> str:
        """Settled by the column, else by the other columns, else by the kind of file."""
        if proofs:
            return max(proofs, key=proofs.__getitem__)
        unsettled = fullmatch(texts, _TWO_WAYS)
        if not unsettled.any():
            return "."
        marks = self._marks_elsewhere()
        if not marks:
            seen = {mark for mark in _OTHER_MARK if pc.any(pc.match_substring(texts, mark)).as_py()}
            known = self._table.grouping_marks
            if seen <= set(known):
                marks = {_OTHER_MARK[mark] if known[mark] else mark for mark in seen}
        if len(marks) != 1:
            problem = "could have decimals or thousands. Give --decimal point or --decimal comma."
            self._table.refuse(column, unsettled[rows], problem, UsageError)
        return marks.pop()

    def _marks_elsewhere(self) -> set[str]:
        marks: set[str] = set()
        for name in set(self._table.header.names).difference(self._text_columns):
            with suppress(BandwatchError):
                if pa.types.is_string((cells := self._table.distinct(name)[0]).type):
                    marks.update(_proofs(_fits(_bare(value_texts(cells)))))
        return marks
