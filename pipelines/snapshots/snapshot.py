"""One source's rows for one month, in a Parquet file whose row groups each hold one *bucket* of series.

A batch is a set of buckets, so it holds whole series and is read without touching the rest of the file.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.snapshots.fingerprint import Digest, row_hashes, text_hashes
from pipelines.snapshots.folder import SnapshotFolder
from scoring.arrays.segments import Segments
from scoring.schema.sources import Source

BUCKETS = 256
_ROWS_PER_WRITE = 500_000
_CONTENTS = "bandwatch"


@dataclass(frozen=True)
class Snapshot:
    """A written snapshot. `row_groups` holds each group's bucket and number of rows."""

    name: str
    digest: Digest
    row_groups: list[tuple[int, int]]

    def read(self, folder: SnapshotFolder, buckets: Collection[int] = range(BUCKETS)) -> pa.Table:
        wanted = [number for number, (bucket, _) in enumerate(self.row_groups) if bucket in buckets]
        with folder.reading(self.name) as file:
            return pq.ParquetFile(file).read_row_groups(wanted, use_threads=False)


def write_snapshot(
    folder: SnapshotFolder, source: Source, month: str, run_id: str, chunks: Iterable[pa.Table]
) -> Snapshot:
    name = f"{month}/{source.name}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{run_id}.parquet"
    snapshot = Snapshot(name, Digest(), [])
    text = [column for column, kind in source.columns.items() if kind == "text"]
    options = {"use_dictionary": text, "compression": "lz4", "write_statistics": False}
    with (
        folder.writing(name) as file,
        pq.ParquetWriter(file, _coded(source.schema.empty_table()).schema, **options) as writer,
        ThreadPoolExecutor(1) as background,
    ):

        def write(rows: pa.Table) -> None:
            rows = _coded(rows).combine_chunks()
            snapshot.digest.add(row_hashes(source, rows))
            for bucket, part in _by_bucket(rows):
                writer.write_table(part, row_group_size=len(part))
                snapshot.row_groups.append((bucket, len(part)))

        # The next rows are read while these are written, and no further ahead, to bound the memory.
        writing = background.submit(lambda: None)
        for rows in _gathered(chunks):
            writing.result()
            writing = background.submit(write, rows)
        writing.result()
        contents = {"digest": vars(snapshot.digest), "row_groups": snapshot.row_groups}
        writer.add_key_value_metadata({_CONTENTS: json.dumps(contents)})
    return snapshot


def find_snapshot(folder: SnapshotFolder, source: Source, month: str, run_id: str) -> Snapshot | None:
    """The last one that this run wrote. Another run's may hold rows that have since been corrected."""
    names = [name for name in folder.names(month) if name.startswith(f"{month}/{source.name}-")]
    if not (name := max((name for name in names if run_id in name), default=None)):
        return None
    with folder.reading(name) as file:
        contents = json.loads(pq.read_metadata(file).metadata[_CONTENTS.encode()])
    return Snapshot(name, Digest(**contents["digest"]), contents["row_groups"])


def _gathered(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    for chunk in filter(len, chunks):
        waiting.append(chunk)
        if sum(map(len, waiting)) >= _ROWS_PER_WRITE:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


def _coded(rows: pa.Table) -> pa.Table:
    columns = [
        pc.dictionary_encode(column) if column.type == pa.string() else column for column in rows.columns
    ]
    return pa.table(columns, names=rows.column_names)


def _by_bucket(rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    if "series" not in rows.column_names:
        yield 0, rows
        return
    buckets = (text_hashes(rows["series"]) % BUCKETS).astype(np.uint8)
    order = np.argsort(buckets, kind="stable")
    rows, runs = rows.take(order), Segments.of(buckets[order])
    for start, length in zip(runs.starts, runs.lengths, strict=True):
        yield int(buckets[order[start]]), rows.slice(start, length)
