"""A digest of a month's source rows that does not depend on their order or on how they were chunked."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoring.arrays.codes import instants, numbers
from scoring.schema.sources import ColumnType, Source

Hashes = NDArray[np.uint64]
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Never add to these. Any other column counts only where it is filled, so that a new one changes no stored
# fingerprint.
_ALWAYS_HASHED = frozenset({
    "agent", "series", "event", "period", "issued_at", "recorded_at", "target_pct", "below_pct",
    "low", "high", "point", "actual", "probability", "outcome",
})  # fmt: skip


@dataclass
class Digest:
    """The number of rows, and the sum of their hashes."""

    rows: int = 0
    total: int = 0

    def add(self, hashes: Hashes) -> None:
        self.rows += len(hashes)
        self.total = (self.total + int(hashes.sum())) % 2**64


def text_hashes(column: pa.ChunkedArray) -> Hashes:
    coded = pc.dictionary_encode(column).combine_chunks()
    names = np.append(coded.dictionary.fill_null("").to_numpy(zero_copy_only=False), "")
    return pd.util.hash_array(names, categorize=False)[coded.indices.fill_null(len(names) - 1).to_numpy()]


def _mixed(hashes: Hashes, column: pa.ChunkedArray, kind: ColumnType) -> Hashes:
    values = {"text": text_hashes, "time": instants, "number": numbers}[kind](column)
    hashes ^= values.view(np.uint64)
    hashes ^= hashes >> np.uint64(32)
    hashes *= _ODD_MULTIPLIER
    return hashes


def row_hashes(source: Source, rows: pa.Table) -> Hashes:
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for name, kind in source.columns.items():
        if name in _ALWAYS_HASHED:
            hashes = _mixed(hashes, rows[name], kind)
        elif rows[name].null_count < len(rows):
            named = hashes ^ np.uint64(zlib.crc32(name.encode()))
            hashes = np.where(rows[name].is_valid(), _mixed(named, rows[name], kind), hashes)
    return hashes ^ (hashes >> np.uint64(29))


def fingerprint(digests: Iterable[Digest]) -> str:
    """Of the sources' digests, in the order of `SOURCES`."""
    return hashlib.sha256(repr([(digest.rows, digest.total) for digest in digests]).encode()).hexdigest()[:16]


def digest_of(source: Source, chunks: Iterable[pa.Table]) -> Digest:
    digest = Digest()
    for chunk in chunks:
        digest.add(row_hashes(source, chunk))
    return digest
