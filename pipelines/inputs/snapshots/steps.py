"""What one step of a run hands to the next, as files in the snapshot folder.

They are JSON and Parquet, since others may be able to write to shared storage, and a pickle can run code.
"""

import json
import re
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from pipelines.common.bundled import RELEASE
from pipelines.common.errors import BandwatchError
from pipelines.inputs.snapshots.batches import Batch, Plan
from pipelines.inputs.snapshots.folder import SnapshotFolder
from scoring.arrays.frames import Columns
from scoring.bands.tally import Tally

_VALUE: TypeAdapter[Any] = TypeAdapter(Plan | list[Batch] | list[str] | str)


def save_step(folder: SnapshotFolder, key: str, value: Plan | list[Batch] | list[str] | str) -> None:
    contents = {"release": RELEASE, "value": _VALUE.dump_python(value, mode="json", exclude_unset=True)}
    with folder.writing(_file_name(key, "json")) as file:
        file.write(json.dumps(contents).encode())


def load_step(folder: SnapshotFolder, key: str) -> Any:
    with folder.reading(_file_name(key, "json")) as file:
        contents = json.load(file)
    if contents["release"] != RELEASE:
        raise BandwatchError(
            "An earlier step ran on another release of Bandwatch. Run the month again from the start."
        )
    return _VALUE.validate_python(contents["value"])


def save_tally(folder: SnapshotFolder, key: str, tally: Tally) -> None:
    """Write a Parquet file for each frame, and last the list of them, so that a tally is whole or absent."""
    for name, frame in tally.items():
        with folder.writing(_file_name(key, f"{name}.parquet")) as file:
            table = pa.table({column: pa.array(each, from_pandas=True) for column, each in frame.items()})
            # Looking for repeats in the sums would double the time.
            pq.write_table(table, file, compression="lz4", use_dictionary=False, write_statistics=False)
    save_step(folder, key, list(tally))


def load_tally(folder: SnapshotFolder, key: str) -> Tally:
    tally = {}
    for name in load_step(folder, key):
        with folder.reading(_file_name(key, f"{name}.parquet")) as file:
            table = pq.ParquetFile(file, pre_buffer=False).read(use_threads=False)
        tally[name] = Columns.of(table, table.column_names)
    return tally


def _file_name(key: str, ending: str) -> str:
    # A fanned-out step has brackets in its key, which remote stores would read as a pattern.
    return "steps/" + re.sub(r"[^\w.-]", "_", f"{key}.{ending}")
