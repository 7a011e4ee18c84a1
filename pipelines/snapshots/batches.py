"""Scores a month from its snapshots, so that memory follows the batch and not the month."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce

from threadpoolctl import threadpool_limits

from pipelines.snapshots.fingerprint import fingerprint
from pipelines.snapshots.folder import SnapshotFolder
from pipelines.snapshots.snapshot import Snapshot
from scoring.month import month_tables
from scoring.rules import Rules
from scoring.sources import BANDS, DEMAND, OUTCOMES, PROBABILITIES
from scoring.tables import Tables
from scoring.tally import Tally, merge_tallies, tally_batch

# A batch is a set of buckets.
Batch = set[int]
# Each thread holds a batch in memory. To use more cores, fan the batches out as steps.
_THREADS = 2


@dataclass(frozen=True)
class Plan:
    """All that decides a month's results, fixed once so that every worker uses the same."""

    month: str
    snapshots: dict[str, Snapshot]
    timezone: str
    rules: Rules

    @property
    def fingerprint(self) -> str:
        return fingerprint(snapshot.digest for snapshot in self.snapshots.values())

    def batches(self, batch_rows: int) -> list[Batch]:
        """At least one. A batch is over `batch_rows` only if a single bucket is."""
        sizes: Counter[int] = Counter()
        for source in (BANDS, DEMAND):
            for bucket, rows in self.snapshots[source.name].row_groups:
                sizes[bucket] += rows
        batches: list[Batch] = [set()]
        filled = 0
        for bucket, rows in sorted(sizes.items()):
            if filled and filled + rows > batch_rows:
                batches.append(set())
                filled = 0
            batches[-1].add(bucket)
            filled += rows
        return batches


def tally_batches(folder: SnapshotFolder, plan: Plan, batches: Sequence[Batch]) -> Tally:
    def tally(batch: Batch) -> Tally:
        bands, demand = (plan.snapshots[source.name].read(folder, batch) for source in (BANDS, DEMAND))
        return tally_batch(bands, demand, plan.timezone, plan.rules)

    # The matrix products are small, and BLAS's own threads would only spin on the cores that these need.
    with threadpool_limits(1), ThreadPoolExecutor(_THREADS) as threads:
        return _merged(threads.map(tally, batches))


def finish_month(folder: SnapshotFolder, plan: Plan, tallies: Iterable[Tally]) -> Tables:
    probabilities, outcomes = (
        plan.snapshots[source.name].read(folder) for source in (PROBABILITIES, OUTCOMES)
    )
    return month_tables(plan.month, _merged(tallies), probabilities, outcomes, plan.timezone, plan.rules)


def _merged(tallies: Iterable[Tally]) -> Tally:
    return reduce(lambda merged, tally: merge_tallies([merged, tally]), tallies)
