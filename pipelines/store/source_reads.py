"""What reading the sources has cost so far, and when `catch-up` last found nothing to do.

Each row is about a month and a task: a `run`, a `check` by self-repair, the `watch` or the `outlook`.
No result depends on them, so a store that cannot take them is left for the work itself to report.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

import sqlalchemy as sa

from pipelines.common.errors import BandwatchError
from pipelines.store.store import ResultsStore

_READS = sa.table("source_reads", *map(sa.column, ["task", "month", "queries", "rows_pulled", "checked_at"]))
_ADD = """
INSERT INTO source_reads VALUES (:task, :month, :queries, :rows, :checked_at)
ON CONFLICT (task, month) DO UPDATE SET
    queries = source_reads.queries + excluded.queries,
    rows_pulled = source_reads.rows_pulled + excluded.rows_pulled,
    checked_at = coalesce(excluded.checked_at, source_reads.checked_at)
"""


def note_reads(
    store: ResultsStore, task: str, month: str, reads: Mapping[str, int], checked_at: float | None = None
) -> None:
    """Add to the `queries` and `rows` so far. `checked_at` is in seconds since 1970."""
    values = {"task": task, "month": month, "queries": 0, "rows": 0, "checked_at": checked_at, **reads}
    with suppress(BandwatchError):
        if not store.exists():
            store.migrate()
        with store.database.transaction() as connection:
            connection.execute(sa.text(_ADD), values)


def last_checked(store: ResultsStore, task: str, month: str) -> float:
    """In seconds since 1970, and 0 if that is not known."""
    with suppress(BandwatchError):
        for row in store.fetch(sa.select(_READS).filter_by(task=task, month=month)):
            return row.checked_at or 0
    return 0


def total_reads(store: ResultsStore, months: Collection[str] | None = None) -> dict[str, Counter[str]]:
    """The `queries` and `rows` of each task."""
    totals: dict[str, Counter[str]] = {task: Counter() for task in ("run", "check", "watch", "outlook")}
    for row in store.fetch(sa.select(_READS)):
        if months is None or row.month in months:
            totals[row.task].update(queries=row.queries, rows=row.rows_pulled)
    return totals
