"""What reading the sources has cost so far, and when `catch-up` last found nothing to do.

Each row is about a month and a task: a `run`, a `check` by self-repair, the `watch` or the `outlook`.
No result depends on them, so a store that cannot take them is left for the work itself to report.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from pipelines.common.errors import BandwatchError
from pipelines.store.store import ResultsStore

_ADD = """
INSERT INTO source_reads VALUES (:task, :month, :queries, :rows, :checked_at)
ON CONFLICT (task, month) DO UPDATE SET
    queries = source_reads.queries + :queries, rows_pulled = source_reads.rows_pulled + :rows,
    checked_at = coalesce(:checked_at, source_reads.checked_at)
"""


def note_reads(store: ResultsStore, task: str, month: str, **news: float) -> bool:
    """Add `queries` and `rows`, or note `checked_at` in seconds since 1970. Says whether it could."""
    values = {"task": task, "month": month, "queries": 0, "rows": 0, "checked_at": None, **news}
    with suppress(BandwatchError):
        if not store.exists():
            store.migrate()
        # Another run may be publishing to SQLite, and a count is not worth the wait.
        with store.database.transaction(wait="checked_at" in news):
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
