"""Scores a month from its snapshots, so that memory follows the batch and not the month."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import pandas as pd
import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator
from threadpoolctl import threadpool_limits

from pipelines.common.memory import release_memory
from pipelines.inputs.snapshots.fingerprint import fingerprint
from pipelines.inputs.snapshots.folder import SnapshotFolder
from pipelines.inputs.snapshots.snapshot import Snapshot
from scoring.bands.tally import Tally, Warn
from scoring.bands.tally.batch import tally_batch
from scoring.bands.tally.merging import merge_tallies
from scoring.month import month_tables
from scoring.schema.labels import NO_LABELS, Labels
from scoring.schema.own_rules import SeriesSettings
from scoring.schema.rules import Rules
from scoring.schema.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from scoring.schema.tables import Tables

# A batch is a set of buckets.
Batch = set[int]
# Two batches are scored at once. A larger one is scored alone, since two would double the peak memory.
_ROWS_TO_SCORE_ALONE = 1_500_000
# Adding up a larger tally takes much memory, and cannot use what the thread that made it has freed.
_LARGE_TALLY_ROWS = 1_000_000


def _labels_to_json(labels: Labels) -> list[Any]:
    frames = (frame.astype(object).where(frame.notna(), None) for frame in (labels.listed, labels.kept))
    return [[entry.model_dump() for entry in labels.entries], *(frame.to_dict("split") for frame in frames)]


def _labels_from_json(parts: list[Any]) -> Labels:
    entries, *frames = parts
    listed, kept = (pd.DataFrame(**frame, dtype="str") for frame in frames)
    return Labels([SeriesSettings(**entry) for entry in entries], listed, kept)


@dataclass(frozen=True)
class Plan:
    """All that decides a month's results, fixed once so that every worker uses the same."""

    month: str
    snapshots: dict[str, Snapshot]
    timezone: str
    rules: Rules
    labels: Annotated[Labels, PlainValidator(_labels_from_json), PlainSerializer(_labels_to_json)] = NO_LABELS

    @property
    def read_at(self) -> float:
        return min(snapshot.read_at for snapshot in self.snapshots.values())

    @property
    def fingerprint(self) -> str:
        return fingerprint(snapshot.digest for snapshot in self.snapshots.values())

    @cached_property
    def bucket_rows(self) -> Counter[int]:
        rows: Counter[int] = Counter()
        for source in (BANDS, DEMAND):
            for bucket, count in self.snapshots[source.name].row_groups:
                rows[bucket] += count
        return rows

    def batches(self, batch_rows: int) -> list[Batch]:
        """At least one. A batch is over `batch_rows` only if a single bucket is."""
        batches: list[Batch] = [set()]
        filled = 0
        for bucket, rows in sorted(self.bucket_rows.items()):
            if filled and filled + rows > batch_rows:
                batches.append(set())
                filled = 0
            batches[-1].add(bucket)
            filled += rows
        return batches


def tally_batches(
    folder: SnapshotFolder, plan: Plan, batches: Sequence[Batch], warn: Warn | None = None
) -> Tally:
    footers = {source.name: plan.snapshots[source.name].footer(folder) for source in (BANDS, DEMAND)}

    def read(name: str, batch: Batch) -> pa.Table:
        return plan.snapshots[name].read(folder, batch, footers[name])

    def tally(batch: Batch) -> Tally:
        # The rows get no name here, so that `tally_batch` can free them.
        sums = tally_batch(
            read(BANDS.name, batch),
            read(DEMAND.name, batch),
            plan.timezone,
            plan.rules,
            plan.labels,
            warn,
            plan.month,
        )
        if sum(frame.size for frame in sums.values()) > _LARGE_TALLY_ROWS:
            release_memory()
        return sums

    def tallies(threads: ThreadPoolExecutor) -> Iterator[Tally]:
        large = [batch for batch in batches if sum(plan.bucket_rows[b] for b in batch) > _ROWS_TO_SCORE_ALONE]
        yield from threads.map(tally, [batch for batch in batches if batch not in large])
        for batch in large:
            release_memory()
            yield tally(batch)

    with _tune_libraries(), ThreadPoolExecutor(2) as threads:
        return merge_tallies(tallies(threads), warn)


@contextmanager
def _tune_libraries() -> Iterator[None]:
    """The figures here are for 100 agents on 20 hourly series, which is 5.8 million rows."""
    release_memory()
    # Arrow takes NumPy's allocator, so that each can use what the other has freed. Together with
    # `release_memory`, that brings the peak from 550 MB to 480 MB.
    pa.set_memory_pool(pa.system_memory_pool())
    # The matrix products are small, so BLAS's own threads only spin, and add a quarter to the CPU time.
    with threadpool_limits(1):
        yield
    release_memory()


def finish_month(
    folder: SnapshotFolder, plan: Plan, tallies: Iterable[Tally], warn: Warn | None = None
) -> Tables:
    probabilities, outcomes = (
        plan.snapshots[source.name].read(folder) for source in (PROBABILITIES, OUTCOMES)
    )
    with _tune_libraries():
        # The tally gets no name here, so that it is freed with the rest.
        return month_tables(
            plan.month, merge_tallies(tallies, warn), probabilities, outcomes, plan.timezone, plan.rules, warn
        )
