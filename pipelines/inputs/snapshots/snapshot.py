"""One source's rows for one month, in a Parquet file whose row groups each hold one *bucket* of series.

A batch is a set of buckets, so it holds whole series and is read without touching the rest of the file.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.common import clock
from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.fingerprint import Digest, row_hashes, text_hashes
from pipelines.inputs.snapshots.folder import SnapshotFolder
from scoring.arrays.segments import Segments
from scoring.schema.sources import BANDS, Census, Source, TooManyError

BUCKETS = 256
_ROWS_PER_WRITE = 500_000
# A bucket's rows wait until there are this many. Each row group repeats its names, and adds to the footer.
_ROWS_PER_GROUP = 16_000
_CONTENTS = "bandwatch"
_STAMP = "%Y%m%dT%H%M%S%f"
# Trying to compress these would add half to the time that Parquet takes to write a snapshot.
_SELDOM_REPEAT = ("low", "high")


@dataclass(frozen=True)
class Snapshot:
    """A written snapshot. `row_groups` holds each group's bucket and number of rows."""

    name: str
    digest: Digest
    row_groups: list[tuple[int, int]]

    @property
    def read_at(self) -> float:
        """When the reading of its rows began, in seconds since 1970."""
        return datetime.strptime(self.name.split("-")[2], _STAMP).replace(tzinfo=UTC).timestamp()

    def footer(self, folder: SnapshotFolder) -> pq.FileMetaData:
        with folder.reading(self.name) as file:
            return pq.read_metadata(file)

    def read(
        self,
        folder: SnapshotFolder,
        buckets: Collection[int] = range(BUCKETS),
        footer: pq.FileMetaData | None = None,
    ) -> pa.Table:
        """The `footer` grows with the month, so whoever reads many batches fetches it once."""
        wanted = [number for number, (bucket, _) in enumerate(self.row_groups) if bucket in buckets]
        with folder.reading(self.name) as file:
            parquet = pq.ParquetFile(file, metadata=footer, pre_buffer=False)
            return parquet.read_row_groups(wanted, use_threads=False)


def write_snapshot(
    folder: SnapshotFolder, source: Source, month: str, run_id: str, chunks: Iterable[pa.Table]
) -> Snapshot:
    name = f"{month}/{source.name}-{clock.now():{_STAMP}}-{run_id}.parquet"
    snapshot, census = Snapshot(name, Digest(), []), Census(month)
    waiting: dict[int, list[pa.Table]] = defaultdict(list)
    with (
        folder.writing(name) as file,
        pq.ParquetWriter(file, _code_text(source.schema.empty_table()).schema, **_encoding(source)) as writer,
        ThreadPoolExecutor(1) as background,
    ):

        def flush(bucket: int) -> None:
            rows = pa.concat_tables(waiting.pop(bucket)).combine_chunks()
            writer.write_table(rows, row_group_size=len(rows))
            snapshot.row_groups.append((bucket, len(rows)))

        def write(rows: pa.Table) -> None:
            rows = _code_text(rows).combine_chunks()
            if source == BANDS:
                _count(census, rows)
            snapshot.digest.add(row_hashes(source, rows))
            for bucket, part in _split_by_bucket(rows):
                waiting[bucket].append(part)
                if sum(map(len, waiting[bucket])) >= _ROWS_PER_GROUP:
                    flush(bucket)

        # The next rows are read while these are written, and no further ahead, to bound the memory.
        writing = background.submit(lambda: None)
        for rows in _gather_chunks(chunks):
            writing.result()
            writing = background.submit(write, rows)
        writing.result()
        for bucket in list(waiting):
            flush(bucket)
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
    return Snapshot(name, Digest(**contents["digest"]), list(map(tuple, contents["row_groups"])))


def _encoding(source: Source) -> dict[str, object]:
    return {
        "use_dictionary": [column for column, kind in source.columns.items() if kind == "text"],
        "compression": {column: "none" if column in _SELDOM_REPEAT else "lz4" for column in source.columns},
        "write_statistics": False,
        "write_batch_size": _ROWS_PER_GROUP,
    }


def _gather_chunks(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    for chunk in filter(len, chunks):
        waiting.append(chunk)
        if sum(map(len, waiting)) >= _ROWS_PER_WRITE:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


def _count(census: Census, bands: pa.Table) -> None:
    try:
        census.add(bands)
    except TooManyError as error:
        raise BandwatchError(str(error)) from None


def _code_text(rows: pa.Table) -> pa.Table:
    columns = [pc.dictionary_encode(each) if each.type == pa.string() else each for each in rows.columns]
    return pa.table(columns, names=rows.column_names)


def _split_by_bucket(rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    if "series" not in rows.column_names:
        yield 0, rows
        return
    # A hash's last byte is one of the `BUCKETS`.
    buckets = text_hashes(rows["series"]).astype(np.uint8)
    order = np.argsort(buckets, kind="stable")
    columns = [column.chunk(0) for column in rows.columns]
    for span in Segments.of(buckets[order]).slices():
        places = pa.array(order[span])
        part = [_copy_rows(column, places) for column in columns]
        yield int(buckets[order[span.start]]), pa.table(part, schema=rows.schema)


def _copy_rows(column: pa.Array, places: pa.Array) -> pa.Array:
    """A slice would keep all of the column in memory while it waits for more rows."""
    if column.null_count == len(column):
        return pa.nulls(len(places), column.type)
    values = pc.take(column, places, boundscheck=False)
    if not pa.types.is_dictionary(values.type) or 16 * len(values.dictionary) < len(values):
        return values
    # Some rows of a coded column keep the names of all, and Parquet would write them to each row group.
    used = values.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, values.dictionary.take(used.dictionary), safe=False)
