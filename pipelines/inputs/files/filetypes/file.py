"""An open file, as the reader of each type of file is given it."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from gzip import GzipFile
from io import BufferedReader
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.common.text import decode_text
from pipelines.inputs.files.limits import check_bytes
from pipelines.inputs.files.options import ReadingOptions


@dataclass(frozen=True)
class File:
    """An open file, unpacked.

    Attributes:
        columns_needed: Which of some names would be read, as a header. None of them, if they are not one.
    """

    path: Path
    stream: BufferedReader | GzipFile
    max_bytes: int
    options: ReadingOptions
    columns_needed: Callable[[Sequence[str]], set[str]]

    def read_rest(self) -> bytes:
        data = self.stream.read(self.max_bytes + 1)
        self.check_size(len(data))
        return data

    def check_size(self, unpacked: int) -> None:
        check_bytes(f"{self.path}, unpacked,", unpacked, self.max_bytes)

    def as_utf8(self, data: bytes) -> tuple[bytes, tuple[str, ...]]:
        """Some of the file's text, and the name of the encoding that it was in unless that is UTF-8."""
        text, encoding = decode_text(data, self.options.encoding)
        return text.encode(), () if encoding == "utf-8" else (encoding,)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values as a column: typed where they agree, and otherwise text."""
    if set(map(type, values)) - {type(None)} in ({str}, {bool}, {int}, {float}, {int, float}):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return pa.array([_as_text(value) for value in values], pa.string())


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value and value.encode(errors="replace").decode()
    text = json.dumps(value)
    # The extra zero keeps a real 1.234 from being read as thousands beside text such as 12,5.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
