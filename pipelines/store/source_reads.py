"""What reading the sources has cost so far, and when `catch-up` last found nothing to do.

Each row is about a month and a task: a `run`, a `check` by self-repair, the `watch` or the `outlook`.
No result depends on them, so a store that cannot take them is left for the work itself to report.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from pipelines.common.errors import BandwatchError
from pipelines.store.store import ResultsStore

_ADD = """
INSERT INTO source_reads VALUES (:task, :month, :queries, :rows, :checked_at)
ON CONFLICT (task, month) DO UPDATE SET
    queries = source_reads.queries + :queries, rows_pulled = source_reads.rows_pulled + :rows,
    checked_at = coalesce(:checked_at, source_reads.checked_at)
"""


def note_reads(
    store: ResultsStore, task: str, month: str, reads: Mapping[str, int], checked_at: float | None = None
) -> bool:
    """Add to the `queries` and `rows` so far, and say if it could. `checked_at` is in seconds since 1970."""
    values = {"task": task, "month": month, "queries": 0, "rows": 0, "checked_at": checked_at, **reads}
    with suppress(BandwatchError):
        if not store.exists():
            store.migrate()
        # Another run may be publishing to SQLite, and a count is not worth the wait.
        with store.database.transaction(wait=checked_at is not None):
            store.database.write(_ADD, values)
        return True
    return False


def last_checked(store: ResultsStore, task: str, month: str) -> float:
    """In seconds since 1970, and 0 if that is not known."""
    with suppress(BandwatchError):
        rows = store.fetch("SELECT month, checked_at FROM source_reads WHERE task = :task", task=task)
        return dict(rows).get(month) or 0
    return 0


def total_reads(store: ResultsStore, months: Collection[str] | None = None) -> dict[str, Counter[str]]:
    """The `queries` and `rows` of each task."""
    totals: dict[str, Counter[str]] = {task: Counter() for task in ("run", "check", "watch", "outlook")}
    for row in store.fetch("SELECT * FROM source_reads"):
        if months is None or row.month in months:
            totals[row.task].update(queries=row.queries, rows=row.rows_pulled)
    return totals
