"""The rows last pulled for each day of a month, kept so that only the days that change are pulled again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.folder import SnapshotFolder
from scoring.schema.sources import Source

# The columns in which the warehouse gives each row's day and hash.
DAY, HASH = "row_day", "row_hash"
# A day's number of rows, and the sum of their hashes.
Checksum = tuple[int, int]


@dataclass(frozen=True)
class DayFiles:
    """A Parquet file for each day. `version` changes with anything else that decides what its rows are."""

    folder: SnapshotFolder
    source: Source
    month: str
    version: str

    def read(self, day: str, checksum: Checksum) -> pa.Table | None:
        """The day's rows, unless its file is missing, damaged or has another checksum."""
        with suppress(BandwatchError, pa.ArrowException), self.folder.reading(self._name(day)) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
            if self._label(checksum).items() <= parquet.metadata.metadata.items():
                return parquet.read(use_threads=False)
        return None

    def keep(self, chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield the chunks without `DAY` and `HASH`, and store their days once all have come.

        A file's checksum is made from its own rows, so it is true even if the table changed meanwhile.
        """
        writers: dict[str, pq.ParquetWriter] = {}
        checksums: dict[str, Checksum] = {}
        with ExitStack() as files:
            for chunk in chunks:
                for day in pc.unique(chunk[DAY]).to_pylist():
                    if day not in writers:
                        file = files.enter_context(self.folder.writing(self._name(day)))
                        writer = pq.ParquetWriter(file, self.source.schema, write_page_checksum=True)
                        writers[day] = files.enter_context(writer)
                    rows, (count, total) = chunk.filter(pc.equal(chunk[DAY], day)), checksums.get(day, (0, 0))
                    checksums[day] = count + len(rows), total + pc.sum(rows[HASH].cast(pa.int64())).as_py()
                    writers[day].write_table(rows.drop_columns([DAY, HASH]))
                yield chunk.drop_columns([DAY, HASH])
            for day, writer in writers.items():
                writer.add_key_value_metadata(self._label(checksums[day]))

    def _name(self, day: str) -> str:
        return f"days/{self.month}-{self.source.name}-{day}.parquet"

    def _label(self, checksum: Checksum) -> dict[bytes, bytes]:
        return {b"bandwatch": f"{self.version} {checksum[0]} {checksum[1]}".encode()}
