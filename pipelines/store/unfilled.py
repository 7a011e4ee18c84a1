"""Months that lack tables until they are run again: release 1.0 scored them, or an optional one failed."""

from collections.abc import Sequence

from pipelines.common.months import add_months
from pipelines.common.wording import listed
from pipelines.store.migrations import stored_version
from pipelines.store.revisions import current_revisions, stored_names
from pipelines.store.store import ResultsStore
from scoring.schema.columns import OPTIONAL_TABLES

# Corrections look this far back, and nothing looks further.
_YEAR = 12
# Release 1.0 did not store this table, and no later one leaves it out.
_SINCE_1_1 = "presence"


def unfilled_note(store: ResultsStore, months: Sequence[str], with_history: bool = False) -> str | None:
    """About those months and, `with_history`, the year before them. Does not migrate the store."""
    if not months:
        return None
    stored = _stored(store, add_months(min(months), -_YEAR if with_history else 0), max(months))
    unfilled = [month for month, names in stored.items() if _SINCE_1_1 not in names]
    notes = [how_to_fill(unfilled)] if unfilled else []
    failed = [month for month, names in stored.items() if _SINCE_1_1 in names and "errors" not in names]
    if failed and with_history:
        notes.append(f"Corrections cannot learn from {listed(failed, 6)} until that is run again.")
    return " ".join(notes) or None


def left_out_notes(store: ResultsStore, months: Sequence[str]) -> list[str]:
    """One for each month that was stored without a table that failed."""
    notes = []
    for month, names in _stored(store, min(months, default=""), max(months, default="")).items():
        lacking = [name for name in OPTIONAL_TABLES if name not in names]
        if lacking and _SINCE_1_1 in names:
            notes.append(
                f"{month} was stored without its {listed(lacking, len(lacking))}, which failed. The verdicts "
                "stand. The run's log has the cause, and running the month again stores them."
            )
    return notes


def _stored(store: ResultsStore, first: str, last: str) -> dict[str, set[str]]:
    if not stored_version(store.database):
        return {}
    with store.database.reading() as connection:
        current = current_revisions(connection).items()
        return {
            month: stored_names(connection, month, now) for month, now in current if first <= month <= last
        }


def how_to_fill(months: Sequence[str]) -> str:
    return (
        f"Release 1.0 scored {listed(months, 6)}, and stored nothing for corrections, idle capacity, costs, "
        "gaps or a pooled ranking. Where the warehouse still has the rows, "
        f"`bandwatch run --from {months[0]} --to {months[-1]}` adds them in a new revision."
    )
